"""An HTTP/2 connection and its streams, toward a client or a host.

Memory stays flat, because a stream's window opens only as its data is taken, and a sender waits for the peer's window.
"""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import hpack
from h2 import events
from h2.config import H2Configuration
from h2.connection import AllowedStreamIDs, ConnectionInputs, H2Connection, H2ConnectionStateMachine
from h2.errors import ErrorCodes
from h2.exceptions import DenialOfServiceError, ProtocolError
from h2.settings import SettingCodes, Settings
from h2.stream import H2Stream

from secrets_broker.http import Headers
from sluicegate.proxy import limits
from sluicegate.proxy.wire import Fault, Wire, WireError

type Fields = list[tuple[bytes, bytes]]

_SLICE = 8 * 1024
"""So much is parsed before other connections get a turn. It may be a thousand frames."""
_CONNECTION_WINDOW = 1 << 30
"""The streams' own windows are the limit, so that one which isn't read holds up no other."""


class _States(H2ConnectionStateMachine):
    """h2 takes GOAWAY for the end, though the streams that are open go on."""

    def process_input(self, input_: ConnectionInputs) -> list[events.Event]:
        is_goaway = input_ in (ConnectionInputs.RECV_GOAWAY, ConnectionInputs.SEND_GOAWAY)
        return [] if is_goaway else super().process_input(input_)


class _Decoder(hpack.Decoder):
    def decode(self, data: bytes, raw: bool = False) -> Any:
        if len(data) > limits.HEAD_BYTES:  # hpack would decode a field of any length before it counted.
            raise hpack.OversizedHeaderListError
        return super().decode(data, raw)


class _Encoder(hpack.Encoder):
    @property
    def header_table_size(self) -> int:
        return self.header_table.maxsize

    @header_table_size.setter
    def header_table_size(self, value: int) -> None:
        """It only shrinks. A peer may allow 4 GB, and every header that is sent would be kept and searched."""
        if value < self.header_table.maxsize:
            self.header_table.maxsize = value
            self.table_size_changes = [value]

    def encode(self, headers: Any, huffman: bool = False) -> bytes:
        """Huffman coding costs more time than the few bytes are worth."""
        return super().encode(headers, huffman=False)


class _Protocol(H2Connection):
    MAX_CLOSED_STREAMS = 1024

    def __init__(self, *, is_client: bool, window: int) -> None:
        # Heads are checked where they are read, so that a bad one costs its own stream and not the others.
        super().__init__(H2Configuration(is_client, validate_inbound_headers=False, validate_outbound_headers=False))
        self.state_machine, self.encoder, self.decoder = _States(), _Encoder(), _Decoder(limits.HEAD_BYTES)
        self.local_settings = Settings(
            is_client,
            {
                SettingCodes.ENABLE_PUSH: 0,
                SettingCodes.INITIAL_WINDOW_SIZE: window,
                SettingCodes.MAX_CONCURRENT_STREAMS: limits.STREAMS,
                SettingCodes.MAX_HEADER_LIST_SIZE: limits.HEAD_BYTES,
            },
        )
        self.initiate_connection()
        self.increment_flow_control_window(_CONNECTION_WINDOW)

    def clear_outbound_data_buffer(self) -> None:
        """h2 calls this at a GOAWAY."""

    def _begin_new_stream(self, stream_id: int, allowed_ids: AllowedStreamIDs) -> H2Stream:
        """`Stream` checks the length. h2 would end the connection, as when a client gives up a refused upload."""
        stream = super()._begin_new_stream(stream_id, allowed_ids)
        stream._initialize_content_length = lambda headers: None  # type: ignore[method-assign]  # noqa: SLF001
        return stream


