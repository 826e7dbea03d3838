"""Finds the best tasks for an agent to take next, at the front of the lanes that are open to it: see lanes.py."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import FromClause, Text, and_, case, cast, func, null, or_, select, true
from sqlalchemy.dialects.postgresql import ARRAY, array

from ..domain.vocabulary import ApprovalKind, TaskStatus
from . import lanes, parking, readiness, task_lists
from .engine import lookups
from .engine.database import Session
from .engine.statements import (
    CALLER,
    Ids,
    Rows,
    Sql,
    Statement,
    array_of,
    constant,
    exists,
    for_each,
    is_any,
    json_row,
    json_rows,
    param,
    query,
)
from .readiness import best_first
from .selection.builder import Arguments, Builder, Want
from .selection.reader import joined, split
from .tables import tasks, team_members
from .tasks import REVIEW_LANE, FoundTask, for_deciding

_AGENT_IDS = param("agent_ids", Ids)
# Enough that agents who look at the same moment each find one that the others have not locked.
CANDIDATES = 16
# How far along a lane a filter is tried before its own index is.
_REACH = 5_000
# How many tasks show whether a filter is common in a lane, and how many in the workspace a rare one may match.
_SAMPLE, _RARE = 100, 500


def _teams_of(agents: Sql) -> Sql:
    member = team_members.alias()
    teams = for_each(agents, lambda agent: query(member, member.c.team_id).where(member.c.agent_id == agent))
    return array_of(select(func.unnest(teams)).distinct())


def _once(ids: Sql) -> Sql:
    """Set up and worked out once, however often the statement mentions it."""
    return cast(select(select(ids.label("ids")).cte()).scalar_subquery(), Ids)


def _matching(task: FromClause, given: Arguments) -> list[Sql]:
    return task_lists.conditions(task, given, Builder(False, {}, Want("", "")))


def routed_within(task: FromClause, team_ids: Sql) -> Sql:
    return or_(task.c.team_id.is_(None), is_any(task.c.team_id, team_ids))


def _kept_for_assignee(task: FromClause) -> Sql:
    """A task whose claim has lapsed is no longer in its assignee's lane."""
    return and_(readiness.has_status(task, TaskStatus.IN_PROGRESS), readiness.kept_for_assignee(task))


def _lanes_kept_for(agents: Sql) -> Sql:
    task = tasks.alias()
    return for_each(
        agents,
        lambda agent: query(task, task.c.lane).where(task.c.assigned_agent_id == agent, _kept_for_assignee(task)),
    )


class _Offer:
    """What is on offer to any of some agents, through a filter."""

    def __init__(self, agents: Sql, given: Arguments, *, in_full: bool = True) -> None:
        self.agents, self.given, self.in_full = agents, given, in_full
        self.reviews = given.get("awaiting") == ApprovalKind.REVIEW
        self.teams = _once(_teams_of(agents))
        ids = func.array_cat(func.array_cat(agents, self.teams), lanes.open_to_all())
        if in_full:
            ids = array_of(select(func.unnest(func.array_cat(ids, _lanes_kept_for(agents)))).distinct())
        self.lanes = cast(array([constant(REVIEW_LANE)]), Ids) if self.reviews else _once(ids)

    def conditions(self, task: FromClause) -> list[Sql]:
        """For a task that is in one of the lanes. Only `in_full` do they cover resources and exclusive assignment."""
        if not self.in_full:
            return self._ready_and_meant(task)
        reserved = readiness.reserved(task, lambda ahead: and_(*self.in_reach(ahead), *self._ready_and_meant(ahead)))
        return [*self._ready_and_meant(task), ~readiness.resource_taken(task), ~reserved]

    def in_reach(self, task: FromClause) -> list[Sql]:
        return [is_any(task.c.lane, self.lanes), *_matching(task, self.given)]

    def who(self, task: FromClause) -> Sql:
        """The agents that cannot take a review, or those that can take other work; null for all."""
        if self.reviews:
            return task.c.author_ids.label("_barred")
        member = team_members.alias()
        members = array_of(query(member, member.c.agent_id).where(member.c.team_id == task.c.team_id))
        kept = [(_kept_for_assignee(task), array([task.c.assigned_agent_id]))] if self.in_full else []
        own = is_any(task.c.lane, self.agents), array([task.c.lane])
        return case(own, *kept, (task.c.team_id.is_not(None), members)).label("_takers")

    def _ready_and_meant(self, task: FromClause) -> list[Sql]:
        if self.reviews:
            return [readiness.review_on_offer(task, readiness.never), ~task.c.author_ids.contains(self.agents)]
        # An assignee gets its task even if that is routed to a team it is not in.
        meant = is_any(task.c.lane, self.agents) | routed_within(task, self.teams)
        if self.in_full:
            meant = case((_kept_for_assignee(task), is_any(task.c.assigned_agent_id, self.agents)), else_=meant)
        return [readiness.on_offer(task, readiness.never), meant]


