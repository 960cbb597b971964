"""Carries a well-formed tool call to the SDK's handlers, in either era, without the SDK's HTTP transport.

For each request that transport builds task groups and streams, which costs more than all the checks do.
"""

from typing import Any

import anyio
import mcp_types as types
from mcp.server.connection import Connection
from mcp.server.lowlevel import Server
from mcp.server.runner import serve_one
from mcp.server.streamable_http import check_accept_headers
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import InboundModernRoute, classify_inbound_request, find_duplicated_routing_header
from mcp_types.methods import validate_client_request
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sluicegate.gateway.fast_path.responses import CallResponse
from sluicegate.gateway.transports.links import MAX_MESSAGE

CALL_RESPONSE = "sluicegate.response"
"""Where a call's CallResponse is in its ASGI scope."""


class FastPath:
    """Whatever isn't a well-formed tool call goes on to `inner`, which has the right error for it."""

    def __init__(self, server: Server[Any], inner: ASGIApp) -> None:
        self._server = server
        self._inner = inner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if not _is_plain_post(request):
            return await self._inner(scope, receive, send)
        try:
            body = await request.body()
        except ClientDisconnect:
            return None
        if (call := _tool_call(request, body)) is None:
            return await self._inner(scope, replaying(body, receive), send)
        answer = scope[CALL_RESPONSE] = CallResponse(request, call, send)
        with anyio.CancelScope() as work, answer.attended(work.cancel):
            await answer.end(await self._outcome(answer, call, request.headers["mcp-protocol-version"]))
        return None

    async def _outcome(
        self, answer: CallResponse, call: types.JSONRPCRequest, era: str
    ) -> dict[str, Any] | types.ErrorData:
        client = Connection.from_envelope(era, None, None)
        try:
            return await serve_one(self._server, answer, call.method, call.params, connection=client, lifespan_state={})
        except MCPError as error:
            return error.error
        except Exception:
            # Such as a result that the agent's revision can't express. The exception's text would quote it.
            return types.ErrorData(code=types.INTERNAL_ERROR, message="Internal server error")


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
        if call.method != "tools/call" or not (version in HANDSHAKE_PROTOCOL_VERSIONS or _is_modern(request, call)):
            return None
        validate_client_request(call.method, version, call.params)
        types.CallToolRequestParams.model_validate(call.params, by_name=False)
    except ValueError:
        return None
    return call


def _is_modern(request: Request, call: types.JSONRPCRequest) -> bool:
    """Whether it has the newer era's envelope, and headers that agree with it."""
    route = classify_inbound_request(vars(call), headers=request.headers)
    return isinstance(route, InboundModernRoute) and not find_duplicated_routing_header(request.headers.items())


def replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receiving() -> Message:
        return unread.pop() if unread else await receive()

    return receiving
