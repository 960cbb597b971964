"""Failed sign-ins, which anyone who reaches the port can cause. So the rows that they get are bounded."""

import asyncio
from collections.abc import Callable, Hashable

from sluicegate.actors import Actor
from sluicegate.enforcer import Journal

WINDOW_SECONDS = 60
MAX_ROWS = 10
"""In one window, for failures that name nobody, and as many again for those that do."""


class Failures:
    """The first of each kind in a window gets a row. One more row, at the window's end, counts the rest."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.watchers: list[Callable[[], None]] = []
        """Each is told of every failure."""
        self._named: set[Hashable] = set()
        self._nameless: set[Hashable] = set()
        self._rest = 0
        self._window: asyncio.Task[None] | None = None

    async def note(self, cause: str, client: str | None, actor: Actor | None = None) -> None:
        """`cause` holds nothing that the caller sent. `actor` is known if a token or the provider named one."""
        for watcher in self.watchers:
            watcher()
        self._window = self._window or asyncio.create_task(self._close_later())
        # Apart, so that a flood of guesses can't hide the use of a revoked token.
        seen, kind = self._named if actor else self._nameless, (cause, client, actor)
        if kind in seen or len(seen) >= MAX_ROWS:
            self._rest += 1
            return
        seen.add(kind)
        text = f"sign-in {f'of {actor} ' if actor else ''}failed: {cause}"
        await self._journal.try_note(text, actor=actor, event="sign_in_failed", client=client, details={"count": 1})

    async def close(self) -> None:
        if self._window:
            self._window.cancel()
        await self._end_window()

    async def _close_later(self) -> None:
        await asyncio.sleep(WINDOW_SECONDS)
        await self._end_window()

    async def _end_window(self) -> None:
        rest, self._rest, self._window = self._rest, 0, None
        self._named, self._nameless = set(), set()
        if rest:
            text = f"{rest} more sign-in{'s' * (rest > 1)} failed within {WINDOW_SECONDS} s"
            await self._journal.try_note(text, event="sign_in_failed", details={"count": rest})
