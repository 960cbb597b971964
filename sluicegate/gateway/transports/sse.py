"""The older HTTP+SSE transport: answers come on one event stream, whose first event says where to post.

The SDK's client leaves a call waiting when its POST fails, so it isn't used.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
import httpx2
from anyio.abc import ObjectSendStream
from anyio.streams.memory import MemoryObjectSendStream
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import SessionMessage
from mcp_types import INVALID_REQUEST

from sluicegate.gateway.transports.links import MAX_MESSAGE, Link, Streams, Unreachable
from sluicegate.gateway.transports.parsing import NOISE, TOO_MANY_VALUES, read_message
from sluicegate.reasons import Refused

_ENDPOINT_SECONDS = 20


@asynccontextmanager
async def sse_streams(link: Link, client: httpx2.AsyncClient, url: str) -> AsyncIterator[Streams]:
    async with client.sse(url, max_event_size=MAX_MESSAGE, follow_redirects=True) as source:
        if (status := source.response.status_code) != 200:
            raise Unreachable(f"it answered with HTTP status {status}")
        events = aiter(source)
        outbox = _Outbox(client, await _endpoint(events, source.response.url))
        arrived, to_read = anyio.create_memory_object_stream[SessionMessage]()
        with arrived, to_read:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_read, link, events, arrived)
                yield to_read, outbox
                tasks.cancel_scope.cancel()


async def _endpoint(events: AsyncIterator[httpx2.ServerSentEvent], url: httpx2.URL) -> httpx2.URL:
    with suppress(httpx2.SSEError, httpx2.InvalidURL), anyio.move_on_after(_ENDPOINT_SECONDS):
        async for event in events:
            if event.event == "endpoint":
                return url.join(event.data.strip())
    raise Unreachable("it doesn't say where to post, as an HTTP+SSE server would")


async def _read(
    link: Link, events: AsyncIterator[httpx2.ServerSentEvent], arrived: MemoryObjectSendStream[SessionMessage]
) -> None:
    with arrived, suppress(anyio.BrokenResourceError):
        try:
            async for event in events:
                data = event.data.encode(errors="replace") if event.event == "message" else b""
                if message := await read_message(link, data):
                    await arrived.send(SessionMessage(message))
                else:
                    if data:
                        link.faults.add(NOISE)
                    await anyio.lowlevel.checkpoint()
        except Refused:
            link.ended_for = TOO_MANY_VALUES
        except httpx2.HTTPError:
            pass
        link.broken = True


class _Outbox(ObjectSendStream[SessionMessage]):
    def __init__(self, client: httpx2.AsyncClient, endpoint: httpx2.URL) -> None:
        self._client = client
        self._endpoint = endpoint

    async def send(self, item: SessionMessage) -> None:
        body = item.message.model_dump(by_alias=True, mode="json", exclude_unset=True)
        try:
            status = (await self._client.post(self._endpoint, json=body, follow_redirects=True)).status_code
        except httpx2.HTTPError:
            raise Unreachable("it broke off, or doesn't speak HTTP") from None
        if status == 404:
            raise SessionNotFoundError(INVALID_REQUEST, "Session not found")
        if status >= 300:
            raise Unreachable(f"it answered with HTTP status {status}")

    async def aclose(self) -> None:
        """Whoever opened the client closes it."""
