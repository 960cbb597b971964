"""Reads a Streamable HTTP answer as leniently as a line of stdio. The SDK fails a call for any event that is odd."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable

import httpx2
from mcp_types import jsonrpc_message_adapter

from sluicegate.gateway.large_messages.json_text import MAX_BESIDE_BULK
from sluicegate.gateway.large_messages.server_side import for_http_client
from sluicegate.gateway.transports.links import Link
from sluicegate.gateway.transports.parsing import NOISE, TOO_MANY_VALUES, parse_message
from sluicegate.payloads.limits import LARGE, too_large
from sluicegate.reasons import Refused

_BLANK_LINE = re.compile(rb"(?>\r\n|\r|\n){2}")
_BOM = b"\xef\xbb\xbf"


class Tolerant(httpx2.AsyncByteStream):
    """`inner` has to be bounded."""

    def __init__(self, inner: httpx2.AsyncByteStream, content_type: str, link: Link) -> None:
        self._inner = inner
        self._type = content_type.lower()
        self._link = link

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if not self._type.startswith("text/event-stream"):
            body = b"".join([chunk async for chunk in self._inner])
            readable = await self._read(_readable, body)
            yield readable or body[:LARGE]
            return
        held = bytearray()
        async for chunk in self._inner:
            start, searched = 0, max(len(held) - 3, 0)
            held += chunk
            while end := _BLANK_LINE.search(held, max(start, searched)):
                if start:
                    await asyncio.sleep(0)  # A flood of tiny events mustn't keep the loop to itself.
                yield await self._read(self._event, bytes(held[start : end.start()]))
                start = end.end()
            del held[:start]

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def _read[T](self, reader: Callable[[bytes], T], data: bytes) -> T:
        try:
            return reader(data) if len(data) <= LARGE else await self._link.off_loop(lambda: reader(data))
        except Refused:
            raise httpx2.ReadError(TOO_MANY_VALUES) from None

    def _event(self, event: bytes) -> bytes:
        """The fields by which a stream is resumed stay."""
        if event.count(b"\n") + event.count(b"\r") > MAX_BESIDE_BULK:
            raise too_large(f"{MAX_BESIDE_BULK:,} lines in an event")
        lines = [line for line in event.removeprefix(_BOM).splitlines() if line]
        data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
        kept = {name: line for line in lines if (name := line[:6].partition(b":")[0]) in (b"event", b"id", b"retry")}
        message = _readable(data) if data else b""
        if message is None:
            self._link.faults.add(NOISE)
        return b"\n".join([*kept.values(), *(b"data: " + line for line in (message or b"").split(b"\n")), b"\n"])


def _readable(data: bytes) -> bytes | None:
    if len(data) > LARGE:
        message = parse_message(data)
        return for_http_client(message) if message else None
    try:
        jsonrpc_message_adapter.validate_json(data, by_name=False)
    except ValueError:
        message = parse_message(data)
        return message.model_dump_json(by_alias=True, exclude_unset=True).encode() if message else None
    return data
