"""A request to a host over HTTP/2, and its response.

A connection has one stream at a time, so a slow client holds up no other, and a reset costs only its own request.
"""

import asyncio
from contextlib import suppress

from h2.errors import ErrorCodes

from secrets_broker.http import Request
from sluicegate.enforcer import ResponseHead
from sluicegate.proxy import limits
from sluicegate.proxy.bodies import Body
from sluicegate.proxy.http1.fields import CHUNKED, UNTIL_CLOSED
from sluicegate.proxy.http2.connection import Connection, Stream
from sluicegate.proxy.http2.heads import request_fields, response_head
from sluicegate.proxy.upstream_connection import Unprocessed, UpstreamConnection
from sluicegate.proxy.wire import Fault, Wire, WireError

_LAST_STREAM = 1 << 30


class Http2Connection(UpstreamConnection):
    announces_its_end = True

    def __init__(self, wire: Wire) -> None:
        super().__init__(wire)
        self._connection = Connection(wire, limits.WINDOW_BYTES)
        self._stream = Stream(self._connection, 1)
        self._method = ""
        self._reading = asyncio.create_task(self._read())

    async def send(self, request: Request, first: bytes, *, last: bool) -> None:
        self._method = request.method
        # If the host has reset the stream, `response` tells why, or finds an early answer.
        with suppress(WireError):
            await self._stream.send(request_fields(request), first, last=last)

    async def send_more(self, piece: bytes, *, last: bool) -> None:
        await self._stream.send(data=piece, last=last)

    async def response(self, seconds: float) -> tuple[ResponseHead, Body]:
        stream = self._stream
        try:
            head = response_head(await stream.head(seconds), self._method)
        except ValueError:
            raise WireError(self.wire, Fault.GARBLED) from None
        except WireError:
            if stream.reset_code in (ErrorCodes.REFUSED_STREAM, ErrorCodes.HTTP_1_1_REQUIRED):
                raise Unprocessed(needs_http1=stream.reset_code == ErrorCodes.HTTP_1_1_REQUIRED) from None
            raise
        if head.size != UNTIL_CLOSED:
            stream.size = head.size
        else:
            stream.size = 0 if stream.ended and not stream.unread else CHUNKED
        return ResponseHead(head.status, head.phrase, head.headers), stream

    def is_at_rest(self) -> bool:
        if self._stream.is_finished and self._stream.id < _LAST_STREAM:
            self._stream.close()
            self._stream, self._method = Stream(self._connection, self._stream.id + 2), ""
        return not (self._method or self._connection.ending or self.wire.ended)

    def close(self) -> None:
        self._reading.cancel()
        super().close()

    async def _read(self) -> None:
        with suppress(WireError):
            await self._connection.read_frames()
        self.wire.abort()
