"""How a command reads the store: directly, so that it works whether or not the instance is running."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any

from sluicegate.cli import remote
from sluicegate.errors import OperatorError
from sluicegate.store import LogReader, Store, StoreError, open_store


def read_log[T](state: Path, url: str | None, read: Callable[[LogReader], Awaitable[T]]) -> T:
    """With --url, through that instance's admin API."""
    if remote.instance() is None:
        return read_store(state, url, read)
    from sluicegate.cli.remote_log import RemoteLog

    async def run() -> T:
        return await read(RemoteLog(state))

    return _run(run)


def read_store[T](state: Path, url: str | None, read: Callable[[Store], Awaitable[T]]) -> T:
    async def run() -> T:
        store = await open_store(state, url, read_only=True)
        try:
            return await read(store)
        finally:
            await store.close()

    return _run(run)


def _run[T](run: Callable[[], Coroutine[Any, Any, T]]) -> T:
    try:
        return asyncio.run(run())
    except StoreError as error:
        raise OperatorError(str(error)) from None
