"""The faults. Each returns once it has happened and whatever it broke is back."""

import asyncio
import signal

from .calling import PATIENCE_SECONDS
from .proxy import Link
from .workers import LEASE_SECONDS

# How many connections, replies or agents one fault strikes.
VICTIMS = 5
_POOLED_CONNECTIONS = 20


async def kill_a_server(stage, random):
    server = random.choice(stage.servers)
    async with server.turn:
        await server.kill()
        await server.start()


async def stop_a_server(stage, random):
    server, seconds = random.choice(stage.servers), random.uniform(0.5, 2 * PATIENCE_SECONDS)
    async with server.turn:
        server.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(seconds)
        server.process.send_signal(signal.SIGCONT)


async def crash_postgres(stage, _random):
    async with stage.postgres.turn:
        await asyncio.to_thread(stage.postgres.crash_and_recover)


async def cut_before_commit(stage, _random):
    for target in ["commit"] * (VICTIMS - 1) + ["transaction"]:
        await stage.proxy.interfere(target, Link.cut_before)


async def cut_after_commit(stage, _random):
    for target in ["commit"] * (VICTIMS - 1) + ["transaction"]:
        await stage.proxy.interfere(target, Link.cut_after)


async def commit_after_the_cut(stage, random):
    for seconds in [random.uniform(0, 1.5) for _ in range(VICTIMS)]:
        await stage.proxy.interfere("commit", Link.cut_and_deliver_late, seconds)


async def hold_writes_past_a_lease(stage, _random):
    """On every connection at once: otherwise a reclaim gets in first, and the lease is never what decides."""
    await asyncio.gather(*(stage.proxy.interfere("write", Link.hold, 1.2) for _ in range(_POOLED_CONNECTIONS)))


async def hold_commits_past_a_retry(stage, _random):
    for _ in range(VICTIMS):
        await stage.proxy.interfere("commit", Link.hold, PATIENCE_SECONDS + 0.5)


async def commit_renewals_past_the_old_lease(stage, _random):
    for _ in range(VICTIMS):
        await stage.proxy.interfere("renewal", Link.run_and_commit_late, 1.8)


async def drop_replies(stage, _random):
    stage.replies_to_drop += 4 * VICTIMS
    stage.gateway.replies_to_drop += VICTIMS * len(stage.workers)
    while stage.replies_to_drop or stage.gateway.replies_to_drop:
        await asyncio.sleep(0.05)


async def pause_agents_past_their_lease(stage, random):
    stage.agents_to_pause += VICTIMS
    if stage.workers:
        await random.choice(stage.workers).pause(LEASE_SECONDS + 0.5)
    while stage.agents_to_pause:
        await asyncio.sleep(0.05)


FAULTS = (
    kill_a_server,
    stop_a_server,
    crash_postgres,
    cut_before_commit,
    cut_after_commit,
    commit_after_the_cut,
    hold_writes_past_a_lease,
    hold_commits_past_a_retry,
    commit_renewals_past_the_old_lease,
    drop_replies,
    pause_agents_past_their_lease,
)


def schedule(random, count):
    """Every kind in turn, in a new order each round."""
    rounds = [random.sample(FAULTS, len(FAULTS)) for _ in range(count // len(FAULTS) + 1)]
    return [fault for each in rounds for fault in each][:count]