class Connection:
    """`on_request` is told of each stream that the peer opens. Without it, this is the client's end."""

    def __init__(self, wire: Wire, window: int, on_request: Callable[["Stream"], None] | None = None) -> None:
        self.wire = wire
        self.h2 = _Protocol(is_client=on_request is None, window=window)
        self.streams: dict[int, Stream] = {}
        self.ending = False
        """The peer takes no new stream."""
        self._on_request = on_request
        self._unsent = bytearray()
        self._sending = asyncio.Lock()

    async def read_frames(self) -> None:
        """Until the peer ends. Raises WireError."""
        wire, fault = self.wire, Fault.CLOSED
        try:
            await self.flush()
            while await wire.ready(limits.NEVER):
                self.receive(wire.buffer.take(_SLICE))
                await self.flush()
                if wire.buffer:
                    await asyncio.sleep(0)
        except WireError as error:
            fault = error.fault
            raise
        finally:
            self.ending = True
            for stream in list(self.streams.values()):
                stream.lose(fault)

    def receive(self, data: bytes) -> None:
        try:
            arrived = self.h2.receive_data(data)
        except DenialOfServiceError:
            raise WireError(self.wire, Fault.OVERSIZED) from None
        except (ProtocolError, ValueError):
            raise WireError(self.wire, Fault.GARBLED) from None
        widening = None
        for event in arrived:
            match event:
                case events.RemoteSettingsChanged() | events.WindowUpdated(stream_id=0):
                    widening = event
                case _:
                    self._take(event)
        if widening:  # Once for all of them, since there may be hundreds.
            for stream in self.streams.values():
                stream.take(widening)

    async def flush(self) -> None:
        """A task that is cancelled here loses nothing: the next one sends the rest."""
        self._unsent += self.h2.data_to_send()
        if self._unsent:
            async with self._sending:
                while piece := bytes(self._unsent[: limits.PIECE_BYTES]):
                    await self.wire.send(piece)
                    del self._unsent[: len(piece)]

    def _take(self, event: events.Event) -> None:
        match event:
            case events.RequestReceived() if self._on_request:
                opened = Stream(self, event.stream_id)
                opened.take(event)
                self._on_request(opened)
            case events.ConnectionTerminated():
                self.ending = True
                for stream in list(self.streams.values()):
                    if not self._on_request and stream.id > (event.last_stream_id or 0):
                        needs_http1 = event.error_code == ErrorCodes.HTTP_1_1_REQUIRED
                        stream.lose(Fault.CLOSED, event.error_code if needs_http1 else ErrorCodes.REFUSED_STREAM)
            case _:
                if known := self.streams.get(getattr(event, "stream_id", 0)):
                    known.take(event)


