"""The package's build backend: setuptools, after building the browser pages into `server/static/`."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

from setuptools import build_meta
from setuptools.build_meta import (
    build_sdist,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

ConfigSettings = dict[str, str | list[str] | None] | None

WEB_DIR = Path(__file__).parent
NODE_PREFIX = WEB_DIR / ".node"
SEARCH_PATH = os.pathsep.join([str(NODE_PREFIX / "bin"), *os.get_exec_path()])


def get_requires_for_build_wheel(config_settings: ConfigSettings = None) -> list[str]:
    return [] if _has_node() else ["py-rattler>=0.30"]


get_requires_for_build_editable = get_requires_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: ConfigSettings = None, metadata_directory: str | None = None
) -> str:
    _build_pages()
    # setuptools would pack whatever an earlier build left there, such as a migration since renamed.
    shutil.rmtree(WEB_DIR.parent / "build" / "lib", ignore_errors=True)
    return build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: ConfigSettings = None, metadata_directory: str | None = None
) -> str:
    _build_pages()
    return build_meta.build_editable(wheel_directory, config_settings, metadata_directory)


def _build_pages() -> None:
    if not _has_node():
        asyncio.run(_install_node())
    for arguments in (["ci", "--include=dev", "--prefer-offline", "--no-audit", "--no-fund"], ["run", "build"]):
        subprocess.run(["npm", *arguments], cwd=WEB_DIR, env={**os.environ, "PATH": SEARCH_PATH}, check=True)


def _has_node() -> bool:
    """Whether there is an npm, and a Node that Vite accepts."""
    node = shutil.which("node", path=SEARCH_PATH)
    if not node or not shutil.which("npm", path=SEARCH_PATH):
        return False
    version = tuple(map(int, subprocess.check_output([node, "--version"], text=True).lstrip("v").split(".")[:2]))
    return (20, 19) <= version < (21, 0) or version >= (22, 12)


async def _install_node() -> None:
    import rattler  # Installed only for builds that get here.

    records = await rattler.solve(["conda-forge"], ["nodejs 24.*"], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, NODE_PREFIX)
