"""Carries a sandbox's connections to the proxy, and tells the enforcer whose they are."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from sluicegate.enforcer import Enforcer, Workload

_MAX_CONNECTIONS = 256
_CHUNK = 64 * 1024
_carrying: set[asyncio.Task[None]] = set()
"""A connection outlives its sandbox until the proxy has closed it."""


@asynccontextmanager
async def bridged(enforcer: Enforcer, workload: Workload, listener: socket.socket) -> AsyncIterator[None]:
    accepting = asyncio.create_task(_accept(enforcer, workload, listener))
    try:
        yield
    finally:
        accepting.cancel()
        await asyncio.wait([accepting])


async def _accept(enforcer: Enforcer, workload: Workload, listener: socket.socket) -> None:
    loop, room = asyncio.get_running_loop(), asyncio.Semaphore(_MAX_CONNECTIONS)
    listener.setblocking(False)
    while await room.acquire():
        try:
            inner, _ = await loop.sock_accept(listener)
        except OSError:  # Such as too many open files, which may pass.
            room.release()
            await asyncio.sleep(0.1)
            continue
        task = asyncio.create_task(_carry(enforcer, workload, inner))
        _carrying.add(task)
        task.add_done_callback(_carrying.discard)
        task.add_done_callback(lambda _: room.release())


async def _carry(enforcer: Enforcer, workload: Workload, inner: socket.socket) -> None:
    """The pin has to stand until the proxy is done, or bytes still on their way would pass for a loopback server's."""
    proxy = enforcer.listeners["listen"].reachable()
    family = socket.AF_INET6 if ":" in proxy.host else socket.AF_INET
    with inner, suppress(OSError), socket.socket(family) as outer:
        for each in (inner, outer):
            each.setblocking(False)
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        outer.bind((proxy.host, 0))
        peer = outer.getsockname()[:2]
        enforcer.workloads.pin(peer, workload)
        with suppress(OSError):
            await asyncio.get_running_loop().sock_connect(outer, proxy)
            await _join(inner, outer)
        enforcer.workloads.unpin(peer)


async def _join(inner: socket.socket, outer: socket.socket) -> None:
    sending = asyncio.create_task(_pour(inner, outer))
    try:
        await _pour(outer, inner)
    finally:
        sending.cancel()
        await asyncio.wait([sending])


async def _pour(source: socket.socket, sink: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        while chunk := await loop.sock_recv(source, _CHUNK):
            await loop.sock_sendall(sink, chunk)
            await asyncio.sleep(0)  # Neither call yields while it has something to do.
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
