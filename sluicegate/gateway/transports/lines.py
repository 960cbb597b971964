"""MCP as one JSON message on each line, over a process's stdio or a socket."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from sluicegate.gateway.transports.links import (
    MAX_MESSAGE,
    TOO_LONG,
    Channel,
    Closed,
    Link,
    Outgoing,
    Take,
    Unreachable,
)


class SocketLink(Link):
    """A stdio server behind a listener such as socat, which starts one process for each connection."""

    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Channel]:
        reader, writer = await asyncio.open_connection(self._url.hostname, self._url.port, limit=MAX_MESSAGE)
        try:
            yield Lines(reader, writer)
        finally:
            writer.transport.abort()


class Lines:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def send(self, message: Outgoing, take: Take) -> None:
        """It never waits, so a cancellation can follow a call that isn't being read. The call's deadline ends that."""
        if self._writer.is_closing():
            raise Closed("it closed the connection")
        # A server that keeps asking and never reads gets no more replies.
        if message.method or self._writer.transport.get_write_buffer_size() <= MAX_MESSAGE:
            self._writer.write(message.body)

    async def listen(self, take: Take) -> None:
        with suppress(OSError):
            while line := await self._line():
                await take(line)
                del line  # Or a large one would stay until the next one came.

    async def _line(self) -> bytes:
        try:
            return await self._reader.readline()
        except ValueError:
            raise Unreachable(TOO_LONG) from None
