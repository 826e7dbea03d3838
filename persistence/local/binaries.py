"""Finds PostgreSQL's programs on this machine, or installs conda-forge's."""

import asyncio
import glob
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .accounts import Account, is_root
from .errors import LocalPostgresError
from .locks import locked

OVERRIDE_VARIABLE = "CLAIMBOARD_POSTGRES_BIN"
OLDEST_MAJOR = 15
DOWNLOADED_MAJOR = 18
PROGRAMS = ("initdb", "pg_ctl", "postgres")
EXTENSIONS = ("pg_trgm", "btree_gin")
# Debian, Red Hat and Homebrew keep these off PATH.
PACKAGED_DIRS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql@*/bin",
    "/usr/local/opt/postgresql@*/bin",
)


def find_bin_dir(account: Account, major: int | None) -> Path:
    """The folder of programs for that major version, or for the newest at hand when any will do."""
    if override := os.environ.get(OVERRIDE_VARIABLE):
        return _checked_override(Path(override).absolute(), account, major)
    installed = {found: bin_dir for bin_dir in _installed_dirs() if (found := _usable_major(bin_dir, account))}
    major = major or max(installed, default=DOWNLOADED_MAJOR)
    return installed.get(major) or _conda_forge_bin_dir(major)


def _checked_override(bin_dir: Path, account: Account, major: int | None) -> Path:
    found = _usable_major(bin_dir, account)
    if found is None:
        raise LocalPostgresError(
            f"{OVERRIDE_VARIABLE} is {bin_dir}, but it must be a folder with {', '.join(PROGRAMS)} of PostgreSQL "
            f"{OLDEST_MAJOR} or later, installed with {' and '.join(EXTENSIONS)}, that user {account.uid} may run."
        )
    if major not in (None, found):
        raise LocalPostgresError(
            f"PostgreSQL {major} made this data directory, but {OVERRIDE_VARIABLE} names PostgreSQL {found}. "
            f"Unset it, or point it at version {major}."
        )
    return bin_dir


def _installed_dirs() -> list[Path]:
    patterns = [*PACKAGED_DIRS, *map(glob.escape, os.get_exec_path())]
    # A `postgres` on PATH is often a lone link into the real installation.
    return [Path(found).resolve().parent for pattern in patterns for found in glob.glob(f"{pattern}/postgres")]


def _usable_major(bin_dir: Path, account: Account) -> int | None:
    try:
        if not all((bin_dir / program).is_file() for program in PROGRAMS):
            return None
        version = re.search(r"\(PostgreSQL\) (\d+)", account.run([bin_dir / "postgres", "--version"]).stdout)
    except PermissionError:
        return None
    if version and int(version[1]) >= OLDEST_MAJOR and all(_has_extension(bin_dir, name) for name in EXTENSIONS):
        return int(version[1])
    return None


def _has_extension(bin_dir: Path, name: str) -> bool:
    """Some distributions ship the extensions in a package of their own."""
    prefix = bin_dir.resolve().parent
    return any(any(prefix.glob(f"{libraries}/{name}.*")) for libraries in ("lib*", "lib*/p*sql*"))


def _cache_dir() -> Path:
    if is_root():
        # The unprivileged account cannot run programs from under root's home.
        return Path("/var/cache/claimboard")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "claimboard"


def _conda_forge_bin_dir(major: int) -> Path:
    prefix = _cache_dir() / f"postgresql-{major}"
    # A conda prefix cannot be moved into place, so a marker tells a whole one from an interrupted one.
    marker = prefix / ".complete"
    umask = os.umask(0o022)
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with locked(prefix / ".lock"):
            if not marker.exists():
                _download(major, prefix)
                marker.touch()
    finally:
        os.umask(umask)
    return prefix / "bin"


def _download(major: int, prefix: Path) -> None:
    import rattler  # Slow to load, and needed once per machine.

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"], [f"postgresql {major}.*"], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=True)

    print(f"Installing PostgreSQL {major} from conda-forge into {prefix}", file=sys.stderr, flush=True)
    try:
        # On a thread of its own, since the caller's may be running an event loop.
        with ThreadPoolExecutor() as thread:
            thread.submit(asyncio.run, install()).result()
    except Exception as error:  # rattler's errors share no base class.
        raise LocalPostgresError(
            f"Could not install PostgreSQL {major} from conda-forge: {error}\n"
            "Install it with your package manager, or set CLAIMBOARD_DATABASE_URL."
        ) from error
