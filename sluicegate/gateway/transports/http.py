"""A server that speaks Streamable HTTP or HTTP+SSE. It gets the gateway's own login, and never the agent's."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError, SessionNotFoundError
from mcp_types import INVALID_REQUEST

from sluicegate.enforcer import OwnTraffic
from sluicegate.gateway.large_messages.server_side import with_arguments
from sluicegate.gateway.transports.http_answers import Tolerant
from sluicegate.gateway.transports.http_login import KEY_REFUSED, HttpLogin, Keys
from sluicegate.gateway.transports.links import MAX_MESSAGE, Link, Streams, Unreachable
from sluicegate.gateway.transports.sse import sse_streams
from sluicegate.payloads.limits import PIECE
from sluicegate.policy.models.mcp import Mcp
from sluicegate.reasons import Refused

_CARRY_MODERN_ERRORS = (400, 404)
_SIGNS_OF_SSE = (400, 404, 405)
_ANSWER_TYPES = ("application/json", "text/event-stream")
_ENDING_SECONDS = 0.5


@dataclass
class _Exchange:
    keys: Keys
    scopes: Sequence[str] = ()
    status: int = 200
    readable: bool = True
    refused: Refused | None = None


# The SDK makes each POST in the context of the task that sent the message.
_exchange: ContextVar[_Exchange | None] = ContextVar("exchange", default=None)


class HttpLink(Link):
    unix_socket: str | None = None
    """Dialled in place of the URL's host."""

    def __init__(self, mcp: Mcp, traffic: OwnTraffic, login: HttpLogin, headers: dict[str, str]) -> None:
        self._traffic = traffic
        self._login = login
        self._sse = mcp.sse
        self._headers = {**mcp.headers, **headers, "Accept-Encoding": "identity"}
        self._own = _Exchange(Keys())
        """For requests that belong to no call, such as the handshake."""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        url = httpx2.URL(self._login.url)
        self._own.keys, self._own.refused = await self._login.keys(()), None
        # Plain HTTP is for a neighbour, which no company proxy could reach.
        route = await self._traffic.route(url.host, url.port or 443) if url.scheme == "https" else None
        inner = httpx2.AsyncHTTPTransport(
            verify=self._traffic.tls(),
            uds=self.unix_socket,
            proxy=route if isinstance(route, str) else None,
            # Shorter than the five seconds after which common servers drop a connection.
            limits=httpx2.Limits(max_connections=100, keepalive_expiry=4),
        )
        transport = _Transport(inner, self._login, self._own, route if isinstance(route, tuple) else None, self._sse)
        try:
            async with (
                httpx2.AsyncClient(
                    transport=transport,
                    headers=self._headers,
                    timeout=None,
                    trust_env=False,
                    event_hooks={"response": [self._on_response]},
                ) as client,
                sse_streams(self, client, self._login.url)
                if self._sse
                else streamable_http_client(
                    self._login.url, http_client=client, max_sse_event_size=MAX_MESSAGE, keep_open_on_network_error=True
                ) as streams,
            ):
                yield streams
        except Exception as error:
            raise self._own.refused or error from None

    def fall_back(self) -> bool:
        if self._sse or self._own.status not in _SIGNS_OF_SSE:
            return False
        self._sse = True
        return True

    @asynccontextmanager
    async def exchange(self, scopes: Sequence[str], *, modern: bool) -> AsyncIterator[None]:
        exchange = _Exchange(await self._login.keys(scopes), scopes)
        if exchange.keys.login != self._own.keys.login:
            # A server may go on treating the session as that of whoever opened it.
            raise SessionNotFoundError(INVALID_REQUEST, "Somebody has signed in or out")
        if not scopes:
            self._own.keys = exchange.keys
        token = _exchange.set(exchange)
        try:
            yield
        except SessionNotFoundError:
            raise
        except (MCPError, Unreachable) as error:
            if exchange.refused or (isinstance(error, Unreachable) and exchange.status not in KEY_REFUSED):
                raise exchange.refused or error from None
            if exchange.status >= 300 and not (modern and exchange.status in _CARRY_MODERN_ERRORS):
                raise self._login.failure(exchange.status) from None
            if not exchange.readable:
                raise Unreachable("it answered with neither JSON nor an event stream") from None
            raise
        finally:
            _exchange.reset(token)

    async def _on_response(self, response: httpx2.Response) -> None:
        self.keeps_state = self._sse or "mcp-session-id" in response.request.headers
        content_type = response.headers.get("content-type", "")
        # The SDK also reads the JSON that comes with a failure.
        if not self._sse and (response.status_code < 300 or content_type.lower().startswith("application/json")):
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = Tolerant(response.stream, content_type, self)

    def last_words(self) -> str:
        return str(self._login.failure(self._own.status)) if self._own.status >= 300 else ""


