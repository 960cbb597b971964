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
from sluicegate.gateway.connection import Connection, Forgotten
from sluicegate.gateway.pool import Pool
from sluicegate.gateway.progress import Progress, ProgressQueue
from sluicegate.gateway.transports.links import Unreachable
from sluicegate.policy.actions import Call
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.start_up import starts_online
from sluicegate.reasons import Reason, Refused

type Result = dict[str, Any]
type Request = Callable[[Client, Progress | None], Awaitable[Result]]

_MAY_HAVE_ACTED = "It may have acted all the same, so check before you repeat a write or a send."

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PendingCall:
    session: Session
    server: str
    call: Call
    request: Request
    progress: Progress | None


class Forwarder:
    def __init__(self, enforcer: Enforcer, pool: Pool) -> None:
        self._enforcer = enforcer
        self._pool = pool
        self._pins = enforcer.pins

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
        return await self._pins.show(session.id, server, surface) if session else surface

    async def forward(self, pending: PendingCall) -> Result | ErrorData | Refusal:
        """The server is started before the call opens, so that its start-up traffic isn't the call's."""
        session, server = pending.session, pending.server
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(self._ready(session, server))
                await self._pins.require_listed(self._enforcer.policy, server, pending.call)
            except Exception as error:
                return await self._enforcer.refuse(Agent(session.id, server), *summary(pending.call), error)
            outcome = await stack.enter_async_context(self._enforcer.call(session.id, server, pending.call))
            if isinstance(outcome, Refusal):
                return outcome
            try:
                return await self._carry_out(pending, outcome)
            except Exception as error:
                return await outcome.fail(error)

    async def _carry_out(self, pending: PendingCall, permit: Permit) -> Result | ErrorData:
        try:
            try:
                result = await self._ask(pending, permit)
            except Forgotten:
                result = await self._ask(pending, permit)
        except MCPError as error:
            return ErrorData.model_validate(await permit.release_json(error.error.model_dump(mode="json")))
        except Unreachable as error:
            message = "The server failed during the call."
            raise Refused(Reason.UPSTREAM_FAILED, message, _MAY_HAVE_ACTED, detail=str(error)) from None
        return await permit.release_json(result)

    async def _ask(self, pending: PendingCall, permit: Permit) -> Result:
        """While the call waited for its turn or for a person, the server may have died."""
        mcp = mcp_of(self._enforcer.policy, pending.server)
        tool = permit.rule if isinstance(permit.rule, Tool) else Tool()
        progress = ProgressQueue(permit, pending.progress) if pending.progress else None
        deadline = tool.deadline or (mcp.deadline if mcp else 0)

        async def request(client: Client) -> Result:
            self._enforcer.workloads.about_to_call(pending.server, pending.session.id)
            result = await pending.request(client, progress)
            if progress:
                await progress.caught_up()
            return result

        async with self._ready(pending.session, pending.server, permit.pin) as connection:
            connection.called = True
            try:
                return await connection.ask(request, tool.scopes, deadline)
            except TimeoutError:
                self._pool.discard(connection)
                message = f"The server didn't answer within {deadline:g} s."
                raise Refused(Reason.TOO_SLOW, message, _MAY_HAVE_ACTED, permit.entry.rule) from None
            except Unreachable:
                self._pool.discard(connection)
                raise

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
                        before, seen = connection.seen, await connection.describe()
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
        fix = "Try again later, or give the operator this decision's id, which records the cause."
        return Refused(Reason.UPSTREAM_FAILED, "The server can't be started or reached.", fix, origin, cause)
