"""One HTTP request, from its head to the end of its response. Nothing leaves but what a permit holds."""

import asyncio
from dataclasses import replace

from secrets_broker.http import Headers, Request, Response, by_name, has_type, is_grpc, values_of, without
from sluicegate.enforcer import Permit, Refusal, ResponseHead
from sluicegate.payloads.limits import MAX_BODY, body_too_large
from sluicegate.proxy import grpc, limits, websocket
from sluicegate.proxy.bodies import Body, pieces_of
from sluicegate.proxy.client_stream import ClientStream
from sluicegate.proxy.dialing import unsent
from sluicegate.proxy.faults import Withdrawn, explained, has_left, still_permitted, too_busy
from sluicegate.proxy.held_bytes import OUT_OF_MEMORY, HeldBytes
from sluicegate.proxy.http1.fields import CHUNKED, UNTIL_CLOSED
from sluicegate.proxy.http1.framing import is_chunked
from sluicegate.proxy.http1.heads import not_http
from sluicegate.proxy.http1.upstream import SWITCHING_PROTOCOLS
from sluicegate.proxy.peer import Peer
from sluicegate.proxy.upstream import UpstreamLease
from sluicegate.proxy.upstream_connection import Unprocessed, UpstreamConnection
from sluicegate.proxy.wire import Fault, WireError
from sluicegate.reasons import Reason, Refused

_REPEATABLE = ("GET", "HEAD", "OPTIONS")

type _Answer = tuple[UpstreamConnection, ResponseHead, Body]


