"""A short torture run passes, a sabotaged one fails, and each check notices a history that was doctored to break it."""

import asyncio
import re
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import pytest
import servers
from claimboard.domain import limits
from claimboard.persistence.engine.effects import Effects
from clients import holding
from storage import BLOCKED

from torture import checks
from torture.faults import FAULTS
from torture.history import Answer, Call, History, Read, Report, SavedFile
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


def claim(owner, number, expires):
    spelled = datetime.fromtimestamp(expires, UTC).isoformat()
    return {"id": owner, "owner": {"id": owner}, "attemptNumber": number, "expiresAt": spelled}


def add_event(history, id_, at, agent, type_, task, revision=None, subject=None):
    event = {"id": id_, "type": type_, "occurred_at": at, "actor_id": agent, "task_id": task, "subject_id": subject}
    history.events.append(event | {"revision": revision})


def add_write(history, key, at, agent, mutation, type_, revision, status, claim=None, task="task", **given):
    shown = {"id": task, "revision": revision, "status": status, "claim": claim}
    answers = [Answer(at, at + 1, {"replayed": False, "currentClaimValid": bool(claim), "task": shown})]
    history.calls.append(Call(agent, mutation, given | {"idempotencyKey": key}, at, answers, client=agent))
    add_event(history, key, at, agent, type_, task, revision)
    stored = {"id": task, "title": key, "outcome_id": None, "parent_id": None, "ancestor_ids": [], "holds": []}
    stored |= {"review": "NONE", "resources": ["file"]}
    history.tasks.setdefault(task, stored).update(revision=revision, status=status, claim_id=claim and claim["id"])


def add_activity(history, id_, type_, body, author, task="task"):
    history.activities[id_] = {"id": id_, "type": type_, "body": body, "author_id": author, "task_ids": [task]}
    add_event(history, f"appended {id_}", None, author, "ACTIVITY_APPENDED", task, subject=id_)


def add_attempt(history, owner, *values, task="task"):
    names = ("number", "claimed_at", "expires_at", "ended_at", "ended_as", "outcome_id")
    attempt = dict(zip(names, values, strict=True)) | {"id": owner, "task_id": task, "owner_id": owner}
    history.attempts[owner] = attempt | {"is_review": attempt["ended_as"] == "REVIEWED"}


def sound_history():
    """Ann claims a task and lets it lapse; Bob claims it, completes it, and retries. An open task waits for it.

    Both are real workers, and what Ann's command printed is in a file.
    """
    history = History()
    write = partial(add_write, history)
    write("create", 0, "ann", "taskCreate", "TASK_CREATED", 1, "OPEN")
    write("lapse", 10, "ann", "taskClaimNext", "TASK_CLAIMED", 2, "IN_PROGRESS", claim("ann", 1, 20))
    write("reclaim", 30, "bob", "taskClaimNext", "TASK_CLAIMED", 3, "IN_PROGRESS", claim("bob", 2, 50))
    held = {"id": "task", "claimId": "bob", "expectedRevision": 3, "outcome": {"body": "complete"}}
    write("complete", 40, "bob", "taskComplete", "TASK_COMPLETED", 4, "COMPLETED", **held)
    write("follow", 60, "bob", "taskCreate", "TASK_CREATED", 1, "OPEN", task="next")
    history.tasks["task"]["outcome_id"] = "outcome"
    add_activity(history, "outcome", "TASK_OUTCOME", "complete", "bob")
    add_attempt(history, "ann", 1, 10, 20, 30, "EXPIRED", None)
    add_attempt(history, "bob", 2, 30, 50, 40, "COMPLETED", "outcome")
    history.worker_agents, history.printed = {"ann", "bob"}, {"ann": "half\n", "bob": "complete\n"}
    history.saved_files.append(SavedFile("ann.stdout", "half\n", 0o600, announced=True))
    history.dependencies.append({"task_id": "next", "blocker_id": "task"})
    history.reads.append(Read(45, "task", 4))
    history.feeds["reader"] = [event["id"] for event in history.events]
    return history


def reviewed_history():
    """Then Cy claims the open task, which needs review and the same resource, reports, and submits it.

    Dee claims the review and approves. Each is sent an instruction, and reads it.
    """
    history = sound_history()
    write, waiting = partial(add_write, history, task="next"), "AWAITING_APPROVAL"
    write("work", 70, "cy", "taskClaim", "TASK_CLAIMED", 2, "IN_PROGRESS", claim("cy", 1, 90))
    history.reports.append(Report(72, "cy", shown(history, WORK)))
    history.report_cursors.append(("7", "7"))
    add_activity(history, "first", "INSTRUCTION", "Use Decimal", "eve", "next")
    held = {"id": "next", "claimId": "cy", "expectedRevision": 2, "outcome": {"body": "submit"}, "readThrough": "first"}
    write("submit", 80, "cy", "taskComplete", "APPROVAL_REQUESTED", 3, waiting, **held)
    add_activity(history, "evidence", "TASK_OUTCOME", "submit", "cy", "next")
    write("review", 100, "dee", "taskClaim", "TASK_CLAIMED", 4, waiting, claim("dee", 2, 120))
    add_activity(history, "second", "INSTRUCTION", "Run the tests", "eve", "next")
    given = {"id": "next", "expectedRevision": 4, "readThrough": "second"}
    write("approve", 110, "dee", "taskApprove", "APPROVAL_GRANTED", 5, "COMPLETED", **given)
    add_event(history, "completed", 110, "dee", "TASK_COMPLETED", "next", 5)
    history.tasks["next"].update(review="ANYONE", outcome_id="evidence")
    add_attempt(history, "cy", 1, 70, 90, 80, "SUBMITTED", "evidence", task="next")
    add_attempt(history, "dee", 2, 100, 120, 110, "REVIEWED", None, task="next")
    approval = {"task_id": "next", "task_revision": 2, "kind": "REVIEW", "outcome_id": "evidence"}
    history.approvals.append(approval | {"state": "APPROVED", "decided_by_id": "dee"})
    history.feeds["reader"] = [event["id"] for event in history.events]
    return history


