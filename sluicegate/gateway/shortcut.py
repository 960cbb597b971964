"""Serves the older era's tool calls by the SDK's code for the newer one. This is the only use of its internals.

For each older request the SDK would build a transport, a dispatcher and an event stream, which costs more than all the
checks do. The newer way answers in plain JSON, and turns to a stream only for progress or a long wait. Both are valid
in either era.
"""

from functools import partial
from typing import Any

from mcp.server._streamable_http_modern import _run_until_disconnect, _serve_request
from mcp.server.lowlevel import Server
from mcp.server.streamable_http import check_accept_headers
from mcp.shared.inbound import InboundModernRoute
from mcp_types import CallToolRequestParams, JSONRPCRequest
from mcp_types.methods import validate_client_request
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sluicegate.gateway.links import MAX_MESSAGE


class Shortcut:
    """Whatever isn't a well-formed tool call goes on to `inner`, which has the right error for it."""

    def __init__(self, server: Server[Any], inner: ASGIApp) -> None:
        self._server = server
        self._inner = inner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        version = request.headers.get("mcp-protocol-version", "")
        if version not in HANDSHAKE_PROTOCOL_VERSIONS or not _is_plain_post(request):
            return await self._inner(scope, receive, send)
        try:
            body = await request.body()
        except ClientDisconnect:
            return None
        if (call := _tool_call(body, version)) is None:
            return await self._inner(scope, _replaying(body, receive), send)
        route = InboundModernRoute(protocol_version=version, client_info=None, client_capabilities=None)
        serve = partial(_serve_request, self._server, request, call, route, None, json_only=False)
        return await _run_until_disconnect(serve, scope, receive, send)


def _is_plain_post(request: Request) -> bool:
    headers = request.headers
    return (
        request.method == "POST"
        and "transfer-encoding" not in headers
        and 0 < int(headers.get("content-length", 0)) <= MAX_MESSAGE
        and headers.get("content-type") == "application/json"
        and all(check_accept_headers(request))
    )


def _tool_call(body: bytes, version: str) -> JSONRPCRequest | None:
    try:
        message = JSONRPCRequest.model_validate_json(body, by_name=False)
        if message.method != "tools/call":
            return None
        validate_client_request(message.method, version, message.params)
        CallToolRequestParams.model_validate(message.params, by_name=False)
    except ValueError:
        return None
    return message


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receiving() -> Message:
        return unread.pop() if unread else await receive()

    return receiving
