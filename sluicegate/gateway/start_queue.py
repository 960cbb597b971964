"""Servers' processes start a few at a time, so that a crowd of them leaves the processors to other traffic."""

import asyncio
import os
from collections.abc import Hashable
from contextlib import AsyncExitStack, suppress
from weakref import WeakValueDictionary

from session_tagging import Session

AT_ONCE = max(2, os.cpu_count() or 1)
LONGEST_TURN = 2
"""Seconds. A server that takes longer goes on starting, and no longer keeps the next one waiting."""


class StartQueue:
    """A start waits in a row of queues, each of which lets only a few on to the next.

    So however many starts one server, session or owner has asked for, only a few stand before anyone else's.
    """

    def __init__(self, at_once: int = AT_ONCE, longest_turn: float = LONGEST_TURN) -> None:
        self._at_once = at_once
        self._longest_turn = longest_turn
        self._queues: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()
        self._turns: set[asyncio.Task[None]] = set()

    async def take_turn(self, server: str, session: Session | None, settled: asyncio.Event) -> None:
        """The turn lasts until `settled` is set."""
        owner = session.owner if session else None
        async with AsyncExitStack() as places:
            for key in (("server", owner, server), ("session", session and session.id), ("owner", owner), "all"):
                await places.enter_async_context(self._queues.setdefault(key, asyncio.Semaphore(self._at_once)))
            turn = asyncio.create_task(self._hold(places.pop_all(), settled))
        self._turns.add(turn)
        turn.add_done_callback(self._turns.discard)

    async def _hold(self, places: AsyncExitStack, settled: asyncio.Event) -> None:
        async with places:
            with suppress(TimeoutError):
                await asyncio.wait_for(settled.wait(), self._longest_turn)
