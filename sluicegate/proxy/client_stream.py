"""One request's side of a client's connection, whatever the version of HTTP: its body, and the way to answer it."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterable
from http.client import responses

from secrets_broker.http import Headers, Request, Response, replacing
from sluicegate.enforcer import Refusal, ResponseHead
from sluicegate.proxy.bodies import Body
from sluicegate.proxy.flow_copies import FlowCopy
from sluicegate.proxy.peer import Peer


class ClientStream(ABC):
    """`request` is None for one that couldn't be read. All that it is given has been released, or is Sluicegate's."""

    def __init__(self, peer: Peer, request: Request | None, body: Body) -> None:
        self.request = request
        self.body = body
        self.flow_copy = FlowCopy(peer, request) if request and peer.watched else None
        self.begun = False
        self.closes = False
        """Its connection can't take another request."""
        self._peer = peer

    async def refuse(self, refusal: Refusal, request: Request | None) -> None:
        """Once a response has begun, it is broken off instead."""
        if self.flow_copy:
            await self.flow_copy.judged(refusal.entry, request)
        if self.begun:
            await self._break_off(refusal)
        else:
            await self.own(*self._refusal_response(refusal, request))

    async def own(self, response: Response, phrase: str | None = None) -> None:
        headers = replacing(response.headers, "Content-Length", str(len(response.body)))
        body = b"" if self.request and self.request.method == "HEAD" else response.body
        await self.whole(ResponseHead(response.status, phrase or responses.get(response.status, ""), headers), body)

    async def whole(self, head: ResponseHead, body: bytes, trailers: Headers = ()) -> None:
        self.begun = True
        if self.flow_copy:
            await self.flow_copy.answered(head.status, head.phrase, head.headers)
            self.flow_copy.add(body)
        await self._send_whole(head, body, trailers)

    async def stream(self, head: ResponseHead, pieces: AsyncIterable[bytes]) -> None:
        """`finish` has to follow."""
        self.begun = True
        if self.flow_copy:
            await self.flow_copy.answered(head.status, head.phrase, head.headers)
        await self._send_head(head)
        async for piece in pieces:
            await self._send_piece(piece)
            if self.flow_copy:
                self.flow_copy.add(piece)

    async def end(self, error: str | None = None) -> None:
        if self.flow_copy:
            await self.flow_copy.ended(error)

    @abstractmethod
    async def invite_body(self) -> None:
        """Some clients wait to be asked."""

    @abstractmethod
    async def finish(self, trailers: Headers) -> None: ...

    @abstractmethod
    def _refusal_response(self, refusal: Refusal, request: Request | None) -> tuple[Response, str | None]: ...

    @abstractmethod
    async def _send_whole(self, head: ResponseHead, body: bytes, trailers: Headers) -> None: ...

    @abstractmethod
    async def _send_head(self, head: ResponseHead) -> None: ...

    @abstractmethod
    async def _send_piece(self, piece: bytes) -> None: ...

    @abstractmethod
    async def _break_off(self, refusal: Refusal) -> None:
        """So that the client can't take what it has got for the whole."""
