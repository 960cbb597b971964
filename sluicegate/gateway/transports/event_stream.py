"""Server-sent events, kept as bytes. httpx would decode and copy a large one several times on the event loop."""

import asyncio
import re

from sluicegate.gateway.large_messages.json_text import MAX_BESIDE_BULK
from sluicegate.gateway.transports.http_requests import HttpAnswer
from sluicegate.gateway.transports.links import MAX_MESSAGE, TOO_LONG, Link, Unreachable
from sluicegate.payloads.limits import LARGE

EVENT_STREAM = "text/event-stream"
ASKS_FOR_EVENTS = {"accept": EVENT_STREAM, "cache-control": "no-store"}

_BLANK_LINE = re.compile(rb"(?>\r\n|\r|\n){2}")
_BOM = b"\xef\xbb\xbf"


class EventStream:
    """Each event is a dict of its fields. `event` and `data` are always among them."""

    def __init__(self, answer: HttpAnswer, link: Link) -> None:
        self._answer = answer
        self._link = link
        self._held = bytearray()

    def __aiter__(self) -> "EventStream":
        return self

    async def __anext__(self) -> dict[bytes, bytes]:
        searched = 0
        while not (end := _BLANK_LINE.search(self._held, searched)):
            searched = max(len(self._held) - 3, 0)
            if searched > MAX_MESSAGE:
                raise Unreachable(TOO_LONG)
            if (piece := await self._answer.piece()) is None:
                raise StopAsyncIteration
            self._held += piece
        event = bytes(memoryview(self._held)[: end.start()])
        del self._held[: end.end()]
        fields = _fields(event) if len(event) <= LARGE else await self._link.off_loop(lambda: _fields(event))
        if fields[b"event"] != b"message":
            await asyncio.sleep(0)  # Nobody takes these, and a flood of them mustn't keep the loop to itself.
        return fields


def _fields(event: bytes) -> dict[bytes, bytes]:
    if event.count(b"\n") + event.count(b"\r") > MAX_BESIDE_BULK:
        raise Unreachable(f"it sent an event of more than {MAX_BESIDE_BULK:,} lines")
    lines = [line.partition(b":") for line in event.removeprefix(_BOM).splitlines()]
    fields = {name: value.removeprefix(b" ") for name, _, value in lines if name != b"data"}
    data = b"\n".join(value for name, _, value in lines if name == b"data")
    return fields | {b"event": fields.get(b"event") or b"message", b"data": data}
