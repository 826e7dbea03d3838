import asyncio
import json
import re
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import servers
from claimboard.client import attempts, connection, leases, programs
from claimboard.client.connection import Connection, NotConnected, RequestFailed, connect
from claimboard.client.orders import Orders
from claimboard.client.worker import Worker
from claimboard.domain import limits
from coordination import instruct
from terminals import Terminal, line_with, url_of

HISTORY = "status notBefore outcome { body } attempts { nodes { id state reason } }"
# The child outlives its parent unless the whole group is stopped.
FOR_EVER = "sleep 1000 & echo started $! >&2; wait"


class Network:
    """Between a worker and its server. Requests that contain `blocked` fail, and are counted."""

    def __init__(self):
        self.blocked, self.failures = None, 0

    def cut(self, only=""):
        self.blocked = only

    def mend(self):
        self.blocked = None

    async def failing(self, times):
        target = self.failures + times
        while self.failures < target:
            await asyncio.sleep(0.01)

    def to(self, server):
        async def transport(request):
            if self.blocked is not None and self.blocked in request["query"]:
                self.failures += 1
                raise NotConnected("The network is cut.")
            return await server.send(request)

        return Connection(transport, patience=0)


@pytest.fixture
def network():
    return Network()


@pytest.fixture
def output_dir(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(state := tmp_path_factory.mktemp("state")))
    return state / "claimboard" / "output"


@pytest.fixture
def saved(output_dir):
    return lambda: {path.suffix: path.read_text() for path in output_dir.glob("*")}


@pytest.fixture
def gate(tmp_path):
    """A command that runs `gate.wait` goes on once the test calls `gate.open`."""
    path = tmp_path / "gate"
    return SimpleNamespace(wait=f"echo started >&2; until [ -e {path} ]; do sleep 0.01; done", open=path.touch)


@pytest.fixture
def terminal(agent, output_dir):
    return Terminal.of(agent)


@pytest.fixture
def work(terminal):
    return lambda script, *options: terminal.text("work", "--until-empty", *options, "--", "sh", "-c", script)


@pytest.fixture
def quick_worker(agent, network, output_dir, monkeypatch):
    """A worker in this process that renews and retries many times a second. Gives it, with all it prints as `log`."""
    monkeypatch.setattr(leases, "_RENEWALS_PER_LEASE", 3000)
    monkeypatch.setattr(connection, "_FIRST_PAUSE", 0.01)
    monkeypatch.setattr(connection, "_LONGEST_PAUSE", 0.01)

    @asynccontextmanager
    async def start(script):
        url, log = url_of(agent.http), asyncio.StreamReader()
        variables = {"CLAIMBOARD_URL": url, "CLAIMBOARD_TOKEN": agent.token}
        orders = Orders(["sh", "-c", script], variables, {}, 1, 60, 30, 8000, until_empty=True, output_dir=output_dir)

        def show(text):
            log.feed_data(text.encode())

        async with connect(url, agent.token, patience=0) as server, asyncio.TaskGroup() as group:
            worker = Worker(network.to(server), orders, lambda line: show(f"{line}\n"), show)
            group.create_task(worker.run()).add_done_callback(lambda _: log.feed_eof())
            yield SimpleNamespace(log=log, stop=worker.stop)

    return start


@pytest.fixture
def short_lease(monkeypatch):
    """The worker takes its lease to last for a second after each renewal. The server is still asked for a minute."""
    running_out = leases.Lease.running_out
    monkeypatch.setattr(leases.Lease, "running_out", lambda lease, margin=0: running_out(lease, lease.seconds - 1))


async def history(client, task):
    found = await client.task(task, HISTORY)
    return found | {"attempts": found["attempts"]["nodes"]}


async def child_of(stderr):
    return (await line_with(stderr, "started")).split()[-1]


def path_in(line):
    return Path(re.search("is saved in (.+)", line)[1])


async def revoke(admin, task):
    claim = (await admin.task(task))["claim"]
    await admin.do("taskClaimRevoke", id=task["id"], claimId=claim["id"], reason="Stop", status="CANCELLED")


async def take_over(admin, task):
    claim = (await admin.task(task))["claim"]
    await admin.do("taskClaimTakeOver", id=task["id"], claimId=claim["id"], reason="Mine")


async def is_running(pid):
    ps = await asyncio.create_subprocess_exec("ps", "-o", "stat=", "-p", pid, stdout=asyncio.subprocess.PIPE)
    return (await ps.communicate())[0].strip()[:1] not in (b"", b"Z")


