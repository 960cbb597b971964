"""Counts the injection-shaped strings that reach a session from trusted routes and tools."""

from collections.abc import Awaitable, Callable, Sequence

from sluicegate.enforcer.journal import Journal
from sluicegate.policy.models.scanner import ScannerRules
from sluicegate.policy.scanner import hits
from sluicegate.store import Store
from sluicegate.store.records import Entry

_OVERLAP = 1024


class Scan:
    """One response or result, piece by piece. Each piece is inspected before it is released."""

    def __init__(
        self,
        rules: ScannerRules,
        store: Store,
        journal: Journal,
        entry: Entry,
        taint: Callable[[Sequence[str], str], Awaitable[None]],
    ) -> None:
        self._rules = rules
        self._store = store
        self._journal = journal
        self._entry = entry
        self._taint = taint
        self._tail = b""

    async def __call__(self, piece: bytes) -> None:
        text, seen = self._tail + piece, len(self._tail)
        self._tail = text[-_OVERLAP:]
        names = [name for name, end in hits(self._rules, text) if end > seen]
        if not names:
            return
        entry = self._entry
        what = f"the scanner found {', '.join(sorted(set(names)))} in {entry.action}"
        await self._journal.note(what, sessions=entry.sessions, server=entry.server)
        counts = {each: await self._store.count(each, "scanner", len(names)) for each in entry.sessions}
        await self._taint([each for each, count in counts.items() if count >= self._rules.taint_after], what)
