"""What other trackers have in common. Each format's reader gives these, and conversion.py makes tasks of them."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

DateField = Literal["dueAt", "notBefore", "createdAt", "updatedAt", "completedAt", "archivedAt"]


class Comment(NamedTuple):
    text: str
    author: str | None = None
    written: str | None = None
    # The author's id in the tracker, if the file does not give a name.
    account: str | None = None
    # The text that it is recognised by on the next import, if not its own.
    fingerprint: str | None = None


@dataclass
class Issue:
    where: str
    # In its tracker, if it has one.
    id: str
    title: str
    # What the file's other issues call it, if not its id.
    ref: str | None = None
    # Texts that each tell it from an issue with the same id in another file: see identities.py. By default, its title.
    fingerprints: list[str] = field(default_factory=list[str])
    # The ids and fingerprints under which an earlier release would have imported it.
    formerly: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])
    description: str | None = None
    status: str | None = None
    # The tracker's own, broader word for a status that may be one of the team's making.
    status_category: str | None = None
    # How it was finished, or why it was not.
    resolution: str | None = None
    # Why the tracker would not hand it out, whatever its status says.
    held: str | None = None
    archived: bool = False
    priority: str | None = None
    labels: list[str] = field(default_factory=list[str])
    assignees: list[str] = field(default_factory=list[str])
    parents: list[str] = field(default_factory=list[str])
    blockers: list[str] = field(default_factory=list[str])
    comments: list[Comment] = field(default_factory=list[Comment])
    intent: str | None = None
    payload_ref: str | None = None
    # As the file spells them.
    dates: dict[DateField, str | None] = field(default_factory=dict[DateField, str | None])
    # Whatever has no place of its own here, by its name in the file. It is kept in the task's custom fields.
    other: dict[str, Any] = field(default_factory=dict[str, Any])
    # Fields of `ImportedTask` that are sent as the file gives them.
    settings: dict[str, Any] = field(default_factory=dict[str, Any])

    @property
    def name(self) -> str:
        """As it stands in other issues' `parents` and `blockers`."""
        return self.ref or self.id or self.where


def with_sections(description: str | None, sections: dict[str, str | None]) -> str | None:
    parts = [description, *(f"## {heading}\n\n{text}" for heading, text in sections.items() if text)]
    return "\n\n".join(filter(None, parts)) or None
