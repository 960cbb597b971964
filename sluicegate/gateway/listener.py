"""Serves /mcp/SERVER over Streamable HTTP. It keeps no MCP sessions, so agents carry on across a restart."""

import asyncio
import logging
import re
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types import INVALID_REQUEST, ErrorData
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from sluicegate.asgi import CONNECTIONS, serving
from sluicegate.enforcer import Caller, Enforcer
from sluicegate.enforcer.pins import mcp_of
from sluicegate.errors import OperatorError
from sluicegate.gateway.auth import AgentRequest, authenticate
from sluicegate.gateway.containers import leftovers, readiness
from sluicegate.gateway.elicitation import older_era
from sluicegate.gateway.fast_path.tool_calls import FastPath, replaying
from sluicegate.gateway.forwarding import Forwarder
from sluicegate.gateway.large_messages.agent_side import AgentBulk, may_be_large
from sluicegate.gateway.methods import AGENT_BULK, AGENT_REQUEST, Methods, refusal_error
from sluicegate.gateway.pool import Pool
from sluicegate.gateway.sandbox import bubblewrap
from sluicegate.gateway.transports.links import MAX_MESSAGE, Unreachable
from sluicegate.instance import Instance
from sluicegate.quotas import Quota, Share
from sluicegate.reasons import Reason, Refused
from sluicegate.settings import Address

_PATH = re.compile(r"/mcp/([A-Za-z0-9][A-Za-z0-9_.-]{0,63})/?")
_LOCAL_ORIGIN = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?|(?!https?:)[a-z][a-z0-9+.-]*://.*")
"""A page on this machine, or a desktop program's own scheme."""
_STATUS = {Reason.BAD_TOKEN: 401, Reason.UNKNOWN_SERVER: 404, Reason.TOO_LARGE: 413, Reason.RATE_LIMITED: 429}
_HELD, _HELD_BY_SESSION = 256 << 20, 96 << 20
"""Bytes of the large requests that are open."""
_OPEN_BY_SESSION = CONNECTIONS // 2
"""A connection that waits for an answer never makes room for another, so one session mustn't have them all."""

logger = logging.getLogger(__name__)


@asynccontextmanager
async def serve(instance: Instance) -> AsyncIterator[dict[str, Address]]:
    enforcer, settings = instance.enforcer, instance.settings
    assert settings.mcp is not None
    pool = Pool(enforcer, filter(None, [*instance.access.files, settings.tls_key or settings.tls_cert]))
    await _check_sandbox(enforcer, pool)
    await _check_containers(enforcer, pool)
    forwarder = Forwarder(enforcer, pool)
    server = Methods(instance, forwarder).server()
    manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=MAX_MESSAGE)
    app = _Authenticating(instance, FastPath(server, manager.handle_request))
    async with AsyncExitStack() as stack:
        stack.push_async_callback(pool.close)
        stack.callback(asyncio.create_task(pool.keep_swept()).cancel)
        await stack.enter_async_context(_apart(manager))
        yield {
            "mcp": await stack.enter_async_context(
                serving(app, settings.mcp, flag="mcp", drain=settings.drain, tls=instance.tls)
            )
        }


@asynccontextmanager
async def _apart(manager: StreamableHTTPSessionManager) -> AsyncIterator[None]:
    """In the caller's task, the manager's task group would wrap the caller's own exceptions in a group."""
    running, stopping = asyncio.Event(), asyncio.Event()

    async def run() -> None:
        async with manager.run():
            running.set()
            await stopping.wait()

    task = asyncio.create_task(run())
    try:
        await running.wait()
        yield
    finally:
        stopping.set()
        await task


async def _check_sandbox(enforcer: Enforcer, pool: Pool) -> None:
    confined = [name for name, each in enforcer.policy.rules.servers.items() if each.mcp and each.mcp.command]
    try:
        if confined:
            await asyncio.to_thread(bubblewrap.try_out, pool.off_limits(enforcer.policy))
    except Unreachable as error:
        raise OperatorError(f"The server {confined[0]} needs a sandbox, but {error}") from None


