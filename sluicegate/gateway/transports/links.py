"""What the ways of reaching a server have in common."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cached_property
from typing import Any

from sluicegate.gateway.large_messages.json_text import OffLoop
from sluicegate.gateway.salvage import Faults

MAX_MESSAGE = 32 * 1024 * 1024
"""Bytes in one request or result."""

type Streams = tuple[Any, Any]
"""The read and write streams that the SDK's client takes."""


class Unreachable(Exception):
    """The text says why, for the operator. It quotes nothing from a call."""

    def __init__(self, cause: str, fix: str | None = None) -> None:
        super().__init__(cause)
        self.fix = fix
        """What the agent is told to do, if the cause suggests anything."""


class BadAnswer(Unreachable):
    """The server has finished with the request, and its process or connection can go on."""


class HttpFailure(Unreachable):
    def __init__(self, status: int, cause: str, fix: str | None) -> None:
        super().__init__(cause, fix)
        self.status = status


class Link(ABC):
    """One session's way to one server."""

    broken = False
    """The server has gone, so that no further request is worth sending."""
    ended_for: str | None = None
    """Why the gateway ended the server, for the operator."""
    keeps_state = True
    """The server could remember something from one call over this link to the next."""

    off_loop: OffLoop = staticmethod(asyncio.to_thread)  # type: ignore[assignment, arg-type]
    """Runs the work on its large messages."""

    @cached_property
    def faults(self) -> Faults:
        return Faults()

    @abstractmethod
    def open(self) -> AbstractAsyncContextManager[Streams]: ...

    @asynccontextmanager
    async def exchange(self, scopes: Sequence[str], *, modern: bool) -> AsyncIterator[None]:
        """Stands around the requests of one call."""
        yield

    def fall_back(self) -> bool:
        """After a failed start: turns to an older transport, if the failure suggests one."""
        return False

    def last_words(self) -> str:
        """What may explain why the server didn't start."""
        return ""