@pytest.mark.parametrize("history", [sound_history, reviewed_history])
def test_a_sound_history_has_no_findings(history):
    assert not any(checks.findings(history()).values())


LAPSE, RECLAIM, COMPLETE = 1, 2, 3
WORK, SUBMIT, REVIEW, APPROVE = 5, 6, 7, 8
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


def move_event(history, id_, after):
    (event,) = [event for event in history.events if event["id"] == id_]
    history.events.remove(event)
    history.events.insert([event["id"] for event in history.events].index(after) + 1, event)


def change_the_report(history, **changes):
    history.reports[0] = history.reports[0]._replace(**changes)


def grant_while_bob_holds(history):
    history.calls[WORK].answers[0] = history.calls[WORK].answers[0]._replace(received=35)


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
DOCTORED_REVIEWS = {
    checks.transition_on_a_lost_claim: {
        "another reviewer's claim": lambda h: setattr(h.calls[APPROVE], "agent", "eve"),
        "approve was accepted 1.000 s after": lambda h: h.held_until.update(approve=121),
        "did not hold claim cy": lambda h: change_the_report(h, sent=85),
        "a report was accepted": lambda h: change_the_report(h, agent="eve"),
    },
    checks.acknowledged_write_lost: {"submit made revision 3": lambda h: h.tasks["next"].update(review="NONE")},
    checks.completion_without_an_outcome: {
        "no attempt completed task next": lambda h: h.attempts["cy"].update(outcome_id="outcome"),
    },
    checks.completion_on_its_authors_word: {
        "submit completed its own": lambda h: shown(h, SUBMIT).update(status="COMPLETED"),
        "approve completed its own": lambda h: setattr(h.calls[APPROVE], "agent", "cy"),
        "its owner's own work": lambda h: h.attempts["dee"].update(owner_id="cy"),
        "by no one who approved": lambda h: h.approvals[0].update(state="CHANGES_REQUESTED"),
        "approved its outcome": lambda h: h.approvals[0].update(outcome_id="outcome"),
        "one of its authors": lambda h: h.activities["evidence"].update(author_id="dee"),
        "a person's review": lambda h: h.tasks["next"].update(review="HUMAN"),
    },
    checks.completion_past_an_unread_instruction: {
        "revision 3 of task next passed instruction first": lambda h: h.calls[SUBMIT].given.pop("readThrough"),
        "passed instruction first": lambda h: setattr(h.calls[SUBMIT], "answers", [LOST]),
        "passed instruction second": lambda h: h.calls[APPROVE].given.update(readThrough="first"),
        "after task next was completed": lambda h: move_event(h, "appended second", after="completed"),
    },
    checks.resource_shared_by_two_claims: {
        "bob and cy both had file, as stored": lambda h: h.attempts["bob"].update(ended_at=71),
        "ann and cy both had file": lambda h: h.attempts["cy"].update(claimed_at=19),
        "bob and dee both had file": lambda h: h.attempts["dee"].update(claimed_at=35),
        "bob and cy both had file, as agents saw it": grant_while_bob_holds,
    },
    checks.event_missed_or_repeated: {
        "[1, 2, 3, 4, 5, 5]": lambda h: h.events[-1].update(type="TASK_FAILED"),
        "stored in the feed": lambda h: add_event(h, "report", 72, "cy", "ATTEMPT_REPORTED", "next"),
        "from 7 to 8": lambda h: h.report_cursors.append(("7", "8")),
    },
}
CASES = [
    pytest.param(sound, check, words, doctor, id=f"{check.__name__}-{words}")
    for sound, doctored in {sound_history: DOCTORED, reviewed_history: DOCTORED_REVIEWS}.items()
    for check, doctors in doctored.items()
    for words, doctor in doctors.items()
]


def test_each_check_has_a_doctored_history():
    assert {*DOCTORED, *DOCTORED_REVIEWS} == {*checks.CHECKS}


@pytest.mark.parametrize(("sound", "check", "words", "doctor"), CASES)
def test_a_doctored_history_is_noticed(sound, check, words, doctor):
    history = sound()
    doctor(history)
    assert any(words in finding for finding in check(history))


@pytest.mark.parametrize(("limit", "is_noticed"), [(1, False), (0, True)])
def test_a_claim_counts_only_a_few_earlier_instructions_as_read(limit, is_noticed, monkeypatch):
    monkeypatch.setattr("claimboard.domain.limits.HANDOFF_INSTRUCTIONS", limit)
    history = reviewed_history()
    history.calls[SUBMIT].given.pop("readThrough")
    history.events.sort(key=lambda event: event["subject_id"] != "first")
    assert any(checks.completion_past_an_unread_instruction(history)) == is_noticed


@pytest.mark.parametrize("name", GUARDS)
def test_each_guard_is_still_there_to_remove(name, monkeypatch):
    monkeypatch.setattr("torture.sabotage._replace", monkeypatch.setattr)
    GUARDS[name].remove()
