"""GitHub's issues, from the REST API or from `gh issue list --json`, with whichever fields were asked for."""

from collections.abc import Sequence
from typing import Any, cast

from pydantic import AliasChoices, ConfigDict, Field
from pydantic.alias_generators import to_camel

from .backlog import Remarks
from .documents import Model, Name, Value
from .issues import Comment, Issue
from .words import plain

# GitHub's own bookkeeping, of no use here.
_IGNORED = ("id", "node_id", "reactions", "reactionGroups", "author_association", "repository", "score")
_UNDONE = {"notplanned": "Not planned", "duplicate": "Duplicate"}
_IGNORED_ENDINGS = ("_url", "_summary", "Summary")


class _Model(Model):
    """The two shapes differ mostly in the case of their names."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class _Named(_Model):
    name: str | None = Field(default=None, validation_alias=AliasChoices("login", "name", "title"))


class _Comment(_Model):
    body: str = ""
    author: _Named = Field(_Named(), validation_alias=AliasChoices("author", "user"))
    created_at: str | None = None


class _Reference(_Model):
    number: Name = ""
    # The page, which REST calls `html_url`.
    page: str | None = Field(None, validation_alias=AliasChoices("html_url", "url"))
    state: str | None = None


class _References(_Model):
    nodes: Sequence[_Reference] = ()


class _Counts(_Model):
    blocked_by: int = 0


class _Issue(_Reference):
    title: Name
    body: str | None = None
    state_reason: str | None = None
    closed: bool = False
    labels: Sequence[_Named | str] = ()
    assignee: _Named | None = None
    assignees: Sequence[_Named] = ()
    author: _Named = Field(_Named(), validation_alias=AliasChoices("author", "user"))
    closed_by: _Named = _Named()
    milestone: _Named = _Named()
    type: _Named = Field(_Named(), validation_alias=AliasChoices("issueType", "type"))
    # REST gives only their number.
    comments: Sequence[_Comment] | int = ()
    parent: _Reference | None = None
    parent_issue_url: str | None = None
    sub_issues: Sequence[_Reference] | _References = ()
    blocked_by: Sequence[_Reference] | _References = ()
    blocking: Sequence[_Reference] | _References = ()
    issue_dependencies_summary: _Counts = _Counts()
    pull_request: Any = None
    created_at: str | None = None
    updated_at: str | None = None
    closed_at: str | None = None


def unwrapped(values: list[Value]) -> list[Value]:
    """The items of a search's pages, or of the pages that `gh api --slurp` lists. Other values stay as they are."""
    items: list[Value] = []
    for where, content in values:
        page = content.get("items") if isinstance(content, dict) and "total_count" in content else content
        if isinstance(page, list):
            items += [Value(f"{where}.{place}", item) for place, item in enumerate(cast(list[Any], page), 1)]
        else:
            items.append(Value(where, content))
    return items


def read(items: list[Value], remarks: Remarks) -> list[Issue]:
    found: list[tuple[str, _Issue]] = []
    for item in items:
        issue = _Issue.read(item)
        where = f"issue #{issue.number}" if issue.number else item.where
        if issue.pull_request is not None or "/pull/" in (issue.page or ""):
            remarks.add(where.removeprefix("issue "), "a pull request is left out")
        else:
            found.append((where, issue))
    # Numbers repeat across repositories, so issues go by URL where the file has them.
    by_url = all(issue.page for _, issue in found)
    issues = [_issue(issue, where, by_url, remarks) for where, issue in found]
    by_id = {issue.id: issue for issue in issues}
    for (_, given), issue in zip(found, issues, strict=True):
        for dependent in filter(None, (by_id.get(_name(each, given, by_url)) for each in _nodes(given.blocking))):
            dependent.blockers.append(issue.id)
        for subtask in filter(None, (by_id.get(_name(each, given, by_url)) for each in _nodes(given.sub_issues))):
            subtask.parents.append(issue.id)
        # `gh` lists only open issues unless it is asked for all, and says of each blocker whether it is closed.
        closed = {
            _name(each, given, by_url) for each in _nodes(given.blocked_by) if plain(each.state or "") == "closed"
        }
        issue.blockers = [blocker for blocker in issue.blockers if blocker in by_id or blocker not in closed]
    return issues


def _issue(issue: _Issue, where: str, by_url: bool, remarks: Remarks) -> Issue:
    other = issue.other()
    api_url = other.pop("url", None)
    other = {name: value for name, value in other.items() if not (name in _IGNORED or name.endswith(_IGNORED_ENDINGS))}
    people = {"author": issue.author.name, "closed_by": issue.closed_by.name, "milestone": issue.milestone.name}
    comments = () if isinstance(issue.comments, int) else issue.comments
    if issue.comments and not comments:
        remarks.add(where, "its comments are not in the file, only their number; `gh issue list` gives them")
    parent = issue.parent or (issue.parent_issue_url and _parent_at(issue.parent_issue_url, issue))
    has_hidden_blockers = issue.issue_dependencies_summary.blocked_by and not issue.blocked_by
    # Some versions of gh give an open issue Go's zero time.
    closed_at = None if (issue.closed_at or "").startswith("0001-") else issue.closed_at
    return Issue(
        where,
        _name(issue, issue, by_url),
        issue.title,
        fingerprints=list(filter(None, [issue.page or issue.created_at])),
        formerly=[(api_url, api_url)] if api_url else [],
        description=issue.body,
        status=issue.state or ("closed" if issue.closed else None),
        resolution=_UNDONE.get(plain(issue.state_reason or "")),
        held="it has open blockers, which the file does not name" if has_hidden_blockers else None,
        labels=[label if isinstance(label, str) else label.name or "" for label in issue.labels],
        assignees=[person.name for person in (*issue.assignees, issue.assignee) if person and person.name],
        parents=[_name(parent, issue, by_url)] if parent else [],
        blockers=[_name(blocker, issue, by_url) for blocker in _nodes(issue.blocked_by)],
        comments=[Comment(comment.body, comment.author.name, comment.created_at) for comment in comments],
        intent=issue.type.name,
        payload_ref=issue.page or (issue.number and f"#{issue.number}"),
        dates={"createdAt": issue.created_at, "updatedAt": issue.updated_at, "completedAt": closed_at},
        other=other | {name: value for name, value in people.items() if value},
    )


def _parent_at(api_url: str, issue: _Issue) -> _Reference:
    """From `…/repos/OWNER/REPO/issues/N` to that issue's page, on the same site as this one's."""
    path = api_url.partition("/repos/")[2]
    page = issue.page and f"{issue.page.rsplit('/', 4)[0]}/{path}"
    return _Reference.model_construct(number=path.rpartition("/")[2], page=page)


def _name(other: _Reference, issue: _Issue, by_url: bool) -> str:
    if not by_url:
        return other.number
    return other.page or f"{(issue.page or '').rpartition('/')[0]}/{other.number}"


def _nodes(references: Sequence[_Reference] | _References) -> Sequence[_Reference]:
    return references.nodes if isinstance(references, _References) else references
