"""Long work in short steps, so that an event loop can serve others in between."""

import asyncio
import time
from collections.abc import Generator

type Work[T] = Generator[None, None, T]
"""It yields after each step of bounded length, and returns its result."""

_TURN_SECONDS = 0.0005
"""Another request needs dozens of rounds of the loop, and waits this long in each."""


def finished[T](work: Work[T]) -> T:
    """With no pause: for a short text, or on a thread."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result


class Pace:
    """Use one for all the pieces of a body, so that many short pieces of work add up to a pause too."""

    def __init__(self) -> None:
        self._worked = 0.0

    async def finished[T](self, work: Work[T]) -> T:
        while True:
            began = time.monotonic()
            try:
                next(work)
            except StopIteration as end:
                result: T = end.value
                return result
            finally:
                self._worked += time.monotonic() - began
            if self._worked > _TURN_SECONDS:
                self._worked = 0
                await asyncio.sleep(0)
