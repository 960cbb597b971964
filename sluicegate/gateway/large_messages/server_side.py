"""Puts large arguments into the request to a server, and takes a large result out of its answer."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from mcp.client import ClientSession, MCPMessage, SendNext
from mcp.shared.inbound import x_mcp_header_map
from mcp_types import CallToolResult
from pydantic import BaseModel

from sluicegate.gateway.large_messages.json_text import COMPACT, SET_ASIDE, require_few_values
from sluicegate.gateway.salvage import ENVELOPE, Answers, Faults, salvaged
from sluicegate.gateway.transports.links import BadAnswer, Link
from sluicegate.payloads import large_json
from sluicegate.reasons import Refused

BULK = ("content", "structuredContent")

_MAX_HEADER = 8192

# The SDK sends a request, and reads the answer to a POST, in the context of the task that asked.
_current: ContextVar["ServerBulk | None"] = ContextVar("bulk", default=None)


class ServerBulk:
    """What is set aside of one tool call and of its result."""

    def __init__(self, arguments: bytes | None) -> None:
        self.arguments = arguments
        self.arrived: list[dict[str, Any]] = []
        """The bulk of each answer that the SDK's HTTP client was spared."""
        self.result: dict[str, Any] | None = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)
            self.arrived.clear()

    def outline(self, arguments: dict[str, Any], name: str, tools: list[dict[str, Any]]) -> dict[str, Any]:
        """The arguments that the SDK is to see. It copies some into headers, as the server's `tools` tell it to."""
        if self.arguments is None:
            return arguments
        outline: dict[str, Any] = {SET_ASIDE: True}
        for tool in tools:
            for path in x_mcp_header_map(tool["inputSchema"]) if tool["name"] == name else ():
                _copy_if_short(path, arguments, outline)
        return outline

    def whole(self, rest: dict[str, Any]) -> dict[str, Any]:
        """The SDK may have found the structured content invalid, and have put a notice in its place."""
        if self.result is None:
            return rest
        whole = rest | {key: self.result[key] for key in BULK if key in rest}
        return whole | {"content": [*self.result["content"], *rest["content"]]}


def _copy_if_short(path: tuple[str, ...], source: dict[str, Any], copy: dict[str, Any]) -> None:
    value = source.get(key := path[0])
    if isinstance(value, dict):
        if path[1:]:
            _copy_if_short(path[1:], value, copy.setdefault(key, {}))
    elif large_json.has_at_most(value, 1, _MAX_HEADER):
        copy[key] = value


def with_arguments(request: bytes) -> bytes:
    """A message as the SDK wrote it, made whole."""
    if SET_ASIDE.encode() not in request:
        return request
    bulk, message = _current.get(), json.loads(request)
    assert bulk is not None and bulk.arguments is not None
    message["params"]["arguments"] = SET_ASIDE
    before, after = json.dumps(message).encode().split(b'"%b"' % SET_ASIDE.encode())
    return b"".join([before, bulk.arguments, after, b"\n"])


def for_http_client(message: BaseModel) -> bytes:
    """The SDK's HTTP client takes only bytes, which it parses on the event loop. This raises Refused."""
    fields = {name: getattr(message, name) for name in message.model_fields_set}
    if isinstance(result := fields.get("result"), dict) and (bulk := _current.get()):
        bulk.arrived.append({key: result[key] for key in BULK if key in result})
        fields["result"] = without_bulk(result) | {SET_ASIDE: len(bulk.arrived) - 1}
    elif "error" in fields:
        fields["error"] = fields["error"].model_dump(exclude_unset=True)
    require_few_values(fields)
    return large_json.encoded(fields, COMPACT)


def without_bulk(result: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in result.items() if key not in BULK}


def setting_aside(link: Link) -> Answers:
    async def answers(message: MCPMessage[ClientSession], call_next: SendNext) -> dict[str, Any]:
        result, bulk = await call_next(message), _current.get()
        if bulk:
            bulk.result = None  # A call can take several rounds.
            if SET_ASIDE in result:
                result |= bulk.arrived[result.pop(SET_ASIDE)]
        if large_json.is_small(result):
            return result
        rest, version = without_bulk(result), message.context.protocol_version
        if not (bulk and version and message.method == "tools/call"):
            return rest
        if isinstance(blocks := result.get("content"), list):
            rest["content"] = []
        elif blocks is not None:
            raise BadAnswer("its answer isn't valid MCP")
        structured = result.get("structuredContent")
        if "structuredContent" in result:
            # The SDK still decides whether the revision allows a value of this type.
            rest["structuredContent"] = type(structured)()
        content = await link.off_loop(lambda: _valid_blocks(blocks or [], version, link.faults))
        bulk.result = {"content": content, "structuredContent": structured}
        return rest

    return answers


def _valid_blocks(blocks: list[Any], version: str, faults: Faults) -> list[Any]:
    """As they would come out of the SDK."""
    valid: list[Any] = []
    for batch in large_json.in_batches(blocks):
        try:
            require_few_values(batch)
        except Refused:
            raise BadAnswer("a block of its result has too many JSON values") from None
        part = salvaged("tools/call", version, ENVELOPE | {"content": list(batch)}, faults)
        valid += dumped(CallToolResult.model_validate({"content": part["content"]}, by_name=False))["content"]
    return valid


def dumped(result: BaseModel) -> dict[str, Any]:
    return result.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"meta"})
