"""A credential that is presented once and relied on for a long time."""

import math
import time

from ...domain.callers import Caller
from ...resolvers.events.feeds import Feed
from ..credentials import Credential, Credentials

_UNCHECKED = -1


class Access:
    def __init__(self, credentials: Credentials, authorization: str, feed: Feed, credential: Credential) -> None:
        self._credentials, self._authorization, self._feed = credentials, authorization, feed
        self._credential = credential
        self._checked_through = _UNCHECKED

    async def caller(self) -> Caller:
        """Who the credential stands for, as of at least the feed's head on return. Raises once it stands for no one."""
        while self._is_in_doubt():
            head = self._feed.head
            self._credentials.forget(self._authorization)
            self._credential = await self._credentials.check(self._authorization)
            self._checked_through = head
        return self._credential.caller

    async def watch(self) -> None:
        """Raises `Unauthenticated` when the credential is revoked, replaced or expires. Never returns."""
        while True:
            await self.caller()
            seconds = self._credential.trusted_until - time.time()
            await self._feed.access_changed.wait(None if seconds == math.inf else seconds)

    def _is_in_doubt(self) -> bool:
        changed_at = self._feed.access_changed_at.get(self._credential.caller.id or "", 0)
        return changed_at > self._checked_through or self._credential.trusted_until <= time.time()
