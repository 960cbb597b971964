"""SQLite, for one serving process.

Quick statements run on the event loop's own thread, since a hop to another costs more than they do. A statement only
ever suspends before it has run, while it waits for a lock. So no other task sees a transaction half done, and nothing
comes between a read and the caching of its result, or between a commit and the dropping of what it made stale.
"""

import asyncio
import fcntl
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

from sluicegate.store import migrations
from sluicegate.store.base import StoreError
from sluicegate.store.chain import link_hash
from sluicegate.store.database import PATIENCE, Database, Query, Rows
from sluicegate.store.records import Link

FILE = "sluicegate.db"
MOVED_FILE = "sluicegate.db.moved"
LOCK_FILE = "sluicegate.lock"
SCANS = 4
"""Searches have threads of their own, so that long ones keep no request waiting for a thread."""
INDEX_BATCH = 2048
"""Log rows are indexed so many at a time, in a table of our own. With one of SQLite's indexes, each commit would write
another page, and its pages would lie scattered among the rows, where they are slow to read from disk."""

_SEARCHED = "n, at, verdict, observed, server, destination, reasons, sessions, id"
_INDEXED_THROUGH = "(SELECT coalesce(max(n), 0) FROM log_index)"
_UNINDEXED = f"SELECT {_SEARCHED} FROM log WHERE n > {_INDEXED_THROUGH}"
_MISINDEXED = f"""
    SELECT n FROM log WHERE n <= {_INDEXED_THROUGH} AND NOT EXISTS (
        SELECT 1 FROM log_index WHERE ({_SEARCHED}) = (log.{_SEARCHED.replace(", ", ", log.")})
    ) LIMIT 3
"""

_SETTINGS = """
    PRAGMA synchronous = NORMAL;           -- A commit survives a kill. `transaction` asks for more.
    PRAGMA secure_delete = ON;             -- What retention removes is overwritten.
    PRAGMA journal_size_limit = 33554432;
    PRAGMA busy_timeout = 0;               -- We wait for locks ourselves, without blocking the loop.
"""


