"""A client's request over HTTP/1, and the response to it."""

from secrets_broker.http import Headers, Request, Response, replacing, values_of, without
from sluicegate.enforcer import Refusal, ResponseHead
from sluicegate.proxy.client_stream import ClientStream
from sluicegate.proxy.http1.framing import LAST_CHUNK, Body, chunk, head_bytes, is_chunked, listed
from sluicegate.proxy.http1.heads import Head
from sluicegate.proxy.peer import Peer

_WITHOUT_BODY = (101, 204, 304)


class Http1Stream(ClientStream):
    """Trailers aren't passed on, since few clients of this version read them."""

    def __init__(self, peer: Peer, head: Head | None) -> None:
        super().__init__(peer, head.request if head else None, Body(peer.wire, head.size if head else 0))
        self.closes = head is None or head.closes
        self._head = head
        self._chunked = False

    async def invite_body(self) -> None:
        if self._head and self._head.waits_to_send:
            await self._peer.wire.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        elif len(self._peer.wire.buffer) != self.body.size:
            self._peer.wire.acknowledge()

    async def finish(self, trailers: Headers) -> None:
        if self._chunked:
            await self._peer.wire.send(LAST_CHUNK)

    def _refusal_response(self, refusal: Refusal, request: Request | None) -> tuple[Response, str | None]:
        # Of a CONNECT that fails, most clients show only the first line.
        is_tunnel = self.request and self.request.method == "CONNECT"
        phrase = f"Refused by Sluicegate ({refusal.reason}, {refusal.entry.id})" if is_tunnel else None
        return refusal.response(request), phrase

    async def _send_whole(self, head: ResponseHead, body: bytes, trailers: Headers) -> None:
        headers = head.headers
        if not body and head.status not in _WITHOUT_BODY and not (self.request and self.request.method == "HEAD"):
            headers = replacing(headers, "Content-Length", "0")  # HTTP/2 needn't state it.
        await self._peer.wire.send(self._head_bytes(head, headers) + body)

    async def _send_head(self, head: ResponseHead) -> None:
        headers = head.headers
        if self._head and self._head.is_old:
            headers = without(headers, ("transfer-encoding",))
        elif not values_of(headers, "content-length") and not values_of(headers, "transfer-encoding"):
            headers = (*headers, ("Transfer-Encoding", "chunked"))
        self._chunked = is_chunked(headers)
        self.closes |= not (self._chunked or values_of(headers, "content-length"))
        await self._peer.wire.send(self._head_bytes(head, headers))

    async def _send_piece(self, piece: bytes) -> None:
        await self._peer.wire.send(chunk(piece) if self._chunked else piece)

    async def _break_off(self, refusal: Refusal) -> None:
        self.closes = True
        self._peer.wire.abort(reset=True)

    def _head_bytes(self, head: ResponseHead, headers: Headers) -> bytes:
        says_close = "close" in listed(headers, "connection")
        self.closes = self.closes or says_close or self._peer.leaving or not self.body.done
        if self.closes and not says_close:
            headers = replacing(headers, "Connection", "close")
        return head_bytes(f"HTTP/1.1 {head.status} {head.phrase}", headers)
