"""Sessions, approvals, documents and the decision log, in SQLite or PostgreSQL."""

from pathlib import Path

from sluicegate.errors import OperatorError
from sluicegate.store.base import Documents, LogReader, Store, StoreError, StoreReader
from sluicegate.store.sql import SqlStore
from sluicegate.store.sqlite import Sqlite
from sluicegate.store.sqlite_store import SqliteStore

__all__ = ["Documents", "LogReader", "Store", "StoreError", "StoreReader", "open_store"]


async def open_store(state: Path, url: str | None, *, read_only: bool = False) -> Store:
    """PostgreSQL if there is a `url`, else SQLite in the folder `state`.

    A store that is opened `read_only` has to exist, and may be in use by a running instance.
    """
    try:
        if url:
            from sluicegate.store.postgres import Postgres  # asyncpg is an extra

            return SqlStore(await Postgres.open(url, read_only=read_only))
        if read_only:
            return SqlStore(await Sqlite.open(state, read_only=True))
        return SqliteStore(await Sqlite.open(state))
    except StoreError as error:
        raise OperatorError(str(error)) from None