async def _check_containers(enforcer: Enforcer, pool: Pool) -> None:
    """A fault of one server's, such as a missing image, leaves the others running."""
    policy = enforcer.policy
    if not (servers := list(readiness.image_servers(policy.rules))):
        return
    try:
        engine = await readiness.working_engine()
    except Unreachable as error:
        raise OperatorError(f"The server {servers[0]} needs a container, but {error}") from None
    await asyncio.to_thread(leftovers.remove, engine, leftovers.owner_of(enforcer.settings.state))
    faults = await asyncio.to_thread(readiness.faults, engine, policy.rules, pool.off_limits(policy))
    for fault in faults:
        logger.warning("%s", fault)


class _Authenticating:
    """Lets a request through to the SDK once it is known whose it is, and for which server."""

    def __init__(self, instance: Instance, inner: ASGIApp) -> None:
        self._instance = instance
        self._enforcer = instance.enforcer
        self._inner = inner
        self._memory = Quota(_HELD, _HELD_BY_SESSION)
        self._open = Quota(sys.maxsize, _OPEN_BY_SESSION)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        sender = await self._sender(scope, headers)
        if isinstance(sender, Response):
            return await sender(scope, receive, send)
        owner = sender.session and sender.session.id
        seat, memory = Share(self._open, owner), Share(self._memory, owner)
        if not seat.take(1):
            message = f"The session has {_OPEN_BY_SESSION:,} requests open at the gateway."
            crowded = Refused(Reason.RATE_LIMITED, message, "Try again once some have been answered.")
            return await (await self._refusal(sender, scope, crowded))(scope, receive, send)
        bulk = AgentBulk(partial(self._enforcer.decoding.run, sender.server))
        scope, send = {**scope, AGENT_REQUEST: sender, AGENT_BULK: bulk}, bulk.sending(send)
        try:
            if may_be_large(headers):
                try:
                    receive = replaying(await bulk.read(Request(scope, receive), memory), receive)
                except ClientDisconnect:
                    return None
                except Refused as refused:
                    return await (await self._refusal(sender, scope, refused))(scope, receive, send)
            if headers.get("mcp-protocol-version") in MODERN_PROTOCOL_VERSIONS:
                return await self._inner(scope, receive, send)
            return await older_era.pass_on(self._enforcer, sender, self._inner, scope, receive, send)
        finally:
            seat.release()
            memory.release()
            bulk.clear()

    async def _sender(self, scope: Scope, headers: Headers) -> AgentRequest | Response:
        if not all(_LOCAL_ORIGIN.fullmatch(origin.lower()) for origin in headers.getlist("origin")):
            return _error(403, ErrorData(code=INVALID_REQUEST, message="Web pages may not use the gateway."))
        if (path := _PATH.fullmatch(scope["path"])) is None:
            return _error(404, ErrorData(code=INVALID_REQUEST, message="The gateway serves /mcp/SERVER."))
        sender = AgentRequest(path[1], Caller(*scope["client"]), None)
        try:
            session = await authenticate(self._instance, headers.getlist("authorization"))
            sender = AgentRequest(sender.server, sender.peer, session)
            await self._require_server(sender)
        except Exception as error:
            return await self._refusal(sender, scope, error)
        return sender

    async def _refusal(self, sender: AgentRequest, scope: Scope, error: Exception) -> Response:
        refusal = await self._enforcer.refuse(sender.who, "tool", f"{scope['method']} {scope['path']}", error)
        return _error(_STATUS.get(refusal.reason, 503), refusal_error(refusal).error)

    async def _require_server(self, sender: AgentRequest) -> None:
        """A session keeps the list of a server that has since left the rules."""
        if mcp_of(self._enforcer.policy, sender.server):
            return
        if not (sender.session and await self._enforcer.pins.shown_to(sender.session.id, sender.server)):
            fix = "Check the name in the URL, or ask the operator to give the server an mcp key."
            raise Refused(Reason.UNKNOWN_SERVER, "The gateway fronts no server of that name.", fix)


def _error(status: int, error: ErrorData) -> Response:
    body = {"jsonrpc": "2.0", "id": None, "error": error.model_dump(mode="json", exclude_none=True)}
    return JSONResponse(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
