"""Claimboard against PostGraphile: the same PostgreSQL, tables, policies and work, one process each."""

import asyncio
import hashlib
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import islice
from statistics import median
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from claimboard.persistence.engine import setup

from . import stand, workloads
from .stand import HERE, say, spread
from .wrk import Load

SIZES = [140_000, 30_000, 14_000, 8_000, 4_000, 2_000, 2_000]
CONNECTIONS = 16


@contextmanager
def peers(database_url, workspaces, directory):
    """One with PostgreSQL's default planner settings, and one with Claimboard's."""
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
    start = partial(stand.running, [node, home / "server.js"], CALLERS=json.dumps(callers), **settings)
    ours = " ".join(f"-c {name}={value}" for name, value in setup.PLANNER_SETTINGS.items())
    with start() as by_default, start(PGOPTIONS=ours) as like_ours:
        yield {"default": by_default, "Claimboard's": like_ours}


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


def race(name, ours, peers, requests, options, **how):
    """Against the peer whose settings did better in the warm-up. The two take turns at going first."""
    our_load = Load(ours.url, list(requests(peer=False)), **how)
    loads = {settings: Load(peer.url, list(requests(peer=True)), **how) for settings, peer in peers.items()}
    for load in (our_load, *loads.values()):
        load.run(options.seconds)
    settings = max(loads, key=lambda settings: loads[settings].run(options.seconds)["rate"])
    sides = our_load, loads[settings]
    our, their = rounds = [], []
    for number in range(options.rounds):
        for side in (1, 0) if number % 2 else (0, 1):
            rounds[side].append(sides[side].run(options.seconds))
    ratio = round(median(a["rate"] / b["rate"] for a, b in zip(our, their, strict=True)), 2)
    cells = [
        name,
        spread(our, "rate"),
        spread(their, "rate"),
        ratio,
        spread(our, "p99"),
        spread(their, "p99"),
        settings,
    ]
    say(f"| {' | '.join(map(str, cells))} |")
    return ratio


def run(cluster_url, directory, options):
    url, seeded = asyncio.run(stand.database(cluster_url, "versus", SIZES))
    workspaces = seeded + asyncio.run(stand.new_workspaces(url, CONNECTIONS - len(seeded)))
    reads = {"get": partial(workloads.get, seeded), "page": partial(workloads.page, seeded)}
    in_one, in_each = partial(workloads.lifecycle, seeded[:1]), partial(workloads.lifecycle, workspaces)
    writes = {"lifecycle": (in_one, CONNECTIONS), "lifecycle_spread": (in_each, CONNECTIONS)}
    writes["lifecycle_alone"] = in_one, 1
    ratios = {}
    with stand.claimboard(url) as ours, peers(url, workspaces, directory) as theirs:
        headings = (
            "Work | Claimboard, requests/s | PostGraphile | Ratio | p99 ms | PostGraphile's | Its planner settings"
        )
        say(f"| {headings} |\n" + "| --- " * 7 + "|")
        for name, requests in reads.items():
            for our, their in islice(zip(requests(peer=False), requests(peer=True), strict=True), 100):
                assert answer(ours, *our) == answer(theirs["default"], *their), f"the servers answer {name} differently"
            ratios[name] = race(f"`{name}`", ours, theirs, requests, options)
        for name, (requests, connections) in writes.items():
            ratios[name] = race(f"`{name}`", ours, theirs, requests, options, connections=connections, in_sequence=True)
        with subscriber(ours, seeded[0]["token"]):
            race("`lifecycle`, with a subscriber", ours, theirs, in_one, options, in_sequence=True)
        our_memory, *their_memory = (stand.peak_megabytes(server.pid) for server in (ours, *theirs.values()))
        say(f"\nResident memory at its highest: {our_memory:.0f} MB, against {min(their_memory):.0f} MB.\n")
    return ratios
