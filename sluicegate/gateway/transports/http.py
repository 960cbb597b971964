"""A server that speaks Streamable HTTP. It gets the gateway's own login, and never the agent's."""

import base64
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError, SessionNotFoundError

from sluicegate.enforcer import OwnTraffic
from sluicegate.gateway.transports.links import MAX_MESSAGE, Link, Streams, Unreachable
from sluicegate.policy.models.mcp import Mcp

_CARRY_MODERN_ERRORS = (400, 404)
_ANSWER_TYPES = ("application/json", "text/event-stream")
_ENDING_SECONDS = 0.5


@dataclass
class _Exchange:
    login: dict[str, str]
    status: int = 200
    readable: bool = True


# The SDK makes each POST in the context of the task that sent the message.
_exchange: ContextVar[_Exchange | None] = ContextVar("exchange", default=None)


class HttpLink(Link):
    def __init__(self, mcp: Mcp, traffic: OwnTraffic, *, oauth: bool, headers: dict[str, str]) -> None:
        self._mcp = mcp
        self._url = mcp.url or ""
        self._traffic = traffic
        self._oauth = oauth
        self._headers = {**mcp.headers, **headers, "Accept-Encoding": "identity"}
        self._own = _Exchange({})
        """For requests that belong to no call, such as the handshake."""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        url = httpx2.URL(self._url)
        self._own.login = await self._login(())
        # Plain HTTP is for a neighbour, which no company proxy could reach.
        route = await self._traffic.route(url.host, url.port or 443) if url.scheme == "https" else None
        inner = httpx2.AsyncHTTPTransport(
            verify=self._traffic.tls(),
            proxy=route if isinstance(route, str) else None,
            # Shorter than the five seconds after which common servers drop a connection.
            limits=httpx2.Limits(max_connections=100, keepalive_expiry=4),
        )
        transport = _Transport(inner, self._own, route if isinstance(route, tuple) else None)
        async with (
            httpx2.AsyncClient(transport=transport, headers=self._headers, timeout=None, trust_env=False) as client,
            streamable_http_client(
                self._url, http_client=client, max_sse_event_size=MAX_MESSAGE, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def exchange(self, scopes: Sequence[str], *, modern: bool) -> AsyncIterator[None]:
        exchange = _Exchange(await self._login(scopes))
        if not scopes:
            self._own.login = exchange.login
        token = _exchange.set(exchange)
        try:
            yield
        except SessionNotFoundError:
            raise
        except MCPError:
            if exchange.status >= 300 and not (modern and exchange.status in _CARRY_MODERN_ERRORS):
                raise Unreachable(f"it answered with HTTP status {exchange.status}") from None
            if not exchange.readable:
                raise Unreachable("it answered with neither JSON nor an event stream") from None
            raise
        finally:
            _exchange.reset(token)

    def last_words(self) -> str:
        return f"it answered with HTTP status {self._own.status}" if self._own.status >= 300 else ""

    async def _login(self, scopes: Sequence[str]) -> dict[str, str]:
        if self._mcp.secret is None:
            return {}
        if self._oauth:
            user, key = None, await self._traffic.mint(self._mcp.secret, self._url, scopes)
        else:
            user, key = await self._traffic.login(self._mcp.secret)
        if self._mcp.secret_header:
            return {self._mcp.secret_header: key}
        basic = base64.b64encode(f"{user}:{key}".encode()).decode()
        return {"Authorization": f"Basic {basic}" if user else f"Bearer {key}"}


class _Transport(httpx2.AsyncBaseTransport):
    """Adds the login last, dials the address that was looked up, and bounds what comes back."""

    def __init__(self, inner: httpx2.AsyncBaseTransport, own: _Exchange, address: tuple[str, int] | None) -> None:
        self._inner = inner
        self._own = own
        self._address = address

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange = _exchange.get() or self._own
        url, headers, extensions = request.url, request.headers.copy(), request.extensions
        headers.update(exchange.login)
        if self._address:
            extensions = {**extensions, "sni_hostname": url.raw_host.decode()}
            url = url.copy_with(host=self._address[0], port=self._address[1])
        sent = httpx2.Request(request.method, url, headers=headers, stream=request.stream, extensions=extensions)
        response = await self._inner.handle_async_request(sent)
        if request.method == "POST":
            exchange.status = response.status_code
            exchange.readable = response.headers.get("content-type", "").lower().startswith(_ANSWER_TYPES)
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            await response.aclose()
            raise httpx2.DecodingError("it compressed its answer, though it was asked not to")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Bounded(response.stream, ends=request.method == "POST" and response.status_code == 200)
        return response

    async def aclose(self) -> None:
        await self._inner.aclose()


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, inner: httpx2.AsyncByteStream, *, ends: bool) -> None:
        self._inner = inner
        self._ends = ends
        self._chunks = aiter(inner)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._chunks:
            if (size := size + len(chunk)) > MAX_MESSAGE:
                raise httpx2.ReadError(f"its answer is larger than {MAX_MESSAGE >> 20} MB")
            yield chunk

    async def aclose(self) -> None:
        """The SDK leaves an event stream just short of its end, which would cost each call a new connection."""
        try:
            if self._ends:
                with suppress(httpx2.HTTPError), anyio.move_on_after(_ENDING_SECONDS):
                    await anext(self._chunks, None)
        finally:
            await self._inner.aclose()
