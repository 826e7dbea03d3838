import asyncio
import signal
import sys
from contextlib import asynccontextmanager

import pytest
import servers
from claimboard.client import leases, programs
from claimboard.client.claims import HeldClaim
from claimboard.client.connection import Connection, connect
from claimboard.client.worker import Orders, Worker
from terminals import Terminal, line_with, url_of

HISTORY = "status notBefore outcome { body } attempts { nodes { id state reason } }"
# The child outlives its parent unless the whole group is stopped.
FOR_EVER = "sleep 1000 & echo started $! >&2; wait"


@pytest.fixture
def terminal(agent):
    return Terminal.of(agent)


@pytest.fixture
def work(terminal):
    return lambda script, *options: terminal.text("work", "--until-empty", *options, "--", "sh", "-c", script)


@pytest.fixture
def quick_worker(agent, monkeypatch):
    """A worker in this process that renews many times a second. Gives its command's standard error."""
    monkeypatch.setattr(leases, "_RENEWALS_PER_LEASE", 3000)
    monkeypatch.setattr(leases, "_LOOK_SECONDS", 0.02)

    @asynccontextmanager
    async def start(script):
        url, stderr = url_of(agent.http), asyncio.StreamReader()
        variables = {"CLAIMBOARD_URL": url, "CLAIMBOARD_TOKEN": agent.token}
        orders = Orders(["sh", "-c", script], variables, {}, 1, 60, 30, 8000, until_empty=True)
        async with connect(url, agent.token, patience=0) as connection, asyncio.TaskGroup() as group:
            group.create_task(Worker(connection, orders, print, lambda text: stderr.feed_data(text.encode())).run())
            yield stderr

    return start


async def history(client, task):
    found = await client.task(task, HISTORY)
    return found | {"attempts": found["attempts"]["nodes"]}


async def child_of(stderr):
    return (await line_with(stderr, "started")).split()[-1]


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


async def test_a_command_that_asks_for_approval_is_left_to_finish(admin, task, quick_worker):
    async with quick_worker(f"{servers.COMMAND} request-approval -m May && {servers.COMMAND} create Later -s blocked"):
        pass
    assert (await admin.task(task))["status"] == "AWAITING_APPROVAL"
    assert await admin.titles(status=["BLOCKED"]) == ["Later"]


async def test_a_lost_claim_stops_even_a_command_that_ignores_sigterm(admin, task, quick_worker, monkeypatch):
    monkeypatch.setattr(programs, "GRACE_SECONDS", 0.05)
    async with quick_worker(f"trap '' TERM; {FOR_EVER}") as stderr:
        child, claim = await child_of(stderr), (await admin.task(task))["claim"]
        await admin.do("taskClaimRevoke", id=task["id"], claimId=claim["id"], reason="Stop", status="CANCELLED")
    assert not await is_running(child)


async def test_a_spent_budget_stops_the_command_and_releases(admin, quick_worker):
    task = await admin.create(budgetTokens=10)
    async with quick_worker(FOR_EVER) as stderr:
        await child_of(stderr)
        await admin.do("usageRecord", taskId=task["id"], inputTokens=10)
    assert (await history(admin, task))["attempts"][0]["reason"] == "The budget is spent."


async def test_a_lease_that_cannot_be_renewed_ends_the_work(monkeypatch):
    async def silence(_):
        await asyncio.Event().wait()

    monkeypatch.setattr(leases, "GRACE_SECONDS", 59.95)
    claim = HeldClaim(Connection(silence), "task", "claim", 1)
    assert await leases.keep(claim, 60, renew_at_once=True) == leases.End.UNCONFIRMED
