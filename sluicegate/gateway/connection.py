"""One session's live client of one server. It has a task of its own, so that its faults end nothing else."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, cast

import mcp_types as types
from mcp import Client
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError

from sluicegate.enforcer.pins import Surface
from sluicegate.gateway.roots import roots_of
from sluicegate.gateway.surfaces import describe
from sluicegate.gateway.transports.dispatcher import Dispatcher
from sluicegate.gateway.transports.http_requests import SCOPES
from sluicegate.gateway.transports.links import GARBLED, BadAnswer, Forgotten, HttpFailure, Link, Rejected, Unreachable
from sluicegate.policy.models.mcp import Mcp
from sluicegate.reasons import Refused

type TakeTurn = Callable[[asyncio.Event], Awaitable[None]]
"""Waits until a process may start. The event is set once it has started or failed."""

_CLIENT = types.Implementation(name="sluicegate", version="1")
_RECHECK_SECONDS = 60
_CLOSING_SECONDS = 10
_PING_SECONDS = 10

# The SDK's client logs what it couldn't read, which may quote a call's data. Each fault gets a decision instead.
for _name in ("client", "mcp.client", "mcp.shared"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Connection:
    def __init__(self, link: Link, mcp: Mcp, *, legacy: bool = False, take_turn: TakeTurn | None = None) -> None:
        self.mcp = mcp
        self.legacy = legacy
        """The server is known to die when it is asked for the newer protocol."""
        self.held_to: str | None = None
        """The digest of the pin that it was last found to match."""
        self.seen: Surface | None = None
        """What it last listed."""
        self.called = False
        """It has been sent a call."""
        self.restart_untold = False
        """It has taken the place of one that had had calls, and the agent doesn't know yet."""
        self.faults = link.faults
        self.announced_change = False
        self._link = link
        self._recheck_at = 0.0
        self._client: Client | None = None
        self._fault: Exception = Unreachable("it was ended")
        self._settled = asyncio.Event()
        self._closing = asyncio.Event()
        self.task = asyncio.create_task(self._run(take_turn), context=contextvars.Context())

    @property
    def alive(self) -> bool:
        return not ((self._client and self._link.broken) or self._closing.is_set() or self.task.done())

    @property
    def keeps_state(self) -> bool:
        return self._link.keeps_state

    @property
    def due_for_check(self) -> bool:
        return self.held_to is None or time.monotonic() >= self._recheck_at

    def close(self) -> None:
        """`task` is done once its process has gone."""
        if not self._closing.is_set():
            self._closing.set()
            asyncio.get_running_loop().call_later(_CLOSING_SECONDS if self._client else 0, self.task.cancel)

    async def describe(self, pinned: Surface | None = None) -> Surface:
        await self._started()
        self._recheck_at, self.announced_change = time.monotonic() + _RECHECK_SECONDS, False
        try:
            lists = partial(describe, mcp=self.mcp, faults=self.faults, pinned=self.seen or pinned)
            self.seen = await self.ask(lists, (), self.mcp.deadline)
            return self.seen
        except BaseException as error:
            self._recheck_at = 0
            if isinstance(error, MCPError):
                raise Unreachable(f"it answered a request for its lists with the error {error.code}") from None
            raise

    async def ask[T](self, request: Callable[[Client], Awaitable[T]], scopes: Sequence[str], deadline: float) -> T:
        """An MCPError is the server's own answer. Other faults are Unreachable, TimeoutError or Refused."""
        client = await self._started()
        outer = SCOPES.set(scopes)
        try:
            async with asyncio.timeout(deadline):
                return await request(client)
        except Rejected as rejected:
            fault = rejected.fault
        except MCPError as error:
            if error.code == types.PARSE_ERROR:
                raise BadAnswer(GARBLED) from None
            raise
        except (ValidationError, RuntimeError):
            raise BadAnswer(GARBLED) from None
        finally:
            SCOPES.reset(outer)
        raise await self._after(fault, client) if isinstance(fault, HttpFailure) and self.keeps_state else fault

    async def _after(self, failure: HttpFailure, client: Client) -> Unreachable:
        """A ping tells whether the session has survived. Many servers answer 400 to one that they don't know."""
        try:
            async with asyncio.timeout(_PING_SECONDS):
                await client.session.send_ping()
        except Rejected as again:
            lost = isinstance(again.fault, HttpFailure) and failure.status == again.fault.status == 400
            return Forgotten(str(failure)) if lost else failure
        except (Unreachable, TimeoutError, Refused, ValidationError):
            return failure
        except MCPError:
            pass  # It has no ping, but it knows the session.
        return BadAnswer(str(failure), failure.fix)

    async def _started(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise self._fault
        return self._client

    async def _run(self, take_turn: TakeTurn | None) -> None:
        """Older SDKs' servers exit when the first request isn't initialize, so those get a second start."""
        legacy = self.legacy or self.mcp.legacy or self.mcp.sse
        try:
            if take_turn:
                await take_turn(self._settled)
            if await self._connect(legacy=legacy):
                return
            if self._link.fall_back():
                await self._connect(legacy=True)
            elif self._link.broken and not legacy:
                self._link.broken, self.legacy = False, True
                await self._connect(legacy=True)
        finally:
            self._settled.set()

    async def _connect(self, *, legacy: bool) -> bool:
        """Lasts until the connection is over, and says whether the server had started."""
        mcp, started = self.mcp, False
        limit = mcp.deadline if mcp.url else mcp.startup
        try:
            async with AsyncExitStack() as stack:
                starting = await stack.enter_async_context(asyncio.timeout(limit))
                channel = await stack.enter_async_context(self._link.open())
                dispatcher = Dispatcher(self._link, channel, self._note_change)
                client = await stack.enter_async_context(self._new_client(dispatcher, legacy=legacy))
                starting.reschedule(None)
                dispatcher.version = client.protocol_version
                self._client, started = client, True
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            error = _first(error)
            error = error.fault if isinstance(error, Rejected) else error
            cause = f"it didn't start within {limit:g} s" if isinstance(error, TimeoutError) else _cause(error)
            # Once it has had calls, what it printed may quote them.
            said = "" if started else self._link.last_words()
            self._fault = error if isinstance(error, Refused) else Unreachable(said or cause)
        finally:
            self._client = None
            self.legacy &= started
        return started

    def _new_client(self, dispatcher: Dispatcher, *, legacy: bool) -> Client:
        """The SDK's ClientSession takes a dispatcher, but its Client has no argument for one."""

        async def connect(*_: object) -> Any:
            return dispatcher

        async def roots(context: object) -> types.ListRootsResult:
            return roots_of(self.mcp)

        client = Client(
            cast(Any, dispatcher),
            mode="legacy" if legacy else "auto",
            client_info=_CLIENT,
            list_roots_callback=roots if self.mcp.share or self.mcp.share_writable else None,
            cache=None,
            validate_tool_results=False,
        )
        client._connect = connect  # noqa: SLF001
        return client

    def _note_change(self) -> None:
        self._recheck_at, self.announced_change = 0, True


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


def _cause(error: Exception) -> str:
    if isinstance(error, MCPError):
        return f"it answered the handshake with the error {error.code}"
    if isinstance(error, ValidationError):
        return GARBLED
    return str(error) or type(error).__name__
