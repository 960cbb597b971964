"""Runs an ASGI application inside the instance's own event loop."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from sluicegate.settings import Address
from sluicegate.sockets import listen

CONNECTIONS = 2048


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The instance handles signals, and stops its adapters in order."""
        yield


class _Connection(H11Protocol):
    """Keeps a port from using up the descriptors that the proxy needs. Idle connections make room for new ones."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.made = self.loop.time()
        if len(self.connections) > CONNECTIONS:
            idle = (each for each in self.connections if isinstance(each, _Connection) and each.is_idle)
            oldest = min(idle, key=lambda each: each.made)
            self.connections.discard(oldest)
            oldest.transport.close()

    @property
    def is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete


@asynccontextmanager
async def serving(app: ASGIApp, address: Address, *, flag: str, drain: float) -> AsyncIterator[Address]:
    """Yields where it listens. On exit, open requests get `drain` seconds. The application gets no lifespan events."""
    config = uvicorn.Config(
        app,
        http=_Connection,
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
            await task