def best(lane_ids: Sql, wanted: Callable[[FromClause], list[Sql]], most: int, *columns: str) -> Rows:
    """The best tasks in these lanes, best first."""
    section, task = lanes.open_sections(lane_ids), tasks.alias()
    names = dict.fromkeys([*columns, "urgency", "due_at", "created_at", "id"])
    front = lanes.entries(task, *(task.c[name] for name in names)).where(*lanes.in_section(task, section))
    front = front.where(*wanted(task)).order_by(*best_first(task)).limit(constant(most)).lateral()
    merged = select(*(front.c[name] for name in columns)).select_from(section.join(front, true()))
    return merged.order_by(*best_first(front)).limit(constant(most))


def _reach(section: FromClause, given: Arguments) -> Sql:
    """How far to walk in search of a filter's matches: not at all if few tasks have its labels or other terms.

    Asking that is dear for common terms, so a look at the front comes first.
    """
    if "terms" not in given:
        return constant(_REACH)
    task = tasks.alias()
    in_order = lanes.entries(task, and_(*_matching(task, given)).label("matches"))
    in_order = in_order.where(*lanes.in_section(task, section)).order_by(*best_first(task))
    sample = in_order.limit(constant(_SAMPLE)).subquery()
    is_common = select(sample.c.matches).where(sample.c.matches).offset(constant(2)).exists()
    is_long = in_order.offset(constant(_SAMPLE)).exists()
    with_terms = func.search_tasks(null(), given["terms"].typed(ARRAY(Text)), constant(_RARE))
    is_rare = select(func.cardinality(with_terms) < constant(_RARE)).scalar_subquery()
    return case((and_(~is_common, is_long, is_rare), constant(0)), else_=constant(_REACH))


def _candidates(lane_ids: Sql, wanted: Callable[[FromClause], list[Sql]], given: Arguments) -> Sql:
    """The ids of a few tasks that match a filter, among which is the best of each lane."""
    if not given:
        return array_of(best(lane_ids, wanted, CANDIDATES, "id"))
    # As in paging.py: a walk from the front serves a common value, and the filter's own index a rare one.
    found, task = lanes.open_sections(lane_ids), tasks.alias()
    section = select(found, _reach(found, given).label("reach")).offset(constant(0)).subquery()
    here = lanes.in_section(task, section)
    fits = and_(*_matching(task, given), *wanted(task))
    walk = lanes.entries(task, task.c.id, fits.label("fits")).where(*here).order_by(*best_first(task))
    front = walk.limit(section.c.reach).subquery()
    near = select(front.c.id).where(front.c.fits).limit(constant(CANDIDATES)).subquery()
    goes_on = lanes.entries(task, constant(1)).where(*here).offset(section.c.reach).exists()

    far = query(task, task.c.id).where(*_matching(task, given), *task_lists.narrowing(task, given))
    far = far.where(and_(readiness.queued(task), *here, *wanted(task)).is_(True))
    far = far.order_by(*best_first(task)).limit(constant(CANDIDATES))
    ids = func.coalesce(select(func.array_agg(near.c.id)).scalar_subquery(), case((goes_on, array_of(far))))
    return array_of(select(func.unnest(ids)).select_from(section).correlate_except(section))


def _lock_best(offer: _Offer, ids: Sql, *columns: Callable[[FromClause], Sql], most: Sql, wait: bool = False) -> Rows:
    chosen = tasks.alias()
    # Checked again on the locked row, which another agent may just have changed.
    still = and_(*offer.in_reach(chosen), *offer.conditions(chosen)).is_(True)
    rows = query(chosen, *for_deciding(chosen), *(column(chosen) for column in columns))
    rows = rows.where(is_any(chosen.c.id, parking.after_any_move(ids)), still).order_by(*best_first(chosen)).limit(most)
    return rows.with_for_update(key_share=True, of=chosen, skip_locked=not wait)


