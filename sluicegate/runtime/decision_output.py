"""Prints each row that this process adds to the log as a line of JSON, for a log shipper.

A thread does the writing, so that a reader who stops reading holds up no request. What doesn't fit in its queue is
counted, and both outputs say so. The store still has those rows.
"""

import asyncio
import json
import logging
import os
import select
import threading
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import islice

from sluicegate.enforcer import Enforcer
from sluicegate.explain.story import entry_json
from sluicegate.store.records import Entry

MAX_WAITING = 16 * 1024 * 1024
"""Bytes."""
_AT_ONCE = 100
_STDOUT = 1
_LAST_LINES_SECONDS = 2

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _Gap:
    since: float
    rows: int = 0

    def __str__(self) -> str:
        since = datetime.fromtimestamp(int(self.since), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return f"{self.rows} rows weren't printed; `sluicegate log --jsonl --since {since}` has them"


class Printer:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._changed = threading.Condition()
        self._lines: deque[tuple[bytes, _Gap]] = deque()
        """Each with what would be missing if it were never written."""
        self._size = 0
        self._gap: _Gap | None = None
        threading.Thread(target=self._write_all, name="decisions", daemon=True).start()

    def add(self, entry: Entry) -> None:
        with self._changed:
            if self._gap is None and self._size < MAX_WAITING:
                self._queue(entry_json(entry), _Gap(entry.at, 1))
            else:
                self._gap = self._gap or _Gap(entry.at)
                self._gap.since = min(self._gap.since, entry.at)
                self._gap.rows += 1

    def _queue(self, row: dict[str, object], missing: _Gap) -> None:
        line = json.dumps(row).replace("\x7f", r"\u007f").encode() + b"\n"
        self._lines.append((line, missing))
        self._size += len(line)
        self._changed.notify_all()

    def _write_all(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._lines)
                batch = [line for line, _ in islice(self._lines, _AT_ONCE)]
            try:
                self._write(b"".join(batch))
            except OSError as error:
                logger.error("Decisions can't be printed any more (%s). The store still gets them.", error.strerror)
                return
            with self._changed:
                for _ in batch:
                    self._size -= len(self._lines.popleft()[0])
                gap = self._gap if self._size < MAX_WAITING / 2 else None
                if gap:
                    self._gap = None
                    facts = {"event": "rows_not_printed", "action": str(gap), "details": asdict(gap)}
                    self._queue({"at": time.time(), "kind": "event", "verdict": "note", **facts}, gap)
                self._changed.notify_all()
            if gap:
                logger.warning("Standard output wasn't read in time, so %s", gap)

    def _write(self, data: bytes) -> None:
        while data:
            try:
                data = data[os.write(self._descriptor, data) :]
            except BlockingIOError:
                select.select([], [self._descriptor], [])

    def finish(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._lines, _LAST_LINES_SECONDS)
            gaps = [gap for _, gap in self._lines] + ([self._gap] if self._gap else [])
        if gaps:
            missing = _Gap(min(gap.since for gap in gaps), sum(gap.rows for gap in gaps))
            logger.warning("Standard output wasn't read in time, so up to %s", missing)


@asynccontextmanager
async def printing_decisions(enforcer: Enforcer) -> AsyncIterator[None]:
    printer = Printer(_STDOUT)
    enforcer.journal.watchers.append(printer.add)
    try:
        yield
    finally:
        await asyncio.to_thread(printer.finish)
