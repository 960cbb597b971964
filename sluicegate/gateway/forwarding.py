"""Takes one call to its server and back: the pin, the enforcer's verdict, the request, and the release."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp_types import ErrorData

from session_tagging import Session
from sluicegate.enforcer import Agent, Enforcer, Permit, Refusal, summary
from sluicegate.enforcer.pins import Surface, mcp_of, shown_keys
from sluicegate.gateway.connection import Connection
from sluicegate.gateway.pool import Pool
from sluicegate.gateway.progress import Progress, ProgressQueue
from sluicegate.gateway.salvage import Faults
from sluicegate.gateway.transports.links import BadAnswer, Forgotten, Unreachable
from sluicegate.policy.actions import Call
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.provenance import opening
from sluicegate.policy.start_up import starts_online
from sluicegate.reasons import Reason, Refused

type Result = dict[str, Any]
type Request = Callable[[Client, Progress | None, Surface], Awaitable[Result]]
"""It is also given what the server has listed to that client."""

_MAY_HAVE_ACTED = "It may have acted all the same, so check before you repeat a write or a send."
_RESTARTED = (
    "[Sluicegate: this server was restarted before this call. Whatever it held in memory from your earlier calls, "
    "such as open pages or a sign-in, is gone.]"
)
_MAX_TOLD = 4096

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PendingCall:
    session: Session
    server: str
    call: Call
    request: Request
    progress: Progress | None
    hold: bool = True
    """Whether it waits for the queue, as approvals.hold says."""


class Forwarder:
    def __init__(self, enforcer: Enforcer, pool: Pool) -> None:
        self._enforcer = enforcer
        self._pool = pool
        self._pins = enforcer.pins
        self._told: set[tuple[str, str]] = set()

    async def surface(self, session: Session | None, server: str) -> Surface:
        """What that session is shown of the server. A halted server keeps its list: only its calls are refused."""
        if session and (shown := await self._pins.shown_to(session.id, server)):
            return shown
        policy = self._enforcer.policy
        pinned = (await self._pins.readable(policy, server)).pinned
        if pinned is None:
            async with self._ready(session, server):
                pinned = await self._pins.require(policy, server)
        assert pinned is not None
        surface = pinned.only(shown_keys(policy, server))
        if opening.hides(policy.rules, server):
            tools = [tool for tool in surface.content["tools"] if tool["name"] != opening.OPEN]
            surface = Surface(surface.content | {"tools": [*tools, opening.LISTING]})
        return await self._pins.show(session.id, server, surface) if session else surface

    async def forward(self, pending: PendingCall) -> Result | ErrorData | Refusal:
        """The server is started before the call opens, so that its start-up traffic isn't the call's."""
        session, server, call = pending.session, pending.server, pending.call
        if (call.kind, call.name) == ("tool", opening.OPEN) and opening.hides(self._enforcer.policy.rules, server):
            return await self._enforcer.open_hidden(session.id, server, call)
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(self._ready(session, server))
                await self._pins.require_listed(self._enforcer.policy, server, pending.call)
            except Exception as error:
                return await self._enforcer.refuse(Agent(session.id, server), *summary(pending.call), error)
            outcome = await stack.enter_async_context(
                self._enforcer.call(session.id, server, pending.call, hold=pending.hold)
            )
            if isinstance(outcome, Refusal):
                return outcome
            stack.callback(self._enforcer.journal.ended, outcome.entry)
            try:
                return await self._carry_out(pending, outcome)
            except Exception as error:
                return await outcome.fail(error)

    async def tell_operator(self, server: str, faults: Faults) -> None:
        """Of each fault once, since a server repeats them in every process."""
        for fault in faults.take():
            if (server, fault) not in self._told and len(self._told) < _MAX_TOLD:
                self._told.add((server, fault))
                logger.warning("%s: %s", server, text := self._enforcer.masked(fault))
                await self._enforcer.journal.try_note(text, server=server)

    async def _carry_out(self, pending: PendingCall, permit: Permit) -> Result | ErrorData:
        try:
            try:
                connection, answer = await self._ask(pending, permit)
            except Forgotten:
                connection, answer = await self._ask(pending, permit)
        except Unreachable as error:
            message = "The server failed during the call."
            fix = "It didn't act, so try again later." if isinstance(error, Forgotten) else _MAY_HAVE_ACTED
            raise Refused(Reason.UPSTREAM_FAILED, message, error.fix or fix, detail=str(error)) from None
        failed = isinstance(answer, ErrorData)
        await permit.answered(None if isinstance(answer, ErrorData) else answer)
        result = await permit.release_json(answer.model_dump(mode="json") if isinstance(answer, ErrorData) else answer)
        if connection.restart_untold and pending.call.kind == "tool":
            connection.restart_untold = False
            if failed:
                result["message"] += f"\n{_RESTARTED}"
            else:
                result["content"] = [*result["content"], {"type": "text", "text": _RESTARTED}]
        self._enforcer.journal.ended(permit.entry, result)
        return ErrorData.model_validate(result) if failed else result

    async def _ask(self, pending: PendingCall, permit: Permit) -> tuple[Connection, Result | ErrorData]:
        """While the call waited for its turn or for a person, the server may have died."""
        tool = permit.rule if isinstance(permit.rule, Tool) else Tool()
        async with self._ready(pending.session, pending.server, permit.pin) as connection:
            mcp = mcp_of(self._enforcer.policy, pending.server) or connection.mcp
            deadline = tool.deadline or mcp.deadline
            longest = max(mcp.longest_call, deadline)
            progress = ProgressQueue(permit, pending.progress, deadline)

            async def request(client: Client) -> Result:
                self._enforcer.workloads.about_to_call(pending.server, pending.session.id)
                assert connection.seen is not None
                async with progress.expected():
                    result = await pending.request(client, progress, connection.seen)
                await progress.caught_up()
                return result

            await self._note_use(pending, connection)
            try:
                return connection, await connection.ask(request, tool.scopes, longest)
            except MCPError as error:
                return connection, error.error
            except TimeoutError:
                self._pool.discard(connection)
                message = f"The server didn't answer within {deadline:g} s, its deadline."
                if progress.reported and not progress.overdue:
                    message = f"The server reported progress, but didn't finish within {longest:g} s, its longest_call."
                fix = f"{_MAY_HAVE_ACTED} If it needs longer, ask the operator to raise the tool's deadline."
                raise Refused(Reason.TOO_SLOW, message, fix, permit.entry.rule) from None
            except Unreachable as error:
                if not isinstance(error, BadAnswer):
                    self._pool.discard(connection)
                raise
            finally:
                await self.tell_operator(pending.server, connection.faults)

    async def _note_use(self, pending: PendingCall, connection: Connection) -> None:
        session, server = pending.session.id, pending.server
        first, connection.called = not connection.called, True
        if first and connection.keeps_state and not await self._enforcer.sessions.first_use(session, server):
            connection.restart_untold = True
            await self._enforcer.journal.try_note("started afresh for this session", sessions=[session], server=server)

    @asynccontextmanager
    async def _ready(self, session: Session | None, server: str, pin: str | None = None) -> AsyncIterator[Connection]:
        """A running server that matches its pin, whose digest is looked up unless it is given. Raises Refused."""
        policy = self._enforcer.policy
        if (mcp := mcp_of(policy, server)) is None:
            raise Refused(Reason.UNKNOWN_SERVER, "The rules no longer have this server.", "Ask the operator for it.")
        if pin is None and (pinned := await self._pins.require(policy, server)):
            pin = pinned.digest
        for retry in (True, False):
            with self._pool.lease(policy, server, session, pin) as connection:
                known = connection.held_to is not None
                # Its start-up routes have closed, so only a new process could list its tools.
                cannot_list = connection.called and starts_online(policy.rules, server)
                if cannot_list and connection.announced_change and retry:
                    self._pool.discard(connection)
                    continue
                try:
                    if connection.due_for_check and not cannot_list:
                        pinned = (await self._pins.readable(policy, server)).pinned
                        before, seen = connection.seen, await connection.describe(pinned)
                        await self.tell_operator(server, connection.faults)
                        connection.held_to = (await self._pins.see(policy, server, seen, before)).digest
                except (Unreachable, TimeoutError) as error:
                    self._pool.discard(connection)
                    if known and retry and isinstance(error, Unreachable):
                        continue  # It may only have been restarted since the last call.
                    raise self._down(server, mcp.origin, str(error) or "it didn't list its tools in time") from None
                except Refused:
                    self._pool.discard(connection)
                    raise
                yield connection
                return

    def _down(self, server: str, origin: str, cause: str) -> Refused:
        cause = self._enforcer.masked(cause)
        logger.warning("The server %s can't be used: %s", server, cause)
        fix = f"Try again later, or ask the operator to run `sluicegate doctor {server}`, which gives the cause."
        return Refused(Reason.UPSTREAM_FAILED, "The server can't be started or reached.", fix, origin, cause)
