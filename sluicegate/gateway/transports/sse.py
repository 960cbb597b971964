"""The older HTTP+SSE transport: answers come on one event stream, whose first event says where to post."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
import httpx2

from sluicegate.gateway.transports.event_stream import ASKS_FOR_EVENTS, EVENT_STREAM, EventStream
from sluicegate.gateway.transports.http_requests import HttpRequests, within_origin
from sluicegate.gateway.transports.links import (
    SESSION_LOST,
    Channel,
    Closed,
    Forgotten,
    Link,
    Outgoing,
    Rejected,
    Take,
    Unreachable,
)

_ENDPOINT_SECONDS = 20


@asynccontextmanager
async def sse_channel(http: HttpRequests, link: Link) -> AsyncIterator[Channel]:
    async with http.sent("GET", http.url, ASKS_FOR_EVENTS) as answer:
        if answer.failure:
            raise answer.failure
        events = EventStream(answer, link)
        if not (answer.is_of_type(EVENT_STREAM) and (named := await _endpoint(events))):
            raise Unreachable("it doesn't say where to post, as an HTTP+SSE server would")
        if (endpoint := within_origin(answer.url, named)) is None:
            raise Unreachable("it leads to another host or port than that of its url")
        yield _Sse(http, endpoint, events)


async def _endpoint(events: EventStream) -> str | None:
    with anyio.move_on_after(_ENDPOINT_SECONDS):
        async for event in events:
            if event[b"event"] == b"endpoint":
                return event[b"data"].decode(errors="replace").strip()
    return None


class _Sse:
    def __init__(self, http: HttpRequests, endpoint: httpx2.URL, events: EventStream) -> None:
        self._http = http
        self._endpoint = endpoint
        self._events = events

    async def send(self, message: Outgoing, take: Take) -> None:
        headers = {"accept": "*/*", "content-type": "application/json"}
        async with self._http.sent("POST", self._endpoint, headers, message.body) as answer:
            if answer.status == 404:
                raise Rejected(Forgotten(SESSION_LOST))
            if answer.failure:
                raise Rejected(answer.failure)

    async def listen(self, take: Take) -> None:
        with suppress(Closed):
            async for event in self._events:
                if event[b"event"] == b"message":
                    await take(event.pop(b"data"))
