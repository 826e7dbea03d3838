"""Emptying a queue, against two job libraries on the same PostgreSQL. Each round refills the queue of the last."""

import asyncio
import subprocess
import sys
from functools import partial
from statistics import median

import aiohttp

from . import stand, workloads
from .calls import Caller
from .stand import HERE, say
from .wrk import Load

QUEUE = 4_000
FLEETS = (16, 64, 256)
LIBRARIES = {
    "Procrastinate": ["procrastinate"],
    "PgQueuer, singly": ["pgqueuer", "1"],
    "PgQueuer, in batches of ten": ["pgqueuer", "10"],
}


async def add_agents(server, token):
    async with aiohttp.ClientSession() as http:
        admin = Caller(http, server.url, token)
        return [(await admin.do("agentCreate", name="Benchmark"))["token"] for _ in range(max(FLEETS))]


async def fill(server, token):
    async with aiohttp.ClientSession() as http:
        for _ in range(QUEUE // 1_000):
            await Caller(http, server.url, token).do("taskCreateMany", tasks=[{"title": "Nothing"}] * 1_000)


def by_agents(server, admin_token, tokens):
    asyncio.run(fill(server, admin_token))
    result = Load(server.url, list(workloads.drain(tokens)), len(tokens), in_sequence=True).run_until_empty()
    assert result["requests"] == 2 * QUEUE + len(tokens), f"tasks were left or taken twice: {result}"
    return QUEUE / result["seconds"]


def by_library(python, url, arguments):
    command = [python, HERE / "job_libraries" / "worker.py", url, str(QUEUE), *arguments]
    return QUEUE / float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def install_libraries(environment):
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    python, requirements = environment / "bin" / "python", HERE / "job_libraries" / "requirements.txt"
    subprocess.run([python, "-m", "pip", "install", "-qqq", "-r", requirements], check=True)
    return python


def run(cluster_url, directory, options):
    python = install_libraries(directory / "job_libraries")
    url, _ = asyncio.run(stand.database(cluster_url, "drain", []))
    (admin_token,) = [workspace["token"] for workspace in asyncio.run(stand.new_workspaces(url, 1))]
    with stand.claimboard(url) as server:
        tokens = asyncio.run(add_agents(server, admin_token))
        sides = {f"Claimboard, {n} agents": partial(by_agents, server, admin_token, tokens[:n]) for n in FLEETS}
        sides |= {name: partial(by_library, python, url, arguments) for name, arguments in LIBRARIES.items()}
        # The first round is not counted, so every queue that is timed has been emptied before.
        _, *rounds = [{name: side() for name, side in sides.items()} for _ in range(1 + options.rounds)]
    ratios = {name: round(median(each[name] / each["Procrastinate"] for each in rounds), 2) for name in sides}
    say("| Draining | Tasks a second | Ratio to Procrastinate |\n" + "| --- " * 3 + "|")
    for name in sides:
        say(f"| {name} | {stand.spread(rounds, name)} | {ratios[name]} |")
    say("")
    return {"drain": ratios["Claimboard, 16 agents"]}
