"""Ways to break a server or a worker, each of which a check must notice."""

from collections.abc import Callable
from typing import NamedTuple

from claimboard.client.output import Output
from claimboard.persistence import events, holds, tables, tasks
from claimboard.persistence.engine import effects, lookups
from claimboard.persistence.engine.database import Database
from claimboard.persistence.engine.effects import Effects
from claimboard.persistence.engine.statements import Statement, constant, in_workspace
from claimboard.resolvers.core import keys
from claimboard.resolvers.tasks import attempts, claims
from claimboard.resolvers.tasks.revisions import task_at_revision
from sqlalchemy import delete, func, insert, select, update

from . import checks


class Guard(NamedTuple):
    remove: Callable
    caught_by: Callable


def _replace(owner, name, replacement):
    assert hasattr(owner, name), f"{name} has moved"
    setattr(owner, name, replacement)


def _claim_what_is_claimed():
    find = tasks.find

    async def find_unclaimed(session, ref):
        if task := await find(session, ref):
            task["_unclaimable_reasons"] = [reason for reason in task["_unclaimable_reasons"] if reason != "CLAIMED"]
        return task

    _replace(tasks, "find", find_unclaimed)


def _accept_any_claim():
    async def claimed_task(write, input):
        task = await task_at_revision(write, input)
        return task if task["claim_id"] else await held_task(write, input)

    held_task = attempts.held_task
    _replace(attempts, "held_task", claimed_task)


def _judge_leases_only_when_reading():
    _replace(Effects, "valid_until", lambda *_: None)


def _refuse_without_waiting():
    async def assume_settled(*_):
        pass

    _replace(effects, "require_settled", assume_settled)


def _commit_without_the_disk():
    connect = Database.new_connection

    async def connect_carelessly(database):
        connection = await connect(database)
        await connection.execute("SET synchronous_commit = off")
        return connection

    _replace(Database, "new_connection", connect_carelessly)


def _forget_keys():
    add = Effects.insert

    def add_under_another_key(self, table, row):
        add(self, table, row | {"key": row["key"] + row["created_at"]} if table is tables.idempotency_keys else row)

    _replace(Effects, "insert", add_under_another_key)


def _accept_any_outcome():
    async def any_activity(write, _task, activity_id):
        return await lookups.row(write.session, tables.activities, {"id": activity_id})

    _replace(claims, "_own_outcome", any_activity)


def _number_events_on_arrival():
    pending, feeds = tables.pending_events, tables.feeds
    taken = delete(pending).where(in_workspace(pending)).returning(*pending.c).cte()
    names = ["position" if column.name == "arrival" else column.name for column in taken.c]
    placed = insert(tables.events).from_select(names, select(*taken.c)).cte()
    head = func.greatest(feeds.c.head, select(func.max(taken.c.arrival)).scalar_subquery())
    advanced = update(feeds).where(in_workspace(feeds)).values(head=head).cte()
    _replace(events, "_PUBLISH", Statement(constant(0), taken, placed, advanced))


def _settle_without_locks():
    async def only_begin(session, _unsettled):
        await session.begin()

    _replace(holds, "lock_around", only_begin)


def _replay_claims_to_any_client():
    _replace(keys, "claim_key", lambda _caller, key: key)


def _drop_output():
    _replace(Output, "keep_unless_stored", lambda output, stored: output.discard())


GUARDS = {
    "running-lease": Guard(_claim_what_is_claimed, checks.two_valid_owners),
    "client-keys": Guard(_replay_claims_to_any_client, checks.claim_given_to_two_clients),
    "held-claim": Guard(_accept_any_claim, checks.transition_on_a_lost_claim),
    "lease-at-lock": Guard(_judge_leases_only_when_reading, checks.transition_on_a_lost_claim),
    "final-refusal": Guard(_refuse_without_waiting, checks.transition_on_a_lost_claim),
    "durable-commit": Guard(_commit_without_the_disk, checks.acknowledged_write_lost),
    "keys": Guard(_forget_keys, checks.retry_applied_twice),
    "own-outcome": Guard(_accept_any_outcome, checks.completion_without_an_outcome),
    "saved-output": Guard(_drop_output, checks.output_lost_or_exposed),
    "event-order": Guard(_number_events_on_arrival, checks.event_missed_or_repeated),
    "graph-locks": Guard(_settle_without_locks, checks.task_stuck_or_freed_early),
}
