"""The MCP methods that agents may use. One that isn't here isn't advertised, and never reaches a server."""

from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
import mcp_types as types
from mcp import Client
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import validate_mcp_param_headers
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, ValidationError

from sluicegate.enforcer import Question, Refusal, summary
from sluicegate.enforcer.pins import Surface
from sluicegate.gateway.auth import AgentRequest, session_of
from sluicegate.gateway.elicitation.asking import call_asking, input_required
from sluicegate.gateway.forwarding import Forwarder, PendingCall, Result
from sluicegate.gateway.large_messages.agent_side import AgentBulk, Arguments, checked
from sluicegate.gateway.large_messages.server_side import ServerBulk, dumped
from sluicegate.gateway.progress import Progress
from sluicegate.gateway.salvage import ENVELOPE, Faults, salvaged_in_steps
from sluicegate.gateway.surfaces import every_page
from sluicegate.instance import Instance
from sluicegate.policy.actions import Call
from sluicegate.reasons import Refused

type Context = ServerRequestContext[Any, Any]
type Ask = Callable[[Client, Progress | None, Surface], Awaitable[BaseModel | Result]]

AGENT_REQUEST = "sluicegate.sender"
"""Where the listener leaves the AgentRequest in a request's ASGI scope."""
AGENT_BULK = "sluicegate.bulk"
"""And where it leaves the AgentBulk."""
REFUSED = 403
"""The JSON-RPC code of a refusal, for methods that have no isError."""
REFUSAL_KEY = "sluicegate/refusal"

_CANCELLED = -32800
_CAPABILITIES = {"tools": "tools", "prompts": "prompts", "resourceTemplates": "resources"}


