"""Runs agents, workers and MCP clients under faults, on loopback, and checks the history. Exits with 1 on a finding."""

import argparse
import asyncio
import gc
import signal
import string
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from random import Random

import uvloop

from . import checks, faults
from .history import CLAIMING
from .run import Plan, torture
from .sabotage import GUARDS

parser = argparse.ArgumentParser(prog="python -m torture", description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--operations", type=int, default=200_000, help="at least this many; retries are not counted")
parser.add_argument("--faults", type=int, default=110)
parser.add_argument("--real-clients", type=int, default=2, help="workers, and MCP clients on each transport")
parser.add_argument("--without", choices=GUARDS, help="a guard to remove, to see it caught")
parser.add_argument("--minutes", type=float, default=60, help="give up after this long")
parser.add_argument("--keep", type=Path, help="a new directory in which the database and the logs are left")
options = parser.parse_args()
schedule = faults.schedule(Random(options.seed), options.faults)
plan = Plan(options.seed, options.operations, schedule, options.real_clients, options.without)


async def within_time(directory):
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    async with asyncio.timeout(options.minutes * 60):
        return await torture(directory, plan)


def listed(counts):
    return ", ".join(f"{count:,} {name.replace('_', ' ').lower()}" for name, count in sorted(counts.items()))


def describe(history):
    calls = history.calls
    accepted = [call for call in calls if call.acknowledgement]
    refusals = Counter(call.answers[-1].result["code"] for call in calls if call.answers and not call.acknowledgement)
    replays = sum(answer.result.get("replayed", False) for call in calls for answer in call.answers)
    print(f"Operations: {history.operations:,}, with {len(history.reads):,} reads and {len(history.reports):,} reports")
    print(f"Writes accepted: {len(accepted):,}; refused: {refusals.total():,} ({listed(refusals)})")
    print(f"Tries unanswered: {sum(call.unanswered for call in calls):,}; replayed: {replays:,}")
    print(f"Faults: {len(schedule)} ({listed(Counter(fault.__name__ for fault in schedule))})")
    endings = Counter(attempt["ended_as"] or "open" for attempt in history.attempts.values())
    print(f"Tasks: {len(history.tasks):,}; events: {len(history.events):,}")
    print(f"Attempts: {endings.total():,} ({listed(endings)})")
    decisions = Counter(f"{approval['kind']} {approval['state']}" for approval in history.approvals)
    print(f"Approvals: {decisions.total():,} ({listed(decisions)})")
    instructions = sum(activity["type"] == "INSTRUCTION" for activity in history.activities.values())
    print(f"Instructions: {instructions:,}; writes that read some: {sum('readThrough' in c.given for c in accepted):,}")
    with_resources = sum(bool(history.tasks[attempt["task_id"]]["resources"]) for attempt in history.attempts.values())
    print(f"Attempts with resources: {with_resources:,}; reports seen live: {len(history.report_cursors):,}")
    for label, mutations in {"Claims taken": CLAIMING, "Outcomes given": {"taskComplete"}}.items():
        kinds = Counter(call.client.rstrip(string.digits) for call in accepted if call.mutation in mutations)
        print(f"{label} by: {listed(kinds)}")
    print(f"Commands run: {len(history.printed):,}; files saved: {len(history.saved_files):,}")


# The history only grows, and collecting it would pause every agent.
gc.set_threshold(100_000, 100, 100)
started = time.monotonic()
with nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as name:
    history = uvloop.run(within_time(Path(name)))
print(f"Seed {options.seed}, {time.monotonic() - started:.0f} s")
describe(history)
findings = checks.findings(history)
for check, found in findings.items():
    print(f"{check.replace('_', ' ')}: {len(found):,}", *found[:3], sep="\n    ")
sys.exit(any(findings.values()))
