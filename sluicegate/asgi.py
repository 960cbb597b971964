"""Runs an ASGI application inside the instance's own event loop."""

import asyncio
import socket
from collections import OrderedDict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from sluicegate.listener_tls import Handshake, ListenerTls
from sluicegate.settings import Address
from sluicegate.sockets import listen

CONNECTIONS = 2048
_ACCEPTED_AT_ONCE = 32
_READ_AT_ONCE = 16 * 1024
"""The parser takes all that is read in one go, and a body can come as thousands of tiny chunks."""


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The instance handles signals, and stops its adapters in order."""
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """asyncio takes one number for the connections that it accepts in one go and for those that may wait."""
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(2 * CONNECTIONS)


class _Connection(H11Protocol, asyncio.BufferedProtocol):
    """Keeps a port from using up the descriptors that the proxy needs. Silent connections make room for new ones."""

    def __init__(self, by_silence: OrderedDict["_Connection", None], **options: Any) -> None:
        super().__init__(**options)
        self._by_silence = by_silence

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._by_silence[self] = None
        while len(self._by_silence) > CONNECTIONS:
            longest_silent, _ = self._by_silence.popitem(last=False)
            if longest_silent.is_being_answered:
                self._by_silence[longest_silent] = None
            else:
                longest_silent.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._by_silence.pop(self, None)
        super().connection_lost(exc)

    def shutdown(self) -> None:
        """To close TLS is to wait for the peer's answer, which a client with an idle connection doesn't give."""
        if self.scheme == "https" and (self.cycle is None or self.cycle.response_complete):
            self.transport.abort()
        else:
            super().shutdown()

    def get_buffer(self, sizehint: int) -> memoryview:
        self._buffer = memoryview(bytearray(_READ_AT_ONCE))
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        data = bytes(self._buffer[:nbytes])
        del self._buffer
        if self in self._by_silence:
            self._by_silence.move_to_end(self)
            self.data_received(data)

    @property
    def is_being_answered(self) -> bool:
        return self.cycle is not None and not (self.cycle.more_body or self.cycle.response_complete)


@asynccontextmanager
async def serving(
    app: ASGIApp, address: Address, *, flag: str, drain: float, tls: ListenerTls | None = None
) -> AsyncIterator[Address]:
    """Yields where it listens. On exit, open requests get `drain` seconds. The application gets no lifespan events."""
    plain = partial(_Connection, OrderedDict())
    unfinished: dict[asyncio.Transport, asyncio.Task[None]] = {}

    def protocol(**options: Any) -> asyncio.Protocol:
        return Handshake(tls.context, unfinished, partial(plain, **options)) if tls else plain(**options)

    config = uvicorn.Config(
        app,
        http=protocol,  # type: ignore[arg-type]
        backlog=_ACCEPTED_AT_ONCE,
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=drain,  # type: ignore[arg-type]
    )
    server = _Server(config)
    with listen(address, flag) as listener:
        # The socket already queues connections, so there is no need to wait for uvicorn to start.
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield Address(*listener.getsockname()[:2])
        finally:
            server.should_exit = True
            for transport in list(unfinished):
                transport.abort()
            await task
