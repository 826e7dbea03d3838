"""`claimboard` processes that call a server within the test's process."""

import asyncio
import json
from contextlib import asynccontextmanager
from subprocess import PIPE
from types import SimpleNamespace

import servers


def url_of(http):
    return str(http.make_url("")).rstrip("/")


class Terminal:
    def __init__(self, **settings):
        self.environment = servers.environment(**settings) | {"TZ": "UTC"}

    @classmethod
    def of(cls, client):
        return cls(url=url_of(client.http), token=client.token)

    @asynccontextmanager
    async def start(self, *arguments):
        process = await asyncio.create_subprocess_exec(
            servers.COMMAND, *map(str, arguments), env=self.environment, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
        try:
            yield process
        finally:
            if process.returncode is None:
                process.terminate()
                await process.communicate()

    async def run(self, *arguments, stdin=""):
        async with self.start(*arguments) as process:
            out, err = await process.communicate(stdin.encode())
        return SimpleNamespace(status=process.returncode, out=out.decode(), err=err.decode())

    async def text(self, *arguments, **options):
        ran = await self.run(*arguments, **options)
        assert ran.status == 0, ran.err
        return ran.out

    async def json(self, *arguments, **options):
        return json.loads(await self.text(*arguments, "--json", **options))


async def line_with(stream, text):
    while text not in (line := (await stream.readline()).decode()):
        assert line, f"the stream ended without {text!r}"
    return line
