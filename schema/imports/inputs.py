"""A batch of an import, and the rules that span its entries."""

from collections import Counter
from collections.abc import Iterable

from ...domain.refusals import Problem
from ...domain.validation import identifier
from ...domain.vocabulary import ActivityType, ApprovalState, AttemptState
from ..core.arguments import Keyed
from ..core.inputs import given, input_type
from .entries import (
    ImportedActivity,
    ImportedAgent,
    ImportedApproval,
    ImportedAttempt,
    ImportedRecord,
    ImportedTask,
    ImportedTeam,
    ImportedUsageEntry,
    counter,
    entries,
)


@input_type("One batch of an import. Its entries refer to each other, and to those of earlier batches, by external id.")
class WorkspaceImportInput(Keyed):
    source: str = given(
        "Where it all comes from, in up to 255 characters. External ids of different sources never collide.", identifier
    )
    last_number: int | None = given(
        "If the workspace has never had a task, reserves the numbers up to this one for the source's tasks.", counter
    )
    agents: list[ImportedAgent] | None = given("Up to 1,000 agents.", entries)
    teams: list[ImportedTeam] | None = given("Up to 1,000 teams.", entries)
    records: list[ImportedRecord] | None = given("Up to 1,000 records.", entries)
    tasks: list[ImportedTask] | None = given("Up to 1,000 tasks.", entries)
    attempts: list[ImportedAttempt] | None = given("Up to 1,000 attempts.", entries)
    approvals: list[ImportedApproval] | None = given("Up to 1,000 approvals.", entries)
    activities: list[ImportedActivity] | None = given("Up to 1,000 activities.", entries)
    usage_entries: list[ImportedUsageEntry] | None = given("Up to 1,000 usage entries.", entries)

    def problems(self) -> Iterable[Problem]:
        yield from self._problems_with_history()
        yield from self._problems_with_tasks()
        for kind, listed in (("tasks", self.tasks or []), ("activities", self.activities or [])):
            uses = Counter(name for entry in listed for name in entry.names)
            for index, entry in enumerate(listed):
                if any(uses[alias] > 1 for alias in entry.aliases or ()):
                    yield f"{kind}.{index}.aliases", "must not name another entry of the batch too"

    def _problems_with_history(self) -> Iterable[Problem]:
        for kind, parts in (("attempts", self.attempts), ("approvals", self.approvals)):
            for index, part in enumerate(parts or ()):
                for name, value in (("taskRef", part.task_ref), ("number", part.number)):
                    if value is None:
                        yield f"{kind}.{index}.{name}", "is needed outside a task"
                if part.state in (AttemptState.COMPLETED, ApprovalState.PENDING):
                    yield f"{kind}.{index}.state", "decides its task's status, so this has to come within the task"

    def _problems_with_tasks(self) -> Iterable[Problem]:
        outcomes = {
            (activity.external_id, task_ref)
            for activity in self.activities or ()
            if activity.type == ActivityType.TASK_OUTCOME
            for task_ref in activity.task_refs or ()
        }
        for path, outcome_ref, task_ref in self._outcome_refs():
            if outcome_ref and (outcome_ref, task_ref) not in outcomes:
                yield f"{path}.outcomeRef", "must be a TASK_OUTCOME in this batch that is about this task"
        attempts = {attempt.external_id for attempt in self.attempts or ()}
        for index, task in enumerate(self.tasks or ()):
            own = {attempt.external_id for attempt in task.attempts or ()}
            if own & attempts:
                yield f"tasks.{index}.attempts", "repeats an attempt of an earlier task, or one listed on its own"
            attempts |= own

    def _outcome_refs(self) -> Iterable[tuple[str, str | None, str | None]]:
        """Each entry that can name an outcome: its path, that outcome and its task."""
        holders = [(f"tasks.{index}.", task, task.external_id) for index, task in enumerate(self.tasks or ())]
        yield from ((path.rstrip("."), task.outcome_ref, task_ref) for path, task, task_ref in holders)
        for path, holder, task_ref in [("", self, None), *holders]:
            for kind, parts in (("attempts", holder.attempts), ("approvals", holder.approvals)):
                for index, part in enumerate(parts or ()):
                    yield f"{path}{kind}.{index}", part.outcome_ref, task_ref or part.task_ref
