"""HTTP/1.1 on a wire. Every head and chunk is written afresh, so a peer never sees framing that another wrote."""

from typing import Any, cast

import h11

from secrets_broker.http import Headers, values_of
from sluicegate.proxy import limits
from sluicegate.proxy.http1.fields import CHUNKED, UNTIL_CLOSED
from sluicegate.proxy.internals import make_body_reader
from sluicegate.proxy.wire import Fault, Wire, WireError

LAST_CHUNK = b"0\r\n\r\n"


async def read_head(wire: Wire, seconds: float) -> list[bytes]:
    deadline = wire.after(seconds)
    while True:
        before = len(wire.buffer)
        lines = wire.buffer.maybe_extract_lines() if before else None
        if lines is None:
            await wire.more(deadline)
        elif before - len(wire.buffer) > limits.HEAD_BYTES:
            raise WireError(wire, Fault.OVERSIZED)
        elif lines:
            return lines


def head_bytes(first_line: str, headers: Headers) -> bytes:
    head = "\r\n".join([first_line, *map(": ".join, headers), "\r\n"]).encode("latin-1")
    if not head.count(b"\n") == head.count(b"\r") == len(headers) + 2:
        raise ValueError("a line break inside a header")
    return head


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data) if data else b""


def listed(headers: Headers, name: str) -> list[str]:
    """The items of a header that is a comma-separated list, in lower case."""
    return [item for value in values_of(headers, name) for part in value.lower().split(",") if (item := part.strip())]


def is_chunked(headers: Headers) -> bool:
    return listed(headers, "transfer-encoding")[-1:] == ["chunked"]


class Body:
    def __init__(self, wire: Wire, size: int | None) -> None:
        self.size = size
        self.done = size == 0
        self.trailers: Headers = ()
        self._wire = wire
        self._left = size
        self._next = make_body_reader(CHUNKED) if size is CHUNKED else None

    async def read(self, seconds: float) -> bytes:
        """All that has arrived, or b"" at the end."""
        wire, deadline = self._wire, self._wire.after(seconds)
        while not (piece := self._arrived()) and not self.done:
            if wire.ended and self.size == UNTIL_CLOSED and not wire.broken:
                self.done = True
            else:
                await wire.more(deadline)
        return piece

    def _arrived(self) -> bytes:
        if self._left is CHUNKED:
            return self._arrived_chunks()
        if self._left == UNTIL_CLOSED:
            return self._wire.take()
        piece = self._wire.buffer.take(self._left)
        self._left -= len(piece)
        self.done = not self._left
        return piece

    def _arrived_chunks(self) -> bytes:
        assert self._next is not None
        pieces = []
        try:
            while not self.done and (event := self._next(cast(Any, self._wire.buffer))):
                if isinstance(event, h11.Data):
                    pieces.append(event.data)
                else:
                    self.done = True
                    self.trailers = tuple((name.decode(), value.decode("latin-1")) for name, value in event.headers)
        except h11.ProtocolError:
            raise WireError(self._wire, Fault.GARBLED) from None
        return b"".join(pieces)
