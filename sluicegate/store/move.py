"""Moving a SQLite state into PostgreSQL."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from sluicegate.store.base import PAGE, StoreError
from sluicegate.store.postgres import Postgres
from sluicegate.store.sqlite import Sqlite

TABLES = ("sessions", "bindings", "counters", "approvals", "documents", "log")


async def move(state: Path, url: str) -> dict[str, int]:
    """Copies every row as it is, in one transaction, then sets the SQLite file aside. Returns the rows by table."""
    async with AsyncExitStack() as opened:
        source = await Sqlite.open(state, create=False)
        opened.push_async_callback(source.close)
        target = await Postgres.open(url)
        opened.push_async_callback(target.close)
        async with target.begun(None) as connection:
            await _claim(connection)
            counts = {table: await _copy(source, connection, table) for table in TABLES}
            head = await source.head()
            links = await source.query("SELECT name, n, hash FROM chain WHERE name = 'start'")
            update = "UPDATE chain SET n = $2, hash = $3 WHERE name = $1"
            await connection.executemany(update, [*links, ("head", head.number, head.hash)])
        source.retire()
        await target.tidy()
        return counts


async def _claim(connection: Any) -> None:
    await connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    await connection.execute(f"LOCK TABLE chain, {', '.join(TABLES)} IN EXCLUSIVE MODE")
    for table in TABLES:
        if await connection.fetchval(f"SELECT EXISTS (SELECT FROM {table})"):
            raise StoreError("That database already holds a Sluicegate state. Move into an empty one.")


async def _copy(source: Sqlite, connection: Any, table: str) -> int:
    async def rows() -> AsyncIterator[Sequence[Any]]:
        last = -(2**63)
        while page := await source.query(
            f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY 1 LIMIT ?", last, PAGE
        ):
            for row in page:
                yield row[1:]
            last = page[-1][0]

    status = await connection.copy_records_to_table(table, records=rows())
    return int(status.removeprefix("COPY "))
