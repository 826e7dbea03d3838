"""Asks the person at the terminal before the local admin's powers are used for what only a person may decide.

This stops an agent from doing it by accident. It is no barrier to one that sets out to read the token's file.
"""

import os
import sys
import termios
from contextlib import suppress
from typing import TextIO

import typer

from ..client.orders import CLAIM_ID
from .access import Access, Exit, fail
from .terminal import one_line


def confirm_fallback(found: Access, action: str, shown: str = "") -> None:
    """Asks only if the local admin's token stands in. Whoever sets CLAIMBOARD_TOKEN has already decided."""
    if found.is_fallback:
        confirm(action, shown)


def confirm(action: str, shown: str = "") -> None:
    """Ends the command unless a person agrees to the `action`, such as "approve task #7", having seen `shown`."""
    keyboard = _keyboard()
    if keyboard is None:
        # An agent may read this message, so it does not say how to get round the check.
        fail(f"Only a person may {one_line(action)}. Nothing was changed. Ask one.", Exit.DENIED)
    with keyboard:
        if shown:
            typer.echo(f"{shown}\n", err=True)
        # What was typed before the question appeared is no answer to it.
        termios.tcflush(keyboard, termios.TCIFLUSH)
        typer.echo(f"Only a person may answer. Do you want to {one_line(action)}? [y/N] ", err=True, nl=False)
        if keyboard.readline().strip().lower() not in ("y", "yes"):
            fail("Nothing was changed.", Exit.DENIED)


def _keyboard() -> TextIO | None:
    """The controlling terminal, if this command is in its foreground and is seen there.

    Standard input proves nothing, since an agent's shell may have a pseudo-terminal on it.
    """
    if CLAIM_ID in os.environ or not sys.stderr.isatty():
        return None
    # This fails for any terminal but the controlling one.
    with suppress(OSError):
        if os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp():
            return open("/dev/tty", errors="replace")
    return None
