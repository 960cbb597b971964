"""Counts the injection-shaped strings that reach a session from trusted routes and tools. It only ever taints."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

from sluicegate.enforcer.journal import Journal
from sluicegate.policy.models.scanner import ScannerRules
from sluicegate.scanner.finder import Finder
from sluicegate.store import Store
from sluicegate.store.records import Entry

_SLICE = 32 * 1024
"""Bytes that are read before other connections get a turn."""


class Scan:
    """One response or result, piece by piece. Each piece is inspected before it is released.

    One tool call shows the same text several times: on the wire, in its result, and in its structured result. Its
    scans share `sightings`, and only the view with the most hits counts.
    """

    def __init__(
        self,
        rules: ScannerRules,
        store: Store,
        journal: Journal,
        entry: Entry,
        taint: Callable[[Sequence[str], str], Awaitable[None]],
        sightings: Counter[object] | None = None,
    ) -> None:
        self._rules = rules
        self._store = store
        self._journal = journal
        self._entry = entry
        self._taint = taint
        self._sightings = Counter() if sightings is None else sightings
        self._view = object() if entry.kind == "tool" else "wire"
        self._finder = Finder(rules)
        self._done = False

    async def __call__(self, piece: bytes) -> None:
        for start in range(0, len(piece), _SLICE):
            if self._done:
                return
            if start:
                await asyncio.sleep(0)
            if names := self._finder.feed(piece[start : start + _SLICE]):
                await self._count(names)

    async def _count(self, names: list[str]) -> None:
        entry, counted = self._entry, max(self._sightings.values(), default=0)
        self._sightings[self._view] += len(names)
        new = max(0, self._sightings[self._view] - counted)
        what = f"the scanner found {', '.join(sorted(set(names)))} in {entry.action}"
        if new:
            await self._journal.note(what, sessions=entry.sessions, server=entry.server)
        counts = {each: await self._store.count(each, "scanner", new) for each in entry.sessions}
        over = [each for each, count in counts.items() if count >= self._rules.taint_after]
        if over:
            await self._taint(over, what)
        self._done = len(over) == len(counts)
