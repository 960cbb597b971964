"""Carries a well-formed tool call to the SDK's handlers, in either era, without the SDK's HTTP transport.

For each request that transport builds task groups and streams, which costs more than all the checks do.
"""

from typing import Any

import anyio
import mcp_types as types
from mcp.server.connection import Connection
from mcp.server.lowlevel import Server
from mcp.server.runner import ServerRunner
from mcp.server.streamable_http import check_accept_headers
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import InboundModernRoute, classify_inbound_request, find_duplicated_routing_header
from mcp_types.methods import validate_client_request
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, KNOWN_PROTOCOL_VERSIONS
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sluicegate.gateway.fast_path.responses import CallResponse
from sluicegate.gateway.transports.links import MAX_MESSAGE

CALL_RESPONSE = "sluicegate.response"
"""Where a call's CallResponse is in its ASGI scope."""


class FastPath:
    """Whatever isn't a well-formed tool call goes on to `inner`, which has the right error for it."""

    def __init__(self, server: Server[Any], inner: ASGIApp) -> None:
        self._runners = {
            era: ServerRunner(server, Connection.from_envelope(era, None, None), {}) for era in KNOWN_PROTOCOL_VERSIONS
        }
        self._inner = inner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if not _is_plain_post(request):
            return await self._inner(scope, receive, send)
        try:
            body = await request.body()
        except ClientDisconnect:
            return None
        if (call := _tool_call(request, body)) is None or not await self._served(request, call, send):
            await self._inner(scope, replaying(body, receive), send)
        return None

    async def _served(self, request: Request, call: types.JSONRPCRequest, send: Send) -> bool:
        """False if its parameters are invalid, which the SDK finds before it runs the handler."""
        era = request.headers["mcp-protocol-version"]
        answer = request.scope[CALL_RESPONSE] = CallResponse(request, call, send)
        outcome: dict[str, Any] | types.ErrorData
        with anyio.CancelScope() as work, answer.attended(work.cancel):
            try:
                outcome = await self._runners[era].on_request(answer, call.method, call.params)
            except MCPError as error:
                outcome = error.error
            except Exception:
                if not _has_valid_parameters(call, era):
                    del request.scope[CALL_RESPONSE]
                    return False
                # Such as a result that the agent's revision can't express. The exception's text would quote it.
                outcome = types.ErrorData(code=types.INTERNAL_ERROR, message="Internal server error")
            await answer.end(outcome)
        return True


def _is_plain_post(request: Request) -> bool:
    headers = request.headers
    return (
        request.method == "POST"
        and "transfer-encoding" not in headers
        and 0 < int(headers.get("content-length", 0)) <= MAX_MESSAGE
        and headers.get("content-type") == "application/json"
        and all(check_accept_headers(request))
    )


def _tool_call(request: Request, body: bytes) -> types.JSONRPCRequest | None:
    version = request.headers.get("mcp-protocol-version", "")
    try:
        call = types.JSONRPCRequest.model_validate_json(body, by_name=False)
    except ValueError:
        return None
    is_call = call.method == "tools/call" and isinstance((call.params or {}).get("_meta") or {}, dict)
    return call if is_call and (version in HANDSHAKE_PROTOCOL_VERSIONS or _is_modern(request, call)) else None


def _has_valid_parameters(call: types.JSONRPCRequest, era: str) -> bool:
    try:
        validate_client_request(call.method, era, call.params)
        types.CallToolRequestParams.model_validate(call.params, by_name=False)
    except ValueError:
        return False
    return True


def _is_modern(request: Request, call: types.JSONRPCRequest) -> bool:
    """Whether it has the newer era's envelope, and headers that agree with it."""
    route = classify_inbound_request(vars(call), headers=request.headers)
    return isinstance(route, InboundModernRoute) and not find_duplicated_routing_header(request.headers.items())


def replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receiving() -> Message:
        return unread.pop() if unread else await receive()

    return receiving
