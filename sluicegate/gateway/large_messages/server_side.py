"""Puts large arguments into the request to a server, and takes a large result out of its answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from mcp.shared.inbound import x_mcp_header_map
from mcp_types import CallToolResult
from pydantic import BaseModel

from sluicegate.gateway.large_messages.json_text import COMPACT, SET_ASIDE, require_few_values
from sluicegate.gateway.salvage import ENVELOPE, Faults, salvaged
from sluicegate.gateway.transports.links import GARBLED, BadAnswer, Link
from sluicegate.payloads import large_json
from sluicegate.reasons import Refused

BULK = ("content", "structuredContent")

_MAX_HEADER = 8192

_current: ContextVar["ServerBulk | None"] = ContextVar("bulk", default=None)


class ServerBulk:
    """What is set aside of one tool call and of its result."""

    def __init__(self, arguments: bytes | None) -> None:
        self.arguments = arguments
        self.result: dict[str, Any] | None = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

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


def encoded_message(message: dict[str, Any]) -> bytes:
    """As one line, and with the arguments that were set aside."""
    params = message.get("params", {})
    if SET_ASIDE not in params.get("arguments", ()):
        return COMPACT.encode(message).encode() + b"\n"
    bulk = _current.get()
    assert bulk is not None and bulk.arguments is not None
    before, after = COMPACT.encode(message | {"params": params | {"arguments": SET_ASIDE}}).split(f'"{SET_ASIDE}"')
    return b"".join([before.encode(), bulk.arguments, after.encode(), b"\n"])


def without_bulk(result: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in result.items() if key not in BULK}


async def with_bulk_set_aside(link: Link, method: str, version: str, result: dict[str, Any]) -> dict[str, Any]:
    """The result that the SDK is to see."""
    if bulk := _current.get():
        bulk.result = None  # A call can take several rounds.
    if large_json.is_small(result):
        return result
    rest = without_bulk(result)
    if not (bulk and method == "tools/call"):
        return rest
    if isinstance(blocks := result.get("content"), list):
        rest["content"] = []
    elif blocks is not None:
        raise BadAnswer(GARBLED)
    structured = result.get("structuredContent")
    if "structuredContent" in result:
        # The SDK still decides whether the revision allows a value of this type.
        rest["structuredContent"] = type(structured)()
    content = await link.off_loop(lambda: _valid_blocks(blocks or [], version, link.faults))
    bulk.result = {"content": content, "structuredContent": structured}
    return rest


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
