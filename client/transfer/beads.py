"""Beads' `issues.jsonl`."""

from collections.abc import Sequence

from .backlog import Remarks
from .documents import Model, Name, Value
from .issues import Comment, Issue, with_sections
from .words import plain

_PRIORITIES: dict[str | None, str] = {str(rank): f"P{rank}" for rank in range(5)}
_BLOCKING = ("blocks", "conditionalblocks", "waitsfor")
# What `bd ready` never lists.
_NOT_WORK = ("gate", "mergerequest", "rig", "agent", "role", "message")
_NOT_READY = ("pinned", "ephemeral", "is_template")


class _Dependency(Model):
    issue_id: Name | None = None
    depends_on_id: Name
    type: str = "blocks"


class _Comment(Model):
    text: str = ""
    author: str | None = None
    created_at: str | None = None


class _Bead(Model):
    id: Name = ""
    title: Name
    description: str | None = None
    design: str | None = None
    acceptance_criteria: str | None = None
    notes: str | None = None
    status: str | None = None
    priority: Name | None = None
    issue_type: str | None = None
    assignee: str | None = None
    labels: Sequence[str] = ()
    dependencies: Sequence[_Dependency] = ()
    comments: Sequence[_Comment] = ()
    close_reason: str | None = None
    created_at: str | None = None
    updated_at: str | None = None
    closed_at: str | None = None
    due_at: str | None = None
    defer_until: str | None = None


def read(lines: list[Value], remarks: Remarks) -> list[Issue]:
    beads: list[tuple[_Bead, Issue]] = []
    for line in lines:
        fields = Model.read(line).model_extra or {}
        if (kind := fields.pop("_type", "issue")) != "issue":
            remarks.add(line.where, f"a line of type {kind!r} is not an issue, and is left out")
        elif plain(str(fields.get("status"))) == "tombstone":
            remarks.add(line.where, "a tombstone is a deleted issue, and is left out")
        else:
            bead = _Bead.read(line._replace(content=fields))
            beads.append((bead, _issue(bead, f"{line.where} ({bead.id})" if bead.id else line.where, remarks)))
    by_id = {issue.id: issue for _, issue in beads}
    waits_for: list[tuple[Issue, str]] = []
    for bead, holder in beads:
        for edge in bead.dependencies:
            issue, kind = holder if edge.issue_id in (None, bead.id) else by_id.get(edge.issue_id), plain(edge.type)
            if issue is None:
                remarks.add(f"{holder.where} → {edge.issue_id}", "an edge of an issue not in the file is left out")
            else:
                _link(issue, edge, edge.depends_on_id in by_id)
                waits_for += [(issue, edge.depends_on_id)] if kind == "waitsfor" else []
    children: dict[str, list[str]] = {}
    for issue in by_id.values():
        for parent in issue.parents:
            children.setdefault(parent, []).append(issue.id)
    # A waits-for link also waits for the other issue's children, even once that issue is closed.
    for issue, other in waits_for:
        issue.blockers += [child for child in children.get(other, ()) if child != issue.id]
    return [issue for _, issue in beads]


def _link(issue: Issue, edge: _Dependency, is_in_file: bool) -> None:
    kind, other = plain(edge.type), edge.depends_on_id
    # In Beads, a blocker that has been deleted holds nothing back.
    if kind in _BLOCKING and (is_in_file or other.startswith("external:")):
        issue.blockers.append(other)
    elif kind == "parentchild":
        issue.parents.append(other)
    else:
        issue.other.setdefault(f"{edge.type} links", []).append(other)
    if kind == "duplicates" and plain(issue.status or "") == "closed":
        issue.resolution = issue.resolution or f"Duplicate of {other}"


def _issue(bead: _Bead, where: str, remarks: Remarks) -> Issue:
    other = bead.other()
    marks = [name for name in _NOT_READY if other.get(name)]
    if bead.issue_type and plain(bead.issue_type) in _NOT_WORK:
        marks.append(bead.issue_type)
    if bead.priority == "4":
        remarks.add(where, "priority 4 arrives as LOW, as 3 does")
    sections = {"Design": bead.design, "Acceptance criteria": bead.acceptance_criteria, "Notes": bead.notes}
    return Issue(
        where,
        bead.id,
        bead.title,
        description=with_sections(bead.description, sections),
        status=bead.status,
        held=f"Beads does not hand out what is marked {marks[0]!r}" if marks else None,
        priority=_PRIORITIES.get(bead.priority, bead.priority),
        labels=list(bead.labels),
        assignees=[bead.assignee] if bead.assignee else [],
        comments=[Comment(comment.text, comment.author, comment.created_at) for comment in bead.comments],
        resolution=bead.close_reason,
        intent=bead.issue_type,
        payload_ref=bead.id,
        dates={
            "createdAt": bead.created_at,
            "updatedAt": bead.updated_at,
            "completedAt": bead.closed_at,
            "dueAt": bead.due_at,
            "notBefore": bead.defer_until,
        },
        other=other,
    )
