"""Makes sure that a token is not sent to another program that has taken the server's port."""

from collections.abc import Callable
from typing import Any

import aiohttp
from aiohttp.connector import Connection


class WrongServer(Exception):
    """Something else answered, and was sent nothing."""


class CheckedConnector(aiohttp.TCPConnector):
    def __init__(self, is_expected_server: Callable[[], bool]) -> None:
        super().__init__(limit=0)
        self._is_expected_server = is_expected_server

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        connection = await super().connect(*arguments, **options)
        # Checked after connecting, since the port could change hands between an earlier check and the connection.
        if not self._is_expected_server():
            connection.close()
            raise WrongServer
        return connection
