"""Commands that take a task, end a claim, or decide on an approval."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from ..client import lookups
from ..client.claims import Held, HeldClaim
from ..client.connection import Connection
from ..client.generated import cli as api
from ..client.generated.inputs import (
    OutcomeInput,
    RevisionInput,
    TaskClaimNextInput,
    TaskClaimReleaseInput,
    TaskClaimRenewInput,
)
from ..client.operations import WriteOperation
from ..client.orders import CLAIM_ID, TASK_ID
from ..domain import limits
from ..domain.vocabulary import SettableStatus, TaskStatus
from . import access, display, options, person
from .options import AsJson, Key, Lease, Revision, Task, without_nulls

app = typer.Typer()

_Write = WriteOperation[api.Written]

Reason = Annotated[str, options.text("--reason", "-m", help="Why, for whoever comes next.")]
Checkpoint = Annotated[Any, options.json_value("Kept for whoever comes next.")]
ReadThrough = Annotated[
    str | None, typer.Option(metavar="ID", help="The latest instruction that you have read and acted on.")
]


@dataclass
class Owner:
    """The options of every command by a claim's owner."""

    task: Task
    claim_id: Annotated[
        str | None, typer.Option("--claim", help="The claim's id. By default, the task's present claim.")
    ] = None
    as_json: AsJson = False

    def send(self, operation: Callable[[Held], _Write]) -> None:
        async def write(connection: Connection) -> api.Task:
            task = await lookups.task(connection, api.current, self.task)
            # A worker's command must not act on a later claim by the same agent.
            workers_claim = os.environ.get(CLAIM_ID) if os.environ.get(TASK_ID) == task["id"] else None
            held = self.claim_id or workers_claim or (task["claim"] and task["claim"]["id"])
            if not held:
                access.fail(f"Task #{task['number']} is not claimed. Claim it first.", access.Exit.CONFLICT)
            return await HeldClaim(connection, task["id"], held, task["revision"]).write(operation)

        display.show(access.run(write), self.as_json, display.summary)


@app.command()
def claim(task: Task, lease: Lease = limits.DEFAULT_LEASE, revision: Revision = None, as_json: AsJson = False) -> None:
    """Take a task until the lease runs out, and print its handoff."""

    async def write(connection: Connection) -> api.Claimed:
        current = await lookups.task(connection, api.current, task)
        return await connection.write(api.claim({**options.at(current, revision), "leaseSeconds": lease}))

    display.show(_still_held(access.run(write))["task"], as_json, display.summary_and_handoff)


@app.command("next")
@options.grouped
def claim_next(
    only: options.Filter,
    wait: Annotated[int, typer.Option(ge=0, le=limits.LONGEST_WAIT, help="Seconds to wait for a task.")] = 0,
    lease: Lease = limits.DEFAULT_LEASE,
    key: Key = None,
    as_json: AsJson = False,
) -> None:
    """Claim the most urgent task that is free, and print its handoff."""

    async def write(connection: Connection) -> api.Claimed:
        given = TaskClaimNextInput(leaseSeconds=lease, waitSeconds=wait, idempotencyKey=key)
        return await connection.write(api.claim_next({**given, "filter": await only.as_input(connection)}))

    display.show(_still_held(access.run(write))["task"], as_json, display.summary_and_handoff)


@app.command()
@options.grouped
def renew(
    *,
    lease: Lease = limits.DEFAULT_LEASE,
    checkpoint: Checkpoint = None,
    read_through: ReadThrough = None,
    owner: Owner,
) -> None:
    """Extend your lease, from now, and print any unread instructions."""

    def operation(held: Held) -> _Write:
        given = TaskClaimRenewInput(**held, leaseSeconds=lease, checkpoint=checkpoint, readThrough=read_through)
        return api.renew(without_nulls(given))

    owner.send(operation)


@app.command()
@options.grouped
def release(
    *,
    reason: Reason,
    status: Annotated[SettableStatus, options.choice("--status", "-s", help="What it becomes.")] = SettableStatus.OPEN,
    not_before: Annotated[str | None, options.timestamp("It cannot be claimed again until then.")] = None,
    count: Annotated[bool, typer.Option(help="Whether this uses up one of the task's attempts.")] = True,
    checkpoint: Checkpoint = None,
    owner: Owner,
) -> None:
    """Give up your claim."""

    def operation(held: Held) -> _Write:
        given = TaskClaimReleaseInput(**held, reason=reason, status=status, countsAsAttempt=count)
        return api.release(without_nulls({**given, "notBefore": not_before, "checkpoint": checkpoint}))

    owner.send(operation)


