"""A request to a host over HTTP/1.1, and its response."""

from secrets_broker.http import Request, is_websocket
from sluicegate.enforcer import ResponseHead
from sluicegate.proxy import limits
from sluicegate.proxy.http1.framing import LAST_CHUNK, Body, chunk, head_bytes, is_chunked, read_head
from sluicegate.proxy.http1.response_heads import read_response
from sluicegate.proxy.upstream_connection import UpstreamConnection
from sluicegate.proxy.wire import Fault, WireError

SWITCHING_PROTOCOLS = 101


class Http1Connection(UpstreamConnection):
    _request: Request | None = None
    _chunked = False
    _closes = False

    async def send(self, request: Request, first: bytes, *, last: bool) -> None:
        self._request, self._chunked = request, is_chunked(request.headers)
        head = head_bytes(f"{request.method} {request.target} HTTP/1.1", request.headers)
        await self.wire.send(head + self._framed(first, last))

    async def send_more(self, piece: bytes, *, last: bool) -> None:
        await self.wire.send(self._framed(piece, last))

    async def response(self, seconds: float) -> tuple[ResponseHead, Body]:
        for _ in range(limits.INTERIM_RESPONSES):
            lines = await read_head(self.wire, seconds)
            if self._request is None:
                break
            try:
                head = read_response(lines, self._request.method)
            except ValueError:
                break
            switches = head.status == SWITCHING_PROTOCOLS
            if switches and not is_websocket(self._request.headers):
                break
            if head.status >= 200 or switches:
                self._closes = head.closes or switches
                return ResponseHead(head.status, head.phrase, head.headers), Body(self.wire, head.size)
        raise WireError(self.wire, Fault.GARBLED)

    def is_at_rest(self) -> bool:
        # Bytes that came unasked would be taken for the next response.
        return not self._closes and self.wire.is_at_rest()

    def _framed(self, piece: bytes, last: bool) -> bytes:
        return chunk(piece) + LAST_CHUNK * last if self._chunked else piece
