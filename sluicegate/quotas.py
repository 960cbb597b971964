"""Connections, memory and threads, shared out so that no client starves another."""

import asyncio
import contextvars
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor

_DECODERS = ThreadPoolExecutor(4, "decoding")
"""They are few because each competes with the event loop for the GIL."""


class Quota:
    """An amount that is shared out, of which no one owner gets all."""

    def __init__(self, total: int, each: int) -> None:
        self._free = total
        self._each = each
        self._taken: Counter[Hashable] = Counter()

    def take(self, owner: Hashable, amount: int) -> bool:
        if amount > self._free or self._taken[owner] + amount > self._each:
            return False
        self._free -= amount
        self._taken[owner] += amount
        return True

    def give_back(self, owner: Hashable, amount: int) -> None:
        self._free += amount
        self._taken[owner] -= amount
        if not self._taken[owner]:
            del self._taken[owner]


class Share:
    """What one connection or one request has taken of a quota."""

    def __init__(self, quota: Quota, owner: Hashable) -> None:
        self._quota = quota
        self._owner = owner
        self._amount = 0

    def take(self, amount: int) -> bool:
        if granted := self._quota.take(self._owner, amount):
            self._amount += amount
        return granted

    def release(self) -> None:
        if self._amount:
            self._quota.give_back(self._owner, self._amount)
            self._amount = 0


class Decoding:
    """Work on large payloads: off the event loop, and one at a time for each server.

    A few kilobytes can decode to a hundred megabytes. Side by side, one server's would take all the memory, and all the
    threads that the others need.
    """

    def __init__(self) -> None:
        self._turns: defaultdict[tuple[str | None, bool], asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run[T](self, server: str | None, work: Callable[[], T], *, short: bool = False) -> T:
        """Work that is `short` takes turns only with its like."""
        turn = self._turns[server, short]
        await turn.acquire()
        working = asyncio.wrap_future(_DECODERS.submit(contextvars.copy_context().run, work))
        # A thread goes on when its client leaves, so the turn has to as well.
        working.add_done_callback(lambda _: turn.release())
        return await asyncio.shield(working)
