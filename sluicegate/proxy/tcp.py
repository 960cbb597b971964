"""A connection to a tcp destination. Its bytes aren't read, so it is judged as a whole for as long as it is open."""

import asyncio

from sluicegate.enforcer import OpenStream
from sluicegate.proxy import limits
from sluicegate.proxy.faults import Withdrawn, explained, still_permitted
from sluicegate.proxy.open_connections import Abandoned, permit_for_now, watch
from sluicegate.proxy.wire import Fault, Wire, WireError


async def relay(stream: OpenStream, client: Wire, upstream: Wire) -> None:
    for wire in (client, upstream):
        wire.keep_alive()
    try:
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(watch(stream))
            outward = tasks.create_task(_outward(stream, client, upstream))
            await _inward(stream, upstream, client)
            await outward
            watching.cancel()
    except ExceptionGroup as errors:
        error = errors.exceptions[0]
        if isinstance(error, WireError) and error.fault is Fault.CLOSED:
            return  # What that side sent last, such as why it left, still goes to the other.
        for wire in (client, upstream):
            wire.abort(reset=True)
        if not isinstance(error, Withdrawn | Abandoned):
            await stream.permit.fail(explained(error, client))
    else:
        await upstream.close(0)


async def _outward(stream: OpenStream, client: Wire, upstream: Wire) -> None:
    while await client.ready(limits.NEVER):
        permit = await permit_for_now(stream, client, upstream)
        piece = client.take()
        await still_permitted(permit)
        await upstream.send(piece, limits.QUIET_SECONDS)
    _pass_on_end(client, upstream)


async def _inward(stream: OpenStream, upstream: Wire, client: Wire) -> None:
    while await upstream.ready(limits.NEVER):
        permit = await permit_for_now(stream, client, upstream)
        await client.send(await permit.release_text(upstream.take()), limits.QUIET_SECONDS)
    _pass_on_end(upstream, client)


def _pass_on_end(source: Wire, sink: Wire) -> None:
    if source.broken:
        raise WireError(source, Fault.CLOSED)
    sink.finish()
