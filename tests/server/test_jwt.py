import asyncio
import time
from datetime import datetime, timedelta
from types import SimpleNamespace
from uuid import uuid4

import jwt
import pytest
from aiohttp import web
from claimboard.server import credentials
from clients import Client
from cryptography.hazmat.primitives.asymmetric import ec, rsa

SECRET = "s" * 64
TRUST = {"jwt_issuer": "https://issuer.test", "jwt_audience": "claimboard"}
VIEWER = "{ viewer { id role } }"
KEYS = {
    "old": ("RS256", rsa.generate_private_key(65537, 2048)),
    "new": ("ES256", ec.generate_private_key(ec.SECP256R1())),
}


@pytest.fixture
async def member(admin):
    return await admin.add_agent("READER", subject="alice")


@pytest.fixture
def bearer(member):
    """A client with a JWT for the member. A claim given as None is left out."""

    def sign(http, key=SECRET, algorithm="HS256", kid=None, **changes):
        claims = {"iss": TRUST["jwt_issuer"], "aud": "claimboard", "exp": time.time() + 3600, "sub": "alice"}
        claims |= {"workspace_id": member.workspace_id, "jti": str(uuid4())} | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        return Client(http, jwt.encode(claims, key, algorithm, kid and {"kid": kid}), member.id, member.workspace_id)

    return sign


@pytest.fixture
async def shared(start_server):
    return await start_server(**TRUST, jwt_secret=SECRET)


@pytest.fixture
async def issuer(aiohttp_server, start_server, bearer, monkeypatch):
    """A JWKS server that publishes the keys named in `published`, and a board that trusts it."""
    issuer = SimpleNamespace(published=["old"], fetches=0, broken=None)

    async def key_set(_request):
        issuer.fetches += 1
        keys = [
            jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True) | {"kid": kid}
            for kid, (algorithm, key) in KEYS.items()
            if kid in issuer.published
        ]
        return web.Response(**issuer.broken) if issuer.broken else web.json_response({"keys": keys})

    app = web.Application()
    app.router.add_get("/keys", key_set)
    monkeypatch.setattr(credentials, "_FETCH_GAP_SECONDS", 0.05)
    issuer.board = await start_server(**TRUST, jwt_jwks_url=str((await aiohttp_server(app)).make_url("/keys")))
    issuer.signed_with = lambda kid: bearer(issuer.board, KEYS[kid][1], KEYS[kid][0], kid)
    return issuer


@pytest.fixture
def let_pass(monkeypatch):
    """Moves on the clocks that credentials are judged by."""

    def move(seconds):
        class Later(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) + timedelta(seconds=seconds)

        monkeypatch.setattr(jwt.api_jwt, "datetime", Later)
        monkeypatch.setattr(credentials, "time", SimpleNamespace(time=lambda: time.time() + seconds))

    return move


async def status(client):
    response = await client.post(VIEWER)
    codes = [error["extensions"]["code"] for error in (await response.json()).get("errors", ())]
    assert codes == {200: [], 401: ["UNAUTHENTICATED"], 503: ["UNAVAILABLE"]}.get(response.status)
    return response.status


async def test_a_jwt_acts_as_its_subject_with_the_stored_role(shared, bearer, member):
    assert await bearer(shared, role="ADMIN").read(VIEWER) == {"id": member.id, "role": "READER"}
    assert await status(member.through(shared)) == 200


async def test_a_jwt_that_is_wrong_in_any_way_is_refused(shared, bearer, new_workspace):
    for wrong in (
        *({claim: None} for claim in ("iss", "aud", "exp", "sub", "workspace_id")),
        *({claim: "other"} for claim in ("iss", "aud", "exp", "sub", "workspace_id")),
        {"iss": "https://issuer"},
        {"exp": time.time() - 1},
        {"nbf": time.time() + 3600},
        {"sub": "ali\0ce"},
        {"sub": ["alice"]},
        {"workspace_id": (await new_workspace()).workspace_id},
        {"key": "t" * 64},
        {"algorithm": "HS512"},
        {"algorithm": "none", "key": None},
        {"algorithm": "RS256", "key": KEYS["old"][1]},
    ):
        assert await status(bearer(shared, **wrong)) == 401, wrong
    assert await status(Client(shared, "not.a.jwt", None, None)) == 401


async def test_a_server_with_no_issuer_takes_no_jwt(http, bearer):
    assert await status(bearer(http)) == 401


async def test_the_algorithm_and_workspace_claim_are_settings(start_server, bearer, member):
    http = await start_server(**TRUST, jwt_secret=SECRET, jwt_algorithms=["HS512"], jwt_workspace_claim="org")
    assert await status(bearer(http, algorithm="HS512", org=member.workspace_id)) == 200
    assert await status(bearer(http, org=member.workspace_id)) == 401
    assert await status(bearer(http, algorithm="HS512")) == 401


async def test_changes_to_the_agent_hold_from_the_next_request(admin, shared, bearer, member):
    client = bearer(shared)
    assert await status(client) == 200
    await admin.do("agentUpdate", id=member.id, changes={"role": "CONTRIBUTOR"})
    assert (await client.create())["requester"] == {"id": member.id}
    await admin.do("agentRevoke", id=member.id)
    assert await status(client) == 401
    successor = await admin.add_agent(subject="alice")
    assert (await client.read(VIEWER))["id"] == successor.id


async def test_a_remembered_jwt_still_expires(shared, bearer, let_pass):
    client = bearer(shared, exp=time.time() + 30)
    assert await status(client) == 200
    let_pass(31)
    assert await status(client) == 401


async def test_published_keys_are_fetched_once(issuer):
    assert await asyncio.gather(*(status(issuer.signed_with("old")) for _ in range(5))) == [200] * 5
    assert issuer.fetches == 1


async def test_a_new_key_works_as_soon_as_it_is_published(issuer):
    assert [await status(issuer.signed_with(kid)) for kid in ("old", "new")] == [200, 401]
    issuer.published = ["old", "new"]
    assert [await status(issuer.signed_with(kid)) for kid in ("new", "old")] == [200, 200]


async def test_a_withdrawn_key_stops_working_within_a_minute(issuer, let_pass):
    assert await status(issuer.signed_with("old")) == 200
    issuer.published = ["new"]
    let_pass(50)
    client = issuer.signed_with("old")
    assert await status(client) == 200
    let_pass(61)
    assert [await status(client), await status(issuer.signed_with("new"))] == [401, 200]


async def test_a_key_id_does_not_vouch_for_another_key_or_algorithm(issuer, bearer):
    stranger = rsa.generate_private_key(65537, 2048)
    for key, algorithm in (
        (stranger, "RS256"),
        (KEYS["old"][1], "RS512"),
        (KEYS["new"][1], "ES256"),
        (SECRET, "HS256"),
    ):
        assert await status(bearer(issuer.board, key, algorithm, "old")) == 401


async def test_unknown_keys_share_their_fetches(issuer):
    assert await asyncio.gather(*(status(issuer.signed_with("new")) for _ in range(20))) == [401] * 20
    assert issuer.fetches < 10


async def test_a_broken_issuer_is_an_outage_that_ends_when_it_mends(issuer, member):
    for issuer.broken in ({"status": 500}, {"text": "<html>"}, {"text": "[]"}, {"text": '{"keys": []}'}):
        assert await status(issuer.signed_with("old")) == 503
    assert await status(member.through(issuer.board)) == 200
    issuer.broken = None
    assert await status(issuer.signed_with("old")) == 200