class Stream:
    """One request and its response. What arrives on it is a `bodies.Body`."""

    def __init__(self, connection: Connection, number: int) -> None:
        self.id = number
        self.fields: Fields | None = None
        """The peer's head."""
        self.size: int | None = None
        """What that head states. A body of another length is a fault."""
        self.trailers: Headers = ()
        self.ended = False
        self.fault: Fault | None = None
        self.reset_code: int | None = None
        self.on_loss: Callable[[], object] | None = None
        self.unread = bytearray()
        self._connection = connection
        self._taken = self._interim = 0
        self._sent_all = False
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        connection.streams[number] = self

    @property
    def done(self) -> bool:
        return self.ended and not self.unread and self.size in (None, self._taken)

    @property
    def is_finished(self) -> bool:
        return self.done and self._sent_all

    async def head(self, seconds: float) -> Fields:
        while self.fields is None:
            await self._wait(self._readable, seconds, Fault.SILENT)
        return self.fields

    async def read(self, seconds: float) -> bytes:
        while not (self.unread or self.ended):
            await self._wait(self._readable, seconds, Fault.SILENT)
        piece, self.unread = bytes(self.unread), bytearray()
        self._taken += len(piece)
        if self.size is not None and (self._taken > self.size or (self.ended and self._taken < self.size)):
            raise WireError(self._connection.wire, Fault.GARBLED)
        self._connection.h2.acknowledge_received_data(len(piece), self.id)
        if not (self.ended or self.fault):
            await self._connection.flush()
        return piece

    async def send(
        self, head: Iterable[tuple[str, str]] = (), data: bytes = b"", trailers: Headers = (), *, last: bool
    ) -> None:
        h2, start = self._connection.h2, 0
        try:
            if self.fault:
                raise WireError(self._connection.wire, self.fault)
            if head:
                h2.send_headers(self.id, _encoded(head), end_stream=last and not (data or trailers))
            while start < len(data):
                size = min(await self._window(), h2.max_outbound_frame_size, limits.PIECE_BYTES)
                piece, start = data[start : start + size], start + size
                h2.send_data(self.id, piece, end_stream=last and not trailers and start >= len(data))
                if start < len(data):
                    await self._connection.flush()
                    await asyncio.sleep(0)
            if trailers:
                h2.send_headers(self.id, _encoded(trailers), end_stream=True)
            elif last and not (head or data):
                h2.end_stream(self.id)
        except ProtocolError:
            raise WireError(self._connection.wire, Fault.CLOSED) from None
        self._sent_all = last
        await self._connection.flush()

    def close(self, code: ErrorCodes = ErrorCodes.INTERNAL_ERROR) -> None:
        """Resets it, unless both sides have ended it. The connection has to be flushed afterwards."""
        if self._connection.streams.pop(self.id, None):
            h2, self.fault = self._connection.h2, self.fault or Fault.CLOSED
            h2.acknowledge_received_data(len(self.unread), self.id)
            if not (self.ended and self._sent_all):
                with suppress(ProtocolError):
                    h2.reset_stream(self.id, ErrorCodes.NO_ERROR if self._sent_all else code)

    def take(self, event: events.Event) -> None:
        match event:
            case events.RequestReceived() | events.ResponseReceived():
                self.fields = [(bytes(name), bytes(value)) for name, value in event.headers]
            case events.DataReceived():
                self.unread += event.data
                self._connection.h2.acknowledge_received_data(event.flow_controlled_length - len(event.data), self.id)
            case events.TrailersReceived():
                self.trailers = as_text(event.headers)
            case events.StreamEnded():
                self.ended = True
            case events.StreamReset():
                self.lose(Fault.CLOSED, event.error_code)
            case events.InformationalResponseReceived():
                self._interim += 1
                if self._interim > limits.INTERIM_RESPONSES:
                    self.lose(Fault.GARBLED)
                return
            case _:
                self._writable.set()
                return
        if self.unread or self.ended or not isinstance(event, events.DataReceived):
            self._readable.set()

    def lose(self, fault: Fault, code: int | None = None) -> None:
        """What has arrived can still be read: a host may answer in full, and then stop an upload."""
        if self.fault is None:
            self.fault, self.reset_code = fault, code
            self._readable.set()
            self._writable.set()
            if self.on_loss:
                self.on_loss()

    async def _window(self) -> int:
        h2, deadline = self._connection.h2, self._connection.wire.after(limits.STALL_SECONDS)
        while self.fault or (size := h2.local_flow_control_window(self.id)) <= 0:
            await self._connection.flush()
            if self.fault or h2.local_flow_control_window(self.id) <= 0:
                await self._wait(self._writable, deadline - self._connection.wire.after(0), Fault.STALLED)
        return size

    async def _wait(self, event: asyncio.Event, seconds: float, fault: Fault) -> None:
        if self.fault:
            raise WireError(self._connection.wire, self.fault)
        event.clear()
        try:
            async with asyncio.timeout(seconds):
                await event.wait()
        except TimeoutError:
            raise WireError(self._connection.wire, fault) from None


def as_text(fields: Iterable[tuple[bytes, bytes]]) -> Headers:
    return tuple([(name.decode("latin-1"), value.decode("latin-1")) for name, value in fields])


def _encoded(fields: Iterable[tuple[str, str]]) -> Fields:
    """h2 puts the names in lower case, and leaves out those that are about an HTTP/1 connection."""
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in fields]