class Methods:
    def __init__(self, instance: Instance, forwarder: Forwarder) -> None:
        self._instance = instance
        self._enforcer = instance.enforcer
        self._forwarder = forwarder
        self._open: dict[tuple[object, ...], anyio.CancelScope] = {}

    def server(self) -> Server[Any]:
        # Left to itself the SDK would list the tools at every call, to check headers that _call_tool checks.
        server: Server[Any] = Server("sluicegate", version=version("sluicegate"), get_tool_input_schema=lambda _: None)
        handlers: list[tuple[str, type[BaseModel], Callable[[Context, Any], Awaitable[HandlerResult]]]] = [
            ("tools/list", types.PaginatedRequestParams, self._lister("tools")),
            ("prompts/list", types.PaginatedRequestParams, self._lister("prompts")),
            ("resources/templates/list", types.PaginatedRequestParams, self._lister("resourceTemplates")),
            ("resources/list", types.PaginatedRequestParams, self._list_resources),
            ("tools/call", types.CallToolRequestParams, self._call_tool),
            ("prompts/get", types.GetPromptRequestParams, self._get_prompt),
            ("resources/read", types.ReadResourceRequestParams, self._read_resource),
        ]
        for method, params, handler in handlers:
            server.add_request_handler(method, params, handler)
        # This also drops the SDK's tracing, which would pass the agent's trace context on to servers.
        server.middleware = [self._cancelling, self._introducing]
        return server

    async def _introducing(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        result = await call_next(ctx)
        if ctx.method not in ("initialize", "server/discover") or not isinstance(result, dict):
            return result
        content = (await self._surface(ctx)).content
        result["capabilities"] = {name: {} for key, name in _CAPABILITIES.items() if key in content}
        return result | ({"instructions": content["instructions"]} if "instructions" in content else {})

    async def _cancelling(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """The older era cancels by a request of its own, which the SDK can't match up when it keeps no sessions."""
        if _is_modern(ctx):
            return await call_next(ctx)
        sender = _sender(ctx)
        client = (sender.session and sender.session.id, sender.server, _headers(ctx).get("mcp-session-id"))
        if ctx.method == "notifications/cancelled":
            if scope := self._open.get((*client, str((ctx.params or {}).get("requestId")))):
                scope.cancel()
            return None
        key = (*client, str(ctx.request_id))
        with anyio.CancelScope() as self._open[key]:
            try:
                return await call_next(ctx)
            finally:
                self._open.pop(key, None)
        raise MCPError(_CANCELLED, "Request cancelled")

    def _lister(self, key: str) -> Callable[[Context, Any], Awaitable[HandlerResult]]:
        async def list_them(ctx: Context, _: Any) -> HandlerResult:
            items = await self._offered(ctx, key)
            items = items if _is_modern(ctx) else [_for_legacy(item, "outputSchema") for item in items]
            # The older era is stricter about schemas than the one that the server may speak.
            faults = Faults()
            result = await salvaged_in_steps(ctx.method, ctx.protocol_version, {key: items, **ENVELOPE}, faults)
            await self._forwarder.tell_operator(_sender(ctx).server, faults)
            return result

        return list_them

    async def _call_tool(self, ctx: Context, params: types.CallToolRequestParams) -> HandlerResult:
        assert ctx.request is not None
        bulk: AgentBulk = ctx.request.scope[AGENT_BULK]
        arguments = bulk.arguments or checked(params.arguments or {})
        if _is_modern(ctx):
            await self._check_headers(ctx, params.name, arguments.values)
        ask = partial(_ask_tool, params.name, arguments)
        forward = partial(self._forward, ctx, Call(params.name, arguments.values), ask, fault=arguments.fault)
        outcome = await call_asking(self._enforcer, _sender(ctx), ctx, forward)
        if isinstance(outcome, Question):
            return input_required(outcome)
        # Hosts show the model an isError result, where some would hide a JSON-RPC error or raise it.
        if isinstance(outcome, Refusal):
            return tool_error(outcome.text) | {"_meta": {REFUSAL_KEY: _facts(outcome)}}
        if isinstance(outcome, types.ErrorData):
            return tool_error(f"MCP error {outcome.code}: {outcome.message}")
        result = outcome if _is_modern(ctx) else _for_legacy(outcome, "structuredContent")
        try:
            return await bulk.without_content(result, ctx.protocol_version)
        except ValidationError:
            # The exception's text would quote the result.
            raise MCPError(types.INTERNAL_ERROR, "Handler returned an invalid result") from None

    async def _get_prompt(self, ctx: Context, params: types.GetPromptRequestParams) -> HandlerResult:
        call = Call(params.name, params.arguments or {}, "prompt")
        outcome = await self._forward(ctx, call, lambda client, *_: client.get_prompt(call.name, params.arguments))
        return _answer(outcome)

    async def _read_resource(self, ctx: Context, params: types.ReadResourceRequestParams) -> HandlerResult:
        call = Call("read", {"uri": params.uri}, "resource")
        return _answer(await self._forward(ctx, call, lambda client, *_: client.read_resource(params.uri))) | ENVELOPE

    async def _list_resources(self, ctx: Context, _: Any) -> HandlerResult:
        """Their names come and go, and anyone may have chosen them. So this list isn't pinned, but is a call."""

        async def ask(client: Client, *_: object) -> BaseModel:
            return types.ListResourcesResult(resources=await every_page(client.list_resources, "resources"))

        await self._offered(ctx, "resourceTemplates")
        return _answer(await self._forward(ctx, Call("list", {}, "resource"), ask)) | ENVELOPE

    async def _forward(
        self, ctx: Context, call: Call, ask: Ask, hold: bool = True, *, fault: Refused | None = None
    ) -> Result | types.ErrorData | Refusal:
        async def request(client: Client, progress: Progress | None, listed: Surface) -> Result:
            result = await ask(client, progress, listed)
            return result if isinstance(result, dict) else dumped(result)

        sender, meta = _sender(ctx), (ctx.params or {}).get("_meta") or {}
        try:
            if fault:
                raise fault
            session = await session_of(self._instance, sender, meta)
        except Exception as error:
            return await self._enforcer.refuse(sender.who, *summary(call), error)
        progress = ctx.session.report_progress if "progressToken" in meta else None
        return await self._forwarder.forward(PendingCall(session, sender.server, call, request, progress, hold))

    async def _check_headers(self, ctx: Context, name: str, arguments: dict[str, Any]) -> None:
        """Only the body is judged here, but whatever stands in front of the gateway may go by the headers."""
        sender = _sender(ctx)
        shown = sender.session and self._enforcer.pins.remembered(sender.session.id, sender.server)
        for tool in shown.content["tools"] if shown else ():
            if tool["name"] == name and (
                wrong := validate_mcp_param_headers(tool["inputSchema"], arguments, _headers(ctx))
            ):
                raise MCPError(wrong.code, wrong.message)

    async def _offered(self, ctx: Context, key: str) -> Any:
        content = (await self._surface(ctx)).content
        if key not in content:
            raise MCPError(types.METHOD_NOT_FOUND, "Method not found", ctx.method)
        return content[key]

    async def _surface(self, ctx: Context) -> Surface:
        sender = _sender(ctx)
        try:
            return await self._forwarder.surface(sender.session, sender.server)
        except Exception as error:
            raise refusal_error(await self._enforcer.refuse(sender.who, "tool", ctx.method, error)) from None


async def _ask_tool(
    name: str, arguments: Arguments, client: Client, progress: Progress | None, listed: Surface
) -> Result:
    bulk = ServerBulk(arguments.encoded)
    outline = bulk.outline(arguments.values, name, listed.content["tools"])
    with bulk.in_use():
        rest = await client.call_tool(name, outline, progress_callback=progress)
    return bulk.whole(dumped(rest))


def refusal_error(refusal: Refusal) -> MCPError:
    return MCPError(REFUSED, refusal.text, _facts(refusal))


def _facts(refusal: Refusal) -> dict[str, str]:
    approval = {"approval": refusal.entry.approval} if refusal.entry.approval else {}
    return {"reason": refusal.reason.value, "decision": refusal.entry.id, **approval}


def _answer(outcome: Result | types.ErrorData | Refusal) -> Result:
    if isinstance(outcome, Refusal):
        raise refusal_error(outcome)
    if isinstance(outcome, types.ErrorData):
        # Other codes could pose as a refusal, or ask the host for something that the gateway doesn't carry.
        plain = outcome.code in (types.INVALID_PARAMS, types.METHOD_NOT_FOUND, -32002)
        raise MCPError(outcome.code if plain else types.INTERNAL_ERROR, outcome.message, outcome.data)
    return outcome


def tool_error(text: str) -> Result:
    return {"content": [{"type": "text", "text": text}], "isError": True, "resultType": "complete"}


def _for_legacy(item: dict[str, Any], key: str) -> dict[str, Any]:
    """The older era allows only an object as a tool's structured output."""
    value = item.get(key, {"type": "object"})
    if isinstance(value, dict) and (key != "outputSchema" or value.get("type") == "object"):
        return item
    return {name: each for name, each in item.items() if name != key}


def _is_modern(ctx: Context) -> bool:
    return ctx.protocol_version in MODERN_PROTOCOL_VERSIONS


def _headers(ctx: Context) -> Any:
    assert ctx.request is not None
    return ctx.request.headers


def _sender(ctx: Context) -> AgentRequest:
    assert ctx.request is not None
    sender: AgentRequest = ctx.request.scope[AGENT_REQUEST]
    return sender
