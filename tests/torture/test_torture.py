"""A short torture run passes, a sabotaged one fails, and each check notices a history that was doctored to break it."""

import asyncio
import re
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import servers
from claimboard.domain import limits
from claimboard.persistence.engine.effects import Effects
from clients import holding
from storage import BLOCKED

from torture import checks
from torture.faults import FAULTS
from torture.history import Answer, Call, History, Read, SavedFile
from torture.sabotage import GUARDS


def torture(*options):
    environment = servers.environment() | {"PYTHONPATH": ":".join(sys.path)}
    command = [sys.executable, "-m", "torture", "--minutes=5", *options]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_a_run_with_each_kind_of_fault_finds_nothing():
    ran = torture("--operations=2000", f"--faults={len(FAULTS)}", "--real-clients=1")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert re.search("Claims taken by: .*mcp-http.*mcp-stdio.*real-worker", ran.stdout), ran.stdout


def test_a_run_without_a_guard_is_caught():
    ran = torture("--operations=1000", "--faults=0", "--real-clients=0", "--without=running-lease")
    assert ran.returncode == 1
    assert "two valid owners: " in ran.stdout and "two valid owners: 0" not in ran.stdout, ran.stdout + ran.stderr


async def test_a_retry_after_expiry_waits_for_a_first_try_that_beat_it(agent, claimed, expire, sql, monkeypatch):
    applied, may_commit, apply = asyncio.Event(), asyncio.Event(), Effects.apply

    async def apply_and_hang(effects):
        await effects._session.begin()
        await apply(effects)
        applied.set()
        await may_commit.wait()

    monkeypatch.setattr(Effects, "apply", apply_and_hang)
    given = holding(claimed) | {"idempotencyKey": "once", "outcome": {"body": "Done"}}
    await expire(claimed, 2)
    first = asyncio.create_task(agent.send("taskComplete", **given))
    await asyncio.wait([first, asyncio.create_task(applied.wait())], return_when=asyncio.FIRST_COMPLETED)
    await sql.execute("SELECT pg_sleep_until(claim_expires_at) FROM tasks WHERE id = $1", claimed["id"])
    retry = asyncio.create_task(agent.send("taskComplete", **given))
    while not (retry.done() or await sql.fetchval(BLOCKED)):
        await asyncio.sleep(0.01)
    may_commit.set()
    assert [(await each).get("replayed") for each in (first, retry)] == [False, True]


def sound_history():
    """Ann claims a task and lets it lapse; Bob claims it, completes it, and retries. An open task waits for it.

    Both are real workers, and what Ann's command printed is in a file.
    """
    history = History()

    def claim(owner, number, expires):
        spelled = datetime.fromtimestamp(expires, UTC).isoformat()
        return {"id": owner, "owner": {"id": owner}, "attemptNumber": number, "expiresAt": spelled}

    def write(key, at, agent, mutation, type_, revision, status, claim=None, task="task", **given):
        shown = {"id": task, "revision": revision, "status": status, "claim": claim}
        result = {"replayed": False, "currentClaimValid": bool(claim), "task": shown}
        answers = [Answer(at, at + 1, result)]
        history.calls.append(Call(agent, mutation, given | {"idempotencyKey": key}, at, answers, client=agent))
        event = {"id": key, "type": type_, "occurred_at": at, "actor_id": agent, "task_id": task, "subject_id": None}
        history.events.append(event | {"revision": revision})
        stored = {"id": task, "title": key, "outcome_id": None, "parent_id": None, "ancestor_ids": [], "holds": []}
        history.tasks.setdefault(task, stored).update(revision=revision, status=status, claim_id=None)

    write("create", 0, "ann", "taskCreate", "TASK_CREATED", 1, "OPEN")
    write("lapse", 10, "ann", "taskClaimNext", "TASK_CLAIMED", 2, "IN_PROGRESS", claim("ann", 1, 20))
    write("reclaim", 30, "bob", "taskClaimNext", "TASK_CLAIMED", 3, "IN_PROGRESS", claim("bob", 2, 50))
    held = {"id": "task", "claimId": "bob", "expectedRevision": 3, "outcome": {"body": "complete"}}
    write("complete", 40, "bob", "taskComplete", "TASK_COMPLETED", 4, "COMPLETED", **held)
    write("follow", 60, "bob", "taskCreate", "TASK_CREATED", 1, "OPEN", task="next")
    history.tasks["task"]["outcome_id"] = "outcome"
    history.activities["outcome"] = {"id": "outcome", "type": "TASK_OUTCOME", "body": "complete", "task_ids": ["task"]}
    history.events.append({"id": "appended", "revision": None, "subject_id": "outcome"})
    names = ("id", "number", "claimed_at", "expires_at", "ended_at", "ended_as", "outcome_id")
    for values in [("ann", 1, 10, 20, 30, "EXPIRED", None), ("bob", 2, 30, 50, 40, "COMPLETED", "outcome")]:
        history.attempts[values[0]] = dict(zip(names, values, strict=True)) | {"task_id": "task", "owner_id": values[0]}
    history.worker_agents, history.printed = {"ann", "bob"}, {"ann": "half\n", "bob": "complete\n"}
    history.saved_files.append(SavedFile("ann.stdout", "half\n", 0o600, announced=True))
    history.dependencies.append({"task_id": "next", "blocker_id": "task"})
    history.reads.append(Read(45, "task", 4))
    history.feeds["reader"] = [event["id"] for event in history.events]
    return history


