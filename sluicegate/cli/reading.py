"""How a command reads the store: directly, so that it works whether or not the instance is running."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from sluicegate.errors import OperatorError
from sluicegate.store import Store, StoreError, open_store


def read_store[T](state: Path, url: str | None, read: Callable[[Store], Awaitable[T]]) -> T:
    async def run() -> T:
        store = await open_store(state, url, read_only=True)
        try:
            return await read(store)
        except StoreError as error:
            raise OperatorError(str(error)) from None
        finally:
            await store.close()

    return asyncio.run(run())
