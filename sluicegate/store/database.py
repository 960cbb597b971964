"""What differs between the databases. The SQL above this line is shared, with `?` for each argument."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from sluicegate.store.records import Link

type Rows = Sequence[Sequence[Any]]

PATIENCE = 3.0
"""Seconds to wait for a lock or a connection."""


class Query(Protocol):
    async def __call__(self, sql: str, /, *args: object) -> Rows: ...


class Database(ABC):
    """Every method raises StoreError when the database fails."""

    shared: bool
    read_only: bool
    position: str
    """The SQL function that finds its second argument in its first."""
    lower: str
    """A format for the SQL that puts ASCII text in lower case, whatever the database's language."""
    log_filters: str
    """The log table, as a search should name it."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def query(self, sql: str, /, *args: object) -> Rows:
        """Runs one quick statement and commits it."""

    @abstractmethod
    async def scan(self, sql: str, /, *args: object) -> Rows:
        """Runs a read that may take long, without holding up other work."""

    @abstractmethod
    def transaction(self, *, durable: bool = True, lock: str | None = None) -> AbstractAsyncContextManager[Query]:
        """Commits on leaving, and flushes to disk if `durable`. Transactions that name the same `lock` take turns.

        Inside it, await nothing but the function that it gives.
        """

    @abstractmethod
    async def append(self, columns: Sequence[object], body: str) -> None:
        """Commits a log row as the next link of the chain."""

    @abstractmethod
    async def head(self) -> Link: ...

    async def damage(self) -> list[str]:
        """Faults in an index of the log that we keep ourselves."""
        return []
