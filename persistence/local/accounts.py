"""The operating-system account that PostgreSQL's programs run as. They refuse to run as root."""

import os
import pwd
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import LocalPostgresError

# PGPORT and its like would change the server's behaviour, and other variables may hold secrets.
INHERITED_VARIABLES = ("PATH", "LD_LIBRARY_PATH")
UNPRIVILEGED_NAMES = ("postgres", "nobody")


def is_root() -> bool:
    return os.geteuid() == 0


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    def take_ownership(self, path: Path) -> None:
        os.chown(path, self.uid, self.gid)

    def run(
        self,
        command: Sequence[str | Path],
        *,
        stdin: str = "",
        output: int = subprocess.PIPE,
        variables: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
    ) -> subprocess.CompletedProcess[str]:
        inherited = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
        return subprocess.run(
            command,
            input=stdin,
            stdout=output,
            stderr=subprocess.STDOUT,
            errors="replace",
            env={**inherited, **(variables or {})},
            cwd="/",
            pass_fds=descriptors,
            user=self.uid,
            group=self.gid,
            extra_groups=[] if is_root() else None,
            # Ctrl-C goes to the terminal's whole process group, and the database has to outlast the server's drain.
            start_new_session=True,
        )


def account_for(cluster_dir: Path) -> Account:
    if not is_root():
        return Account(os.geteuid(), os.getegid())
    if cluster_dir.exists() and (owner := cluster_dir.stat()).st_uid != 0:
        return Account(owner.st_uid, owner.st_gid)
    users = {user.pw_name: user for user in pwd.getpwall()}
    for name in UNPRIVILEGED_NAMES:
        if name in users:
            return Account(users[name].pw_uid, users[name].pw_gid)
    raise LocalPostgresError("PostgreSQL does not run as root. Add a user named postgres, or run as an ordinary user.")