async def test_output_completes_the_task_and_its_text_reaches_no_shell(admin, work, tmp_path):
    task = await admin.create(f"$(touch {tmp_path}/a); `touch {tmp_path}/b`", labels=["mine"])
    other = await admin.create("Not matched", priority="HIGH")
    await work('echo "$CLAIMBOARD_TASK_ID $CLAIMBOARD_CLAIM_ID"; cat', "--label", "mine")
    done = await history(admin, task)
    assert done["outcome"]["body"].startswith(f"{task['id']} {done['attempts'][0]['id']}\n")
    assert task["title"] in done["outcome"]["body"]
    assert not [*tmp_path.iterdir()]
    assert (await admin.task(other))["status"] == "OPEN"


async def test_a_failure_releases_with_its_reason_and_a_backoff(admin, task, work):
    await work("echo disk full >&2; exit 3")
    released = await history(admin, task)
    assert (released["status"], released["notBefore"] > task["createdAt"]) == ("OPEN", True)
    assert [attempt["reason"] for attempt in released["attempts"]] == ["The command exited with 3.\ndisk full"]


async def test_any_output_can_be_stored(admin, task, terminal):
    script = r"import os; os.write(1, b'x' * 60_000); print('y' * 300_000, flush=True); os.write(1, b'\0\xff end')"
    await terminal.text("work", "--until-empty", "--", sys.executable, "-c", script)
    body = (await history(admin, task))["outcome"]["body"]
    assert (body[:5], body[-6:]) == ("[…] y", "\ufffd\ufffd end")


async def test_a_child_left_behind_neither_delays_nor_outlives_the_task(admin, task, work):
    await work("sleep 1000 & echo $!")
    assert not await is_running((await history(admin, task))["outcome"]["body"])


async def test_tasks_run_side_by_side(admin, work, tmp_path):
    tasks = [await admin.create(), await admin.create()]
    meet = f"cd {tmp_path}; touch $CLAIMBOARD_TASK_NUMBER; until [ $(ls | wc -l) -eq 2 ]; do sleep 0.01; done"
    await work(meet, "--concurrency", 2)
    assert [(await admin.task(task))["status"] for task in tasks] == ["COMPLETED"] * 2


async def test_the_command_may_split_its_task_at_no_cost_in_attempts(admin, work):
    task = await admin.create(maxAttempts=1)
    split = f'{servers.COMMAND} create Part --parent "$CLAIMBOARD_TASK_ID"'
    await work(f"[ $CLAIMBOARD_TASK_ID.$CLAIMBOARD_ATTEMPT_NUMBER != {task['id']}.1 ] || {split}")
    assert [attempt["state"] for attempt in (await history(admin, task))["attempts"]] == ["COMPLETED", "RELEASED"]


async def test_it_waits_for_a_task_and_releases_it_on_ctrl_c(admin, terminal):
    async with terminal.start("work", "--", "sh", "-c", FOR_EVER) as worker:
        await line_with(worker.stderr, "Looking for tasks")
        task = await admin.create()
        child = await child_of(worker.stderr)
        worker.send_signal(signal.SIGINT)
        assert await worker.wait() == 0
    released = await history(admin, task)
    assert (released["notBefore"], released["attempts"][0]["reason"]) == (None, "The worker was stopped.")
    assert not await is_running(child)


async def test_a_command_that_cannot_start_gives_its_task_back(admin, task, terminal, tmp_path):
    (broken := tmp_path / "broken").touch(0o755)
    assert (await terminal.run("work", "--", tmp_path / "missing")).status == 2
    assert (await terminal.run("work", "--", broken)).status == 1
    assert [attempt["state"] for attempt in (await history(admin, task))["attempts"]] == ["RELEASED"]


async def test_worker_and_command_may_both_renew(admin, task, quick_worker):
    async with quick_worker(f"{servers.COMMAND} renew --checkpoint 7"):
        pass
    done = await admin.task(task, "status checkpoint revision")
    assert (done["status"], done["checkpoint"]) == ("COMPLETED", 7)
    assert done["revision"] > 4


async def test_a_command_that_asks_for_approval_is_left_to_finish(admin, task, quick_worker, saved):
    async with quick_worker(f"{servers.COMMAND} request-approval -m May && {servers.COMMAND} create Later -s blocked"):
        pass
    assert (await admin.task(task))["status"] == "AWAITING_APPROVAL"
    assert await admin.titles(status=["BLOCKED"]) == ["Later"]
    assert "Later" in saved()[".stdout"]


async def test_a_lost_claim_stops_even_a_command_that_ignores_sigterm(admin, task, quick_worker, monkeypatch):
    monkeypatch.setattr(programs, "GRACE_SECONDS", 0.05)
    async with quick_worker(f"trap '' TERM; {FOR_EVER}") as worker:
        child = await child_of(worker.log)
        await revoke(admin, task)
    assert not await is_running(child)


