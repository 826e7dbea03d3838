"""`claimboard serve` with one-second leases allowed and, if one is named, a guard removed."""

import os
import sys
import threading

from claimboard.domain import limits


def exit_with_parent():
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    # Before the forms, which copy it, are imported.
    limits.SHORTEST_LEASE = 1
    from claimboard.cli.main import app

    from .sabotage import GUARDS

    for name in sys.argv[1:]:
        GUARDS[name].remove()
    threading.Thread(target=exit_with_parent, daemon=True).start()
    app(["serve"])
