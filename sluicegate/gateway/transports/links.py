"""What the ways of reaching a server have in common."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import NamedTuple, Protocol

from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, ErrorData

from sluicegate.gateway.large_messages.json_text import OffLoop
from sluicegate.gateway.salvage import Faults
from sluicegate.reasons import Refused

MAX_MESSAGE = 32 * 1024 * 1024
"""Bytes in one request or result."""
TOO_LONG = f"its answer is larger than {MAX_MESSAGE >> 20} MB"
SESSION_LOST = "it no longer knows the gateway's session"
GARBLED = "its answer isn't valid MCP"


class Unreachable(Exception):
    """The text says why, for the operator. It quotes nothing from a call."""

    def __init__(self, cause: str, fix: str | None = None) -> None:
        super().__init__(cause)
        self.fix = fix
        """What the agent is told to do, if the cause suggests anything."""


class BadAnswer(Unreachable):
    """The server has finished with the request, and its process or connection can go on."""


class Closed(Unreachable):
    """The process or the connection has ended before the answer came."""


class Forgotten(Closed):
    """The server has lost this connection's session, as after a restart, or can't be dialled. So it didn't act."""


class HttpFailure(Unreachable):
    def __init__(self, status: int, cause: str, fix: str | None) -> None:
        super().__init__(cause, fix)
        self.status = status


class Rejected(MCPError):
    """An HTTP answer with no result in it. That is how many servers say that they lack a method or a next page.

    So the handshake and the lists read it as the server's own error. Anything else fails with `fault`.
    """

    def __init__(self, fault: Unreachable | Refused, error: ErrorData | None = None) -> None:
        error = error or ErrorData(code=INTERNAL_ERROR, message="No result")
        super().__init__(error.code, error.message, error.data)
        self.fault = fault


class Outgoing(NamedTuple):
    body: bytes
    """JSON on one line, with the line's end."""
    headers: Mapping[str, str]
    method: str | None
    is_request: bool


type Take = Callable[[bytes], Awaitable[bool]]
"""Is given each message that a server sends, unread. True means that it has settled the request that was sent."""


class Channel(Protocol):
    """An open link. It carries bytes, and raises Unreachable, Refused or MCPError."""

    async def send(self, message: Outgoing, take: Take) -> None:
        """`take` is for what comes back as the HTTP answer to this very message."""

    async def listen(self, take: Take) -> None:
        """Passes on all else that the server sends, until it has gone."""


class Link(ABC):
    """One session's way to one server."""

    broken = False
    """The server has gone, so that no further request is worth sending."""
    ended_for: str | None = None
    """Why the gateway ended the server, for the operator."""

    off_loop: OffLoop = staticmethod(asyncio.to_thread)  # type: ignore[assignment, arg-type]
    """Runs the work on its large messages."""

    keeps_state = True
    """The server could remember something from one call over this link to the next."""

    @cached_property
    def faults(self) -> Faults:
        return Faults()

    @abstractmethod
    def open(self) -> AbstractAsyncContextManager[Channel]: ...

    def fall_back(self) -> bool:
        """After a failed start: turns to an older transport, if the failure suggests one."""
        return False

    def last_words(self) -> str:
        """What may explain why the server didn't start."""
        return ""
