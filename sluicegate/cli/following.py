"""Reading the log onward from a row, with no gap and no repeat."""

import asyncio
import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from sluicegate.cli.client import ApiError, NoAnswer
from sluicegate.cli.log_formats import Rows
from sluicegate.display import visible
from sluicegate.errors import OperatorError
from sluicegate.store import LogReader
from sluicegate.store.base import PAGE
from sluicegate.store.records import LogFilter

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 1
_SIZE = 128
"""A cursor file always has this size, so that one write replaces all of it."""


class Cursor:
    def __init__(self, after: int | None, descriptor: int | None = None) -> None:
        self.after = after
        """Every row up to this one has been printed, or doesn't fit. None if nothing has been read."""
        self.last: tuple[int, str] | None = None
        """The number and id of the last row printed, by which another store is told from this one."""
        self._descriptor = descriptor

    def move(self, after: int, printed: str | None = None) -> None:
        self.after = after
        self.last = (after, printed) if printed else self.last
        if self._descriptor is not None:
            text = json.dumps({"after": after, "last": self.last}).ljust(_SIZE - 1) + "\n"
            try:
                os.pwrite(self._descriptor, text.encode(), 0)
            except OSError as error:
                raise OperatorError(f"The cursor can't be saved ({error.strerror}); it was at row {after}") from None


@contextmanager
def cursor_in(path: Path | None, after: int | None) -> Iterator[Cursor]:
    """What the file holds comes before `after`, so that the same command can be run again."""
    if path is None:
        yield Cursor(after)
        return
    try:
        file = open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "rb")  # noqa: SIM115
    except OSError as error:
        raise OperatorError(f"The cursor file {path} can't be opened ({error.strerror})") from None
    with file:
        cursor = Cursor(after, file.fileno())
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if content := file.read(_SIZE + 1):
                kept = json.loads(content)
                cursor.after = int(kept["after"])
                cursor.last = (int(kept["last"][0]), kept["last"][1]) if kept["last"] else None
        except BlockingIOError:
            raise OperatorError(f"Another `sluicegate log` is using {path}; give each its own file") from None
        except (ValueError, LookupError, TypeError):
            raise OperatorError(f"{path} isn't a cursor file; name a new file, and add --after N if need be") from None
        yield cursor


async def onward(log: LogReader, where: LogFilter, cursor: Cursor, *, follow: bool) -> Rows:
    """The cursor moves past a row once it has been printed. Following outlasts a restart of an instance elsewhere."""
    await _check(log, cursor)
    said = False
    while True:
        try:
            async for row in _through_head(log, where, cursor):
                yield row
            said = False
        except (NoAnswer, ApiError) as error:
            if not follow or (isinstance(error, ApiError) and error.status < 500):
                raise
            if not said:
                click.echo(visible(f"{error}. Waiting, to go on after row {cursor.after or 0}."), err=True)
            said = True
            await asyncio.sleep(_RETRY_SECONDS)
        if not follow:
            return
        await asyncio.sleep(_POLL_SECONDS)


async def _through_head(log: LogReader, where: LogFilter, cursor: Cursor) -> Rows:
    # Rows up to the head are committed, so a filter that fits few of them needn't look at them again.
    head = (await log.head()).number
    if head < (cursor.after or 0):
        raise _other_log(f"ends at row {head}, before row {cursor.after}")
    while (after := cursor.after or 0) < head:
        rows = await log.entries(where, limit=PAGE, after=after, before=head + 1)
        if after:
            oldest = await log.entries(LogFilter(), limit=1, after=after)
            if (kept := min((number for number, _ in (*oldest, *rows[:1])), default=0)) > after + 1:
                click.echo(f"Retention removed rows {after + 1} to {kept - 1} before they were read.", err=True)
        for number, entry in rows:
            yield number, entry
            cursor.move(number, entry.id)
        if len(rows) < PAGE:
            cursor.move(head)


async def _check(log: LogReader, cursor: Cursor) -> None:
    if cursor.last:
        number, printed = cursor.last
        for _, entry in await log.entries(LogFilter(), limit=1, after=number - 1, before=number + 1):
            if entry.id != printed:
                raise _other_log(f"has another row {number} than the one that was last read")


def _other_log(how: str) -> OperatorError:
    return OperatorError(f"This log {how}. It is another store, or an older copy; start again with a new cursor.")
