"""A connection to a tcp destination. Its bytes aren't read, so it is judged as a whole for as long as it is open."""

import asyncio
from collections.abc import AsyncIterator

from sluicegate.enforcer import Permit
from sluicegate.proxy import limits
from sluicegate.proxy.exchange import Withdrawn, still_permitted
from sluicegate.proxy.faults import explained
from sluicegate.proxy.wire import Fault, Wire, WireError

_RECHECK_SECONDS = 1
_NEVER = 365 * 24 * 3600.0
"""A database's connections rest for hours. Their number is limited, and the kernel's keep-alive finds dead ones."""


async def relay(permit: Permit, client: Wire, upstream: Wire) -> None:
    for wire in (client, upstream):
        wire.keep_alive()
    try:
        async with asyncio.TaskGroup() as tasks:
            watch = tasks.create_task(_watch(permit))
            outward = tasks.create_task(_outward(permit, client, upstream))
            await _inward(permit, upstream, client)
            await outward
            watch.cancel()
    except ExceptionGroup as errors:
        error = errors.exceptions[0]
        if isinstance(error, WireError) and error.fault is Fault.CLOSED:
            return  # What that side sent last, such as why it left, still goes to the other.
        for wire in (client, upstream):
            wire.abort(reset=True)
        if not isinstance(error, Withdrawn):
            await permit.fail(explained(error, client))
    else:
        await upstream.close(0)


async def _watch(permit: Permit) -> None:
    while True:
        await asyncio.sleep(_RECHECK_SECONDS)
        await still_permitted(permit)


async def _outward(permit: Permit, client: Wire, upstream: Wire) -> None:
    while await client.ready(_NEVER):
        piece = client.take()
        await still_permitted(permit)
        await upstream.send(piece, limits.QUIET_SECONDS)
    _pass_on_end(client, upstream)


async def _inward(permit: Permit, upstream: Wire, client: Wire) -> None:
    async def arriving() -> AsyncIterator[bytes]:
        while await upstream.ready(_NEVER):
            yield upstream.take()

    async for piece in permit.release_stream(arriving()):
        await client.send(piece, limits.QUIET_SECONDS)
    _pass_on_end(upstream, client)


def _pass_on_end(source: Wire, sink: Wire) -> None:
    if source.broken:
        raise WireError(source, Fault.CLOSED)
    sink.finish()
