"""MCP as one JSON message on each line, over a process's stdio or a socket."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import anyio
from anyio.abc import ObjectSendStream
from anyio.streams.memory import MemoryObjectSendStream
from mcp.shared.message import SessionMessage

from sluicegate.gateway.large_messages.server_side import with_arguments
from sluicegate.gateway.transports.links import MAX_MESSAGE, Link, Streams
from sluicegate.gateway.transports.parsing import NOISE, TOO_MANY_VALUES, read_message
from sluicegate.reasons import Refused

logger = logging.getLogger(__name__)


class SocketLink(Link):
    """A stdio server behind a listener such as socat, which starts one process for each connection."""

    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        reader, writer = await asyncio.open_connection(self._url.hostname, self._url.port, limit=MAX_MESSAGE)
        try:
            async with line_streams(self, reader, writer) as streams:
                yield streams
        finally:
            writer.transport.abort()


@asynccontextmanager
async def line_streams(
    link: Link, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> AsyncIterator[Streams]:
    arrived, to_read = anyio.create_memory_object_stream[SessionMessage]()
    with arrived, to_read:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_read, link, reader, arrived)
            yield to_read, _Outbox(writer)
            tasks.cancel_scope.cancel()


async def _read(link: Link, reader: asyncio.StreamReader, arrived: MemoryObjectSendStream[SessionMessage]) -> None:
    with arrived, suppress(anyio.BrokenResourceError):
        try:
            while line := await reader.readline():
                if message := await read_message(link, line):
                    await arrived.send(SessionMessage(message))
                else:
                    if line.strip():
                        link.faults.add(NOISE)
                    await asyncio.sleep(0)  # A flood of noise mustn't keep the loop to itself.
                del line, message  # Or a large one would stay until the next one came.
        except ValueError:
            logger.warning("A server wrote a line of more than %d MB, and was ended", MAX_MESSAGE >> 20)
        except Refused:
            link.ended_for = TOO_MANY_VALUES
        except OSError:
            pass
        link.broken = True


class _Outbox(ObjectSendStream[SessionMessage]):
    """It never waits, so a cancellation can follow a call that isn't being read. The call's deadline ends the link."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer

    async def send(self, item: SessionMessage) -> None:
        if self._writer.is_closing():
            raise anyio.BrokenResourceError
        message = item.message.model_dump_json(by_alias=True, exclude_unset=True).encode()
        self._writer.write(with_arguments(message + b"\n"))

    async def aclose(self) -> None:
        """Whoever opened the writer closes it."""
