"""A WebSocket, once its handshake is through. Each message is held whole, and is framed afresh for the other side.

A ping's data goes no further. A reason for closing, or a code of the application's own, is treated as a message.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from wsproto.connection import Connection, ConnectionState, ConnectionType
from wsproto.events import BytesMessage, CloseConnection, Event, Message, Ping, TextMessage
from wsproto.frame_protocol import CloseReason
from wsproto.utilities import LocalProtocolError, generate_accept_token

from secrets_broker.http import Request, values_of
from sluicegate.enforcer import OpenStream, Refusal, ResponseHead
from sluicegate.proxy import limits
from sluicegate.proxy.faults import Withdrawn, explained, message_too_large, still_permitted
from sluicegate.proxy.held_bytes import HeldBytes
from sluicegate.proxy.http1.framing import listed
from sluicegate.proxy.open_connections import Abandoned, permit_for_now, watch
from sluicegate.proxy.peer import Peer
from sluicegate.proxy.wire import Fault, Wire, WireError
from sluicegate.reasons import Reason, Refused

_FRAME = 128 * 1024
"""A longer message leaves in several frames."""
_FIRST_OWN_CODE = 3000


def acceptance(request: Request, answer: ResponseHead) -> ResponseHead:
    """The client's 101. It holds nothing that the host chose freely, so it labels no session."""
    accept = generate_accept_token("".join(values_of(request.headers, "sec-websocket-key")).encode("latin-1")).decode()
    offered = [each.strip() for each in ",".join(values_of(request.headers, "sec-websocket-protocol")).split(",")]
    chosen = values_of(answer.headers, "sec-websocket-protocol")
    if (
        listed(answer.headers, "upgrade") != ["websocket"]
        or values_of(answer.headers, "sec-websocket-accept") != [accept]
        or listed(answer.headers, "sec-websocket-extensions")
        or not all(each in offered for each in chosen)
    ):
        message = "The host's answer to the WebSocket handshake doesn't fit the request."
        raise Refused(Reason.UPSTREAM_FAILED, message, "Check the URL and the subprotocol.")
    headers = [("Upgrade", "websocket"), ("Connection", "Upgrade"), ("Sec-WebSocket-Accept", accept)]
    headers += [("Sec-WebSocket-Protocol", each) for each in chosen[:1] if each]
    return ResponseHead(answer.status, "Switching Protocols", tuple(headers))


class _Closed(Exception):
    """One side has closed the socket, in good order."""

    def __init__(self, event: CloseConnection) -> None:
        self.event = event


class _Side:
    def __init__(self, peer: Peer, wire: Wire, role: ConnectionType) -> None:
        self.wire = wire
        self.held = HeldBytes(peer)
        self._protocol = Connection(role)
        self._sending = asyncio.Lock()
        wire.keep_alive()

    async def received(self) -> AsyncIterator[tuple[Event, bytes]]:
        """Each ping, whole message and close, with what it says."""
        message = bytearray()
        while await self.wire.ready(limits.NEVER):
            self._protocol.receive_data(self.wire.take())
            for event in self._protocol.events():
                if isinstance(event, Message):
                    self.held.grow(message, event.data.encode() if isinstance(event.data, str) else event.data)
                    if len(message) > limits.MESSAGE_BYTES:
                        raise message_too_large()
                    if event.message_finished:
                        yield event, bytes(message)
                        message = bytearray()
                        self.held.release()
                elif isinstance(event, Ping):
                    await self.send(event.response())
                    yield event, b""
                elif isinstance(event, CloseConnection):
                    if self._protocol.state is ConnectionState.OPEN:  # wsproto reports a bad frame in this way.
                        raise Refused(Reason.MALFORMED_BODY, "A WebSocket frame is malformed.", "Keep to RFC 6455.")
                    yield event, (event.reason or "").encode()
                await asyncio.sleep(0)  # One piece may hold thousands of frames.
        raise WireError(self.wire, Fault.CLOSED)

    async def pass_on(self, event: Event, data: bytes) -> None:
        """The other side's event, with `data` for what it said."""
        if isinstance(event, CloseConnection):
            raise _Closed(CloseConnection(event.code, data.decode(errors="replace")))
        if isinstance(event, Ping):
            await self.send(Ping())
            return
        content = data.decode(errors="replace") if isinstance(event, TextMessage) else data
        for start in range(0, len(content) or 1, _FRAME):
            part, last = content[start : start + _FRAME], start + _FRAME >= len(content)
            await self.send(TextMessage(part, True, last) if isinstance(part, str) else BytesMessage(part, True, last))

    async def send(self, event: Event) -> None:
        """Once this side has begun to close, it is sent nothing but the answer to that."""
        async with self._sending:
            with suppress(LocalProtocolError):
                try:
                    await self.wire.send(self._protocol.send(event), limits.QUIET_SECONDS)
                except asyncio.CancelledError:
                    self.wire.abort(reset=True)  # Half a frame may have left.
                    raise


async def relay(peer: Peer, stream: OpenStream, wire: Wire) -> Refusal | None:
    """Returns the refusal that ended it, if one did."""
    client, upstream = _Side(peer, peer.wire, ConnectionType.SERVER), _Side(peer, wire, ConnectionType.CLIENT)
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(watch(stream))
            tasks.create_task(_outward(stream, client, upstream))
            await _inward(stream, upstream, client)
    except ExceptionGroup as errors:
        return await _close(stream, errors.exceptions[0], client, upstream)
    finally:
        client.held.release()
        upstream.held.release()
    return None


def _says_something(event: Event, data: bytes) -> bool:
    has_own_code = isinstance(event, CloseConnection) and event.code >= _FIRST_OWN_CODE
    return bool(data) or has_own_code or isinstance(event, Message)


async def _outward(stream: OpenStream, client: _Side, upstream: _Side) -> None:
    async for event, data in client.received():
        if _says_something(event, data):
            permit = await permit_for_now(stream, client.wire, upstream.wire)
            data = await permit.cleared(data, last=True)
            await still_permitted(permit)
        await upstream.pass_on(event, data)


async def _inward(stream: OpenStream, upstream: _Side, client: _Side) -> None:
    async for event, data in upstream.received():
        if _says_something(event, data):
            data = await (await permit_for_now(stream, client.wire, upstream.wire)).release_text(data)
        await client.pass_on(event, data)


async def _close(stream: OpenStream, error: Exception, client: _Side, upstream: _Side) -> Refusal | None:
    if isinstance(error, Abandoned) or (isinstance(error, WireError) and error.fault is Fault.CLOSED):
        await upstream.wire.close(0)
        return None
    if isinstance(error, _Closed):
        refusal, to_client, to_host = None, error.event, error.event
    else:
        refusal = (
            error.refusal if isinstance(error, Withdrawn) else await stream.permit.fail(explained(error, client.wire))
        )
        text = f"Sluicegate refused this ({refusal.reason}). Decision: {refusal.entry.id}."
        to_client, to_host = (
            CloseConnection(CloseReason.POLICY_VIOLATION, text),
            CloseConnection(CloseReason.GOING_AWAY),
        )
    for side, event in ((client, to_client), (upstream, to_host)):
        with suppress(WireError):
            await side.send(event)
    client.wire.finish()
    await upstream.wire.close(1)
    return refusal
