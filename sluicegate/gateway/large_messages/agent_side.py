"""Takes large arguments out of an agent's request, and puts a large result into the response."""

import hashlib
import json
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from mcp_types.methods import serialize_server_result
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message, Send

from sluicegate.gateway.large_messages.json_text import COMPACT, SET_ASIDE, OffLoop, loads, require_few_values
from sluicegate.gateway.salvage import ENVELOPE
from sluicegate.gateway.transports.links import MAX_MESSAGE
from sluicegate.payloads import large_json
from sluicegate.payloads.limits import LARGE, MAX_DEPTH, PIECE, malformed, too_deep, too_large
from sluicegate.payloads.strict_json import is_deeper
from sluicegate.quotas import Share
from sluicegate.reasons import Reason, Refused

_ASCII = json.JSONEncoder(separators=(",", ":"))
_NOT_JSON = b"?"
"""The SDK has the right answer to this, and needn't read megabytes to find it."""


@dataclass(frozen=True, slots=True)
class Arguments:
    values: dict[str, Any]
    encoded: bytes | None = None
    """Only of large ones, which are sent in this form."""
    fault: Refused | None = None


def checked(values: dict[str, Any], *, large: bool = False) -> Arguments:
    if is_deeper(values, MAX_DEPTH):
        return Arguments(values, fault=too_deep())
    try:
        encoded = large_json.encoded(values, COMPACT)
    except UnicodeError:
        return Arguments(values, fault=malformed("a string holds half of a surrogate pair"))
    except ValueError:
        # It would be judged as a number, and sent as null.
        return Arguments(values, fault=malformed("a number isn't finite"))
    return Arguments(values, encoded if large else None)


def may_be_large(headers: Headers) -> bool:
    return "transfer-encoding" in headers or int(headers.get("content-length", 0)) > LARGE


class AgentBulk:
    """What is set aside of one request and of its response."""

    def __init__(self, off_loop: OffLoop) -> None:
        self.arguments: Arguments | None = None
        self._off_loop = off_loop
        self._result: dict[str, Any] | None = None

    def clear(self) -> None:
        """The request's scope is part of a reference cycle, and would keep the bulk until a collection."""
        self._result = None
        if self.arguments:
            # The SDK may yet get to the call, which mustn't go on without its arguments.
            left = Refused(Reason.TOO_SLOW, "The agent left before its call was judged.", "Repeat the call.")
            self.arguments = Arguments({}, fault=left)

    async def read(self, request: Request, memory: Share) -> bytes:
        """The body that the SDK is to see. Raises Refused, or ClientDisconnect."""
        body = BytesIO()
        declared = 0 if "transfer-encoding" in request.headers else int(request.headers["content-length"])
        async for piece in request.stream():
            body.write(piece)
            if max(body.tell(), declared) > MAX_MESSAGE:
                raise too_large(f"{MAX_MESSAGE >> 20} MB for an MCP message")
            if not memory.take(len(piece)):
                message = "Too many large requests are open at the gateway."
                raise Refused(Reason.RATE_LIMITED, message, "Try again once the others have been answered.")
        whole = body.getvalue()
        return whole if len(whole) <= LARGE else await self._off_loop(lambda: self._without_arguments(whole))

    def _without_arguments(self, body: bytes) -> bytes:
        try:
            message = loads(body, finite=False)
        except ValueError:
            return _NOT_JSON
        match message:
            case {"method": "tools/call", "params": {"arguments": dict(values)} as params}:
                self.arguments = checked(values, large=True)
                # A question to the host's user is tied to the arguments that the SDK sees.
                params["arguments"] = {"sha256": hashlib.sha256(self.arguments.encoded or b"").hexdigest()}
        require_few_values(message)
        return large_json.encoded(message, _ASCII)

    async def without_content(self, result: dict[str, Any], version: str) -> dict[str, Any]:
        """The tool's result that the SDK is to see."""
        if large_json.is_small(result):
            return result
        self._result = {"content": await self._off_loop(lambda: _as_in(version, result["content"]))}
        rest = result | {"content": [{"type": "text", "text": SET_ASIDE}]}
        if "structuredContent" in result:
            self._result["structuredContent"], rest["structuredContent"] = result["structuredContent"], {}
        return rest

    def sending(self, send: Send) -> Send:
        async def with_content(message: Message) -> None:
            if self._result is not None and message["type"] == "http.response.start":
                headers = [pair for pair in message["headers"] if pair[0].lower() != b"content-length"]
                message = {**message, "headers": headers}
            elif self._result is not None and SET_ASIDE.encode() in (body := message.get("body", b"")):
                whole = await self._off_loop(lambda: self._whole(body))
                for start in range(0, len(whole), PIECE):
                    await send({"type": "http.response.body", "body": whole[start : start + PIECE], "more_body": True})
                message = {**message, "body": b""}
            await send(message)

        return with_content

    def _whole(self, body: bytes) -> bytes:
        """The body is a JSON-RPC response, alone or as an event."""
        start, end = body.index(b"{"), body.rindex(b"}") + 1
        message = json.loads(body[start:end])
        message["result"] |= self._result
        return b"".join([body[:start], large_json.encoded(message, _ASCII), body[end:]])


def _as_in(version: str, blocks: list[Any]) -> list[Any]:
    """With only the fields of the agent's revision. Raises ValidationError for a block that it can't express."""
    return [
        block
        for batch in large_json.in_batches(blocks)
        for block in serialize_server_result("tools/call", version, ENVELOPE | {"content": list(batch)})["content"]
    ]
