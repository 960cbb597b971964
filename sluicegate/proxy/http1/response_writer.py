"""The response that a client gets: Sluicegate's own, or an upstream's once it has been released."""

from collections.abc import AsyncIterable
from http.client import responses

from secrets_broker.http import Headers, Request, Response, replacing, values_of, without
from sluicegate.enforcer import Refusal, ResponseHead
from sluicegate.proxy.flow_copies import FlowCopy
from sluicegate.proxy.http1.framing import LAST_CHUNK, chunk, head_bytes, is_chunked, listed
from sluicegate.proxy.http1.heads import Head
from sluicegate.proxy.peer import Peer


class ResponseWriter:
    """`head` is None for a request that couldn't be read."""

    def __init__(self, peer: Peer, head: Head | None) -> None:
        self.flow_copy = FlowCopy(peer, head.request) if head and peer.watched else None
        self.begun = False
        self.closes = head is None or head.closes
        self._peer = peer
        self._head = head

    async def refuse(self, refusal: Refusal, request: Request | None) -> None:
        if self.flow_copy:
            await self.flow_copy.judged(refusal.entry, request)
        # Of a CONNECT that fails, most clients show only the first line.
        is_tunnel = self._head and self._head.request.method == "CONNECT"
        phrase = f"Refused by Sluicegate ({refusal.reason}, {refusal.entry.id})" if is_tunnel else None
        await self.own(refusal.response(request), phrase)

    async def own(self, response: Response, phrase: str | None = None) -> None:
        headers = replacing(response.headers, "Content-Length", str(len(response.body)))
        body = b"" if self._head and self._head.request.method == "HEAD" else response.body
        await self.whole(response.status, phrase or responses.get(response.status, ""), headers, body)

    async def whole(self, status: int, phrase: str, headers: Headers, body: bytes) -> None:
        await self._peer.wire.send(await self._begin(status, phrase, headers) + body)
        if self.flow_copy:
            self.flow_copy.add(body)

    async def stream(self, head: ResponseHead, pieces: AsyncIterable[bytes]) -> None:
        wire, headers = self._peer.wire, head.headers
        if self._head and self._head.is_old:
            headers = without(headers, ("transfer-encoding",))
        elif not values_of(headers, "content-length") and not values_of(headers, "transfer-encoding"):
            headers = (*headers, ("Transfer-Encoding", "chunked"))
        chunked = is_chunked(headers)
        await wire.send(await self._begin(head.status, head.phrase, headers))
        async for piece in pieces:
            await wire.send(chunk(piece) if chunked else piece)
            if self.flow_copy:
                self.flow_copy.add(piece)
        if chunked:
            await wire.send(LAST_CHUNK)

    async def end(self, error: str | None = None) -> None:
        if self.flow_copy:
            await self.flow_copy.ended(error)

    async def _begin(self, status: int, phrase: str, headers: Headers) -> bytes:
        self.closes = self.closes or self._peer.leaving
        if self.closes and "close" not in listed(headers, "connection"):
            headers = replacing(headers, "Connection", "close")
        head = head_bytes(f"HTTP/1.1 {status} {phrase}", headers)
        self.begun = True
        if self.flow_copy:
            await self.flow_copy.answered(status, phrase, headers)
        return head
