"""A connection to a tcp destination. Its bytes aren't read, so it is judged as a whole for as long as it is open."""

import asyncio
from contextlib import suppress

from sluicegate.enforcer import OpenStream, Permit, Refusal
from sluicegate.proxy import limits
from sluicegate.proxy.exchange import Withdrawn, still_permitted
from sluicegate.proxy.faults import explained
from sluicegate.proxy.wire import Fault, Wire, WireError

_RECHECK_SECONDS = 1
_NEVER = 365 * 24 * 3600.0
"""A database's connections rest for hours. Their number is limited, and the kernel's keep-alive finds dead ones."""


class _Abandoned(Exception):
    """One side has left between calls, so what waited for the next call has no use."""


async def relay(stream: OpenStream, client: Wire, upstream: Wire) -> None:
    for wire in (client, upstream):
        wire.keep_alive()
    try:
        async with asyncio.TaskGroup() as tasks:
            watch = tasks.create_task(_watch(stream))
            outward = tasks.create_task(_outward(stream, client, upstream))
            await _inward(stream, upstream, client)
            await outward
            watch.cancel()
    except ExceptionGroup as errors:
        error = errors.exceptions[0]
        if isinstance(error, WireError) and error.fault is Fault.CLOSED:
            return  # What that side sent last, such as why it left, still goes to the other.
        for wire in (client, upstream):
            wire.abort(reset=True)
        if not isinstance(error, Withdrawn | _Abandoned):
            await stream.permit.fail(explained(error, client))
    else:
        await upstream.close(0)


async def _watch(stream: OpenStream) -> None:
    while True:
        await asyncio.sleep(_RECHECK_SECONDS)
        if refusal := await stream.lapsed():
            raise Withdrawn(refusal)


async def _outward(stream: OpenStream, client: Wire, upstream: Wire) -> None:
    while await client.ready(_NEVER):
        permit = await _permit(stream, client, upstream)
        piece = client.take()
        await still_permitted(permit)
        await upstream.send(piece, limits.QUIET_SECONDS)
    _pass_on_end(client, upstream)


async def _inward(stream: OpenStream, upstream: Wire, client: Wire) -> None:
    while await upstream.ready(_NEVER):
        permit = await _permit(stream, client, upstream)
        await client.send(await permit.release_text(upstream.take()), limits.QUIET_SECONDS)
    _pass_on_end(upstream, client)


async def _permit(stream: OpenStream, client: Wire, upstream: Wire) -> Permit:
    """Between calls, it waits for the next."""
    while (outcome := await stream.permit_now()) is None:
        if client.ended or upstream.ended:
            raise _Abandoned
        with suppress(TimeoutError):
            await asyncio.wait_for(stream.call_opened.wait(), _RECHECK_SECONDS)
    if isinstance(outcome, Refusal):
        raise Withdrawn(outcome)
    return outcome


def _pass_on_end(source: Wire, sink: Wire) -> None:
    if source.broken:
        raise WireError(source, Fault.CLOSED)
    sink.finish()
