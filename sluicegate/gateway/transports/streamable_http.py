"""The Streamable HTTP transport: each message is a POST, which is answered with JSON or with an event stream."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import anyio
from mcp.shared.exceptions import MCPError
from mcp_types import METHOD_NOT_FOUND, ErrorData, JSONRPCError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from sluicegate.gateway.transports.event_stream import ASKS_FOR_EVENTS, EVENT_STREAM, EventStream
from sluicegate.gateway.transports.http_requests import HttpAnswer, HttpRequests
from sluicegate.gateway.transports.links import (
    GARBLED,
    SESSION_LOST,
    BadAnswer,
    Closed,
    Forgotten,
    Link,
    Outgoing,
    Rejected,
    Take,
    Unreachable,
)
from sluicegate.gateway.transports.parsing import read_message

_JSON = "application/json"
_POST = {"accept": f"{_JSON}, {EVENT_STREAM}", "content-type": _JSON}
_SESSION, _VERSION = "mcp-session-id", "mcp-protocol-version"
_CARRY_MODERN_ERRORS = (400, 404)
_NOT_FOUND = ErrorData(code=METHOD_NOT_FOUND, message="Not Found")
_ATTEMPTS = 2
_GOODBYE_SECONDS = 5
_SHORTEST_PAUSE_MS = 50


@dataclass
class _Place:
    """Where an event stream goes on after a break, and after how long."""

    last_id: str | None = None
    pause_ms: int = 1000
    broken_off: Closed | None = None


class StreamableHttp:
    def __init__(self, http: HttpRequests, link: Link) -> None:
        self._http = http
        self._link = link
        self._session: dict[str, str] = {}
        """The headers that name the revision, and in the older era the server's session."""
        self._initialized = asyncio.Event()

    async def send(self, message: Outgoing, take: Take) -> None:
        if message.method == "initialize":
            self._session = {}
        elif _VERSION in message.headers:
            self._session[_VERSION] = message.headers[_VERSION]
        modern = self._session.get(_VERSION) in MODERN_PROTOCOL_VERSIONS
        if message.method == "notifications/initialized":
            self._initialized.set()
        elif message.method == "notifications/cancelled" and modern:
            return  # Leaving the request's answer has told the server.
        headers, place = {**_POST, **self._session, **message.headers}, _Place()
        async with self._http.sent("POST", self._http.url, headers, message.body) as answer:
            if message.method == "initialize" and not answer.failure and answer.headers.get(_SESSION):
                self._session[_SESSION] = answer.headers[_SESSION]
            self._link.keeps_state = _SESSION in self._session
            if not message.is_request:
                return
            if answer.failure:
                raise await self._error_for(answer, modern=modern)
            if answer.is_of_type(EVENT_STREAM):
                if await self._read(answer, place, take):
                    return
            elif not answer.is_of_type(_JSON):
                raise Rejected(BadAnswer("it answered with neither JSON nor an event stream"))
            elif await take(await answer.body()):
                return
            else:
                raise Rejected(BadAnswer(GARBLED))
        if place.last_id is None or not await self._resume(place, take, renew=True):
            fault = place.broken_off or BadAnswer("its event stream ended with no answer")
            raise Rejected(fault) if message.method == "server/discover" else fault

    async def listen(self, take: Take) -> None:
        """Only a session of the older era has a stream of its own. It goes on without one."""
        await self._initialized.wait()
        if _SESSION in self._session:
            with suppress(Unreachable):
                await self._resume(_Place(pause_ms=0), take, renew=False)
        await anyio.sleep_forever()

    async def end_session(self) -> None:
        if _SESSION in self._session:
            with suppress(Unreachable), anyio.move_on_after(_GOODBYE_SECONDS):
                async with self._http.sent("DELETE", self._http.url, _POST | self._session, renew=False):
                    pass

    async def _error_for(self, answer: HttpAnswer, *, modern: bool) -> Exception:
        assert answer.failure is not None
        said = None
        with suppress(Unreachable):
            said = await read_message(self._link, await answer.body()) if answer.is_of_type(_JSON) else None
        error = said.error if isinstance(said, JSONRPCError) else None
        if answer.status == 404 and _SESSION in self._session:
            return Rejected(Forgotten(SESSION_LOST), error)
        if error and modern and answer.status in _CARRY_MODERN_ERRORS:
            return MCPError.from_error_data(error)
        return Rejected(answer.failure, error or (_NOT_FOUND if answer.status == 404 else None))

    async def _read(self, answer: HttpAnswer, place: _Place, take: Take) -> bool:
        """True once the request is settled, and False if the stream ends or breaks first."""
        try:
            async for event in EventStream(answer, self._link):
                place.last_id = event.get(b"id", b"").decode(errors="replace") or place.last_id
                if (pause := event.get(b"retry", b"")[:9]).isdigit():
                    place.pause_ms = max(int(pause), _SHORTEST_PAUSE_MS)
                if event[b"event"] == b"message" and await take(event.pop(b"data")):
                    return True
        except Closed as closed:
            place.broken_off = closed
        return False

    async def _resume(self, place: _Place, take: Take, *, renew: bool) -> bool:
        """A server may end a stream at any time and have it asked for again. Two failures in a row are the end."""
        failures = 0
        while failures < _ATTEMPTS:
            await asyncio.sleep(place.pause_ms / 1000)
            place.pause_ms, failures = place.pause_ms or _Place.pause_ms, failures + 1
            headers = ASKS_FOR_EVENTS | self._session | ({"last-event-id": place.last_id} if place.last_id else {})
            # This keeps a Forgotten in too, since the server may have acted by now.
            with suppress(Closed):
                async with self._http.sent("GET", self._http.url, headers, renew=renew) as got:
                    if got.status == 405:
                        break
                    if not got.failure and got.is_of_type(EVENT_STREAM):
                        failures = 0
                        if await self._read(got, place, take):
                            return True
        return False
