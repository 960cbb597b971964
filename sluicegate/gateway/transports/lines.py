"""MCP as one JSON message on each line, over a process's stdio or a socket."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import anyio
from anyio.abc import ObjectSendStream
from anyio.streams.memory import MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import PARSE_ERROR, ErrorData, JSONRPCError, JSONRPCMessage, jsonrpc_message_adapter
from pydantic_core import from_json

from sluicegate.gateway.transports.links import MAX_MESSAGE, Link, Streams

NOISE = "ignored output that isn't an MCP message"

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
                if message := parse_message(line):
                    await arrived.send(SessionMessage(message))
                else:
                    if line.strip():
                        link.faults.add(NOISE)
                    await asyncio.sleep(0)  # A flood of noise mustn't keep the loop to itself.
        except ValueError:
            logger.warning("A server wrote a line of more than %d MB, and was ended", MAX_MESSAGE >> 20)
        except OSError:
            pass
        link.broken = True


def parse_message(line: bytes) -> JSONRPCMessage | None:
    """Honest servers print banners on stdout too, so only a line that sets out to be an answer fails its request."""
    with suppress(ValueError):
        return jsonrpc_message_adapter.validate_json(line, by_name=False)
    with suppress(ValueError, RecursionError):
        return jsonrpc_message_adapter.validate_json(_mended(line), by_name=False)
    with suppress(ValueError):
        match from_json(line.decode(errors="replace").strip(), allow_partial=True):
            case {"jsonrpc": _, "id": int() as request} as fields if "method" not in fields:
                return JSONRPCError(jsonrpc="2.0", id=request, error=ErrorData(code=PARSE_ERROR, message="Parse error"))
    return None


def _mended(line: bytes) -> str:
    """With U+FFFD for what isn't Unicode. A server in JavaScript that cuts a text short may halve a character."""
    text = json.dumps(json.loads(line.decode("utf-8-sig", "replace")), ensure_ascii=False)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Outbox(ObjectSendStream[SessionMessage]):
    """It never waits, so a cancellation can follow a call that isn't being read. The call's deadline ends the link."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer

    async def send(self, item: SessionMessage) -> None:
        if self._writer.is_closing():
            raise anyio.BrokenResourceError
        self._writer.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def aclose(self) -> None:
        """Whoever opened the writer closes it."""