class Sqlite(Database):
    position = "instr"
    lower = "lower({})"
    log_filters = f"(SELECT {_SEARCHED} FROM log_index UNION ALL {_UNINDEXED})"

    def __init__(self, path: Path, *, read_only: bool) -> None:
        self.path = path
        self.read_only = self.shared = read_only
        self._head: Sequence[Any] | None = None
        with ExitStack() as resources:
            if not read_only:
                _claim(path, resources)
            self._connection = resources.enter_context(closing(_connect(path, read_only=read_only)))
            _migrate(self._connection, read_only=read_only)
            self._connection.executescript(_SETTINGS)
            self._scans = ThreadPoolExecutor(SCANS, "store-scan")
            resources.callback(self._scans.shutdown, wait=False, cancel_futures=True)
            self._resources = resources.pop_all()

    @classmethod
    async def open(cls, state: Path, *, read_only: bool = False, create: bool = True) -> "Sqlite":
        path = state.absolute() / FILE
        try:
            if not path.exists() and (state / MOVED_FILE).exists():
                raise StoreError(f"The store in {state} was moved to PostgreSQL. Give its URL with --store.")
            if not path.exists() and (read_only or not create):
                raise StoreError(f"There is no store in {state}. Give the --state or the --store that `serve` uses.")
            return cls(path, read_only=read_only)
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"The store {path} can't be opened: {error}.") from None

    async def close(self) -> None:
        self._resources.close()

    def retire(self) -> None:
        """Sets the file aside, so that no instance goes on with sessions that are now labelled elsewhere."""
        self._connection.close()
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                self.path.with_name(FILE + suffix).rename(self.path.with_name(MOVED_FILE + suffix))

    def _run(self, sql: str, args: Sequence[object] = ()) -> Rows:
        try:
            return self._connection.execute(sql, args).fetchall()
        except sqlite3.Error as error:
            raise _failure(error) from error

    async def query(self, sql: str, /, *args: object) -> Rows:
        waiting = None
        while True:
            try:
                return self._run(sql, args)
            except _Locked as locked:
                waiting = await _pause(locked, waiting)

    async def scan(self, sql: str, /, *args: object) -> Rows:
        def read() -> Rows:
            with closing(_connect(self.path, read_only=True)) as connection:
                return connection.execute(sql, args).fetchall()

        try:
            return await asyncio.get_running_loop().run_in_executor(self._scans, read)
        except sqlite3.Error as error:
            raise _failure(error) from error

    @asynccontextmanager
    async def transaction(self, *, durable: bool = True, lock: str | None = None) -> AsyncIterator[Query]:
        async def query(sql: str, /, *args: object) -> Rows:
            return self._run(sql, args)

        waiting = None
        while locked := self._begin(durable):
            waiting = await _pause(locked, waiting)
        try:
            yield query
            self._run("COMMIT")
        finally:
            if self._connection.in_transaction:
                self._run("ROLLBACK")
            self._run("PRAGMA synchronous = NORMAL")

    def _begin(self, durable: bool) -> "_Locked | None":
        try:
            if durable:
                self._run("PRAGMA synchronous = FULL")
            self._run("BEGIN IMMEDIATE")
        except _Locked as locked:
            self._run("PRAGMA synchronous = NORMAL")
            return locked
        return None

    async def append(self, columns: Sequence[object], body: str) -> None:
        waiting = None
        while True:
            try:
                return self._append(columns, body)
            except _Locked as locked:
                waiting = await _pause(locked, waiting)

    def _append(self, columns: Sequence[object], body: str) -> None:
        number, previous = self._head or self._run(_HEAD)[0]
        link = (number + 1, link_hash(previous, number + 1, body))
        if number % INDEX_BATCH == 0:
            self._run(f"INSERT INTO log_index {_UNINDEXED}")
        self._head = None  # After a failure, the file knows best.
        self._run("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*link, *columns, body))
        self._head = link

    async def head(self) -> Link:
        return Link(*(self._head or (await self.query(_HEAD))[0]))

    async def damage(self) -> list[str]:
        hidden = [
            f"Row {n} was altered in the index, so searches may miss it." for (n,) in await self.scan(_MISINDEXED)
        ]
        stray = await self.scan(
            "SELECT n FROM log_index WHERE NOT EXISTS (SELECT 1 FROM log WHERE n = log_index.n) LIMIT 3"
        )
        return [*hidden, *(f"The index has a row {n}, which the log lacks." for (n,) in stray)]


_HEAD = """
    SELECT * FROM (SELECT n, hash FROM log ORDER BY n DESC LIMIT 1)
    UNION ALL SELECT n, hash FROM chain ORDER BY n DESC LIMIT 1
"""


class _Locked(StoreError):
    pass


def _failure(error: sqlite3.Error) -> StoreError:
    if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
        return _Locked("The store is locked by another program.")
    return StoreError(f"The store failed: {error}.")


async def _pause(locked: _Locked, since: float | None) -> float:
    """Sleeps before the next try, or gives up. Returns when the wait began."""
    now = time.monotonic()
    since = since or now
    if now - since > PATIENCE:
        raise locked
    await asyncio.sleep(min(0.002 + (now - since) / 4, 0.1))
    return since


def _claim(path: Path, resources: ExitStack) -> None:
    """Takes the one writer's place, and makes sure that the file is private. SQLite's side files copy its mode."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = os.open(path.with_name(LOCK_FILE), os.O_CREAT | os.O_RDWR, 0o600)
    resources.callback(os.close, lock)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise StoreError(
            f"Another Sluicegate is running on the state in {path.parent}. Stop it, or use another --state."
        ) from None
    path.touch(0o600)
    path.chmod(0o600)


def _connect(path: Path, *, read_only: bool) -> sqlite3.Connection:
    mode = "mode=ro" if read_only else "mode=rw"
    if read_only and not os.access(path.parent, os.W_OK) and not path.with_name(f"{FILE}-wal").exists():
        mode += "&immutable=1"  # A stopped instance's state on a read-only mount, where no side file can be made.
    return sqlite3.connect(
        f"{path.as_uri()}?{mode}", uri=True, timeout=PATIENCE, isolation_level=None, check_same_thread=False
    )


def _migrate(connection: sqlite3.Connection, *, read_only: bool) -> None:
    made = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'migrations'").fetchall()
    version = connection.execute(migrations.VERSION_QUERY).fetchall()[0][0] if made else 0
    scripts = migrations.pending(version or 0, "sqlite", read_only=read_only)
    if read_only:
        return
    import sqlite_utils  # Slow to import, and commands that only read don't need it.

    database = sqlite_utils.Database(connection, execute_plugins=False)
    database.enable_wal()
    for script in scripts:
        database.executescript(f"BEGIN IMMEDIATE; {script} COMMIT;")
