"""From an Authorization header to a caller."""

import asyncio
import math
import time
from typing import Any, NamedTuple

import jwt

from ..domain import validation
from ..domain.callers import Caller, workspace_of
from ..domain.errors import Unauthenticated, Unavailable
from ..domain.refusals import InvalidInput
from ..persistence.engine.database import Database
from ..resolvers.workspace import agents
from .settings import Settings

_REMEMBERED = 10_000
# A JWT is verified again this often, so that withdrawing a signing key takes effect.
_REVERIFY_SECONDS = 60
# Anyone can name a key that does not exist, and each such request waits for a fetch. This spares the issuer.
_FETCH_GAP_SECONDS = 1


class Credential(NamedTuple):
    caller: Caller
    # As time.time() tells it.
    expires_at: float
    trusted_until: float


class _PublishedKeys:
    """An issuer's signing keys. PyJWT's own cache would refuse a newly published key for half a minute."""

    def __init__(self, url: str) -> None:
        self._issuer = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=5)
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self.trusted_until = 0.0
        self._turn = asyncio.Lock()
        self._failure: Exception | None = None
        # When the last fetch began, and the last that came to an end, on the event loop's clock.
        self._began_at = self._answered_as_of = -math.inf

    async def signer_of(self, token: str) -> jwt.PyJWK:
        key_id = jwt.get_unverified_header(token).get("kid")
        if not self._has(key_id):
            asked_at = asyncio.get_running_loop().time()
            async with self._turn:
                if not self._has(key_id) and self._answered_as_of <= asked_at:
                    await self._fetch()
        if self._has(key_id):
            return self._keys[key_id]
        if self._failure:
            message = "The token issuer's keys cannot be fetched. Send the request again shortly."
            raise Unavailable(message) from self._failure
        raise jwt.InvalidKeyError("the issuer does not publish this key")

    def _has(self, key_id: str | None) -> bool:
        return key_id in self._keys and time.time() < self.trusted_until

    async def _fetch(self) -> None:
        clock = asyncio.get_running_loop().time
        await asyncio.sleep(max(0, self._began_at + _FETCH_GAP_SECONDS - clock()))
        self._began_at = clock()
        try:
            self._keys = {key.key_id: key for key in await asyncio.to_thread(self._issuer.get_signing_keys)}
            self._failure, self.trusted_until = None, time.time() + _REVERIFY_SECONDS
        except (jwt.PyJWTError, OSError, ValueError) as error:
            self._failure = error
        self._answered_as_of = self._began_at


class Credentials:
    """Remembers who a credential belongs to.

    That never lets a stale one through: a request's first statement confirms that the agent is unchanged, and raises
    `StaleCredential` if it is not.
    """

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._known: dict[str, Credential] = {}
        self._signing_keys = _PublishedKeys(settings.jwt_jwks_url) if settings.jwt_jwks_url else None

    def forget(self, authorization: str) -> None:
        self._known.pop(authorization, None)

    async def check(self, authorization: str) -> Credential:
        credential = self._known.get(authorization)
        if credential is None or credential.trusted_until <= time.time():
            self.forget(authorization)
            credential = await self._look_up(authorization)
            if len(self._known) >= _REMEMBERED:
                self.forget(next(iter(self._known)))
            self._known[authorization] = credential
        return credential

    async def _look_up(self, authorization: str) -> Credential:
        scheme, _, token = authorization.partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token:
            raise Unauthenticated("Send a credential, as the header `Authorization: Bearer TOKEN`.")
        if workspace_of(token) or not self._settings.jwt_issuer:
            caller, expires_at, trusted_until = (
                await agents.caller_with_token(self._database, token),
                math.inf,
                math.inf,
            )
        else:
            workspace_id, subject, expires_at = await self._verified_claims(token)
            key_trusted_until = self._signing_keys.trusted_until if self._signing_keys else math.inf
            trusted_until = min(expires_at, key_trusted_until, time.time() + _REVERIFY_SECONDS)
            caller = await agents.caller_with_subject(self._database, workspace_id, subject)
        if caller is None:
            raise Unauthenticated("This credential is unknown, replaced or revoked. Ask an admin for a new one.")
        return Credential(caller, expires_at, trusted_until)

    async def _verified_claims(self, token: str) -> tuple[str, str, float]:
        settings = self._settings
        try:
            key: Any = settings.jwt_secret and settings.jwt_secret.get_secret_value()
            if self._signing_keys:
                key = await self._signing_keys.signer_of(token)
            claims = jwt.decode(
                token,
                key,
                algorithms=settings.jwt_algorithms or (["RS256", "ES256"] if self._signing_keys else ["HS256"]),
                issuer=settings.jwt_issuer,
                audience=settings.jwt_audience,
                options={"require": ["exp", "sub", settings.jwt_workspace_claim]},
            )
            workspace_id = validation.uuid(str(claims[settings.jwt_workspace_claim]))
            return workspace_id, validation.storable(claims["sub"]), float(claims["exp"])
        except jwt.ExpiredSignatureError:
            raise Unauthenticated("This JWT has expired. Get a new one from its issuer.") from None
        except (jwt.PyJWTError, InvalidInput, UnicodeError):
            raise Unauthenticated("This is neither a Claimboard token nor a valid JWT for this server.") from None