async def test_a_spent_budget_stops_the_command_and_releases(admin, quick_worker):
    task = await admin.create(budgetTokens=10)
    async with quick_worker(FOR_EVER) as worker:
        await child_of(worker.log)
        await admin.do("usageRecord", taskId=task["id"], inputTokens=10)
    assert (await history(admin, task))["attempts"][0]["reason"] == "The budget is spent."


async def test_a_revoked_claim_is_noticed_between_renewals(admin, task, quick_worker, monkeypatch):
    monkeypatch.setattr(leases, "_RENEWALS_PER_LEASE", 1)
    monkeypatch.setattr(leases, "_LOOK_SECONDS", 0.02)
    async with quick_worker(FOR_EVER) as worker:
        await child_of(worker.log)
        await revoke(admin, task)
        await line_with(worker.log, "the claim was lost")


async def test_a_lease_that_cannot_be_renewed_ends_the_work(admin, task, quick_worker, network, monkeypatch, saved):
    # A command is stopped this long before its lease of a minute ends.
    monkeypatch.setattr("claimboard.client.programs.GRACE_SECONDS", 59)
    network.cut("taskClaimRenew")
    async with quick_worker(f"echo Half; {FOR_EVER}") as worker:
        await line_with(worker.log, "released: the lease could not be renewed in time")
        worker.stop()
    assert saved()[".stdout"] == "Half\n"


@pytest.mark.parametrize(("status", "state"), [(0, "COMPLETED"), (3, "RELEASED")])
async def test_a_claim_is_ended_once_the_server_is_back(admin, task, quick_worker, network, gate, saved, status, state):
    async with quick_worker(f"{gate.wait}; exit {status}") as worker:
        await line_with(worker.log, "started")
        network.cut()
        gate.open()
        await network.failing(times=30)
        network.mend()
    assert [attempt["state"] for attempt in (await history(admin, task))["attempts"]] == [state]
    assert saved() == {}


async def test_the_lease_is_renewed_while_the_outcome_cannot_be_stored(admin, task, quick_worker, network):
    network.cut("taskComplete")
    async with quick_worker("echo Done"):
        await network.failing(times=1)
        revision = (await admin.task(task))["revision"]
        while (await admin.task(task))["revision"] < revision + 3:
            pass
        network.mend()
    assert (await history(admin, task))["outcome"] == {"body": "Done"}


async def test_an_outcome_that_is_never_taken_does_not_hold_the_task(task, quick_worker, network, saved, monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_LEASE", 0.1)
    network.cut("taskComplete")
    async with quick_worker("echo Done") as worker:
        await line_with(worker.log, "left to expire")
    assert saved() == {".stdout": "Done\n"}


async def test_output_is_saved_when_the_server_is_away_past_the_lease(
    admin, task, quick_worker, network, short_lease, expire
):
    network.cut("taskComplete")
    async with quick_worker("echo Done") as worker:
        await network.failing(times=1)
        network.cut()
        assert path_in(await line_with(worker.log, "is saved in")).read_text() == "Done\n"
        await expire(task)
        network.cut("taskClaimNext")
        await line_with(worker.log, "the claim had already ended")
        worker.stop()
    assert (await history(admin, task))["outcome"] is None


async def test_a_stop_ends_the_trying_and_saves_the_output(task, quick_worker, network, saved, monkeypatch):
    monkeypatch.setattr(attempts, "_LAST_TRY_SECONDS", 0.05)
    network.cut("taskClaimRelease")
    async with quick_worker("echo Half; echo Broken >&2; exit 1") as worker:
        await network.failing(times=1)
        worker.stop()
    assert saved() == {".stdout": "Half\n", ".stderr": "Broken\n"}


@pytest.mark.parametrize("override", [revoke, take_over])
async def test_output_is_saved_when_the_claim_goes_after_the_command(
    admin, task, quick_worker, network, saved, override
):
    network.cut("taskComplete")
    async with quick_worker("echo Done"):
        await network.failing(times=1)
        await override(admin, task)
        network.mend()
    assert saved() == {".stdout": "Done\n"}


async def test_output_is_saved_when_the_claim_goes_during_the_command(admin, task, quick_worker, saved):
    async with quick_worker(f"trap 'echo Last words; exit 0' TERM; echo Half; {FOR_EVER}") as worker:
        child = await child_of(worker.log)
        await take_over(admin, task)
    assert saved() == {".stdout": "Half\nLast words\n", ".stderr": f"started {child}\n"}


async def test_output_is_saved_when_the_token_is_revoked(admin, agent, task, terminal, gate):
    async with terminal.start("work", "--", "sh", "-c", f"echo Done; {gate.wait}") as worker:
        await line_with(worker.stderr, "started")
        await admin.do("agentRevoke", id=agent.id)
        gate.open()
        assert path_in(await line_with(worker.stderr, "is saved in")).read_text() == "Done\n"
        assert await worker.wait() == 6


async def test_a_revoked_token_stops_the_command(admin, agent, task, quick_worker, saved):
    with pytest.RaisesGroup(RequestFailed):
        async with quick_worker(f"echo Half; {FOR_EVER}") as worker:
            child = await child_of(worker.log)
            await admin.do("agentRevoke", id=agent.id)
    assert (await is_running(child), saved()[".stdout"]) == (False, "Half\n")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo Done; echo Progress >&2", {}),
        ("echo Broken >&2; exit 1", {}),
        ("echo Broken; exit 1", {}),
        ("echo Half; echo Broken >&2; exit 1", {".stdout": "Half\n"}),
        ("printf %03000d 0 >&2; exit 1", {".stderr": "0" * 3000}),
        ("printf %0100001d 0", {".stdout": "0" * 100_001}),
    ],
    ids=["success", "failure", "failure on stdout", "both streams", "long reason", "long outcome"],
)
async def test_only_what_the_board_did_not_take_is_saved(task, quick_worker, saved, script, expected):
    async with quick_worker(script):
        pass
    assert saved() == expected


