"""The log's hash chain.

Rows are numbered from 1 with no gaps. A row's hash covers the hash before it, its number and its body; its other
columns are derived from the body. Retention removes only the oldest rows, says so in the log first, and keeps the last
removed link as the chain's start.
"""

import asyncio
import hashlib
import json
import re
import time
from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any

from session_tagging import new_id
from sluicegate.store.base import PAGE
from sluicegate.store.codec import dump, entry_fields, key, key_list
from sluicegate.store.database import Database
from sluicegate.store.records import Entry, Link, Verdict, Verification

COLUMNS = "n, hash, id, at, verdict, observed, server, destination, reasons, sessions, body"
PRUNE_BATCH = 200
MAX_PROBLEMS = 20

_PRUNED = re.compile(r"log pruned through row (\d+)")


def link_hash(previous: str, number: int, body: str) -> str:
    return hashlib.sha256(f"{previous}\n{number}\n{body}".encode()).hexdigest()


def search_columns(data: Mapping[str, Any]) -> tuple[object, ...]:
    return (
        key(data["id"]),
        float(data["at"]),
        str(data["verdict"]),
        int(data.get("observed", False)),
        key(data.get("server", "")),
        key(data.get("destination", "")),
        key_list([finding["reason"] for finding in data.get("findings", ())]),
        key_list(data.get("sessions", ())),
    )


async def append(database: Database, entry: Entry) -> None:
    data = entry_fields(entry)
    await database.append(search_columns(data), dump(data))


async def start(database: Database) -> Link:
    rows = await database.query("SELECT n, hash FROM chain WHERE name = 'start'")
    return Link(*rows[0]) if rows else Link(0, "")


async def prune(database: Database, before: float) -> int:
    head = await database.head()
    kept = await database.scan(f"SELECT n FROM {database.log_filters} WHERE at >= ? ORDER BY n LIMIT 1", before)
    last = kept[0][0] - 1 if kept else head.number
    first = (await start(database)).number
    if last <= first:
        return 0
    await append(database, Entry(new_id("prune"), time.time(), "event", Verdict.NOTE, f"log pruned through row {last}"))
    removed = 0
    for number in [*range(first + PRUNE_BATCH, last, PRUNE_BATCH), last]:
        removed += await _remove_through(database, number)
        await asyncio.sleep(0.002)
    return removed


async def _remove_through(database: Database, number: int) -> int:
    async with database.transaction(durable=False, lock="prune") as query:
        rows = await query("SELECT hash FROM log WHERE n = ?", number)
        if not rows:  # Another replica got here first.
            return 0
        await query("UPDATE chain SET n = ?, hash = ? WHERE name = 'start'", number, rows[0][0])
        return len(await query("DELETE FROM log WHERE n <= ? RETURNING n", number))


async def verify(database: Database, kept: Link | None) -> Verification:
    newest = await database.head()
    check = _Check(await start(database), kept)
    for (number,) in await database.scan("SELECT n FROM log WHERE n <= ? ORDER BY n LIMIT 1", check.start.number):
        check.report(f"Row {number} stands before the start of the chain.")
    page = f"SELECT {COLUMNS} FROM log WHERE n > ? ORDER BY n LIMIT {PAGE}"
    while rows := await database.scan(page, check.last.number):
        if rows[0][0] != check.last.number + 1 and (moved := await start(database)).number > check.last.number:
            check.skip_to(moved)  # Retention overtook us.
            continue
        # A few at a time, with requests served in between. In a thread, it would make them wait for the interpreter.
        for few in batched(rows, 25):
            check.read(few)
            await asyncio.sleep(0)
        if len(rows) < PAGE:
            break
    check.finish(newest)
    problems = check.problems or await database.damage()
    return Verification(check.rows, check.start.number, check.last, tuple(problems))


class _Check:
    """One pass over the chain. It goes on after a fault, from the hash that the row claims, to find the others."""

    def __init__(self, first: Link, kept: Link | None) -> None:
        self.kept = kept
        self.kept_seen = False
        self.rows = 0
        self.announced = 0
        self.problems: list[str] = []
        self.skip_to(first)

    def report(self, problem: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(problem)
        elif len(self.problems) == MAX_PROBLEMS:
            self.problems.append("There are more faults than these.")

    def skip_to(self, first: Link) -> None:
        self.start = first
        self._reach(first)

    def _reach(self, link: Link) -> None:
        self.last = link
        if self.kept and self.kept.number == link.number:
            self.kept_seen = True
            if self.kept != link:
                self.report(f"Row {link.number} doesn't match the head that you kept: the log was rewritten.")

    def read(self, rows: Sequence[Sequence[Any]]) -> None:
        for number, claimed, *columns, body in rows:
            follows = number == self.last.number + 1
            if not follows:
                self.report(f"{_span(self.last.number + 1, number - 1)} removed.")
            if (follows and claimed != link_hash(self.last.hash, number, body)) or not self._fits(columns, body):
                self.report(f"Row {number} was altered.")
            self.rows += 1
            self._reach(Link(number, claimed))

    def _fits(self, columns: list[Any], body: str) -> bool:
        try:
            data = json.loads(body)
            if data["id"].startswith("prune_") and (note := _PRUNED.fullmatch(data["action"])):
                self.announced = max(self.announced, int(note[1]))
            return search_columns(data) == tuple(columns)
        except (ValueError, TypeError, KeyError, AttributeError):
            return False

    def finish(self, newest: Link) -> None:
        if self.start.number > self.announced:
            self.report(f"{_span(self.announced + 1, self.start.number)} removed, and not by retention.")
        expected = max(newest.number, self.kept.number if self.kept else 0)
        if expected > self.last.number:
            self.report(f"{_span(self.last.number + 1, expected)} cut off the end.")
        elif self.kept and not self.kept_seen:
            self.report(
                f"Row {self.kept.number} is gone, so the head that you kept vouches for nothing. "
                "Keep a head more often than retention prunes."
            )


def _span(first: int, last: int) -> str:
    return f"Row {first} was" if first == last else f"Rows {first} to {last} were"
