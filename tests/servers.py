"""Real `claimboard` processes."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

COMMAND = str(Path(sys.executable).with_name("claimboard"))


def environment(**settings):
    outside = {name: value for name, value in os.environ.items() if not name.startswith("CLAIMBOARD_")}
    return outside | {f"CLAIMBOARD_{name.upper()}": str(value) for name, value in settings.items()}


def run(*arguments, **settings):
    return subprocess.run([COMMAND, *arguments], env=environment(**settings), capture_output=True, text=True)


def create_workspace(**settings):
    created = run("workspace", "create", "Tests", "--json", **settings)
    assert created.returncode == 0, created.stderr
    return json.loads(created.stdout)


@contextmanager
def serving(**settings):
    """Gives the `url` and `process` of a server that is ready; the rest of its greeting is on the process's stdout."""
    command = [COMMAND, "serve"]
    with subprocess.Popen(
        command, env=environment(**{"port": 0} | settings), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            address = re.search(r"(http://\S+)/graphql", process.stdout.readline())
            assert address, "the server did not start"
            yield SimpleNamespace(url=address[1], process=process)
        finally:
            process.terminate()
