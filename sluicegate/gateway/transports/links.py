"""What the ways of reaching a server have in common."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

MAX_MESSAGE = 32 * 1024 * 1024
"""Bytes in one request or result."""

type Streams = tuple[Any, Any]
"""The read and write streams that the SDK's client takes."""


class Unreachable(Exception):
    """The text says why, for the operator. It quotes nothing from a call."""


class Link(ABC):
    """One session's way to one server."""

    broken = False
    """The server has gone, so that no further request is worth sending."""
    ended_for: str | None = None
    """Why the gateway ended the server, for the operator."""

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
