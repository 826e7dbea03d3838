"""Beads' `issues.jsonl`."""

from collections.abc import Sequence

from .backlog import Remarks
from .documents import Model, Name, Value
from .issues import Comment, Issue, plain, with_sections

_PRIORITIES: dict[str | None, str] = {str(rank): f"P{rank}" for rank in range(5)}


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
    for bead, holder in beads:
        for edge in bead.dependencies:
            issue = holder if edge.issue_id in (None, bead.id) else by_id.get(edge.issue_id)
            if issue is None:
                remarks.add(f"{holder.where} → {edge.issue_id}", "an edge of an issue not in the file is left out")
            elif plain(edge.type) == "blocks":
                issue.blockers.append(edge.depends_on_id)
            elif plain(edge.type) == "parentchild":
                issue.parents.append(edge.depends_on_id)
            else:
                remarks.add(f"{issue.where} → {edge.depends_on_id}", f"a link of type {edge.type!r} is left out")
    return [issue for _, issue in beads]


def _issue(bead: _Bead, where: str, remarks: Remarks) -> Issue:
    bead.report_unread(where, remarks)
    if bead.priority == "4":
        remarks.add(where, "priority 4 arrives as LOW, as 3 does")
    sections = {"Design": bead.design, "Acceptance criteria": bead.acceptance_criteria, "Notes": bead.notes}
    return Issue(
        where,
        bead.id,
        bead.title,
        description=with_sections(bead.description, sections),
        status=bead.status,
        priority=_PRIORITIES.get(bead.priority, bead.priority),
        labels=list(bead.labels),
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
    )
