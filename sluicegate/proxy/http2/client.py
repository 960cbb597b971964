"""A client's connection over HTTP/2. Each stream is a request of its own, in a task of its own."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from h2.errors import ErrorCodes

from secrets_broker.http import Headers, Request, Response, is_grpc, values_of
from sluicegate.enforcer import Refusal, ResponseHead
from sluicegate.proxy import grpc, limits
from sluicegate.proxy.client_stream import ClientStream
from sluicegate.proxy.exchange import Exchange
from sluicegate.proxy.faults import too_busy
from sluicegate.proxy.http1.heads import Head, Origin
from sluicegate.proxy.http2.connection import Connection, Stream, as_text
from sluicegate.proxy.http2.heads import request_head, well_formed_trailers
from sluicegate.proxy.peer import Peer
from sluicegate.proxy.upstream import UpstreamLease
from sluicegate.proxy.wire import WireError
from sluicegate.quotas import Share
from sluicegate.reasons import Reason, Refused

PREFACE = b"PRI * HTTP/2.0\r\n"
_CONTINUE = ((":status", "100"),)


class Http2Client:
    """`refuse_unread` records why a request couldn't be read."""

    def __init__(self, peer: Peer, origin: Origin, refuse_unread: Callable[[Exception], Awaitable[Refusal]]) -> None:
        self._peer = peer
        self._origin = origin
        self._refuse_unread = refuse_unread
        self._connection = Connection(peer.wire, limits.PIECE_BYTES, self._open)
        self._tasks: set[asyncio.Task[None]] = set()
        self._resets: deque[float] = deque(maxlen=limits.RESETS + 1)
        self._idle: asyncio.Timeout | None = None
        self._has_said_goodbye = False
        self._logged_in: UpstreamLease | None = None
        """A connection to the host that a login is bound to waits here for the next stream."""

    async def serve(self) -> None:
        """Raises WireError or Refused for a fault of the whole connection, once the client has been told."""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(limits.IDLE_SECONDS) as self._idle:
                    await self._connection.read_frames()
        except Refused:
            self._say_goodbye(ErrorCodes.ENHANCE_YOUR_CALM)
            raise
        except WireError:
            self._has_said_goodbye = True  # h2 has, if there is anyone to hear it.
            raise
        finally:
            self._idle = None
            self._say_goodbye()
            if self._logged_in:
                self._logged_in.release()
            for task in self._tasks:
                task.cancel()
            if self._tasks:
                await asyncio.wait(self._tasks)
            await self._flush()

    def wind_down(self) -> None:
        """The open streams go on. The client is told to open no more."""
        self._say_goodbye()
        self._start(self._flush())

    def _say_goodbye(self, code: ErrorCodes = ErrorCodes.NO_ERROR) -> None:
        if not self._has_said_goodbye:
            self._has_said_goodbye = True
            self._connection.h2.close_connection(code)

    def _open(self, stream: Stream) -> None:
        if self._has_said_goodbye:
            stream.close(ErrorCodes.REFUSED_STREAM)
            return
        if len(self._resets) > limits.RESETS and time.monotonic() - self._resets[0] < limits.RESET_SECONDS:
            message = f"The client reset more than {limits.RESETS} streams in {limits.RESET_SECONDS:g} seconds."
            raise Refused(Reason.RATE_LIMITED, message, "Let requests finish.")
        task = self._start(self._carry(stream))

        def lost() -> None:
            self._resets.append(time.monotonic())
            stream.close()
            task.cancel()

        stream.on_loss = lost

    def _start(self, work: Awaitable[None]) -> asyncio.Task[None]:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        self._reschedule()
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._reschedule()

    def _reschedule(self) -> None:
        if self._idle and not self._idle.expired():
            rest = 0 if self._has_said_goodbye else limits.IDLE_SECONDS
            self._idle.reschedule(None if self._tasks else self._peer.wire.after(rest))

    async def _carry(self, stream: Stream) -> None:
        try:
            await asyncio.sleep(0)  # The frames that came with the head are taken in first.
            with suppress(WireError):
                await self._answer(stream)
                # Some clients read no response until they have sent all of their request.
                deadline = self._peer.wire.after(limits.LINGER_SECONDS)
                while not stream.ended:
                    await stream.read(deadline - self._peer.wire.after(0))
        finally:
            stream.close()
        await self._flush()

    async def _answer(self, stream: Stream) -> None:
        peer = self._peer
        seat = Share(peer.shared.seats, peer.caller.owner)
        try:
            head = request_head(stream.fields or [], len(stream.unread) if stream.ended else None, self._origin)
            # Each stream may need a connection to the host, so it counts as a connection.
            if not seat.take(1):
                raise too_busy("The number of connections and streams")
        except Refused as refused:
            await Http2Stream(peer, None, stream).refuse(await self._refuse_unread(refused), None)
            return
        if any(agent.startswith("git/") for agent in values_of(head.request.headers, "user-agent")):
            peer.shared.git_users.append(peer.at(self._origin))
            self._say_goodbye()
        lease, self._logged_in = self._logged_in or UpstreamLease(peer), None
        try:
            await Exchange(peer, lease, Http2Stream(peer, head, stream)).run()
        finally:
            seat.release()
            if lease.holds_a_login and not (self._logged_in or self._has_said_goodbye):
                self._logged_in = lease
            else:
                lease.release()

    async def _flush(self) -> None:
        with suppress(WireError):
            await self._connection.flush()


class Http2Stream(ClientStream):
    def __init__(self, peer: Peer, head: Head | None, stream: Stream) -> None:
        super().__init__(peer, head.request if head else None, stream)
        stream.size = head.size if head else None
        self._stream = stream
        self._waits_to_send = head is not None and head.waits_to_send
        self._is_grpc = is_grpc(as_text(stream.fields or ()))

    async def invite_body(self) -> None:
        if self._waits_to_send:
            self._waits_to_send = False
            await self._stream.send(_CONTINUE, last=False)

    async def own(self, response: Response, phrase: str | None = None) -> None:
        await self.invite_body()  # Java 17 would wait for ever, and never show the answer.
        await super().own(response, phrase)

    async def finish(self, trailers: Headers) -> None:
        await self._stream.send(trailers=self._trailers(trailers), last=True)

    def _refusal_response(self, refusal: Refusal, request: Request | None) -> tuple[Response, str | None]:
        return grpc.refusal_response(refusal) if self._is_grpc else refusal.response(request), None

    async def _send_whole(self, head: ResponseHead, body: bytes, trailers: Headers) -> None:
        await self._stream.send(self._fields(head), body, self._trailers(trailers), last=True)

    async def _send_head(self, head: ResponseHead) -> None:
        await self._stream.send(self._fields(head), last=False)

    async def _send_piece(self, piece: bytes) -> None:
        await self._stream.send(data=piece, last=False)

    async def _break_off(self, refusal: Refusal) -> None:
        if self._is_grpc and refusal.reason is not Reason.TOO_SLOW:  # That one may have cut a message short.
            await self.finish(grpc.status_of(refusal))
        else:
            self._stream.close()

    def _fields(self, head: ResponseHead) -> Headers:
        headers = grpc.with_valid_binary(head.headers) if self._is_grpc else head.headers
        return ((":status", str(head.status)), *headers)

    def _trailers(self, trailers: Headers) -> Headers:
        return well_formed_trailers(grpc.with_valid_binary(trailers) if self._is_grpc else trailers)
