"""What every mutation has in common: role, checks, idempotency key, event, receipt and commit."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

import uuid_utils

from ...domain import timestamps
from ...domain.callers import ANY_CLIENT, Caller
from ...domain.errors import Cancelled, Unavailable
from ...domain.refusals import Forbidden, IdempotencyConflict, NotFound, Refusal
from ...domain.rows import IdempotencyKeyRow, PendingEventRow, Row, TaskRow
from ...domain.validation import Check
from ...domain.vocabulary import OUTSTANDING, WORKING_ROLES, EventType, Role, TaskRef, UnclaimableReason, camel_case
from ...persistence import cancellations, holds, recall, tables
from ...persistence.engine import lookups
from ...persistence.engine.database import Contention, Session
from ...persistence.engine.effects import Effects
from ...persistence.tables.columns import TableOf
from ...schema.core.arguments import Keyed
from ...schema.core.inputs import checked
from ...schema.payloads import Payload, TaskPayload
from . import keys, receipts
from .context import Context

In = TypeVar("In", bound=Keyed)
Out = TypeVar("Out", bound=Payload)

# Each lost round means that another write succeeded, so this is reached only under extreme contention.
_MOST_ROUNDS = 50
# A lease is measured from the clock that was read; a write held up for longer than this reads it again.
_FRESH_SECONDS = 2


def new_id() -> str:
    return str(uuid_utils.uuid7())


class Write:
    """One try at a change. A transition reads through `session`, decides, and leaves its changes in `effects`."""

    def __init__(self, session: Session, *, may_recall: bool = False) -> None:
        self.session, self._may_recall = session, may_recall
        self.caller = session.caller
        self.effects = Effects(session)
        self.unsettled = holds.Unsettled([], [])
        self._now: str | None = None

    @property
    def now(self) -> str:
        """One time for the whole change: the database's, when first asked for."""
        self._now = self._now or self.session.now
        return self._now

    @property
    def agent_id(self) -> str:
        assert self.caller.id, "the server itself has no id"
        return self.caller.id

    async def existing(self, table: TableOf[Row], where: Row, noun: str) -> Row:
        found = await lookups.row(self.session, table, where)
        if found is None:
            raise NotFound(noun)
        return found

    def recalled(self, ref: TaskRef, revision: int | None = None) -> recall.RecalledTask | None:
        """The task without reading it, if that can be done: see persistence/recall.py."""
        return recall.task(self.session, self.effects, ref, revision) if self._may_recall else None

    def depends_on_clock(self) -> None:
        self.effects.valid_until(timestamps.later(self.now, _FRESH_SECONDS))

    def event(self, type_: EventType, facts: PendingEventRow, changed: Iterable[str] = ()) -> None:
        event: PendingEventRow = {"id": new_id(), "type": type_, "occurred_at": self.now, "actor_id": self.caller.id}
        event["changed_fields"] = [camel_case(name) for name in changed]
        self.effects.insert(tables.pending_events, event | facts)

    def task_event(self, type_: EventType, task: TaskRow, facts: PendingEventRow, changed: Iterable[str] = ()) -> None:
        about: PendingEventRow = {"task_id": task["id"], "requester_id": task["requester_id"]}
        self.event(type_, about | {"previous_status": task["status"], "status": task["status"]} | facts, changed)

    def alert(self, type_: EventType, task: TaskRow) -> None:
        self.task_event(type_, task, {"actor_id": None})

    async def commit(self) -> None:
        """Applies the effects. They are durable once the session's `atomic` block ends."""
        if not any(self.unsettled):
            return await self.effects.apply()
        await holds.lock_around(self.session, self.unsettled)
        await self.effects.apply()
        failed = UnclaimableReason.DEPENDENCY_FAILED
        for task in await holds.settle(self.session, self.unsettled):
            if failed in task["holds"] and failed not in task["before"] and task["status"] in OUTSTANDING:
                self.alert(EventType.DEPENDENCY_FAILED, task)
        return await self.effects.apply()

    async def commit_unless_cancelled(self) -> None:
        """Looks for a cancellation last, after any wait for a lock, while the change can still be rolled back."""
        if self.caller.call_id is None:
            return await self.commit()
        await self.session.begin()
        await self.commit()
        if await cancellations.is_cancelled(self.session, self.caller.call_id):
            raise Cancelled("The call was cancelled, so this claim was not made.")
        return None


# Raises `Forbidden` unless the caller may send this input.
Permit = Callable[[Caller, In], None]


def roles(*allowed: Role) -> Permit[Any]:
    def permit(caller: Caller, _input: object) -> None:
        if caller.role not in allowed:
            needed = " or ".join(allowed)
            raise Forbidden(f"This needs the role {needed}, and yours is {caller.role}. Ask an admin.")

    return permit


AUTHORS = roles(Role.REQUESTER, *WORKING_ROLES)
WORKERS = roles(*WORKING_ROLES)
ADMINS = roles(Role.ADMIN)


@dataclass(frozen=True)
class Transition(Generic[In, Out]):
    name: str
    permit: Permit[In]
    checks: Mapping[str, Check]
    decide: Callable[[Write, In], Awaitable[Out]]
    starts_claim: bool

    async def __call__(self, context: Context, sent: In) -> Out:
        """The key is not looked up first: its row commits with the change, so a repeat fails and then finds it."""
        session, caller = context.session, context.caller
        self.permit(caller, sent)
        input = checked(sent, **self.checks)
        fingerprint = keys.fingerprint([self.name, input])
        text = keys.claim_key(caller, input.idempotency_key) if self.starts_claim else input.idempotency_key
        key: IdempotencyKeyRow = {"agent_id": cast(str, caller.id), "key": text}
        lost_race: Exception | None = None
        for round in range(_MOST_ROUNDS):
            write = Write(session, may_recall=round == 0)
            try:
                async with session.atomic():
                    payload = await self.decide(write, input)
                    used = key | {"fingerprint": fingerprint, "receipt": receipts.receipt_of(payload)}
                    write.effects.insert(tables.idempotency_keys, used | {"created_at": write.now})
                    await (write.commit_unless_cancelled() if self.starts_claim else write.commit())
            except (Refusal, Contention) as setback:
                if earlier := await lookups.row(session, tables.idempotency_keys, key):
                    if earlier["fingerprint"] != fingerprint:
                        raise IdempotencyConflict from None
                    return await self._replay(context, earlier["receipt"])
                if write.effects.has_presumed:
                    session.database.recent_rows.distrust(caller.workspace_id)
                elif isinstance(setback, Refusal):
                    raise
                lost_race = setback
            else:
                session.database.on_commit(caller.workspace_id)
                return payload
        raise Unavailable("Too many writes are competing for this. Send it again, with the same key.") from lost_race

    async def _replay(self, context: Context, receipt: receipts.Receipt) -> Out:
        payload = await receipts.replay(context, receipt)
        payload.replayed = True
        if self.starts_claim and context.caller.client_id == ANY_CLIENT and isinstance(payload, TaskPayload):
            # The claim may have been made by another program with the same credential.
            payload.current_claim_valid = False
        return cast(Out, payload)


def transition(
    name: str, permit: Permit[Any], *, starts_claim: bool = False, **checks: Check
) -> Callable[[Callable[[Write, In], Awaitable[Out]]], Transition[In, Out]]:
    """The function is given an input that has passed its fields' checks, or the `checks` that stand in for them.

    `name` is stored with idempotency keys, so it can never change.
    """
    return lambda decide: Transition(name, permit, checks, decide, starts_claim)
