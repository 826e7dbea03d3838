"""Which entries of an import's batch are new, and what its external ids stand for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

from ...domain.imports import HISTORY, KINDS, Kind
from ...domain.refusals import Problem
from ...domain.rows import ImportRow, TaskRow
from ...domain.validation import refuse_any
from ...domain.vocabulary import Review, TaskRef, camel_case
from ...persistence import imports, tables, tasks
from ...persistence.engine.database import Contention
from ...schema.core.inputs import fields_of
from ...schema.imports.entries import Entry, ImportedTask
from ...schema.imports.inputs import WorkspaceImportInput
from ..core import keys
from ..core.writes import Write, new_id

E = TypeVar("E", bound=Entry)

_DIFFERS = "was imported before, differently, and is left as it was; if it is another thing, name another source"
# An activity that is sent again may name more of its tasks, and anything may come under more names.
_MAY_GROW = ("task_refs", "attempt_ref", "aliases", "former_ids")


class Ledger:
    def __init__(self, write: Write, batch: WorkspaceImportInput) -> None:
        self._write, self.batch = write, batch
        # For each kind, the id that each external id stands for.
        self.ids: dict[Kind, dict[str | None, str]] = {kind: {} for kind in KINDS}
        # What could not be done as asked, though the batch was accepted.
        self.remarks: list[Problem] = []
        # The paths of the entries that are to be stored.
        self.new_paths: dict[Kind, set[str]] = {kind: set() for kind in KINDS}
        self._earlier: dict[Kind, dict[str, imports.EarlierImport]] = defaultdict(dict)

    async def read(self) -> None:
        """Takes no lock. Of two imports that both find an entry new, one fails on the ledger's key and reads again."""
        entries: list[tuple[Kind, str, Entry]] = [
            (kind, path, entry) for kind in KINDS for path, entry in by_path(kind, getattr(self.batch, kind)).items()
        ]
        await self._look_up(entries)
        for kind, path, entry in entries:
            if self._enter(kind, path, entry):
                self.new_paths[kind].add(path)
        problems: list[Problem] = []
        for _, path, entry in entries:
            for field, kind, external_ids in _references(entry, path):
                if any(external_id not in self.ids[kind] for external_id in external_ids):
                    # Attempts arrive only with their task, so one made since the task was imported never will.
                    complaints = self.remarks if kind == "attempts" else problems
                    complaints.append((field, "names something that has not been imported"))
        refuse_any(problems)

    def new(self, kind: Kind, entries: list[E] | None) -> dict[str, E]:
        """By their paths, those of one of the batch's lists that were not imported before."""
        return {path: entry for path, entry in by_path(kind, entries).items() if path in self.new_paths[kind]}

    def ids_of(self, kind: Kind, external_ids: list[str] | None) -> list[str]:
        return [self.ids[kind][external_id] for external_id in external_ids or ()]

    def agent_or_caller(self, external_id: str | None) -> str:
        return self.ids["agents"].get(external_id, self._write.agent_id)

    def was_deleted(self, task: ImportedTask) -> bool:
        return self._earlier["tasks"].get(task.external_id, {}).get("deleted", False)

    async def forget_deleted(self) -> None:
        for kind, earlier in self._earlier.items():
            if gone := [row for name, row in earlier.items() if row["deleted"] and name in self.ids[kind]]:
                await imports.forget(self._write.session, self.batch.source, kind, gone)

    async def stored_tasks(self, ids: Iterable[str]) -> dict[TaskRef, TaskRow]:
        wanted = set(ids)
        found = await tasks.find_many(self._write.session, wanted)
        if not wanted <= found.keys():
            # Deleted since the ledger was read.
            raise Contention
        return found

    async def _look_up(self, entries: list[tuple[Kind, str, Entry]]) -> None:
        mentioned: dict[Kind, set[str]] = defaultdict(set)
        for kind, path, entry in entries:
            mentioned[kind].update(entry.names, entry.former_names)
            for its_kind, _, part in _history(entry, path):
                mentioned[its_kind].update(part.names)
            for _, its_kind, external_ids in _references(entry, path):
                mentioned[its_kind].update(external_ids)
        for kind in mentioned:
            for row in await imports.find(self._write.session, self.batch.source, kind, list(mentioned[kind])):
                self._earlier[kind][row["external_id"]] = row
                if not row["deleted"]:
                    self.ids[kind][row["external_id"]] = row["subject_id"]

    def _enter(self, kind: Kind, path: str, entry: Entry) -> bool:
        """Gives the entry an id if it is new, and says whether it was."""
        fingerprint = _fingerprint(entry)
        rows = (self._earlier[kind].get(name) for name in (*entry.names, *entry.former_names))
        earlier = next((row for row in rows if row and not row["deleted"]), None)
        if earlier and earlier["fingerprint"] != fingerprint:
            self.remarks.append((path, _DIFFERS))
        row: ImportRow = {"subject_id": new_id(), "fingerprint": fingerprint, **(earlier or {}), "kind": kind}
        for name in (name for name in entry.names if name not in self.ids[kind]):
            self.ids[kind][name] = row["subject_id"]
            self._write.effects.insert(tables.imports, row | {"source": self.batch.source, "external_id": name})
        if earlier:
            return False
        # Nothing refers to an approval, so those within a task are not entered.
        for its_kind, its_path, part in _history(entry, path):
            if its_kind == "attempts" and not self._enter(its_kind, path, part):
                refuse_any([(f"{its_path}.externalId", "is already that of another task's attempt")])
        return True


def by_path(kind: Kind, entries: list[E] | None) -> dict[str, E]:
    return {f"{camel_case(kind)}.{index}": entry for index, entry in enumerate(entries or ())}


def _fingerprint(entry: Entry) -> str:
    # Exports from before there were reviews lack this, and their tasks are the same.
    sent = [pair for pair in vars(entry).items() if pair != ("review", Review.NONE)]
    return keys.fingerprint({name: v for name, v in sent if name not in _MAY_GROW and v not in (None, [])})[:32]


def _history(entry: Entry, path: str) -> list[tuple[Kind, str, Entry]]:
    """The attempts and approvals that come within a task."""
    return [(kind, f"{path}.{p}", part) for kind in HISTORY for p, part in by_path(kind, vars(entry).get(kind)).items()]


def _references(entry: Entry, path: str) -> Iterator[tuple[str, Kind, list[str]]]:
    """Each field that names other things: its path, their kind and their external ids."""
    fields = fields_of(type(entry))
    for name, value in vars(entry).items():
        if value and (kind := fields[name].refers_to):
            yield f"{path}.{camel_case(name)}", kind, [value] if isinstance(value, str) else value
    for _, its_path, part in _history(entry, path):
        yield from _references(part, its_path)
