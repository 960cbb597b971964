"""One socket, with or without TLS, that is read and written a bounded piece at a time."""

import asyncio
import os
import select
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from typing import cast

from OpenSSL import SSL

from sluicegate.proxy import limits
from sluicegate.proxy.receive_buffer import ReceiveBuffer
from sluicegate.proxy.tls_records import Ending, TlsRecords

_INBOX = memoryview(bytearray(limits.PIECE_BYTES))
"""Shared by all sockets: the event loop fills it and hands it over in one step."""


class Fault(Enum):
    CLOSED = auto()
    SILENT = auto()
    """It didn't send in time."""
    STALLED = auto()
    """It didn't read in time."""
    OVERSIZED = auto()
    GARBLED = auto()


class WireError(Exception):
    """It never holds bytes from the wire, which could be a secret's."""

    def __init__(self, wire: "Wire", fault: Fault) -> None:
        super().__init__(fault.name)
        self.wire = wire
        self.fault = fault


class _Wait:
    """One task's wait for an event. Its timer outlasts the wait and serves the next, since most end long before it."""

    __slots__ = ("_deadline", "_event", "_loop", "_timer")

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._event: asyncio.Future[bool] | None = None
        self._deadline = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def until(self, deadline: float) -> asyncio.Future[bool]:
        """Gives whether the event came in time."""
        self._event, self._deadline = self._loop.create_future(), deadline
        if self._timer is None or self._timer.when() > deadline:
            self._set_timer()
        return self._event

    def settle(self, in_time: bool = True) -> None:
        if self._event is not None and not self._event.done():
            self._event.set_result(in_time)

    def close(self) -> None:
        self.settle()
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(self._deadline, self._ring, self._deadline)

    def _ring(self, deadline: float) -> None:
        self._timer = None
        if self._deadline > deadline:
            self._set_timer()
        else:
            self.settle(False)


