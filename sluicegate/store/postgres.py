"""PostgreSQL, for replicas. Nothing is cached: each read asks the primary, so it sees every commit before it."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from functools import cache
from itertools import count
from typing import Any

from sluicegate.store import migrations
from sluicegate.store.base import StoreError
from sluicegate.store.database import PATIENCE, Database, Query, Rows
from sluicegate.store.records import Link

try:
    import asyncpg
except ImportError:
    raise StoreError("A PostgreSQL store needs an extra: pip install 'sluicegate[postgres]'.") from None

CONNECTIONS = 10
SCANS = 4
"""How many of the connections searches may take, so that requests always have the rest."""
QUERY_SECONDS = PATIENCE + 1
SCAN_SECONDS = 30.0

_BAD_URL = (
    "The store's URL can't be read. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
    "with any of @ / ? # % in the password percent-encoded."
)
_FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)

_SETTINGS = {
    "lock_timeout": f"{PATIENCE}s",
    # A replica that freezes in a transaction mustn't hold the others up for good.
    "idle_in_transaction_session_timeout": "10s",
    # Compiling a search of the log takes longer than running it.
    "jit": "off",
}

# Overrides a server that is set not to flush commits, and leaves any stronger setting.
_FLUSH_COMMITS = (
    "SELECT set_config('synchronous_commit', 'on', {local}) WHERE current_setting('synchronous_commit') = 'off'"
)

# The head's row lock makes one chain of all replicas' rows, and commits them in the order of their numbers.
_APPEND = r"""
    WITH head AS (
        UPDATE chain SET n = n + 1, hash = encode(sha256((hash || E'\n' || (n + 1) || E'\n')::bytea
            || convert_to($9, 'UTF8')), 'hex')
        WHERE name = 'head' RETURNING n, hash
    )
    INSERT INTO log SELECT n, hash, $1, $2, $3, $4, $5, $6, $7, $8, $9 FROM head RETURNING n
