"""Claimboard against PostGraphile: the same PostgreSQL, tables, policies and work, one process each."""

import asyncio
import hashlib
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from statistics import median
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from . import stand, workloads
from .stand import HERE, say

SIZES = [140_000, 30_000, 14_000, 8_000, 4_000, 2_000, 2_000]
CONNECTIONS = 16
WORK = {"get": workloads.get, "page": workloads.page, "lifecycle": workloads.lifecycle}


@contextmanager
def peer(database_url, workspaces, directory):
    node = stand.conda_program("node", "nodejs>=22", directory / "node")
    path = f"{node.parent}{os.pathsep}{os.environ['PATH']}"
    home = shutil.copytree(HERE / "peer", directory / "peer", dirs_exist_ok=True)
    subprocess.run(["npm", "install", "--silent"], cwd=home, env=os.environ | {"PATH": path}, check=True)

    async def provide_login():
        async with stand.connection(database_url) as owner:
            if not await owner.fetchval("SELECT count(*) FROM pg_roles WHERE rolname = 'peer'"):
                await owner.execute("CREATE ROLE peer LOGIN PASSWORD 'peer'")
            await owner.execute("ALTER ROLE peer SET timezone = 'UTC';" + (home / "writes.sql").read_text())

    asyncio.run(provide_login())
    callers = {hashlib.sha256(w["token"].encode()).hexdigest(): w for w in workspaces}
    url = urlsplit(database_url)._replace(netloc="peer:peer@localhost").geturl()
    settings = {"NODE_ENV": "production", "GRAPHILE_ENV": "production", "DATABASE_URL": url}
    with stand.running([node, home / "server.js"], CALLERS=json.dumps(callers), **settings) as server:
        yield server


def write_requests(path, requests):
    lines = [
        f"{token}\t{expected}\t{json.dumps({'query': ' '.join(query.split()), 'variables': variables})}\n"
        for token, expected, query, variables in requests
    ]
    path.write_text("".join(lines))
    return path


def load(server, requests_file, seconds):
    in_sequence = "lifecycle" in requests_file.name
    options = [f"-c{CONNECTIONS}", f"-t{CONNECTIONS if in_sequence else 1}", f"-d{seconds}s", "--timeout=10s"]
    command = [
        "wrk",
        *options,
        "-s",
        HERE / "load.lua",
        server.url,
        requests_file,
        "sequence" if in_sequence else "any",
    ]
    result = json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1])
    assert result["failures"] == 0 and result["rate"] > 0, f"{requests_file.name}: {result}"
    return result


def comparable(value, name=""):
    """Without the differences that the two schemas force: how times are spelled, and how links are wrapped."""
    if name == "links":
        return sorted(value["nodes"] if isinstance(value, dict) else value, key=lambda link: link["record"]["id"])
    if isinstance(value, dict):
        return {key: comparable(member, key) for key, member in value.items()}
    if isinstance(value, list):
        return [comparable(member) for member in value]
    return datetime.fromisoformat(value) if value and name.endswith("At") else value


def answer(server, token, _expected, query, variables):
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
    with urlopen(
        Request(server.url, json.dumps({"query": query, "variables": variables}).encode(), headers)
    ) as response:
        return comparable(json.load(response))


@contextmanager
def subscriber(server, token):
    """Follows the feed of the workspace that is written to. The peer has no feed to serve."""
    headers = ["-H", f"Authorization: Bearer {token}", "-H", "Accept: text/event-stream"]
    query = json.dumps({"query": "subscription { events { cursor type taskId status } }"})
    with subprocess.Popen(["curl", "-sN", server.url, *headers, "--json", query], stdout=subprocess.DEVNULL) as curl:
        try:
            yield
            assert curl.poll() is None, "the subscription ended"
        finally:
            curl.terminate()


def spread(rounds, key):
    values = [each[key] for each in rounds]
    return f"{median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"


def race(name, sides, options):
    """`sides` are two servers, each with its file of requests. They take turns at going first."""
    for side in sides:
        load(*side, 2 * options.seconds)
    our, their = rounds = [], []
    for number in range(options.rounds):
        for side in (1, 0) if number % 2 else (0, 1):
            rounds[side].append(load(*sides[side], options.seconds))
    ratio = round(median(a["rate"] / b["rate"] for a, b in zip(our, their, strict=True)), 2)
    cells = [name, spread(our, "rate"), spread(their, "rate"), ratio, spread(our, "p99"), spread(their, "p99")]
    say(f"| {' | '.join(map(str, cells))} |")
    return ratio


def run(cluster_url, directory, options):
    url, workspaces = asyncio.run(stand.database(cluster_url, "versus", SIZES))
    ratios = {}
    with stand.claimboard(url) as ours, peer(url, workspaces, directory) as theirs:
        say("| Work | Claimboard, requests/s | PostGraphile | Ratio | p99 ms | PostGraphile's |\n" + "| --- " * 6 + "|")
        for name, work in WORK.items():
            if name != "lifecycle":
                for our, their in islice(zip(work(workspaces, False), work(workspaces, True), strict=True), 100):
                    assert answer(ours, *our) == answer(theirs, *their), f"the servers answer {name} differently"
            sides = [
                (server, write_requests(directory / f"{name}-{is_peer}.txt", work(workspaces, is_peer)))
                for server, is_peer in ((ours, False), (theirs, True))
            ]
            ratios[name] = race(f"`{name}`", sides, options)
        with subscriber(ours, workspaces[0]["token"]):
            race("`lifecycle`, with a subscriber", sides, options)
        memory = [stand.resident_megabytes(server.pid) for server in (ours, theirs)]
        say(f"\nResident memory after the load: {memory[0]:.0f} MB, against {memory[1]:.0f} MB.\n")
    return ratios
