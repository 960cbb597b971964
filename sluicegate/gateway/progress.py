"""Passes a call's progress on to its agent, in the order in which it came and before the call's outcome."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp.shared.dispatcher import ProgressFnT

from sluicegate.enforcer import Permit

type Progress = ProgressFnT

_MAX_WAITING_NOTICES = 64


class ProgressQueue:
    """Each report puts off the deadline. `tell` is None if the agent asked for none."""

    def __init__(self, permit: Permit, tell: Progress | None, deadline: float) -> None:
        self.reported = self.overdue = False
        self._permit = permit
        self._tell = tell
        self._deadline = deadline
        self._timer: asyncio.Timeout | None = None
        self._turn = asyncio.Lock()
        self._waiting = 0

    @asynccontextmanager
    async def expected(self) -> AsyncIterator[None]:
        """Raises TimeoutError if the deadline passes with no report."""
        try:
            async with asyncio.timeout(self._deadline) as self._timer:
                yield
        except TimeoutError:
            self.overdue = True
            raise
        finally:
            self._timer = None

    async def __call__(self, progress: float, total: float | None, message: str | None) -> None:
        self.reported = True
        if self._timer and not self._timer.expired():
            self._timer.reschedule(asyncio.get_running_loop().time() + self._deadline)
        if self._tell is None or self._waiting >= _MAX_WAITING_NOTICES or not math.isfinite(progress + (total or 0)):
            return
        self._waiting += 1
        try:
            async with self._turn:
                await self._tell(progress, total, (await self._permit.release_json({"message": message}))["message"])
        finally:
            self._waiting -= 1

    async def caught_up(self) -> None:
        async with self._turn:
            pass