@lru_cache(maxsize=256)
def _lock_next(shape: Any, wait: bool, in_full: bool) -> Statement:
    """The full rules cost a tenth more, so the short form comes first. It locks nothing if they are needed."""
    offer, other = _Offer(array([CALLER]), joined(shape), in_full=in_full), tasks.alias()
    found = select(_candidates(offer.lanes, offer.conditions, offer.given).label("ids")).offset(constant(0)).subquery()
    with_resources = exists(other, is_any(other.c.id, found.c.ids), other.c.resources != constant("{}"))
    enough = true() if in_full else ~or_(readiness.assignment_is_exclusive(), with_resources)
    task = json_row(_lock_best(offer, found.c.ids, most=constant(1), wait=wait))
    outcome = func.json_build_array(func.cardinality(found.c.ids), task)
    return Statement(select(case((enough, outcome))).select_from(found).scalar_subquery())


@lru_cache(maxsize=256)
def _pick_for_all(shape: Any) -> Statement:
    """Its locks end with it. They only serve to pass over the tasks that others are writing."""
    offer = _Offer(_AGENT_IDS, joined(shape), in_full=False)
    ids = _candidates(
        offer.lanes, lambda task: [~is_any(task.c.id, param("picked", Ids)), *offer.conditions(task)], offer.given
    )
    rows = json_rows(_lock_best(offer, ids, offer.who, most=func.cardinality(_AGENT_IDS)))
    # Nothing is changed, so there is nothing to wait for the disk for.
    relaxed = func.set_config(constant("synchronous_commit"), constant("off"), constant("on"))
    return Statement(
        case(
            (
                ~readiness.assignment_is_exclusive(),
                func.json_build_array(rows, lookups.agent_revisions(_AGENT_IDS), relaxed),
            )
        )
    )


@lru_cache(maxsize=256)
def _offers(shape: Any) -> Statement:
    """Some tasks from each lane that is open to any of the agents."""
    offer, task = _Offer(_AGENT_IDS, joined(shape)), tasks.alias()
    ids = _candidates(offer.lanes, offer.conditions, offer.given)
    return Statement(json_rows(query(task, offer.who(task)).where(is_any(task.c.id, ids))))


async def lock_next(session: Session, given: Arguments) -> FoundTask | None:
    """Returns None only if no task is on offer: one that is briefly locked is waited for."""
    params: Arguments = {}
    shape = split(given, params)
    await session.begin()
    wait = in_full = False
    while True:
        if (outcome := await session.run(_lock_next(shape, wait, in_full), **params)) is None:
            in_full = True
            continue
        candidates, task = outcome
        if task or not candidates:
            return task
        wait = not wait


class Picks(NamedTuple):
    # By the place in the list of the agent that each is for.
    tasks: dict[int, FoundTask]
    # Each agent's, by its id.
    revisions: dict[str, int]


async def pick_for_all(session: Session, given: Arguments, agent_ids: list[str], picked: list[str]) -> Picks | None:
    """The best tasks that are not already `picked`. None if resources or exclusive assignment bear on them."""
    params: Arguments = {"agent_ids": agent_ids, "picked": picked}
    found = await session.run(_pick_for_all(split(given, params)), **params)
    if found is None or any(task["resources"] for task in found[0]):
        return None
    return Picks(_shared_out(found[0], agent_ids), found[1])


async def who_has_work(session: Session, given: Arguments, agent_ids: list[str]) -> list[int]:
    """The places in the list of the agents that a few of the tasks on offer could go to."""
    params: Arguments = {"agent_ids": agent_ids}
    return list(_shared_out(await session.run(_offers(split(given, params)), **params), agent_ids))


def _shared_out(offers: list[Any], agent_ids: list[str]) -> dict[int, Any]:
    """Each in turn goes to the first remaining agent that could take it."""
    remaining, shares = dict(enumerate(agent_ids)), dict[int, Any]()
    for offer in offers:
        takers, barred = offer.get("_takers"), offer.get("_barred", ())
        able = (
            place for place, agent in remaining.items() if (takers is None or agent in takers) and agent not in barred
        )
        if (place := next(able, None)) is not None:
            shares[place] = offer
            del remaining[place]
    return shares
