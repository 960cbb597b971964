"""Finds what a waiting action repeats: one that was just decided, or one that passed without a question."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sluicegate.admin.console.briefs import Brief, Briefs
from sluicegate.store import StoreReader
from sluicegate.store.records import Approval, Entry, LogFilter, Verdict

_DECIDED_SECONDS, _APPROVALS = 86400, 500
_PASSED_SECONDS, _ENTRIES = 3600, 1000
_MAX_SEARCHES = 200


@dataclass(frozen=True, slots=True)
class Repeat:
    of: Brief
    exact: bool
    """If not, only the targets and the subject line are the same."""


@dataclass(slots=True)
class _Search:
    asked: Entry
    after: int | None = None
    found: Entry | None = None


class Repeats:
    def __init__(self, store: StoreReader, briefs: Briefs) -> None:
        self._store = store
        self._briefs = briefs
        self._searches: dict[str, _Search] = {}

    async def decided(self, briefs: Sequence[Brief]) -> dict[str, list[Repeat]]:
        """For each id that waits, the closest that was approved, and the closest that was rejected."""
        waiting = [each for each in briefs if each.status == "pending"]
        recent = await self._briefs.of(await self._store.approval_ids(limit=_APPROVALS)) if waiting else []
        latest: defaultdict[str | None, dict[str, Brief]] = defaultdict(dict)
        for earlier in sorted(recent, key=lambda each: each.approval.decided_at or 0):
            if (earlier.approval.decided_at or 0) > time.time() - _DECIDED_SECONDS:
                for digest in filter(None, (earlier.content, earlier.likeness)):
                    latest[digest][earlier.status] = earlier
        repeats = {}
        for each in waiting:
            closest = latest[each.likeness] | latest[each.content]
            found = [Repeat(earlier, earlier.content == each.content) for _, earlier in sorted(closest.items())]
            repeats[each.approval.id] = sorted(found, key=lambda repeat: not repeat.exact)
        return repeats

    async def passed(self, approval: Approval) -> Entry | None:
        """The latest time that the same payload went with no approval. Each call reads only the log's new rows."""
        if (search := self._searches.get(approval.id)) is None:
            if (asked := await self._store.entry(approval.decision)) is None or asked.digest is None:
                return None
            if len(self._searches) >= _MAX_SEARCHES:
                self._searches.clear()
            search = self._searches[approval.id] = _Search(asked)
        head = await self._store.head()
        where = LogFilter(server=approval.server, since=approval.created - _PASSED_SECONDS)
        rows = await self._store.entries(where, limit=_ENTRIES, after=search.after)
        search.after = rows[-1][0] if len(rows) == _ENTRIES else head.number
        for _, entry in rows:
            went = entry.verdict in (Verdict.ALLOW, Verdict.STRIP) or entry.observed
            if went and entry.approval is None and _sent(entry) == _sent(search.asked):
                search.found = entry
        return search.found


def _sent(entry: Entry) -> object:
    return entry.action, entry.targets, entry.digest