"""


class Postgres(Database):
    shared = True
    position = "strpos"
    lower = 'lower(({}) COLLATE "C")'
    log_filters = "log"

    def __init__(self, pool: Any, *, read_only: bool, pooler: bool) -> None:
        """A `pooler`, such as PgBouncer, may give each transaction another connection to the server. So nothing is
        left on a connection: every statement is in a transaction, which makes its own settings."""
        self._pool = pool
        self._pooler = pooler
        self._begin = f"BEGIN ISOLATION LEVEL READ COMMITTED{' READ ONLY' * read_only}"
        if pooler:
            local = (f"SET LOCAL {name} = '{value}'" for name, value in _SETTINGS.items())
            self._begin = "; ".join([self._begin, *local, _FLUSH_COMMITS.format(local="true")])
        self._scans = asyncio.Semaphore(SCANS)
        self.read_only = read_only

    @classmethod
    async def open(cls, url: str, *, read_only: bool = False) -> "Postgres":
        url = url.strip()
        # A second @, or one past the host, means that part of a password would be taken for a name and be printed.
        if not re.fullmatch(r"postgres(ql)?://([^@/?#]*@)?[^@#]*", url):
            raise StoreError(_BAD_URL)
        options: dict[str, Any] = {
            "timeout": PATIENCE,
            "server_settings": {"application_name": "sluicegate"},
            "target_session_attrs": "any" if read_only else "primary",  # A standby would give stale labels.
        }
        if pooler := await _is_pooler(url, options):
            options["statement_cache_size"] = 0
        else:
            options["init"] = _flush_commits
            options["server_settings"] |= _SETTINGS | {"default_transaction_isolation": "read committed"}
            if read_only:
                options["server_settings"]["default_transaction_read_only"] = "on"
        pool = await asyncpg.create_pool(url, min_size=0, max_size=CONNECTIONS, reset=_keep_settings, **options)
        database = cls(pool, read_only=read_only, pooler=pooler)
        try:
            await database._migrate()
        except BaseException:
            pool.terminate()
            raise
        return database

    async def _migrate(self) -> None:
        async with self.begun(None) as connection:
            if not self.read_only:  # Replicas may start together, and a migration may be long.
                await connection.execute("SET LOCAL lock_timeout = '10min'")
                await _lock(connection, "migrations")
            made = await connection.fetchval("SELECT to_regclass('migrations')")
            version = await connection.fetchval(migrations.VERSION_QUERY) if made else 0
            for script in migrations.pending(version or 0, "postgresql", read_only=self.read_only):
                await connection.execute(script)

    async def close(self) -> None:
        try:
            await asyncio.wait_for(self._pool.close(), PATIENCE)
        except _FAILURES:
            self._pool.terminate()

    @asynccontextmanager
    async def connection(self, seconds: float | None = QUERY_SECONDS) -> AsyncIterator[Any]:
        """One of the pool's connections, for so long at most."""
        with _as_store_errors():
            try:
                async with asyncio.timeout(seconds):
                    connection = await _connected(self._pool.acquire())
                    try:
                        yield connection
                    except asyncio.CancelledError:
                        connection.terminate()  # Asking a silent server to cancel would hang too.
                        raise
                    finally:
                        await self._pool.release(connection, timeout=PATIENCE)
            except TimeoutError:
                await self._pool.expire_connections()
                raise

    @asynccontextmanager
    async def begun(self, seconds: float | None = QUERY_SECONDS) -> AsyncIterator[Any]:
        """As `connection`, in a transaction that is committed on leaving."""
        async with self.connection(seconds) as connection:
            try:
                await connection.execute(self._begin)
                yield connection
                await connection.execute("COMMIT")
            except Exception:
                connection.terminate()  # Rolls back, and needs no answer.
                raise

    def _for_one_statement(self, seconds: float) -> AbstractAsyncContextManager[Any]:
        return self.begun(seconds) if self._pooler else self.connection(seconds)

    async def query(self, sql: str, /, *args: object) -> Rows:
        async with self._for_one_statement(QUERY_SECONDS) as connection:
            return await _fetch(connection, sql, args)

    async def scan(self, sql: str, /, *args: object) -> Rows:
        async with self._scans, self._for_one_statement(SCAN_SECONDS) as connection:
            return await _fetch(connection, sql, args)

    @asynccontextmanager
    async def transaction(self, *, durable: bool = True, lock: str | None = None) -> AsyncIterator[Query]:
        async def query(sql: str, /, *args: object) -> Rows:
            return await _fetch(connection, sql, args)

        async with self.begun() as connection:
            if lock:
                await _lock(connection, lock)
            yield query

    async def append(self, columns: Sequence[object], body: str) -> None:
        if not await self.query(_APPEND, *columns, body):
            raise StoreError("The head of the log's chain is missing from the database.")

    async def tidy(self) -> None:
        """After a bulk load, lets searches use the index at once. Autovacuum would get to it in the end."""
        with suppress(StoreError):
            async with self.connection(None) as connection:
                await connection.execute("VACUUM (ANALYZE) log, sessions, bindings, approvals")

    async def head(self) -> Link:
        rows = await self.query("SELECT n, hash FROM chain WHERE name = 'head'")
        if not rows:
            raise StoreError("The head of the log's chain is missing from the database.")
        return Link(*rows[0])


@contextmanager
def _as_store_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise StoreError("PostgreSQL didn't answer in time.") from None
    except _FAILURES as error:
        cause = str(error).partition("\n")[0].rstrip(".")  # Later lines may quote a row, and so a token.
        raise StoreError(f"PostgreSQL failed: {cause}.") from None


async def _connected(connecting: Awaitable[Any]) -> Any:
    try:
        return await connecting
    except (ValueError, OverflowError, IndexError):  # Their text may quote the password.
        raise StoreError(_BAD_URL) from None


async def _is_pooler(url: str, options: dict[str, Any]) -> bool:
    """A pooler greets a client with a process id of its own making."""
    with _as_store_errors():
        connection = await _connected(asyncpg.connect(url, statement_cache_size=0, **options))
        try:
            async with asyncio.timeout(QUERY_SECONDS):
                await connection.execute("BEGIN")
                made_up = connection.get_server_pid() != await connection.fetchval("SELECT pg_backend_pid()")
                await connection.execute("COMMIT")
                await connection.close()
        finally:
            connection.terminate()
    return bool(made_up)


async def _fetch(connection: Any, sql: str, args: Sequence[object]) -> Rows:
    rows: Rows = await connection.fetch(_numbered(sql), *args)
    return rows


@cache
def _numbered(sql: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


async def _lock(connection: Any, name: str) -> None:
    await connection.execute("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", f"sluicegate {name}")


async def _flush_commits(connection: Any) -> None:
    await connection.execute(_FLUSH_COMMITS.format(local="false"))


async def _keep_settings(connection: Any) -> None:
    """Takes the place of the pool's reset, which costs a round trip after every statement."""
