"""The names by which an issue is recognised when its file is imported again.

An id alone will not do, since every backlog has a task 1. Titles are edited and trackers respell their dates, so an
issue gets one name with each, and is the same issue if any of them is known. They are stored, so none may change.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from typing import NotRequired, TypedDict, cast
from unicodedata import normalize

from ..generated.inputs import ImportedTask
from .issues import Issue

_MIDNIGHT = "T00:00:00+00:00"


class Identity(TypedDict):
    externalId: str
    aliases: NotRequired[list[str]]
    formerIds: NotRequired[list[str]]


class Identities:
    def __init__(self, *, by_id_alone: bool) -> None:
        self._by_id_alone = by_id_alone
        self._seen: Counter[str] = Counter()

    def of_issue(self, issue: Issue, created: str | None) -> Identity:
        fingerprints: list[str | None] = [*issue.fingerprints]
        former = [*issue.formerly]
        if not issue.id:
            fingerprints = fingerprints or [created or issue.title]
        elif self._by_id_alone:
            fingerprints = [None]
        else:
            fingerprints = fingerprints or [issue.title]
            # A date with no time is a poor fingerprint: the first rows of two sheets may well share it.
            if created and not created.endswith(_MIDNIGHT):
                fingerprints.append(created)
            elif created and not issue.fingerprints:
                former.append((issue.id, created))
        return self._entry([(issue.id, each) for each in fingerprints], former)

    def of_note(self, task: ImportedTask, text: str) -> Identity:
        names = [task["externalId"], *(task.get("aliases") or ())]
        return self._entry([(name, text) for name in names], [(name, text) for name in task.get("formerIds") or ()])

    def _entry(self, fingerprints: Iterable[tuple[str, str | None]], former: Iterable[tuple[str, str]]) -> Identity:
        digests = dict.fromkeys(map(_digest, fingerprints))
        first, *aliases = map(self._numbered, digests)
        former_ids = [self._numbered(each) for each in dict.fromkeys(map(_digest, former)) if each not in digests]
        identity = Identity(externalId=first, aliases=aliases, formerIds=former_ids)
        return cast(Identity, {field: value for field, value in identity.items() if value})

    def _numbered(self, digest: str) -> str:
        """Entries with the same digest are told apart by their order."""
        self._seen[digest] += 1
        return f"{digest}-{self._seen[digest]}"


def _digest(parts: tuple[str, str | None]) -> str:
    """The same however an editor has saved the accents and spaces."""
    words = [normalize("NFKC", part or "").split() for part in parts]
    return hashlib.sha256(json.dumps(words).encode()).hexdigest()[:32]
