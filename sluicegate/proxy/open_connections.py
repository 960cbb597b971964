"""What tcp connections and WebSockets share: they outlast calls, and are judged for as long as they are open."""

import asyncio
from contextlib import suppress

from sluicegate.enforcer import OpenStream, Permit, Refusal
from sluicegate.proxy.faults import Withdrawn
from sluicegate.proxy.wire import Wire

_RECHECK_SECONDS = 1


class Abandoned(Exception):
    """One side has left between calls, so what waited for the next call has no use."""


async def watch(stream: OpenStream) -> None:
    while True:
        await asyncio.sleep(_RECHECK_SECONDS)
        if refusal := await stream.lapsed():
            raise Withdrawn(refusal)


async def permit_for_now(stream: OpenStream, client: Wire, upstream: Wire) -> Permit:
    """Between calls, it waits for the next."""
    while (outcome := await stream.permit_now()) is None:
        if client.ended or upstream.ended:
            raise Abandoned
        with suppress(TimeoutError):
            await asyncio.wait_for(stream.call_opened.wait(), _RECHECK_SECONDS)
    if isinstance(outcome, Refusal):
        raise Withdrawn(outcome)
    return outcome
