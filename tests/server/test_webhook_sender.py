"""Where a webhook may lead, and what an endpoint can make the server do."""

import asyncio
from ipaddress import ip_network

import pytest
from aiohttp import web
from claimboard.domain import limits
from claimboard.domain.addresses import may_call
from claimboard.domain.webhooks import new_secret
from claimboard.server.settings import Settings
from claimboard.server.webhook_sender import NameResolver, webhook_sender
from receivers import LOOPBACK, StubResolver, receiving

NOT_PUBLIC = """
    0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 127.9.9.9 169.254.1.1 172.16.0.1 192.0.0.100 192.0.2.1 192.168.1.1 198.18.0.1
    224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:7f00:1 64:ff9b::10.0.0.1 64:ff9b:1::1
    2001::1 2001:db8::1 2002:a00:1:: 2002:: 3fff::1 fc00::1 fe80::1 fe80::1%eth0 fec0::1 ff0e::1
    127.1 2130706433 a.invalid
"""
DELIVERY = {"event_id": "an-event", "payload": {"type": "TASK_CREATED"}}


@pytest.fixture
async def receiver():
    async with receiving() as receiver:
        yield receiver


async def post(url, allowed=LOOPBACK, resolver=None, times=1):
    async with webhook_sender(allowed, resolver or StubResolver()) as send:
        return [await send({"url": url, "secret": new_secret()}, DELIVERY) for _ in range(times)][-1]


def test_only_public_addresses_may_be_called():
    assert [address for address in NOT_PUBLIC.split() if may_call(address)] == []
    assert all(map(may_call, ["8.8.8.8", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8", "2606:4700::1"]))


def test_the_operator_allows_networks_and_nothing_beyond_them(monkeypatch):
    monkeypatch.setenv("CLAIMBOARD_WEBHOOK_ALLOWED_NETWORKS", "10.1.0.0/16, ::1")
    allowed = Settings().webhook_allowed_networks
    assert all(may_call(address, allowed) for address in ("10.1.2.3", "::ffff:10.1.2.3", "::1", "8.8.8.8"))
    assert not any(may_call(address, allowed) for address in ("10.2.0.1", "127.0.0.1"))


@pytest.mark.parametrize("host", ["127.0.0.1", "[::ffff:127.0.0.1]", "receiver.invalid"])
async def test_loopback_is_refused_however_it_is_reached(receiver, host):
    for allowed in ([], [ip_network("127.0.0.2/32")]):
        assert "not public" in (await post(f"http://{host}:{receiver.port}", allowed)).error
    assert receiver.calls == []


@pytest.mark.parametrize("host", ["127.0.0.1", "receiver.invalid"])
async def test_an_allowed_address_is_called(receiver, host):
    assert await post(f"http://{host}:{receiver.port}") == (204, None)


@pytest.mark.parametrize("host", ["127.1", "2130706433", "0x7f.0.0.1"])
async def test_odd_spellings_of_loopback_are_not_called(receiver, host):
    assert (await post(f"http://{host}:{receiver.port}", [])).error
    assert receiver.calls == []


async def test_the_servers_resolver_gives_addresses_to_judge():
    resolver = NameResolver(1)
    assert [(found["host"], found["port"]) for found in await resolver.resolve("127.0.0.1", 80)] == [("127.0.0.1", 80)]
    await resolver.close()


async def test_a_name_that_does_not_resolve_is_a_failure():
    class NoNames(StubResolver):
        async def resolve(self, *_, **__):
            raise OSError("no such name")

    assert await post("http://receiver.invalid", resolver=NoNames()) == (None, "The host name could not be resolved.")


async def test_no_redirect_proxy_or_cookie_is_used(receiver, monkeypatch):
    async with receiving() as elsewhere:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{elsewhere.port}")
        receiver.status, receiver.headers = 307, {"Location": elsewhere.url, "Set-Cookie": "a=b"}
        outcome = await post(f"http://receiver.invalid:{receiver.port}", times=2)
    assert outcome.response_status == 307
    assert "Redirects are not followed" in outcome.error
    assert elsewhere.calls == []
    assert [call.headers.get("Cookie") for call in receiver.calls] == [None, None]


async def test_an_endpoint_that_never_answers_is_given_up_on(receiver, monkeypatch):
    monkeypatch.setattr(limits, "DELIVERY_SECONDS", 0.05)
    receiver.answering.clear()
    assert "no answer" in (await post(receiver.url)).error


async def test_a_body_without_end_is_not_waited_for(receiver):
    async def without_end(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"x" * 100_000)
        await asyncio.Event().wait()

    receiver.answer = without_end
    assert await post(receiver.url) == (200, None)


async def test_oversized_headers_and_failed_handshakes_are_failures(receiver):
    receiver.headers = {"Padding": "x" * 100_000}
    assert "too large" in (await post(receiver.url)).error
    assert "TLS" in (await post(receiver.url.replace("http", "https"))).error
