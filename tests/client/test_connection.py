"""The client's retries, through a proxy that misbehaves."""

import asyncio
import re
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from aiohttp import web
from claimboard.client import agents
from claimboard.client.connection import Connection, NoReply, NotConnected, Refused, RequestFailed, connect
from claimboard.client.generated import mcp
from claimboard.client.generated.agents import create
from claimboard.client.generated.lookups import viewer
from claimboard.client.operations import ReadOperation
from clients import Client
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from terminals import url_of


@pytest.fixture
def proxy(aiohttp_server, http):
    """Takes what happens to each request in turn: "lost" after it has acted, or a status in its place."""

    async def start(*faults):
        faults = list(faults)

        async def relay(request):
            fault = faults.pop(0) if faults else None
            if isinstance(fault, int):
                return web.Response(status=fault)
            response = await http.post("/graphql", data=await request.read(), headers=request.headers)
            if fault == "lost":
                request.transport.abort()
            return web.Response(body=await response.read(), status=response.status, content_type=response.content_type)

        app = web.Application()
        app.router.add_post("/graphql", relay)
        return url_of(await aiohttp_server(app))

    return start


async def test_a_write_whose_reply_is_lost_acts_once(admin, proxy):
    async with connect(await proxy(503, "lost", 429), admin.token) as connection:
        assert (await connection.write(mcp.create({"title": "Once"})))["replayed"]
    assert await admin.titles() == ["Once"]


async def test_a_token_whose_reply_is_lost_is_replaced(admin, proxy):
    async with connect(await proxy("lost"), admin.token) as connection:
        created = await agents.issue_token(connection, create({"name": "New"}))
    assert await Client(admin.http, created["token"], None, None).read("{ viewer { name } }") == {"name": "New"}


async def test_patience_runs_out(admin, proxy):
    async with connect(await proxy(503), admin.token, patience=0) as connection:
        with pytest.raises(NoReply, match="503"):
            await connection.read(viewer())


async def test_an_insistent_connection_outlasts_any_outage_and_reports_each_once(admin, proxy):
    outages = []
    async with connect(await proxy(404, "lost", 503, None, 502), admin.token, patience=0) as connection:
        insistent = connection.insistent(outages.append)
        for title in ("One", "Two"):
            await insistent.write(mcp.create({"title": title}))
    assert sorted(await admin.titles()) == ["One", "Two"]
    assert [re.search(r"HTTP (\d+)", outage)[1] for outage in outages] == ["404", "502"]


async def test_an_insistent_connection_gives_up_on_a_try_that_hangs():
    replies = [asyncio.Future(), asyncio.Future()]
    replies[1].set_result({"data": "The second try"})
    insistent = Connection(lambda _: replies.pop(0)).insistent(print, reply_seconds=0.01)
    assert await insistent.read(viewer()) == "The second try"


async def test_a_server_that_was_never_there_is_not_waited_for(aiohttp_server):
    stopped = await aiohttp_server(web.Application())
    url = url_of(stopped)
    await stopped.close()
    async with connect(url, "token", patience=float("inf")) as connection:
        with pytest.raises(NotConnected, match="Errno"):
            await connection.read(viewer())


async def test_errors_carry_their_codes_and_details(admin, proxy):
    async with connect(await proxy(404), admin.token) as connection:
        with pytest.raises(RequestFailed, match="not as Claimboard does"):
            await connection.read(viewer())
        with pytest.raises(RequestFailed) as failed:
            await connection.read(ReadOperation("{ nonsense }", {}))
        with pytest.raises(Refused) as refused:
            await connection.write(mcp.create({"title": " "}))
    assert (failed.value.code, refused.value.code) == ("BAD_USER_INPUT", "INVALID_INPUT")
    assert [problem["field"] for problem in refused.value.details["problems"]] == ["title"]


async def answer(request):
    """Stands in for the server, and answers with the path that was asked for."""
    return web.json_response({"data": request.path}, content_type="application/graphql-response+json")


@pytest.fixture
def certificate(tmp_path):
    """A file with a self-signed certificate for 127.0.0.1, and its key."""
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(signed.public_bytes(pem) + private)
    return file


async def test_https_needs_a_trusted_certificate(aiohttp_raw_server, certificate, monkeypatch):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate)
    url = url_of(await aiohttp_raw_server(answer, ssl=context))
    async with connect(url, "token") as connection:
        with pytest.raises(NotConnected, match="CERTIFICATE_VERIFY_FAILED"):
            await connection.read(viewer())
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    async with connect(url, "token") as connection:
        assert await connection.read(viewer()) == "/graphql"


@pytest.mark.parametrize("path", ["/board", "/tâches"])
async def test_an_address_may_have_a_path(aiohttp_raw_server, path):
    async with connect(url_of(await aiohttp_raw_server(answer)) + path, "token") as connection:
        assert await connection.read(viewer()) == f"{path}/graphql"


async def test_an_impossible_address_is_reported():
    with pytest.raises(NotConnected, match="not a valid address"):
        async with connect("http://127.0.0.1:port", "token"):
            pass


async def test_a_reply_that_never_comes_is_given_up_and_its_connection_closed(aiohttp_raw_server, monkeypatch):
    hung_up = asyncio.Event()

    async def hang(request):
        try:
            await asyncio.Future()
        finally:
            hung_up.set()

    monkeypatch.setattr("claimboard.client.http._REPLY_SECONDS", 0.5)
    async with connect(url_of(await aiohttp_raw_server(hang)), "token", patience=0) as connection:
        with pytest.raises(NoReply, match="took too long"):
            await connection.read(viewer())
        await asyncio.wait_for(hung_up.wait(), 10)
