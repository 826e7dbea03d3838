"""Ways to break a server or a worker, each of which a check must notice."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

from claimboard.client.output import Output
from claimboard.persistence import events, holds, tables, tasks
from claimboard.persistence import resources as stored_resources
from claimboard.persistence.engine import effects, lookups
from claimboard.persistence.engine.database import Database
from claimboard.persistence.engine.effects import Effects
from claimboard.persistence.engine.statements import Statement, constant, in_workspace
from claimboard.resolvers.core import keys
from claimboard.resolvers.tasks import approvals, attempts, claims, instructions, resources, reviews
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


async def _do_nothing(*_):
    pass


def _refuse_without_waiting():
    _replace(effects, "require_settled", _do_nothing)


def _commit_without_the_disk():
    connect = Database.new_connection

    async def connect_carelessly(database):
        connection = await connect(database)
        await connection.execute("SET synchronous_commit = off")
        return connection

    _replace(Database, "new_connection", connect_carelessly)


def _forget_keys():
    add = Effects.insert

    def add_under_another_key(self, table, row, keeping=None):
        renamed = {"key": row["key"] + row["created_at"]} if table is tables.idempotency_keys else {}
        add(self, table, row | renamed, keeping)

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


def _complete_without_review():
    async def needing_no_review(write, input):
        return await held_for_work(write, input) | {"review": "NONE"}

    held_for_work = attempts.held_for_work
    _replace(attempts, "held_for_work", needing_no_review)


def _let_authors_review():
    async def as_if_anothers(write, task, *kinds):
        stranger = SimpleNamespace(session=write.session, caller=SimpleNamespace(id=None))
        return await others_request(stranger if reviews.awaits_review(task) else write, task, *kinds)

    others_request, require_reviewer = approvals._others_request, reviews.require_reviewer
    _replace(approvals, "_others_request", as_if_anothers)
    _replace(reviews, "require_reviewer", lambda write, task: require_reviewer(write, task | {"author_ids": []}))


def _ignore_instructions():
    _replace(instructions, "require_read", _do_nothing)


def _stop_guarding(guarded_table, column, when_seen_with):
    update_unchanged = Effects.update_unchanged

    def update_regardless(self, table, values, seen, keeping=None):
        if table is guarded_table and when_seen_with in seen:
            seen = {name: value for name, value in seen.items() if name != column}
        update_unchanged(self, table, values, seen, keeping)

    _replace(Effects, "update_unchanged", update_regardless)


def _revise_over_new_instructions():
    _stop_guarding(tables.tasks, "unread_instruction_ids", when_seen_with="holds")


def _take_what_is_taken():
    async def find_free(session, names):
        return {name: resource | {"is_held": False} for name, resource in (await find(session, names)).items()}

    find = stored_resources.find
    _replace(stored_resources, "find", find_free)


def _take_what_was_free():
    _stop_guarding(tables.resources, "claim_id", when_seen_with="name")


def _take_without_waiting():
    _replace(resources, "effects", SimpleNamespace(require_settled=_do_nothing))


GUARDS = {
    "running-lease": Guard(_claim_what_is_claimed, checks.two_valid_owners),
    "client-keys": Guard(_replay_claims_to_any_client, checks.claim_given_to_two_clients),
    "held-claim": Guard(_accept_any_claim, checks.transition_on_a_lost_claim),
    "lease-at-lock": Guard(_judge_leases_only_when_reading, checks.transition_on_a_lost_claim),
    "final-refusal": Guard(_refuse_without_waiting, checks.transition_on_a_lost_claim),
    "durable-commit": Guard(_commit_without_the_disk, checks.acknowledged_write_lost),
    "keys": Guard(_forget_keys, checks.retry_applied_twice),
    "own-outcome": Guard(_accept_any_outcome, checks.completion_without_an_outcome),
    "review": Guard(_complete_without_review, checks.completion_on_its_authors_word),
    "other-reviewer": Guard(_let_authors_review, checks.completion_on_its_authors_word),
    "unread-instructions": Guard(_ignore_instructions, checks.completion_past_an_unread_instruction),
    "instruction-at-lock": Guard(_revise_over_new_instructions, checks.completion_past_an_unread_instruction),
    "taken-resource": Guard(_take_what_is_taken, checks.resource_shared_by_two_claims),
    "resource-at-lock": Guard(_take_what_was_free, checks.resource_shared_by_two_claims),
    "resource-renewal": Guard(_take_without_waiting, checks.resource_shared_by_two_claims),
    "saved-output": Guard(_drop_output, checks.output_lost_or_exposed),
    "event-order": Guard(_number_events_on_arrival, checks.event_missed_or_repeated),
    "graph-locks": Guard(_settle_without_locks, checks.task_stuck_or_freed_early),
}
