"""Which entries of an import's batch are new, and what its external ids stand for."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import orjson

from ...domain.imports import HISTORY, KINDS, REFERENCES, names_of
from ...domain.refusals import Problem
from ...domain.validation import refuse_any
from ...domain.vocabulary import Input, Row, camel_case
from ...persistence import imports, tables, tasks
from ...persistence.engine.database import Contention
from ..core.writes import Write, new_id

_DIFFERS = "was imported before, differently, and is left as it was; if it is another thing, name another source"
# An activity that is sent again may name more of its tasks, and anything may come under more names.
_MAY_GROW = ("task_refs", "attempt_ref", "aliases", "former_ids")


class Ledger:
    def __init__(self, write: Write, batch: Input) -> None:
        self._write, self._batch = write, batch
        self.source: str = batch["source"]
        # Entries by kind and path, with `id`s in place of external ids.
        self.new: dict[str, dict[str, Input]] = {kind: {} for kind in KINDS}
        self.present: dict[str, dict[str, Input]] = {kind: {} for kind in KINDS}
        # What could not be done as asked, though the batch was accepted.
        self.remarks: list[Problem] = []
        self._found: dict[tuple[str, str], Row] = {}
        self._ids: dict[tuple[str, str], str] = {}

    async def read(self) -> None:
        """Takes no lock. Of two imports that both find an entry new, one fails on the ledger's key and reads again."""
        entries: list[tuple[str, str, Input]] = [
            (kind, f"{camel_case(kind)}.{index}", entry)
            for kind in KINDS
            for index, entry in enumerate(self._batch.get(kind) or ())
        ]
        await self._look_up(entries)
        fresh = {path for kind, path, entry in entries if self._enter(kind, path, entry)}
        problems: list[Problem] = []
        for kind, path, entry in entries:
            resolved = self._resolved(entry, path, problems) | {"id": self._ids[kind, entry["external_id"]]}
            (self.new if path in fresh else self.present)[kind][path] = resolved
        refuse_any(problems)

    def was_deleted(self, kind: str, entry: Input) -> bool:
        return self._found.get((kind, entry["external_id"]), {}).get("deleted", False)

    async def forget_deleted(self) -> None:
        for kind in KINDS:
            gone = [row for key, row in self._found.items() if key[0] == kind and row["deleted"] and key in self._ids]
            if gone:
                await imports.forget(self._write.session, self.source, kind, gone)

    async def stored_tasks(self, ids: Iterable[str]) -> dict[str, Row]:
        wanted = set(ids)
        found = await tasks.find_many(self._write.session, list(wanted))
        if not wanted <= found.keys():
            # Deleted since the ledger was read.
            raise Contention
        return {task_id: found[task_id] for task_id in wanted}

    async def _look_up(self, entries: list[tuple[str, str, Input]]) -> None:
        mentioned: dict[str, set[str]] = defaultdict(set)
        for kind, _, entry in entries:
            for its_kind, external_id in _mentions(kind, entry):
                mentioned[its_kind].add(external_id)
        for kind in mentioned:
            for row in await imports.find(self._write.session, self.source, kind, list(mentioned[kind])):
                self._found[kind, row["external_id"]] = row
                if not row["deleted"]:
                    self._ids[kind, row["external_id"]] = row["subject_id"]

    def _enter(self, kind: str, path: str, entry: Input) -> bool:
        """Gives the entry an id if it is new, and says whether it was."""
        fingerprint, names = _fingerprint(entry), names_of(entry)
        rows = (self._found.get((kind, name)) for name in (*names, *(entry.get("former_ids") or ())))
        earlier = next((row for row in rows if row and not row["deleted"]), None)
        if earlier and earlier["fingerprint"] != fingerprint:
            self.remarks.append((path, _DIFFERS))
        row = earlier or {"subject_id": new_id(), "fingerprint": fingerprint}
        for name in (name for name in names if (kind, name) not in self._ids):
            self._ids[kind, name] = row["subject_id"]
            self._write.effects.insert(tables.imports, row | {"source": self.source, "kind": kind, "external_id": name})
        if earlier:
            return False
        for index, attempt in enumerate(entry.get("attempts") or ()):
            if not self._enter("attempts", path, attempt):
                refuse_any([(f"{path}.attempts.{index}.externalId", "is already that of another task's attempt")])
        return True

    def _resolved(self, entry: Input, path: str, problems: list[Problem]) -> Input:
        """Turns `team_ref` into `team_id`, `task_refs` into `task_ids`, and so on."""
        resolved: Input = {}
        for name, value in entry.items():
            if value is None:
                continue
            if name in HISTORY:
                resolved[name] = [
                    self._resolved(part, f"{path}.{name}.{index}", problems)
                    # Nothing refers to an approval, so those within a task are not in the ledger.
                    | {"id": self._ids.get((name, part["external_id"])) if name == "attempts" else new_id()}
                    for index, part in enumerate(value)
                ]
            elif kind := REFERENCES.get(name):
                ids = [self._ids.get((kind, external_id)) for external_id in _listed(value)]
                resolved[name.replace("_ref", "_id")] = ids if name.endswith("s") else ids[0]
                if None in ids:
                    # Attempts arrive only with their task, so one made since the task was imported never will.
                    complaints = self.remarks if kind == "attempts" else problems
                    complaints.append((f"{path}.{camel_case(name)}", "names something that has not been imported"))
            else:
                resolved[name] = value
        return resolved


def _fingerprint(entry: Input) -> str:
    lasting = {name: value for name, value in entry.items() if name not in _MAY_GROW and value not in (None, [])}
    return hashlib.sha256(orjson.dumps(lasting, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def _mentions(kind: str, entry: Input) -> Iterator[tuple[str, str]]:
    yield from ((kind, name) for name in (*names_of(entry), *(entry.get("former_ids") or ())))
    for name, value in entry.items():
        if value and name in HISTORY:
            for part in value:
                yield from _mentions(name, part)
        elif value and name in REFERENCES:
            yield from ((REFERENCES[name], external_id) for external_id in _listed(value))


def _listed(refs: str | list[str]) -> list[str]:
    return [refs] if isinstance(refs, str) else refs