@app.command()
@options.grouped
def complete(
    *,
    outcome: Annotated[str, options.text("--outcome", "-m", help="What was done.")],
    refs: Annotated[list[str] | None, typer.Option("--ref", help="Evidence, such as a URL. Repeatable.")] = None,
    data: Annotated[Any, options.json_value("Structured results, for the tasks that wait for it.")] = None,
    read_through: ReadThrough = None,
    owner: Owner,
) -> None:
    """Finish a task that you hold. If it needs review, this submits it."""
    given: OutcomeInput = {"body": outcome, "sourceRefs": refs, "data": data}
    owner.send(
        lambda held: api.complete(without_nulls({**held, "outcome": without_nulls(given), "readThrough": read_through}))
    )


@app.command()
@options.grouped
def fail(reason: Reason, owner: Owner) -> None:
    """End a task that you hold as impossible. This is final."""
    owner.send(lambda held: api.fail({**held, "reason": reason}))


@app.command()
@options.grouped
def request_approval(*, reason: Reason, checkpoint: Checkpoint = None, owner: Owner) -> None:
    """End your claim, and ask a person whether to go on."""
    owner.send(lambda held: api.request_approval(without_nulls({**held, "reason": reason, "checkpoint": checkpoint})))


@app.command()
def approve(
    task: Task,
    reason: Annotated[str | None, options.text("--reason", "-m", help="Words for the agent that asked.")] = None,
    read_through: ReadThrough = None,
    revision: Revision = None,
    as_json: AsJson = False,
) -> None:
    """Give the permission that a task awaits, or accept its submitted work, which completes it."""

    def operation(at: RevisionInput) -> _Write:
        return api.approve(without_nulls({**at, "reason": reason, "readThrough": read_through}))

    _decide("approve", task, revision, as_json, operation)


@app.command()
def request_changes(task: Task, reason: Reason, revision: Revision = None, as_json: AsJson = False) -> None:
    """Send submitted work back to its author."""
    _decide("request changes to", task, revision, as_json, lambda at: api.request_changes({**at, "reason": reason}))


@app.command()
def answer(
    task: Task,
    text: Annotated[str, options.text("--answer", "-m", help="One of the options, or anything else.")],
    revision: Revision = None,
    as_json: AsJson = False,
) -> None:
    """Answer a task's question, and hand it back to whoever asked."""
    _decide("answer", task, revision, as_json, lambda at: api.answer({**at, "answer": text}))


@app.command()
def reject(task: Task, reason: Reason, revision: Revision = None, as_json: AsJson = False) -> None:
    """Turn down a task that awaits approval, or that was never attempted. This is final."""
    _decide("reject", task, revision, as_json, lambda at: api.reject({**at, "reason": reason}))


def _still_held(payload: api.Claimed) -> api.Claimed:
    """A replay can show a claim that has ended since."""
    task = payload["task"]
    if task["claim"] and not payload["currentClaimValid"]:
        access.fail(f"This key's claim on task #{task['number']} has already ended.", access.Exit.CONFLICT)
    return payload


def _decide(
    verb: str, name: str, revision: int | None, as_json: bool, operation: Callable[[RevisionInput], _Write]
) -> None:
    """The decision is made at the revision that was shown, so it is refused if the request has changed since."""
    found = access.find()
    task = access.run(lambda connection: lookups.task(connection, api.approval_request, name), found)
    if revision not in (None, task["revision"]):
        access.fail(f"Task #{task['number']} is at revision {task['revision']}. Read it again.", access.Exit.CONFLICT)
    # Otherwise there is nothing to decide, and the server refuses.
    if task["awaiting"] or (verb == "reject" and task["status"] in (TaskStatus.OPEN, TaskStatus.BLOCKED)):
        person.confirm_fallback(found, f"{verb} task #{task['number']}", display.approval_request(task))
    decided = access.run(lambda connection: connection.write(operation(options.at(task, revision))), found)
    display.show(decided["task"], as_json, display.summary)