def test_a_sound_history_has_no_findings():
    assert not any(checks.findings(sound_history()).values())


LAPSE, RECLAIM, COMPLETE = 1, 2, 3
LOST = Answer(55, 56, {"code": "CLAIM_LOST"})


def shown(history, call):
    return history.calls[call].answers[0].result["task"]


def answer_again(history, call, **changes):
    answers = history.calls[call].answers
    answers.append(Answer(70, 71, answers[0].result | changes))


def refuse_the_retry_only(history):
    history.calls[COMPLETE].answers, history.calls[COMPLETE].unanswered = [LOST], 1


def replay_to_another_client(history):
    call = history.calls[RECLAIM]
    history.calls.append(
        replace(call, client="eve", answers=[Answer(32, 33, call.answers[0].result | {"replayed": True})])
    )


def change_the_file(history, **changes):
    history.saved_files[0] = history.saved_files[0]._replace(**changes)


def cut_the_outcome(history, printed):
    history.printed["bob"], history.activities["outcome"]["body"] = printed, "[…] " + "x" * (limits.BODY - 4)


DOCTORED = {
    checks.two_valid_owners: {
        "was granted": lambda h: shown(h, LAPSE)["claim"].update(shown(h, RECLAIM)["claim"], id="ann", attemptNumber=1),
        "does not rise": lambda h: shown(h, RECLAIM)["claim"].update(attemptNumber=1),
        "began before": lambda h: h.attempts["bob"].update(claimed_at=19),
        "after it was over": lambda h: answer_again(h, LAPSE, replayed=True),
    },
    checks.claim_given_to_two_clients: {"bob and eve were each told": replay_to_another_client},
    checks.transition_on_a_lost_claim: {
        "without the task's claim": lambda h: h.calls[COMPLETE].given.update(claimId="ann"),
        "1.000 s after": lambda h: h.events[COMPLETE].update(occurred_at=51),
        "2.000 s after": lambda h: h.held_until.update(complete=52),
        "all the same": refuse_the_retry_only,
    },
    checks.acknowledged_write_lost: {
        "no such event": lambda h: h.events.pop(RECLAIM),
        "no attempt": lambda h: h.attempts.pop("ann"),
        "both made": lambda h: shown(h, RECLAIM).update(revision=2),
        "is not as": lambda h: h.tasks["task"].update(status="OPEN"),
        "is missing": lambda h: h.activities.clear(),
        "did not see": lambda h: h.reads.append(Read(45, "task", 3)),
    },
    checks.retry_applied_twice: {
        "stored more": lambda h: h.usage.append({"session_id": "complete"}),
        "as new twice": lambda h: answer_again(h, COMPLETE),
        "different result": lambda h: answer_again(h, COMPLETE, replayed=True, task=shown(h, LAPSE)),
        "refused after": lambda h: h.calls[COMPLETE].answers.append(LOST),
        "no call accounts": lambda h: h.events.append(h.events[LAPSE] | {"task_id": "next"}),
    },
    checks.completion_without_an_outcome: {
        "no outcome of its own": lambda h: h.activities["outcome"].update(type="NOTE"),
        "no attempt completed": lambda h: h.attempts["bob"].update(ended_as="RELEASED"),
    },
    checks.outcome_of_another_attempt: {
        "has another outcome": lambda h: h.activities["outcome"].update(body="half"),
        "is not what its command printed": lambda h: h.printed.update(bob="more than complete"),
        "bob is not what": lambda h: cut_the_outcome(h, printed="x" * limits.BODY + "y"),
    },
    checks.output_lost_or_exposed: {
        "ann printed is neither": lambda h: h.saved_files.clear(),
        "nor in a file": lambda h: change_the_file(h, text="ha"),
        "bob printed is neither": lambda h: cut_the_outcome(h, printed="x" * 2 * limits.BODY),
        "without a word": lambda h: change_the_file(h, announced=False),
        "has mode 644": lambda h: change_the_file(h, mode=0o644),
    },
    checks.event_missed_or_repeated: {
        "given 5 of 6": lambda h: h.feeds["reader"].pop(2),
        "given 7 of 6": lambda h: h.feeds["reader"].append("create"),
        "given 6 of 6": lambda h: h.feeds["reader"].reverse(),
        "[1, 3, 2, 4]": lambda h: h.events.insert(LAPSE, h.events.pop(RECLAIM)),
        "has 0 events": lambda h: h.events.pop(),
    },
    checks.task_stuck_or_freed_early: {
        "is held back for DEPENDENCIES": lambda h: h.tasks["next"].update(holds=["DEPENDENCIES"]),
        "is not held back for SUBTASKS": lambda h: h.tasks["next"].update(parent_id="task"),
    },
    checks.server_error: {"500": lambda h: h.errors.append("500")},
}


@pytest.mark.parametrize(("check", "words"), [(check, words) for check in checks.CHECKS for words in DOCTORED[check]])
def test_a_doctored_history_is_noticed(check, words):
    history = sound_history()
    DOCTORED[check][words](history)
    assert any(words in finding for finding in check(history))


@pytest.mark.parametrize("name", GUARDS)
def test_each_guard_is_still_there_to_remove(name, monkeypatch):
    monkeypatch.setattr("torture.sabotage._replace", monkeypatch.setattr)
    GUARDS[name].remove()
