"""The output of `gh issue list --json`, with whichever fields were asked for."""

from collections.abc import Sequence
from typing import Any

from .backlog import Remarks
from .documents import Model, Name, Value
from .issues import Comment, Issue, plain


class _Label(Model):
    name: str


class _Author(Model):
    login: str | None = None


class _Comment(Model):
    body: str = ""
    author: _Author = _Author()
    createdAt: str | None = None


class _Reference(Model):
    number: Name = ""
    url: str | None = None


class _References(Model):
    nodes: Sequence[_Reference] = ()


class _Issue(_Reference):
    title: Name
    body: str | None = None
    state: str | None = None
    stateReason: str | None = None
    closed: bool = False
    labels: Sequence[_Label | str] = ()
    comments: Sequence[_Comment] = ()
    parent: _Reference | None = None
    blockedBy: Sequence[_Reference] | _References = ()
    createdAt: str | None = None
    updatedAt: str | None = None
    closedAt: str | None = None
    # GitHub's own name for it, of no use here.
    id: Any = None


def read(items: list[Value], remarks: Remarks) -> list[Issue]:
    found = [(item.where, _Issue.read(item)) for item in items]
    # Numbers repeat across repositories, so issues go by URL where the file has them.
    by_url = all(issue.url for _, issue in found)
    return [_issue(issue, where, by_url, remarks) for where, issue in found]


def _issue(issue: _Issue, where: str, by_url: bool, remarks: Remarks) -> Issue:
    def name(other: _Reference) -> str:
        if not by_url:
            return other.number
        return other.url or f"{(issue.url or '').rpartition('/')[0]}/{other.number}"

    where = f"issue #{issue.number}" if issue.number else where
    issue.report_unread(where, remarks)
    status = issue.state or ("closed" if issue.closed else None)
    abandoned = plain(issue.stateReason or "") in ("notplanned", "duplicate")
    blockers = issue.blockedBy.nodes if isinstance(issue.blockedBy, _References) else issue.blockedBy
    return Issue(
        where,
        name(issue),
        issue.title,
        birthmark=issue.url,
        description=issue.body,
        status=issue.stateReason if abandoned else status,
        labels=[label if isinstance(label, str) else label.name for label in issue.labels],
        parents=[name(issue.parent)] if issue.parent else [],
        blockers=[name(blocker) for blocker in blockers],
        comments=[Comment(comment.body, comment.author.login, comment.createdAt) for comment in issue.comments],
        payload_ref=issue.url or (issue.number and f"#{issue.number}"),
        dates={"createdAt": issue.createdAt, "updatedAt": issue.updatedAt, "completedAt": _closed_at(issue)},
    )


def _closed_at(issue: _Issue) -> str | None:
    # Some versions of gh give an open issue Go's zero time.
    return None if (issue.closedAt or "").startswith("0001-") else issue.closedAt