class _Transport(httpx2.AsyncBaseTransport):
    """Adds the keys last, dials the address that was looked up, and bounds what comes back."""

    def __init__(
        self,
        inner: httpx2.AsyncBaseTransport,
        login: HttpLogin,
        own: _Exchange,
        address: tuple[str, int] | None,
        sse: bool,
    ) -> None:
        self._inner = inner
        self._login = login
        self._origin = _origin(httpx2.URL(login.url))
        self._own = own
        self._address = address
        self._sse = sse

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if self._sse and _origin(request.url) != self._origin:  # The SDK sees to this for Streamable HTTP.
            raise Unreachable("it leads to another host or port than that of its url")
        exchange = _exchange.get() or self._own
        response = await self._send(request, exchange.keys)
        if request.method == "POST" or self._sse:
            response = await self._with_valid_login(request, response, exchange)
        if request.method == "POST" or (self._sse and response.status_code in KEY_REFUSED):
            exchange.status = response.status_code
            exchange.readable = self._sse or response.headers.get("content-type", "").lower().startswith(_ANSWER_TYPES)
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            await response.aclose()
            raise httpx2.DecodingError("it compressed its answer, though it was asked not to")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        # An HTTP+SSE stream holds every answer of a session, so its events are bounded one by one.
        if not (self._sse and request.method == "GET" and response.status_code == 200):
            response.stream = _Bounded(response.stream, ends=request.method == "POST" and response.status_code == 200)
        return response

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def _with_valid_login(
        self, request: httpx2.Request, response: httpx2.Response, exchange: _Exchange
    ) -> httpx2.Response:
        """After a 401 the request is sent once more, if there is a new token."""
        old = exchange.keys
        if response.status_code == 401 and old.token and exchange.refused is None:
            await response.aclose()
            response = httpx2.Response(401, stream=httpx2.ByteStream(b""))
            try:
                new = await self._login.keys(exchange.scopes, old.token)
            except Refused as refused:
                exchange.refused = refused
            else:
                if new.token != old.token and new.login == old.login:
                    exchange.keys, response = new, await self._send(request, new)
        exchange.refused = exchange.refused or self._login.refusal(exchange.keys, response)
        return response

    async def _send(self, request: httpx2.Request, keys: Keys) -> httpx2.Response:
        url, headers, extensions = keys.filled_in(request.url), request.headers.copy(), request.extensions
        headers.update(keys.headers)
        if self._address:
            extensions = {**extensions, "sni_hostname": url.raw_host.decode()}
            url = url.copy_with(host=self._address[0], port=self._address[1])
        if body := with_arguments(await request.aread()):
            headers["content-length"] = str(len(body))
        sent = httpx2.Request(request.method, url, headers=headers, stream=_Sliced(body), extensions=extensions)
        return await self._inner.handle_async_request(sent)


def _origin(url: httpx2.URL) -> tuple[str, bytes]:
    return url.scheme, url.netloc


class _Sliced(httpx2.AsyncByteStream):
    """So that a large body is copied and encrypted a piece at a time."""

    def __init__(self, body: bytes) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for start in range(0, len(self._body), PIECE):
            yield self._body[start : start + PIECE]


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
        self._ends = False

    async def aclose(self) -> None:
        """The SDK leaves an event stream just short of its end, which would cost each call a new connection."""
        try:
            if self._ends:
                with suppress(httpx2.HTTPError), anyio.move_on_after(_ENDING_SECONDS):
                    await anext(self._chunks, None)
        finally:
            await self._inner.aclose()
