"""Reads a Streamable HTTP answer as leniently as a line of stdio. The SDK fails a call for any event that is odd."""

import re
from collections.abc import AsyncIterator

import httpx2
from mcp_types import jsonrpc_message_adapter

from sluicegate.gateway.salvage import Faults
from sluicegate.gateway.transports.lines import NOISE, parse_message

_BLANK_LINE = re.compile(rb"(?>\r\n|\r|\n){2}")
_BOM = b"\xef\xbb\xbf"


class Tolerant(httpx2.AsyncByteStream):
    """`inner` has to be bounded."""

    def __init__(self, inner: httpx2.AsyncByteStream, content_type: str, faults: Faults) -> None:
        self._inner = inner
        self._type = content_type.lower()
        self._faults = faults

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if not self._type.startswith("text/event-stream"):
            body = b"".join([chunk async for chunk in self._inner])
            yield _readable(body) or body
            return
        held = bytearray()
        async for chunk in self._inner:
            start, searched = 0, max(len(held) - 3, 0)
            held += chunk
            while end := _BLANK_LINE.search(held, max(start, searched)):
                yield self._event(bytes(held[start : end.start()]))
                start = end.end()
            del held[:start]

    async def aclose(self) -> None:
        await self._inner.aclose()

    def _event(self, event: bytes) -> bytes:
        """Its other fields stay, since a stream is resumed by them."""
        lines = [line for line in event.removeprefix(_BOM).splitlines() if line]
        data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
        kept = [line for line in lines if not line.startswith(b"data:")]
        message = _readable(data) if data else b""
        if message is None:
            self._faults.add(NOISE)
        return b"\n".join([*kept, *(b"data: " + line for line in (message or b"").split(b"\n")), b"\n"])


def _readable(data: bytes) -> bytes | None:
    try:
        jsonrpc_message_adapter.validate_json(data, by_name=False)
    except ValueError:
        message = parse_message(data)
        return message.model_dump_json(by_alias=True, exclude_unset=True).encode() if message else None
    return data