class Wire(asyncio.BufferedProtocol):
    """At any time one task may read, and one may write."""

    def __init__(self) -> None:
        self.buffer = ReceiveBuffer()
        self.ended = False
        """Nothing more will arrive."""
        self.broken = False
        """Nothing more can be sent either."""
        self.on_end: Callable[[], None] | None = None
        self._tls: list[TlsRecords] = []
        """Outermost first. There are two through a company's https proxy."""
        self._loop = asyncio.get_running_loop()
        self._readable = _Wait(self._loop)
        self._writable = _Wait(self._loop)
        self._full = False
        self._discarding = False

    @classmethod
    async def adopt(cls, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> "Wire":
        wire = cls()
        writer.transport.set_protocol(wire)
        wire.connection_made(writer.transport)
        reader.feed_eof()
        wire.buffer += await reader.read()
        wire.ended = wire.broken = writer.transport.is_closing()
        return wire

    async def fill(self, seconds: float) -> bool:
        """Waits until `buffer` has grown or the peer has ended. False if it had ended before."""
        if self.ended:
            return False
        self._transport.resume_reading()
        if not await self._readable.until(self._loop.time() + seconds):
            raise WireError(self, Fault.SILENT)
        return True

    async def more(self, deadline: float) -> None:
        """As `fill`, for the rest of a head or a hello: it has to come, and may only be so long."""
        if len(self.buffer) > limits.HEAD_BYTES:
            raise WireError(self, Fault.OVERSIZED)
        if not await self.fill(deadline - self._loop.time()):
            raise WireError(self, Fault.CLOSED)

    async def ready(self, seconds: float) -> bool:
        """Whether there is something to take, as opposed to the end."""
        while not self.buffer:
            if not await self.fill(seconds):
                return False
        return True

    def is_at_rest(self) -> bool:
        """Whether it is open, with nothing unread. It asks the kernel too, as reading may be paused or behind."""
        if self.ended or self.buffer or self._transport.is_closing():
            return False
        return not self._kernel.poll(0)

    def take(self) -> bytes:
        return self.buffer.take(len(self.buffer))

    def after(self, seconds: float) -> float:
        return self._loop.time() + seconds

    async def send(self, data: bytes, seconds: float | None = None) -> None:
        """Waits for the peer to make room, but for at most `seconds` at each piece."""
        for start in range(0, len(data), limits.PIECE_BYTES):
            if self._full and not self.broken:
                await self._room(seconds or limits.STALL_SECONDS)
            elif start:
                await asyncio.sleep(0)
            if self.broken:
                raise WireError(self, Fault.CLOSED)
            self._write(data[start : start + limits.PIECE_BYTES], len(self._tls))

    async def start_tls(self, tls: SSL.Connection, deadline: float, *, as_server: bool = False) -> None:
        """Raises SSL.Error if the handshake fails.

        A TLS 1.3 server's last output is its session tickets, and those wait for its first data. Sent at once from so
        near, they arrive just as the client writes. If it reads in another thread, OpenSSL may then drop that write.
        """
        records = TlsRecords(tls)
        while True:
            if self.buffer:
                tls.bio_write(self.take())
            try:
                tls.do_handshake()
                break
            except SSL.Error as error:
                self._write(records.output(), len(self._tls))
                if not isinstance(error, SSL.WantReadError):
                    raise
            await self.more(deadline)
        if as_server:
            self.acknowledge()
        if not as_server or tls.get_protocol_version() < SSL.TLS1_3_VERSION:
            self._write(records.output(), len(self._tls))
        self._tls.append(records)
        self._receive(b"", len(self._tls) - 1)

    def keep_alive(self) -> None:
        self._set(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)

    def acknowledge(self) -> None:
        """A peer that uses Nagle's algorithm holds back the rest until this, which Linux would put off for 40 ms."""
        if sys.platform == "linux":
            self._set(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def finish(self) -> None:
        """Says that nothing more will be sent."""
        with suppress(SSL.Error, OSError):
            for depth in reversed(range(len(self._tls))):
                self._tls[depth].connection.shutdown()
                self._write(self._tls[depth].output(), depth)
            self._transport.write_eof()

    async def close(self, linger: float) -> None:
        """Lets the peer read what was sent. To close with its bytes unread would reset the connection instead."""
        self._discarding = True
        self.take()
        self.finish()
        with suppress(WireError):
            self._transport.set_write_buffer_limits(0)
            while self._full and not self.broken:
                await self._room(limits.STALL_SECONDS)
            deadline = self.after(linger)
            while True:
                await self.more(deadline)
        self.abort(reset=self._full)

    def abort(self, *, reset: bool = False) -> None:
        """With `reset`, the peer can't take what it got so far for the whole."""
        if reset and not self._transport.is_closing():
            self._set(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._transport.abort()
        self.connection_lost(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._kernel = select.poll()
        if not transport.is_closing():
            self._kernel.register(transport.get_extra_info("socket"), select.POLLIN)

    def get_buffer(self, sizehint: int) -> memoryview:
        return _INBOX

    def buffer_updated(self, nbytes: int) -> None:
        if not (self._discarding or self.ended):
            self._receive(bytes(_INBOX[:nbytes]), 0)
            if len(self.buffer) >= limits.PIECE_BYTES:
                self._transport.pause_reading()

    def eof_received(self) -> bool:
        self.ended = True
        self._readable.close()
        on_end, self.on_end = self.on_end, None
        if on_end:
            on_end()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self.broken = True
        if isinstance(exc, ConnectionError):
            self._read_rest()
        self.eof_received()
        self._writable.close()

    def pause_writing(self) -> None:
        self._full = True

    def resume_writing(self) -> None:
        self._full = False
        self._writable.settle()

    def _read_rest(self) -> None:
        """A write that fails ends the reading too, though the kernel may hold the peer's answer, such as a 413."""
        descriptor = self._transport.get_extra_info("socket").fileno()
        with suppress(OSError):
            while not self.ended and (size := os.readv(descriptor, [_INBOX])):
                self.buffer_updated(size)

    def _set(self, level: int, option: int, value: int | bytes) -> None:
        with suppress(OSError):
            self._transport.get_extra_info("socket").setsockopt(level, option, value)

    async def _room(self, seconds: float) -> None:
        if not await self._writable.until(self.after(seconds)):
            raise WireError(self, Fault.STALLED)

    def _write(self, data: bytes, depth: int) -> None:
        """Sends it through the first `depth` layers of TLS."""
        if not data or self._transport.is_closing():
            return
        try:
            for tls in reversed(self._tls[:depth]):
                data = tls.encrypted(data)
            self._transport.write(data)
        except (SSL.Error, RuntimeError):
            self.abort()

    def _receive(self, data: bytes, outermost: int) -> None:
        for depth in range(outermost, len(self._tls)):
            data = self._decrypt(data, depth)
        if data:
            self.buffer += data
            self._readable.settle()

    def _decrypt(self, data: bytes, depth: int) -> bytes:
        plain, ending = self._tls[depth].decrypted(data)
        if ending is None:
            if data and not plain:
                self._write(self._tls[depth].output(), depth)  # TLS's own messages may want an answer.
        elif ending is Ending.ORDERLY:
            self.eof_received()
        else:
            self.abort()
        return plain
