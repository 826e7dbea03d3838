"""A Markdown checklist as the drafts of a plan. Headings and items nest, and the text under each describes it."""

import re
import textwrap
from collections.abc import Iterator
from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ...domain import limits
from ...domain.vocabulary import TaskStatus
from .backlog import Draft, Remarks, Unreadable

# Not a link, such as [1](page).
_BOX = re.compile(r"\[ *(.?) *\](?![(\[:])\s*")
_BARE_BOX = re.compile(r"^[\s>]*(?:[-*+]|\d+[.)])?\s*\[[ xX]?\]\s", re.MULTILINE)
_STATUS_OF_MARK = {
    **dict.fromkeys(["", "/"], TaskStatus.OPEN),
    **dict.fromkeys(["x", "X", "✓", "✔"], TaskStatus.COMPLETED),
    "-": TaskStatus.CANCELLED,
}
_LISTS = ("bullet_list", "ordered_list")
# Each level of a list takes two, and the parser drops what lies deeper without a word.
_NESTING = 4 * limits.SUBTASK_LEVELS
ITEM = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+\[.?\]\s", re.MULTILINE)


def read(text: str, remarks: Remarks) -> list[Draft]:
    # Editors and web pages put no-break spaces where Markdown wants plain ones.
    text = re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")
    checklist = _Checklist(text.split("\n"), remarks)
    checklist.add_document(SyntaxTreeNode(MarkdownIt("commonmark", {"maxNesting": _NESTING}).parse(text)).children)
    if not checklist.drafts:
        raise Unreadable("this is Markdown with no checklist. Write each task as a line such as `- [ ] Buy oil`.")
    return checklist.drafts


class _Checklist:
    def __init__(self, lines: list[str], remarks: Remarks) -> None:
        self._lines, self._remarks = lines, remarks
        self.drafts: list[Draft] = []
        # Each list's last task.
        self._last_of: dict[SyntaxTreeNode, Draft] = {}

    def add_document(self, blocks: list[SyntaxTreeNode]) -> None:
        # The headings that the current block is under, by level.
        open_headings: dict[str, Draft] = {}
        for place, block in enumerate(blocks):
            if block.type == "heading":
                open_headings = {level: entry for level, entry in open_headings.items() if level < block.tag}
            parent = next(reversed(open_headings.values()), None)
            if block.type == "heading" and any(map(_has_boxes, _section(block, blocks[place + 1 :]))):
                open_headings[block.tag] = self._add(block, block.children[0].content, parent)
            else:
                self._add_block(block, parent)

    def _add_block(self, block: SyntaxTreeNode, parent: Draft | None) -> None:
        if block.type not in _LISTS or not _has_boxes(block):
            self._describe(parent, block, self._source(block))
            return
        # Markdown wants three spaces under "1.", but people who type two mean the same.
        above = block.previous_sibling
        if above and above in self._last_of and self._indent(block) >= self._indent(above) + 2:
            parent = self._last_of[above]
        for item in block.children:
            if not _has_boxes(item):
                self._describe(parent, item, self._source(item))
                continue
            text = _opening(item)
            box = _BOX.match(text)
            title, _, more = text[box.end() if box else 0 :].partition("\n")
            entry = self._add(item, title, parent, box[1] if box else "")
            self._last_of[block] = entry
            self._describe(entry, item, more)
            for below in item.children[1:]:
                self._add_block(below, entry)

    def _add(self, block: SyntaxTreeNode, title: str, parent: Draft | None, mark: str = "") -> Draft:
        where = _where(block)
        if not title.strip():
            raise Unreadable(f"{where}: the title is empty. Fill it in, or delete the line.")
        if _STATUS_OF_MARK.get(mark) == TaskStatus.OPEN and re.fullmatch(r"~~.+~~", title.strip()):
            mark = "~~"
        if mark not in _STATUS_OF_MARK:
            self._remarks.add(where, f"the mark [{mark}] is unknown; it arrives as BLOCKED")
        draft = {"ref": where, "title": title.strip(), "status": _STATUS_OF_MARK.get(mark, TaskStatus.BLOCKED)}
        self.drafts.append(Draft(where, draft | ({"parentRef": parent.where} if parent else {})))
        return self.drafts[-1]

    def _describe(self, task: Draft | None, block: SyntaxTreeNode, text: str) -> None:
        if block.type not in _LISTS and _BARE_BOX.search(text):
            self._remarks.add(_where(block), "a box that does not begin an item of a list is text, not a task")
        if task and text:
            task.fields["description"] = "\n\n".join(filter(None, [task.fields.get("description"), text]))
        elif text:
            self._remarks.add(_where(block), "text that is under no task's heading is left out")

    def _indent(self, block: SyntaxTreeNode) -> int:
        line = self._lines[(block.map or (0, 0))[0]].expandtabs(4)
        return len(line) - len(line.lstrip())

    def _source(self, block: SyntaxTreeNode) -> str:
        start, end = block.map or (0, 0)
        return textwrap.dedent("\n".join(self._lines[start:end])).strip("\n")


def _section(heading: SyntaxTreeNode, following: list[SyntaxTreeNode]) -> Iterator[SyntaxTreeNode]:
    return takewhile(lambda block: block.type != "heading" or block.tag > heading.tag, following)


def _opening(item: SyntaxTreeNode) -> str:
    first = next(iter(item.children), None)
    return first.children[0].content if first and first.type in ("paragraph", "heading") else ""


def _has_boxes(block: SyntaxTreeNode) -> bool:
    if block.type == "list_item":
        return bool(_BOX.match(_opening(block))) or any(map(_has_boxes, block.children))
    return block.type in _LISTS and any(map(_has_boxes, block.children))


def _where(block: SyntaxTreeNode) -> str:
    return f"line {(block.map or (0, 0))[0] + 1}"