async def test_output_that_cannot_be_saved_is_printed(task, terminal, tmp_path):
    (tmp_path / "file").touch()
    options = ["--until-empty", "--output-dir", tmp_path / "file" / "output"]
    ran = await terminal.run("work", *options, "--", "sh", "-c", "echo Half; echo Broken >&2; exit 1")
    assert (ran.status, "cannot be saved" in ran.err, ran.err.splitlines().count("Half")) == (0, True, 1)


async def test_a_command_has_its_input_in_the_handoff_and_whole_from_show(admin, work):
    task = await admin.create(input={"pages": "x" * 60_000})
    await work(f"grep -A2 '^## Input' | cut -c -13; {servers.COMMAND} show --json")
    *handoff, shown = (await history(admin, task))["outcome"]["body"].splitlines()
    assert (handoff, json.loads(shown)["input"]) == (["## Input", "", '> {"pages":"x'], {"pages": "x" * 60_000})


async def test_work_that_needs_review_is_said_to_be_submitted(admin, terminal):
    task = await admin.create(review="HUMAN")
    ran = await terminal.run("work", "--until-empty", "--", "echo", "Done")
    assert ("submitted for review" in ran.err, "completed" in ran.err) == (True, False)
    assert (await admin.task(task, "awaiting"))["awaiting"] == "REVIEW"


async def test_a_command_that_submits_its_task_itself_is_not_stopped(admin, quick_worker):
    await admin.create(review="HUMAN")
    async with quick_worker(f"{servers.COMMAND} complete -m Done; sleep 0.5") as worker:
        assert "the command ended the claim itself" in await line_with(worker.log, "left as it is")


async def test_an_instruction_that_comes_during_a_run_is_handed_to_the_next(admin, quick_worker, gate, saved):
    task = await admin.create(maxAttempts=1)
    async with quick_worker(f"grep -m1 Decimal || {{ {gate.wait}; seq 1000; }}") as worker:
        await line_with(worker.log, "started")
        await instruct(admin, task, "Use Decimal")
        gate.open()
        await line_with(worker.log, "released: an instruction came")
    ended = await history(admin, task)
    assert [attempt["state"] for attempt in ended["attempts"]] == ["COMPLETED", "RELEASED"]
    assert ended["outcome"]["body"] == "> Use Decimal"
    assert saved()[".stdout"].split() == [str(number) for number in range(1, 1001)]


@pytest.mark.parametrize("later", [0, 101])
async def test_a_command_is_given_whole_the_instructions_that_its_claim_starts_with(admin, task, quick_worker, later):
    await instruct(admin, task, "Long.\n" * 10_000 + "Use Decimal")
    for number in range(later):
        await instruct(admin, task, f"Rule {number}")
    async with quick_worker("sed '/^# Instructions$/,$d' | grep 'Decimal\\|Rule'") as worker:
        await line_with(worker.log, "completed")
    ended = await history(admin, task)
    assert [attempt["state"] for attempt in ended["attempts"]] == ["COMPLETED"]
    assert ended["outcome"]["body"].splitlines() == ["> Use Decimal", *(f"> Rule {n}" for n in range(later))]
