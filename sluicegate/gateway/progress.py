"""Step 8 for a call: nothing that a server says reaches the agent until the session is labelled."""

import asyncio
from typing import Any

from mcp.shared.dispatcher import ProgressFnT

from secrets_broker.scrubbing import Scrubber
from sluicegate.enforcer.permits import Permit

type Progress = ProgressFnT

_MAX_WAITING_NOTICES = 64


def scrubbed(value: Any, scrubber: Scrubber, texts: list[str] | None = None) -> Any:
    """A copy of a JSON value with its secrets masked. Its strings are added to `texts`."""
    if isinstance(value, dict):
        return {scrubbed(key, scrubber, texts): scrubbed(item, scrubber, texts) for key, item in value.items()}
    if isinstance(value, list):
        return [scrubbed(item, scrubber, texts) for item in value]
    if not isinstance(value, str):
        return value
    if texts is not None:
        texts.append(value)
    return scrubber.text(value)


class Outlet:
    """Lets one call's progress and its outcome out in the order in which they came."""

    def __init__(self, permit: Permit, progress: Progress | None) -> None:
        self._permit = permit
        self._scan = permit.scan()
        self._tell = progress
        self._turn = asyncio.Lock()
        self._waiting = 0
        self.progress: Progress | None = self._progress if progress else None

    async def release(self, message: dict[str, Any]) -> dict[str, Any]:
        await self._permit.label()
        scrubber = self._permit.enforcer.credentials.scrubber
        if self._scan is None:
            return message if scrubber.empty else scrubbed(message, scrubber)
        # Structured content usually repeats the text. As a view of its own, what is in both counts once.
        structured, rest = list[str](), list[str]()
        clean = {
            key: scrubbed(value, scrubber, structured if key == "structuredContent" else rest)
            for key, value in message.items()
        }
        for scan, texts in ((self._scan, rest), (self._permit.scan(), structured)):
            if scan and texts:
                await scan("\n".join(texts).encode(errors="replace"))
        return clean

    async def caught_up(self) -> None:
        async with self._turn:
            pass

    async def _progress(self, progress: float, total: float | None, message: str | None) -> None:
        if self._tell is None or self._waiting >= _MAX_WAITING_NOTICES:
            return
        self._waiting += 1
        try:
            async with self._turn:
                await self._tell(progress, total, (await self.release({"message": message}))["message"])
        finally:
            self._waiting -= 1