class Exchange:
    def __init__(self, peer: Peer, lease: UpstreamLease, client: ClientStream) -> None:
        assert client.request is not None
        self._peer = peer
        self._lease = lease
        self._client = client
        self._request = client.request
        self._body = client.body
        self._held = [HeldBytes(peer)]
        self._permit: Permit | None = None
        self._upload: asyncio.Task[None] | None = None
        self._upload_error: Exception | None = None
        self._is_grpc = client.body.size != 0 and is_grpc(client.request.headers)
        if self._is_grpc:
            # Its messages leave inflated, so their length isn't known.
            headers = without(client.request.headers, ("content-length", "transfer-encoding"))
            self._request = replace(client.request, headers=(*headers, ("Transfer-Encoding", "chunked")))
            self._body = self._messages(client.body, headers)

    async def run(self) -> bool:
        """Whether the client's connection can take another request."""
        problem: str | None = "The connection was closed."
        try:
            try:
                problem = await self._carry()
            except Exception as error:
                problem = await self._fail(self._upload_error or error)
        finally:
            if self._upload:
                self._upload.cancel()
            for held in self._held:
                held.release()
            await self._client.end(problem)
        return problem is None and not self._client.closes

    async def _carry(self) -> str | None:
        outcome, client = await self._judge(), self._client
        if isinstance(outcome, Refusal):
            await client.refuse(outcome, self._request)
        elif isinstance(outcome, Response):
            if client.flow_copy:
                await client.flow_copy.judged(None)
            await client.own(outcome)
        else:
            self._permit = outcome
            if client.flow_copy:
                edited = outcome.edited if isinstance(outcome.edited, Request) else None
                await client.flow_copy.judged(outcome.entry, edited)
            upstream, head, body = await self._forward(outcome)
            if head.status == SWITCHING_PROTOCOLS:
                return await self._switch(outcome, upstream, head)
            await self._release(outcome, head, body)
        return None

    async def _fail(self, error: Exception) -> str | None:
        """What the flow says, if the client can't be told."""
        peer, client = self._peer, self._client
        if self._upload:
            self._upload.cancel()
        self._lease.drop()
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
        had_begun = client.begun
        await client.refuse(refusal, self._request)
        return refusal.text if had_begun else None

    async def _judge(self) -> Permit | Refusal | Response:
        enforcer, caller, request, size = self._peer.enforcer, self._peer.caller, self._request, self._body.size
        if size is CHUNKED or size > limits.PIECE_BYTES:
            if outcome := await enforcer.http(caller, request):
                return outcome
            if (size or 0) > MAX_BODY:
                raise body_too_large()
        body = b"" if self._body.done else await (self._whole_call() if self._is_grpc else self._whole_body())
        request = Request(
            request.method, request.scheme, request.host, request.port, request.target, request.headers, body
        )
        self._request = request
        outcome = await enforcer.http(caller, request)
        assert outcome is not None
        return outcome

    async def _whole_body(self) -> bytes:
        await self._client.invite_body()
        wire, pieces = self._peer.wire, bytearray()
        deadline = wire.after(limits.STALL_SECONDS)
        while not self._body.done:
            patience = min(deadline + len(pieces) / limits.BYTES_PER_SECOND - wire.after(0), limits.STALL_SECONDS)
            piece = await self._next_piece(patience)
            if len(pieces) + len(piece) > MAX_BODY:
                raise body_too_large()
            self._held[0].grow(pieces, piece)
        return bytes(pieces)

    async def _whole_call(self) -> bytes:
        """A gRPC call is needed whole only to be shown to a person. One that streams may never be."""
        try:
            async with asyncio.timeout(limits.WHOLE_CALL_SECONDS):
                return await self._whole_body()
        except TimeoutError:
            message = "This gRPC call needs approval, and a call that is still sending can't be shown to a person."
            fix = "Send all its messages at once, or do this in a new conversation."
            raise Refused(Reason.PROTOCOL_NOT_ALLOWED, message, fix) from None

    async def _next_piece(self, seconds: float) -> bytes:
        piece = await self._body.read(seconds)
        if self._body.trailers:
            self._client.closes = True
            raise not_http("The request has trailers, which come too late to be checked.")
        return piece

    def _messages(self, body: Body, headers: Headers) -> grpc.Messages:
        self._held.append(HeldBytes(self._peer))
        return grpc.Messages(body, headers, self._held[-1])

    async def _forward(self, permit: Permit) -> _Answer:
        request, lease = permit.outgoing, self._lease
        assert request is not None
        _check_length(request)
        # An edited body leaves uncompressed.
        grown = len(request.body or b"") - len(self._request.body or b"")
        if grown > limits.PIECE_BYTES and not self._held[0].take(grown):
            permit.undelivered()
            raise too_busy(OUT_OF_MEMORY)
        # The host may close an idle connection just as a request sets out. Clients count on a GET getting past that.
        can_repeat = request.method in _REPEATABLE and request.body == b"" and permit.repeatable
        reused = await lease.reuse(permit, request, can_repeat=can_repeat)
        for upstream in (reused, None):
            try:
                return await self._ask(permit, request, upstream or await lease.open(permit, request))
            except WireError as error:
                if not (upstream and can_repeat and error.fault is Fault.CLOSED):
                    raise
            except Unprocessed as unprocessed:
                if unprocessed.needs_http1:
                    lease.avoid_http2()
                if request.body is None:
                    break
        permit.undelivered()
        raise unsent("The host didn't take the request", "Try again.")

    async def _ask(self, permit: Permit, request: Request, upstream: UpstreamConnection) -> _Answer:
        if self._upload:
            self._upload.cancel()
        if request.body is not None and len(request.body) <= limits.PIECE_BYTES:
            await upstream.send(request, request.body, last=True)
        else:
            if request.body is None:
                await self._client.invite_body()
            # The host may answer before it has read it all.
            self._upload = asyncio.create_task(self._send(permit, request, upstream))
        while True:
            uploads = self._upload is not None and not self._upload.done()
            try:
                head, body = await upstream.response(self._quiet_seconds)
                return upstream, ResponseHead(head.status, head.phrase, _of_the_host(head.headers)), body
            except WireError as error:
                if not (uploads and error.fault is Fault.SILENT):  # An upload has its own time limits.
                    raise

    @property
    def _quiet_seconds(self) -> float:
        return limits.MESSAGE_QUIET_SECONDS if self._is_grpc else limits.QUIET_SECONDS

    async def _send(self, permit: Permit, request: Request, upstream: UpstreamConnection) -> None:
        try:
            if request.body is not None:
                await upstream.send(request, b"", last=False)
                await upstream.send_more(request.body, last=True)
                return
            await still_permitted(permit)
            await upstream.send(request, b"", last=False)
            last = False
            while not last:
                piece, last = await self._next_piece(self._quiet_seconds), self._body.done
                # No part of a message waits for the next.
                piece = await permit.cleared(piece, last=last or self._is_grpc)
                if piece:
                    await still_permitted(permit)
                if self._client.flow_copy:
                    self._client.flow_copy.add_sent(piece)
                await upstream.send_more(piece, last=last)
        except Exception as error:
            if not has_left(error, upstream.wire):  # If the host has, its answer may still be there to read.
                self._upload_error = error
                upstream.wire.abort(reset=True)

    async def _release(self, permit: Permit, head: ResponseHead, body: Body) -> None:
        client = self._client
        if body.size != 0 and is_grpc(head.headers):
            released, _ = await permit.release_http(grpc.head_of_messages(head), b"")
            await client.stream(released, self._messages(body, head.headers).released(permit))
            await client.finish(await self._trailers(permit, body))
        elif self._is_held_whole(head, body):
            pieces = []
            while not body.done:
                pieces.append(await body.read(limits.QUIET_SECONDS))
            head, content = await permit.release_http(head, b"".join(pieces))
            await client.whole(head, content, await self._trailers(permit, body))
        else:
            await client.stream(*await permit.release_http_stream(head, pieces_of(body)))
            await client.finish(await self._trailers(permit, body))
        if self._upload and not self._upload.done():
            self._lease.drop()
        else:
            self._lease.rest()

    def _is_held_whole(self, head: ResponseHead, body: Body) -> bool:
        size = body.size
        if size is CHUNKED or size == UNTIL_CLOSED:
            return False
        if size <= limits.PIECE_BYTES:
            return size == 0 or not has_type(head.headers, "text/event-stream")
        compressed = bool(values_of(head.headers, "content-encoding"))
        return compressed and size <= limits.COMPRESSED_BYTES and self._held[0].take(size)

    async def _switch(self, permit: Permit, upstream: UpstreamConnection, head: ResponseHead) -> str | None:
        client = self._client
        await client.whole(websocket.acceptance(self._request, head), b"")
        client.closes = True
        refusal = await websocket.relay(self._peer, self._peer.enforcer.open_stream(permit), upstream.wire)
        if refusal and client.flow_copy:
            await client.flow_copy.judged(refusal.entry)
        return refusal.text if refusal else None

    async def _trailers(self, permit: Permit, body: Body) -> Headers:
        trailers = await permit.release_trailers(_of_the_host(body.trailers)) if body.trailers else ()
        if self._client.flow_copy:
            self._client.flow_copy.trailers = trailers
        return trailers


def _of_the_host(headers: Headers) -> Headers:
    """Clients take the X-Sluicegate headers for Sluicegate's own word."""
    return without(headers, [name for name in by_name(headers) if name.startswith("x-sluicegate-")])


def _check_length(request: Request) -> None:
    """The host would take the rest of a body, or the next request, for something that nobody checked."""
    stated = values_of(request.headers, "content-length")
    if request.body is None or (not stated and is_chunked(request.headers)):
        return
    if (stated or ["0"]) != [str(len(request.body))]:
        raise ValueError("an edited body doesn't have the length that its head states")
