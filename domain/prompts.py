"""Markdown for a prompt: within a length, most important first, and honest about what it leaves out."""

import re
from dataclasses import dataclass

_CUT = " […]"
# All that comes before whatever would make a line a heading, even inside a quotation or a list.
# Possessive, since backtracking through one long line of dashes would stall the server for a minute.
_BEFORE_HEADING = re.compile(r"^(?:[\s>]*+(?=[=-]++\s*+$)|[\s>*+.)\d-]*+(?=#|<[hH]\d))")
# Until every entry has had its turn, none takes more than this part of the whole.
_FAIR_SHARE = 1 / 5
_SHORTEST_ENTRY = 120


@dataclass(frozen=True)
class Section:
    heading: str
    entries: list[str]
    # How many entries exist, if more than were read.
    total: int = 0
    # If set, its entries at first have this part of the whole. If they need more, they share it equally.
    portion: float | None = None


def inline(text: str) -> str:
    """Users' text within a line of ours."""
    return " ".join(text.split())


def quoted(text: str) -> str:
    """Users' text as lines of its own, none of which can pass for ours."""
    return "\n".join("> " + _BEFORE_HEADING.sub(r"\g<0>\\", line, count=1) for line in text.splitlines())


def render(sections: list[Section], max_chars: int) -> str:
    sections = [section for section in sections if section.entries]
    whole = _assemble(sections, [section.entries for section in sections])
    if len(whole) <= max_chars:
        return whole
    fitted = _assemble(sections, _fit(sections, max_chars - len(_assemble(sections, [[] for _ in sections])) - 40))
    if len(fitted) <= max_chars and fitted.startswith(sections[0].heading):
        return fitted
    ending = "\n[The rest is left out.]" if max_chars >= 50 else "…"
    return whole[: max_chars - len(ending)] + ending


def _fit(sections: list[Section], room: int) -> list[list[str]]:
    allowed, whole = list[list[int]](), room
    for section in sections:
        share = max(_SHORTEST_ENTRY, int(_share(section, whole)))
        allowed.append([])
        for entry in section.entries:
            framing = 2 if allowed[-1] else len(section.heading) + 4
            length = min(len(entry), share, room - framing)
            if length < min(len(entry), _SHORTEST_ENTRY // 2):
                break
            allowed[-1].append(length)
            room -= length + framing
    kept: list[list[str]] = []
    for section, lengths in zip(sections, allowed, strict=True):
        kept.append([])
        for entry, length in zip(section.entries, lengths, strict=False):
            extra = min(len(entry) - length, room)
            room -= extra
            kept[-1].append(entry if length + extra == len(entry) else entry[: length + extra - len(_CUT)] + _CUT)
    return kept


def _share(section: Section, whole: int) -> float:
    if section.portion is None:
        return whole * _FAIR_SHARE
    portion = whole * section.portion
    return portion if sum(map(len, section.entries)) <= portion else portion / len(section.entries)


def _assemble(sections: list[Section], kept: list[list[str]]) -> str:
    blocks: list[str] = []
    omitted: list[str] = []
    shortened = False
    for section, entries in zip(sections, kept, strict=True):
        if entries:
            blocks += [section.heading, *entries]
        shortened |= entries != section.entries[: len(entries)]
        if missing := max(section.total, len(section.entries)) - len(entries):
            omitted.append(f"{section.heading.lstrip('# ').lower()} ({missing})")
    if shortened:
        omitted.append(f"the ends of texts marked{_CUT}")
    if omitted:
        blocks.append(f"Left out: {', '.join(omitted)}.")
    return "\n\n".join(blocks)
