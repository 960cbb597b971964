"""Runs an ASGI application inside the instance's own event loop."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.types import ASGIApp

from sluicegate.settings import Address
from sluicegate.sockets import listen


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The instance handles signals, and stops its adapters in order."""
        yield


@asynccontextmanager
async def serving(app: ASGIApp, address: Address, *, flag: str, drain: float) -> AsyncIterator[Address]:
    """Yields where it listens. On exit, open requests get `drain` seconds. The application gets no lifespan events."""
    config = uvicorn.Config(
        app,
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
