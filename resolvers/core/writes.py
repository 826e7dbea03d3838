"""What every mutation has in common: role, form, idempotency key, event, receipt and commit."""

import hashlib
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

import orjson
import uuid_utils

from ...domain import timestamps
from ...domain.callers import ANY_CLIENT, Caller
from ...domain.errors import Cancelled, Unavailable
from ...domain.refusals import Forbidden, IdempotencyConflict, Refusal
from ...domain.validation import Check
from ...domain.vocabulary import OUTSTANDING, WORKING_ROLES, EventType, Input, Role, Row, UnclaimableReason, camel_case
from ...persistence import cancellations, holds, tables
from ...persistence.engine import lookups
from ...persistence.engine.database import Contention, Session
from ...persistence.engine.effects import Effects
from . import results
from .results import Result

# Each lost round means that another write succeeded, so this is reached only under extreme contention.
_MOST_ROUNDS = 50
# A lease is measured from the clock that was read; a write held up for longer than this reads it again.
_FRESH_SECONDS = 2


def new_id() -> str:
    return str(uuid_utils.uuid7())


class Write:
    """One try at a change. A transition reads through `session`, decides, and leaves its changes in `effects`."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.caller = session.caller
        self.effects = Effects(session)
        self.unsettled = holds.Unsettled([], [])
        self._now: str | None = None

    @property
    def now(self) -> str:
        """One time for the whole change: the database's, when first asked for."""
        self._now = self._now or self.session.now
        return self._now

    def depends_on_clock(self) -> None:
        self.effects.valid_until(timestamps.later(self.now, _FRESH_SECONDS))

    def event(self, type_: EventType, changed: Iterable[str] = (), **facts: Any) -> None:
        names = [camel_case(name) for name in changed]
        event = {"id": new_id(), "type": type_, "occurred_at": self.now, "actor_id": self.caller.id}
        self.effects.insert(tables.pending_events, event | {"changed_fields": names} | facts)

    def task_event(self, type_: EventType, task: Row, changed: Iterable[str] = (), **facts: Any) -> None:
        about = {"task_id": task["id"], "requester_id": task["requester_id"]}
        self.event(type_, changed, **about | {"previous_status": task["status"], "status": task["status"]} | facts)

    def alert(self, type_: EventType, task: Row) -> None:
        self.task_event(type_, task, actor_id=None)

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
        """Asks last, after any wait for a lock, while the change can still be rolled back."""
        if self.caller.call_id is None:
            return await self.commit()
        await self.session.begin()
        await self.commit()
        if await cancellations.is_cancelled(self.session, self.caller.call_id):
            raise Cancelled("The call was cancelled, so this claim was not made.")
        return None


# Raises `Forbidden` unless the caller may send this input.
Permit = Callable[[Caller, Input], None]
Transition = Callable[[Write, Input], Awaitable[Result]]


def roles(*allowed: Role) -> Permit:
    def permit(caller: Caller, _input: Input) -> None:
        if caller.role not in allowed:
            needed = " or ".join(allowed)
            raise Forbidden(f"This needs the role {needed}, and yours is {caller.role}. Ask an admin.")

    return permit


WORKERS = roles(*WORKING_ROLES)
ADMINS = roles(Role.ADMIN)


def claim_key(caller: Caller, given: Input) -> str:
    """A claim is replayed only to the client that took it, or two that chose one key would both work on the task.

    Other keys are the agent's, so that a client which has restarted can still retry.
    """
    key: str = given["idempotency_key"]
    return key if caller.client_id in (None, ANY_CLIENT) else f"{caller.client_id}\n{key}"


@dataclass(frozen=True)
class Mutation:
    name: str
    permit: Permit
    form: Check
    transition: Transition
    starts_claim: bool

    async def perform(self, session: Session, given: Input) -> Row:
        """Returns a member of the mutation's result union."""
        try:
            self.permit(session.caller, given)
            return await self._once(session, self.form(given))
        except Refusal as refusal:
            return results.refusal(refusal)

    async def _once(self, session: Session, checked: Input) -> Row:
        """The key is not looked up first: its row commits with the change, so a repeat fails and then finds it."""
        fingerprint = hashlib.sha256(orjson.dumps([self.name, checked], option=orjson.OPT_SORT_KEYS)).hexdigest()
        text = claim_key(session.caller, checked) if self.starts_claim else checked["idempotency_key"]
        key = {"agent_id": session.caller.id, "key": text}
        lost_race: Exception | None = None
        for _ in range(_MOST_ROUNDS):
            try:
                async with session.atomic():
                    write = Write(session)
                    result = await self.transition(write, checked)
                    used = {"fingerprint": fingerprint, "receipt": result.receipt, "created_at": write.now}
                    write.effects.insert(tables.idempotency_keys, key | used)
                    await (write.commit_unless_cancelled() if self.starts_claim else write.commit())
            except (Refusal, Contention) as setback:
                if earlier := await lookups.row(session, tables.idempotency_keys, **key):
                    if earlier["fingerprint"] != fingerprint:
                        raise IdempotencyConflict from None
                    return await self._replay(session, earlier["receipt"])
                if isinstance(setback, Refusal):
                    raise
                lost_race = setback
            else:
                session.database.on_commit(session.caller.workspace_id)
                return result.payload | {"replayed": False}
        raise Unavailable("Too many writes are competing for this. Send it again, with the same key.") from lost_race

    async def _replay(self, session: Session, receipt: Row) -> Row:
        payload = await results.replay(session, receipt) | {"replayed": True}
        may_be_anothers = self.starts_claim and session.caller.client_id == ANY_CLIENT
        return payload | {"current_claim_valid": False} if may_be_anothers else payload


def mutation(permit: Permit, form: Check, *, starts_claim: bool = False) -> Callable[[Transition], Mutation]:
    """`form` checks the input by itself; the transition checks it against what is stored."""

    def declare(transition: Transition) -> Mutation:
        # Stored keys remember this name: renaming a transition turns its retries into conflicts.
        return Mutation(transition.__name__, permit, form, transition, starts_claim)

    return declare
