"""A server that speaks Streamable HTTP or HTTP+SSE."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sluicegate.enforcer import OwnTraffic
from sluicegate.gateway.transports.http_login import HttpLogin
from sluicegate.gateway.transports.http_requests import HttpRequests
from sluicegate.gateway.transports.links import Channel, Link
from sluicegate.gateway.transports.sse import sse_channel
from sluicegate.gateway.transports.streamable_http import StreamableHttp
from sluicegate.policy.models.mcp import Mcp

_SIGNS_OF_SSE = (400, 404, 405)


class HttpLink(Link):
    unix_socket: str | None = None
    """Dialled in place of the URL's host."""

    def __init__(self, mcp: Mcp, traffic: OwnTraffic, login: HttpLogin, headers: dict[str, str]) -> None:
        self._http = HttpRequests(traffic, login, {**mcp.headers, **headers})
        self._login = login
        self._sse = mcp.sse

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Channel]:
        async with self._http.opened(self.unix_socket):
            if self._sse:
                self.keeps_state = True
                async with sse_channel(self._http, self) as channel:
                    yield channel
            else:
                streamable = StreamableHttp(self._http, self)
                try:
                    yield streamable
                finally:
                    await streamable.end_session()

    def fall_back(self) -> bool:
        if self._sse or self._http.last_status not in _SIGNS_OF_SSE:
            return False
        self._sse = True
        return True

    def last_words(self) -> str:
        return str(self._login.failure(self._http.last_status)) if self._http.last_status >= 300 else ""
