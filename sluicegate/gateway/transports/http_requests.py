"""The requests to a server's url. They carry the gateway's own login, and never the agent's."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from io import BytesIO

import httpx2

from sluicegate.enforcer import OwnTraffic
from sluicegate.gateway.transports.http_login import KEY_REFUSED, HttpLogin, Keys
from sluicegate.gateway.transports.links import MAX_MESSAGE, TOO_LONG, Closed, Forgotten, Unreachable
from sluicegate.payloads.limits import PIECE
from sluicegate.reasons import Refused

SCOPES: ContextVar[Sequence[str]] = ContextVar("scopes", default=())
"""Those that the token needs for the call under way."""

_USER_AGENT = {"user-agent": f"python-httpx2/{httpx2.__version__}"}
_MAX_REDIRECTS = 20
_ENDING_SECONDS = 0.5


class HttpAnswer:
    def __init__(self, response: httpx2.Response, failure: Unreachable | Refused | None) -> None:
        self.status, self.headers, self.url = response.status_code, response.headers, response.request.url
        self.failure = failure
        """What a status from 300 on means."""
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self._stream, self._pieces = response.stream, aiter(response.stream)

    def is_of_type(self, media_type: str) -> bool:
        return self.headers.get("content-type", "").lower().startswith(media_type)

    async def piece(self) -> bytes | None:
        try:
            return await anext(self._pieces, None)
        except httpx2.HTTPError as error:
            raise Closed(_cause(error)) from None

    async def body(self) -> bytes:
        body = BytesIO()
        while (piece := await self.piece()) is not None:
            body.write(piece)
            if body.tell() > MAX_MESSAGE:
                raise Unreachable(TOO_LONG)
        return body.getvalue()

    async def close(self) -> None:
        """Only a connection that was read to the end is used again, and an event stream ends after its result."""
        with suppress(Closed, TimeoutError):
            async with asyncio.timeout(_ENDING_SECONDS):
                if await self.piece() is not None:
                    await self.piece()
        await self._stream.aclose()


class HttpRequests:
    def __init__(self, traffic: OwnTraffic, login: HttpLogin, headers: Mapping[str, str]) -> None:
        self.url = httpx2.URL(login.url)
        self.last_status = 200
        """Of the latest POST, or of a GET whose key was refused."""
        self._is_open = False
        self._traffic = traffic
        self._login = login
        self._headers = _USER_AGENT | _lower(headers) | {"accept-encoding": "identity"}
        self._cookies = httpx2.Cookies()
        self._closings: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def opened(self, unix_socket: str | None) -> AsyncIterator[None]:
        """`unix_socket` is dialled in place of the URL's host. Raises Refused."""
        url = self.url
        self._session_keys = await self._login.keys(())
        # Plain HTTP is for a neighbour, which no company proxy could reach.
        route = await self._traffic.route(url.host, url.port or 443) if url.scheme == "https" else None
        self._address = route if isinstance(route, tuple) else None
        async with httpx2.AsyncHTTPTransport(
            verify=self._traffic.tls(),
            uds=unix_socket,
            proxy=route if isinstance(route, str) else None,
            # Shorter than the five seconds after which common servers drop a connection.
            limits=httpx2.Limits(max_connections=100, keepalive_expiry=4),
        ) as self._transport:
            self._is_open = True
            try:
                yield
            finally:
                self._is_open = False

    @asynccontextmanager
    async def sent(
        self, method: str, url: httpx2.URL, headers: Mapping[str, str], body: bytes = b"", *, renew: bool = True
    ) -> AsyncIterator[HttpAnswer]:
        """With `renew` it asks for the keys, and after a 401 it is sent once more if there is a new token."""
        keys = await self._keys() if renew else self._session_keys
        answer = await self._past_redirects(method, url, headers, body, keys)
        try:
            if renew and answer.status == 401 and keys.token and (new := await self._keys(keys.token)) != keys:
                refused, answer = answer, await self._past_redirects(method, url, headers, body, new)
                self._close(refused)
            if method == "POST" or (renew and answer.status in KEY_REFUSED):
                self.last_status = answer.status
            if not answer.failure and answer.headers.get("content-encoding", "identity").lower() != "identity":
                raise Unreachable("it compressed its answer, though it was asked not to")
            yield answer
        finally:
            self._close(answer)

    def _close(self, answer: HttpAnswer) -> None:
        self._closings.add(closing := asyncio.create_task(answer.close()))
        closing.add_done_callback(self._closings.discard)

    async def _keys(self, rejected: str | None = None) -> Keys:
        keys = await self._login.keys(scopes := SCOPES.get(), rejected)
        if keys.login != self._session_keys.login:
            # A server may go on treating the session as that of whoever opened it.
            raise Forgotten("somebody has signed in or out")
        if not scopes:
            self._session_keys = keys
        return keys

    async def _past_redirects(
        self, method: str, url: httpx2.URL, headers: Mapping[str, str], body: bytes, keys: Keys
    ) -> HttpAnswer:
        """It follows those that keep the method, and that don't lead the keys to another host."""
        answer = await self._send(method, url, headers, body, keys)
        for _ in range(_MAX_REDIRECTS):
            keeps_method = answer.status in (307, 308) or (method == "GET" and answer.status in (301, 302, 303))
            location = answer.headers.get("location") if keeps_method else None
            if not (location and (target := within_origin(answer.url, location))):
                break
            self._close(answer)
            answer = await self._send(method, target, headers, body, keys)
        return answer

    async def _send(
        self, method: str, url: httpx2.URL, headers: Mapping[str, str], body: bytes, keys: Keys
    ) -> HttpAnswer:
        if not self._is_open:
            raise Closed("it was ended")
        fields = {"host": url.netloc.decode()} | self._headers | _lower(headers) | _lower(keys.headers)
        if body:
            fields["content-length"] = str(len(body))
        encoded = [(name.encode(), value.encode()) for name, value in fields.items()]
        request = httpx2.Request(method, url, headers=encoded, cookies=self._cookies, stream=_Sliced(body))
        request.url = keys.filled_in(url)
        if self._address:
            request.extensions["sni_hostname"] = url.raw_host.decode()
            request.url = request.url.copy_with(host=self._address[0], port=self._address[1])
        try:
            response = await self._transport.handle_async_request(request)
        except httpx2.HTTPError as error:
            raise (Forgotten if isinstance(error, httpx2.ConnectError) else Closed)(_cause(error)) from None
        request.url, response.request = url, request
        if "set-cookie" in response.headers:  # As a load balancer keeps a session on one replica.
            self._cookies.extract_cookies(response)
        if response.status_code < 300:
            return HttpAnswer(response, None)
        return HttpAnswer(response, self._login.refusal(keys, response) or self._login.failure(response.status_code))


class _Sliced(httpx2.AsyncByteStream):
    """So that a large body is copied and encrypted a piece at a time."""

    def __init__(self, body: bytes) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for start in range(0, len(self._body), PIECE):
            yield self._body[start : start + PIECE]


def within_origin(url: httpx2.URL, reference: str) -> httpx2.URL | None:
    """Where the reference leads, unless that is another host or port. A turn from port 80 to TLS counts as the same."""
    with suppress(httpx2.InvalidURL, ValueError):
        target = url.join(reference)
        turns_to_tls = target.scheme == "https" and url.port is None
        if target.netloc == url.netloc and (target.scheme == url.scheme or turns_to_tls):
            return target
    return None


def _lower(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


def _cause(error: httpx2.HTTPError) -> str:
    if isinstance(error, httpx2.ProtocolError):  # It quotes the bytes that it couldn't read.
        return "it broke off, or doesn't speak HTTP"
    return str(error) or type(error).__name__
