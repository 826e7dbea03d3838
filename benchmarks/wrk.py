"""Load from wrk, which takes far less of the machine than a client in Python would."""

import json
import signal
import subprocess
import time
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple
from uuid import uuid4

from .stand import HERE


class Load(NamedTuple):
    url: str
    # Each is (tokens, expected text, query, variables): see load.lua.
    requests: list
    connections: int = 16
    in_sequence: bool = False

    def run(self, seconds):
        """Gives the number of `requests`, their `rate` and their `p99`."""
        with NamedTemporaryFile("w") as file:
            return _result(subprocess.run(self._command(file, seconds), capture_output=True, text=True).stdout)

    def run_until_empty(self):
        """Also gives the `seconds` until every connection had found the queue empty."""
        with NamedTemporaryFile("w") as file:
            command, started = self._command(file, 300), time.perf_counter()
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
                for _ in zip(range(self.connections), filter("empty\n".__eq__, process.stdout), strict=False):
                    seconds = time.perf_counter() - started
                process.send_signal(signal.SIGINT)
                return _result(process.stdout.read()) | {"seconds": seconds}

    def _command(self, file, seconds):
        Path(file.name).write_text("".join(_line(*request) for request in self.requests))
        threads, mode = (self.connections, "sequence") if self.in_sequence else (1, "any")
        options = [f"-c{self.connections}", f"-t{threads}", f"-d{seconds}s", "--timeout=10s"]
        return ["wrk", *options, "-s", HERE / "load.lua", self.url, file.name, mode, uuid4().hex[:8]]


def _line(tokens, expected, query, variables):
    return f"{tokens}\t{expected}\t{json.dumps({'query': ' '.join(query.split()), 'variables': variables})}\n"


def _result(output):
    result = json.loads(output.splitlines()[-1])
    assert result["failures"] == 0 and result["requests"] > 0, result
    return result
