"""Passes a call's progress on to its agent, in the order in which it came and before the call's outcome."""

import asyncio

from mcp.shared.dispatcher import ProgressFnT

from sluicegate.enforcer import Permit

type Progress = ProgressFnT

_MAX_WAITING_NOTICES = 64


class ProgressQueue:
    def __init__(self, permit: Permit, tell: Progress) -> None:
        self._permit = permit
        self._tell = tell
        self._turn = asyncio.Lock()
        self._waiting = 0

    async def __call__(self, progress: float, total: float | None, message: str | None) -> None:
        if self._waiting >= _MAX_WAITING_NOTICES:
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
