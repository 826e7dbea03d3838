"""The instructions that a worker's claim starts with, for its command to read ahead of the handoff."""

import json

from ..domain.prompts import inline, quoted
from .claims import HeldClaim
from .generated import worker as api


async def take_unread(claim: HeldClaim, unread: list[api.Instruction], lease_seconds: int) -> str:
    """Gives them whole, and marks them as read. If the command never runs, the next claim starts with them again."""
    entries: list[str] = []
    while unread:
        entries += map(_entry, unread)
        unread = await _mark_read(claim, unread[-1]["id"], lease_seconds)
    return "\n\n".join(["# Instructions in full", *entries, ""]) if entries else ""


async def _mark_read(claim: HeldClaim, through: str, lease_seconds: int) -> list[api.Instruction]:
    """Returns those that follow, since a claim lists only so many at once."""
    task = await claim.write(
        lambda held: api.mark_read({**held, "leaseSeconds": lease_seconds, "readThrough": through})
    )
    return task["claim"]["unreadInstructions"] if task["claim"] else []


def _entry(instruction: api.Instruction) -> str:
    lines = [f"Instruction by {inline(instruction['author']['name'])}", quoted(instruction["body"] or "(redacted)")]
    lines += [f"- Source: {inline(ref)}" for ref in instruction["sourceRefs"]]
    if instruction["data"] is not None:
        lines += ["", "Data:", quoted(json.dumps(instruction["data"], ensure_ascii=False))]
    return "\n".join(lines)
