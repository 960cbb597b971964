"""Joins this process's stdio to the gateway. It judges nothing, and passes each message on as it came."""

import ssl
from collections.abc import Callable
from typing import Any

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.server.stdio import stdio_server
from mcp.shared.inbound import NAME_BEARING_METHODS, encode_header_value, mcp_param_headers, x_mcp_header_map
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import (
    CONNECTION_CLOSED,
    PARSE_ERROR,
    PROTOCOL_VERSION_META_KEY,
    ErrorData,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)

from sluicegate.endpoints import Endpoint
from sluicegate.errors import OperatorError
from sluicegate.gateway.methods import REFUSAL_KEY, REFUSED, tool_error

_LAST_ANSWERS_SECONDS = 5


async def relay(locate: Callable[[], Endpoint], agent_token: str) -> None:
    """`locate` gives the server's endpoint. It is asked for each request, since a restart may move the gateway."""

    async def follow(request: httpx2.Request) -> None:
        try:
            found = locate()
            if found.ca_file and found.ca_file not in trusted:
                tls.load_verify_locations(found.ca_file)
                trusted.add(found.ca_file)
        except (OperatorError, OSError) as error:
            raise httpx2.ConnectError(str(error)) from None
        request.url = httpx2.URL(found.url)
        if found.server_name:
            request.extensions["sni_hostname"] = found.server_name

    first, hooks = locate(), {"request": [follow]}
    url, trusted = first.url, {first.ca_file}
    tls = first.tls() if url.startswith("https:") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    headers = {"Authorization": f"Bearer {agent_token}"}
    async with (
        httpx2.AsyncClient(
            headers=headers,
            verify=tls,
            timeout=None,
            trust_env=False,
            event_hooks=hooks,
            limits=httpx2.Limits(keepalive_expiry=4),
        ) as client,
        stdio_server() as (from_host, to_host),
        to_host,
        streamable_http_client(
            url, http_client=client, terminate_on_close=False, max_sse_event_size=None, keep_open_on_network_error=True
        ) as (from_gateway, to_gateway),
        anyio.create_task_group() as tasks,
    ):
        pump = _Pump(to_host, to_gateway)
        tasks.start_soon(pump.inward, from_gateway)
        await pump.outward(from_host)
        tasks.cancel_scope.cancel()


class _Pump:
    """Keeps what HTTP needs in headers and stdio has no place for."""

    def __init__(self, to_host: Any, to_gateway: Any) -> None:
        self._to_host = to_host
        self._to_gateway = to_gateway
        self._waiting: dict[RequestId | None, str] = {}
        self._version: str | None = None
        self._schemas: dict[str, Any] = {}

    async def outward(self, from_host: Any) -> None:
        async for item in from_host:
            if isinstance(item, Exception):
                error = ErrorData(code=PARSE_ERROR, message="Parse error")
                await self._to_host.send(SessionMessage(JSONRPCError(jsonrpc="2.0", id=None, error=error)))
                continue
            if isinstance(item.message, JSONRPCRequest):
                self._waiting[item.message.id] = item.message.method
            metadata = ClientMessageMetadata(headers=self._headers(item.message))
            await self._to_gateway.send(SessionMessage(item.message, metadata))
        # Input that was piped in has ended before its answers came.
        with anyio.move_on_after(_LAST_ANSWERS_SECONDS):
            while self._waiting:
                await anyio.sleep(0.02)

    async def inward(self, from_gateway: Any) -> None:
        async for item in from_gateway:
            if isinstance(item, SessionMessage):
                message = item.message
                answers = isinstance(message, JSONRPCResponse | JSONRPCError)
                await self._to_host.send(SessionMessage(self._answer(message) if answers else message))
                self._waiting.pop(getattr(message, "id", None), None)

    def _answer(self, message: Any) -> JSONRPCMessage:
        method = self._waiting.get(message.id)
        if isinstance(message, JSONRPCResponse):
            if method == "initialize":
                self._version = message.result["protocolVersion"]
            elif method == "tools/list":
                self._schemas = {tool["name"]: tool["inputSchema"] for tool in message.result["tools"]}
            return message
        if message.error.code == CONNECTION_CLOSED:
            message.error.message = "Sluicegate's gateway can't be reached. Ask the operator to start it."
        if method == "tools/call" and message.error.code in (CONNECTION_CLOSED, REFUSED):
            facts = {"_meta": {REFUSAL_KEY: message.error.data}} if message.error.code == REFUSED else {}
            return JSONRPCResponse(jsonrpc="2.0", id=message.id, result=tool_error(message.error.message) | facts)
        failure: JSONRPCError = message
        return failure

    def _headers(self, message: JSONRPCMessage) -> dict[str, str]:
        if not isinstance(message, JSONRPCRequest | JSONRPCNotification) or message.method == "initialize":
            return {}
        params = message.params or {}
        meta = params.get("_meta")
        version = meta.get(PROTOCOL_VERSION_META_KEY) if isinstance(meta, dict) else None
        if not isinstance(version, str):
            return {"mcp-protocol-version": self._version} if self._version else {}
        headers = {"mcp-protocol-version": version, "mcp-method": message.method}
        if isinstance(name := params.get(NAME_BEARING_METHODS.get(message.method, "")), str):
            headers["mcp-name"] = name
        headers = {key: encode_header_value(value) for key, value in headers.items()}
        if message.method == "tools/call" and isinstance(name, str):
            headers |= mcp_param_headers(x_mcp_header_map(self._schemas.get(name)), params.get("arguments") or {})
        return headers
