"""One HTTP request, from its head to the end of its response. Nothing leaves but what a permit holds."""

import asyncio
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass

from secrets_broker.http import Request, Response, values_of
from sluicegate.enforcer import Permit, Refusal, ResponseHead
from sluicegate.payloads.limits import MAX_BODY, body_too_large
from sluicegate.proxy import limits
from sluicegate.proxy.faults import explained, has_left, too_busy
from sluicegate.proxy.http1.framing import LAST_CHUNK, Body, chunk, head_bytes, is_chunked, listed, read_head
from sluicegate.proxy.http1.heads import Head, not_http, text_headers
from sluicegate.proxy.http1.response_writer import ResponseWriter
from sluicegate.proxy.internals import CHUNKED, UNTIL_CLOSED, parse_response
from sluicegate.proxy.peer import Peer
from sluicegate.proxy.upstream import UpstreamConnection
from sluicegate.proxy.wire import Fault, Wire, WireError
from sluicegate.quotas import Share

_LINE_BREAK = re.compile(r"[\r\n\0]+ ?")
_REPEATABLE = ("GET", "HEAD", "OPTIONS")
_MAX_INTERIM = 100
_SWITCHING_PROTOCOLS = 101


class Withdrawn(Exception):
    """What was permitted when it began is refused now. The refusal is on record."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


async def still_permitted(permit: Permit) -> None:
    if refusal := await permit.recheck():
        raise Withdrawn(refusal)


@dataclass(frozen=True, slots=True, repr=False)
class _Answer:
    head: ResponseHead
    body: Body
    closes: bool


class Exchange:
    def __init__(self, peer: Peer, link: UpstreamConnection, head: Head) -> None:
        self._peer = peer
        self._link = link
        self._head = head
        self._request = head.request
        self._body = Body(peer.wire, head.size)
        self._reply = ResponseWriter(peer, head)
        self._held: Share | None = None
        self._permit: Permit | None = None
        self._upload: asyncio.Task[None] | None = None
        self._upload_error: Exception | None = None

    async def run(self) -> bool:
        """Whether the connection can take another request."""
        problem: str | None = "The connection was closed."
        try:
            try:
                await self._carry()
                problem = None
            except Exception as error:
                problem = await self._fail(self._upload_error or error)
        finally:
            if self._upload:
                self._upload.cancel()
            if self._held:
                self._held.release()
            await self._reply.end(problem)
        return problem is None and not self._reply.closes

    async def _carry(self) -> None:
        outcome, reply = await self._judge(), self._reply
        if isinstance(outcome, Permit):
            self._permit = outcome
            if reply.flow_copy:
                await reply.flow_copy.judged(
                    outcome.entry, outcome.edited if isinstance(outcome.edited, Request) else None
                )
            await self._release(outcome, await self._forward(outcome))
        elif isinstance(outcome, Refusal):
            await self._refuse(outcome)
        else:
            if reply.flow_copy:
                await reply.flow_copy.judged(None)
            reply.closes |= not self._body.done
            await reply.own(outcome)

    async def _refuse(self, refusal: Refusal) -> None:
        self._reply.closes |= not self._body.done
        await self._reply.refuse(refusal, self._request)

    async def _fail(self, error: Exception) -> str | None:
        """What the flow says, if the client can't be told."""
        peer, reply = self._peer, self._reply
        if self._upload:
            self._upload.cancel()
        self._link.drop()
        if has_left(error, peer.wire):
            return "The client left."
        if isinstance(error, Withdrawn):
            refusal = error.refusal
        elif self._permit:
            refusal = await self._permit.fail(explained(error, peer.wire))
        else:
            request, enforcer = self._request, peer.enforcer
            server = enforcer.server_of(peer.caller)
            place = enforcer.policy.place(server, request.host, request.port)
            action = f"{request.method} {request.origin}{request.path}"
            refusal = await enforcer.refuse(peer.caller, "http", action, explained(error, peer.wire), place)
        if not reply.begun:
            await self._refuse(refusal)
            return None
        peer.wire.abort(reset=True)
        if reply.flow_copy:
            await reply.flow_copy.judged(refusal.entry)
        return refusal.text

    async def _judge(self) -> Permit | Refusal | Response:
        enforcer, caller, request, size = self._peer.enforcer, self._peer.caller, self._request, self._head.size
        if size is CHUNKED or size > limits.PIECE_BYTES:
            if outcome := await enforcer.http(caller, request):
                return outcome
            if (size or 0) > MAX_BODY:
                raise body_too_large()
        body = await self._whole_body() if size != 0 else b""
        request = Request(
            request.method, request.scheme, request.host, request.port, request.target, request.headers, body
        )
        self._request = request
        outcome = await enforcer.http(caller, request)
        assert outcome is not None
        return outcome

    async def _whole_body(self) -> bytes:
        await self._invite_body()
        wire, pieces, size = self._peer.wire, bytearray(), 0
        deadline = wire.after(limits.STALL_SECONDS)
        while not self._body.done:
            patience = min(deadline + size / limits.BYTES_PER_SECOND - wire.after(0), limits.STALL_SECONDS)
            piece = await self._next_piece(patience)
            if (size := size + len(piece)) > MAX_BODY:
                raise body_too_large()
            if size > limits.PIECE_BYTES and not self._hold(len(piece)):
                raise too_busy("The memory for bodies that have to be read")
            pieces += piece
        return bytes(pieces)

    async def _invite_body(self) -> None:
        if self._head.waits_to_send:
            await self._peer.wire.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        elif len(self._peer.wire.buffer) != self._head.size:
            self._peer.wire.acknowledge()

    async def _next_piece(self, seconds: float) -> bytes:
        piece = await self._body.read(seconds)
        if self._body.has_trailers:
            self._reply.closes = True
            raise not_http("The request has trailers, which come too late to be checked.")
        return piece

    def _hold(self, size: int) -> bool:
        if self._held is None:
            enforcer = self._peer.enforcer
            self._held = Share(self._peer.held, enforcer.server_of(self._peer.caller))
        return self._held.take(size)

    async def _forward(self, permit: Permit) -> _Answer:
        request = permit.outgoing
        assert request is not None
        # An edited body leaves uncompressed.
        grown = len(request.body or b"") - len(self._request.body or b"")
        if grown > limits.PIECE_BYTES and not self._hold(grown):
            permit.undelivered()
            raise too_busy("The memory for bodies that have to be read")
        tls = request.scheme == "https"
        # The host may close an idle connection just as a request sets out. Clients count on a GET getting past that.
        # One that only reads is sent again. One that mustn't be keeps off a connection that is likely to be closed.
        is_plain = request.method in _REPEATABLE and request.body == b""
        if wire := await self._link.reuse(permit, tls=tls, if_recent=is_plain and not permit.repeatable):
            try:
                return await self._ask(permit, request, wire)
            except WireError as error:
                if error.fault is not Fault.CLOSED or not (is_plain and permit.repeatable):
                    raise
        return await self._ask(permit, request, await self._link.open(permit, tls=tls))

    async def _ask(self, permit: Permit, request: Request, wire: Wire) -> _Answer:
        head = head_bytes(f"{request.method} {request.target} HTTP/1.1", request.headers)
        body = _framed(request)
        if body is not None and len(body) <= limits.PIECE_BYTES:
            await wire.send(head + body)
        else:
            if body is None:
                await self._invite_body()
            # The host may answer before it has read it all.
            self._upload = asyncio.create_task(self._send(permit, wire, head, body))
        for _ in range(_MAX_INTERIM):
            answer = await self._read_answer(wire)
            if answer.head.status >= 200:
                return answer
        raise WireError(wire, Fault.GARBLED)

    async def _send(self, permit: Permit, wire: Wire, head: bytes, body: bytes | None) -> None:
        try:
            if body is not None:
                await wire.send(head)
                await wire.send(body)
                return
            chunked = self._head.size is CHUNKED
            await still_permitted(permit)
            await wire.send(head)
            while not self._body.done:
                piece = await permit.cleared(await self._next_piece(limits.QUIET_SECONDS), last=self._body.done)
                await still_permitted(permit)
                await wire.send(chunk(piece) + LAST_CHUNK * self._body.done if chunked else piece)
        except Exception as error:
            if not has_left(error, wire):  # If the host has, its answer may still be there to read.
                self._upload_error = error
                wire.abort(reset=True)

    async def _read_answer(self, wire: Wire) -> _Answer:
        while self._upload and not self._upload.done():
            try:
                await wire.ready(limits.QUIET_SECONDS)
                break
            except WireError:
                continue  # An upload has its own time limits.
        lines = await read_head(wire, limits.QUIET_SECONDS)
        try:
            response, size = parse_response(lines, self._head.parsed)
        except ValueError:
            raise WireError(wire, Fault.GARBLED) from None
        status = response.data.status_code
        if not 100 <= status < 1000 or status == _SWITCHING_PROTOCOLS:
            raise WireError(wire, Fault.GARBLED)
        # Clients take the X-Sluicegate headers for Sluicegate's own word.
        headers = tuple(
            [
                (name, value if value.isprintable() else _LINE_BREAK.sub(" ", value))
                for name, value in text_headers(response)
                if not name.lower().startswith("x-sluicegate-")
            ]
        )
        closes = size == UNTIL_CLOSED or not response.is_http11 or "close" in listed(headers, "connection")
        phrase = _LINE_BREAK.sub(" ", response.data.reason.decode("latin-1"))
        return _Answer(ResponseHead(status, phrase, headers), Body(wire, size), closes)

    async def _release(self, permit: Permit, answer: _Answer) -> None:
        reply, body = self._reply, answer.body
        content = b"".join([piece async for piece in _pieces(body)]) if self._is_held_whole(answer) else None
        reply.closes |= answer.closes or not self._body.done
        if content is None:
            await reply.stream(*await permit.release_http_stream(answer.head, _pieces(body)))
        else:
            head, content = await permit.release_http(answer.head, content)
            await reply.whole(head.status, head.phrase, head.headers, content)
        self._link.rest()
        if self._upload and not self._upload.done():
            self._link.drop()

    def _is_held_whole(self, answer: _Answer) -> bool:
        size = answer.body.size
        if size is CHUNKED or size == UNTIL_CLOSED:
            return False
        if size <= limits.PIECE_BYTES:
            return (
                size == 0 or "text/event-stream" not in "".join(values_of(answer.head.headers, "content-type")).lower()
            )
        compressed = bool(values_of(answer.head.headers, "content-encoding"))
        return compressed and size <= limits.COMPRESSED_BYTES and self._hold(size)


async def _pieces(body: Body) -> AsyncIterator[bytes]:
    while not body.done:
        if piece := await body.read(limits.QUIET_SECONDS):
            yield piece


def _framed(request: Request) -> bytes | None:
    """The body as it is sent, or None if it streams."""
    body = request.body
    if body is None:
        return None
    lengths = values_of(request.headers, "content-length")
    if not lengths and is_chunked(request.headers):
        return chunk(body) + LAST_CHUNK
    if (lengths or ["0"]) != [str(len(body))]:
        # The host would take the rest of it, or the next request, for something that nobody checked.
        raise ValueError("an edited body doesn't have the length that its head states")
    return body
