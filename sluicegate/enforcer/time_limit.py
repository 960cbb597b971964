"""A time limit for work that seldom waits, and for which a timer would cost more than much of the work."""

import asyncio
import types
from collections.abc import Coroutine, Generator
from typing import Any


async def within[T](seconds: float, work: Coroutine[Any, Any, T]) -> T:
    """As under `asyncio.timeout`, except that the time counts from its first wait."""
    try:
        awaited = work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    async with asyncio.timeout(seconds):
        return await _rest_of(work, awaited)


@types.coroutine
def _rest_of[T](work: Coroutine[Any, Any, T], awaited: object) -> Generator[object, None, T]:
    """What `await` does, for a coroutine that has begun."""
    try:
        while True:
            try:
                yield awaited
            except BaseException as error:
                awaited = work.throw(error)
            else:
                awaited = work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
