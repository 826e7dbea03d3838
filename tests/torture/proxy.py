"""Stands between the servers and PostgreSQL, and interferes with the messages that commit."""

import asyncio
import re
import time
from collections import deque
from contextlib import suppress

# A write's one statement carries its row for the table of keys.
_WRITE = re.compile(rb'"key":"([^"]+)","fingerprint"')
_COMMIT = b"COMMIT;\0"
_READY_IN_TRANSACTION = b"Z\0\0\0\5T"
# A statement outside a transaction commits when this message follows it.
_SYNC = b"S\0\0\0\4"
# Ends the key of a renewal that keeps resources beyond a lease that is nearly over.
KEEPS_RESOURCES = "-keeps-resources"
_CHUNK = 2**18


class Proxy:
    def __init__(self, postgres, history):
        self._postgres, self._history = postgres, history
        self._orders = {"write": deque(), "renewal": deque(), "commit": deque(), "transaction": deque()}
        self._in_hand = 0

    async def listen(self):
        return await asyncio.start_server(self._serve, "127.0.0.1", 0)

    async def interfere(self, target, action, *arguments):
        """Returns once `action`, a method of `Link`, has met the next write, marked renewal, commit or COMMIT."""
        met = asyncio.Event()
        self._orders[target].append((action, arguments, met))
        await met.wait()

    async def deliver_all(self):
        while self._in_hand:
            await asyncio.sleep(0.05)

    async def _serve(self, from_server, to_server):
        with suppress(OSError, asyncio.CancelledError):
            from_database, to_database = await asyncio.open_unix_connection(self._postgres.socket)
            link = Link(to_server, to_database, self._history)
            await asyncio.gather(self._pass_requests(from_server, link), link.pass_replies(from_database))
        to_server.close()

    async def _pass_requests(self, from_server, link):
        with suppress(OSError):
            while (message := await from_server.read(_CHUNK)) and not link.to_database.is_closing():
                if order := self._order_for(message, link):
                    action, arguments, met = order
                    met.set()
                    self._in_hand += 1
                    await action(link, message, *arguments)
                    self._in_hand -= 1
                else:
                    link.send(message)
        link.to_database.close()

    def _order_for(self, message, link):
        if not any(self._orders.values()):
            return None
        writes, ends = bool(_WRITE.search(message)), message.endswith(_COMMIT)
        fits = {"transaction": ends, "commit": ends or (writes and not link.in_transaction), "write": writes}
        fits["renewal"] = KEEPS_RESOURCES.encode() in message and writes and message.endswith(_SYNC)
        return next((self._orders[name].popleft() for name in fits if fits[name] and self._orders[name]), None)


class Link:
    """One connection."""

    def __init__(self, to_server, to_database, history):
        self.to_server, self.to_database, self._history = to_server, to_database, history
        self.in_transaction = self._cut_at_reply = False

    def send(self, message):
        if not self.to_database.is_closing():
            self.to_database.write(message)

    async def pass_replies(self, from_database):
        with suppress(OSError):
            while (reply := await from_database.read(_CHUNK)) and not self._cut_at_reply:
                self.in_transaction = reply.endswith(_READY_IN_TRANSACTION)
                if not self.to_server.is_closing():
                    self.to_server.write(reply)
        self.to_server.close()
        self.to_database.close()

    async def cut_before(self, _message):
        self.to_server.close()
        self.to_database.close()

    async def cut_after(self, message):
        self._cut_at_reply = True
        self.send(message)

    async def hold(self, message, seconds):
        await asyncio.sleep(seconds)
        if write := _WRITE.search(message):
            self._history.held_until[write[1].decode()] = time.time()
        self.send(message)

    async def run_and_commit_late(self, message, seconds):
        """As on a slow disk: the statement passes its guards and keeps its locks, but no one sees its changes yet."""
        self.send(message.removesuffix(_SYNC))
        await asyncio.sleep(seconds)
        self.send(_SYNC)

    async def cut_and_deliver_late(self, message, seconds):
        """The server retries, and the first try arrives afterwards."""
        self.to_server.close()
        await asyncio.sleep(seconds)
        self.send(message)
