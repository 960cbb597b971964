"""Reads one message from a server, as leniently as honest servers need."""

import re
from contextlib import suppress

from mcp_types import PARSE_ERROR, ErrorData, JSONRPCError, JSONRPCMessage, jsonrpc_message_adapter
from pydantic_core import from_json

from sluicegate.gateway.large_messages.json_text import loads, require_few_values
from sluicegate.gateway.large_messages.server_side import without_bulk
from sluicegate.gateway.transports.links import Link, Unreachable
from sluicegate.payloads.limits import LARGE
from sluicegate.reasons import Refused

_VERSION = rb'(?:"jsonrpc": ?"2\.0", ?)?'
_ANSWER_START = re.compile(rb'\s*\{%b"id": ?(\d{1,18}), ?%b"(?:result|error)":' % (_VERSION, _VERSION))
_ANSWER_END = re.compile(rb'\s*\{\s*"(?:result|error)"\s*:.*"id"\s*:\s*(\d{1,18})\s*\}\s*\Z', re.DOTALL)
_ENDS = 100
"""Bytes at either end of a line, in which an answer has its id."""
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(rb"(\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..)|\\u[dD][89a-fA-F]..")


async def read_message(link: Link, line: bytes) -> JSONRPCMessage | None:
    """None if it isn't one. Raises Unreachable for one with too many values."""
    try:
        return _parsed(line) if len(line) <= LARGE else await link.off_loop(lambda: _parsed(line))
    except Refused:
        raise Unreachable("it sent a message with too many JSON values") from None


def _parsed(line: bytes) -> JSONRPCMessage | None:
    """Honest servers print banners on stdout too, so only a line that sets out to be an answer fails its request."""
    with suppress(ValueError):
        return _strictly(line)
    with suppress(ValueError):
        return _strictly(_mended(line))
    if (request := _request_answered(line)) is None:
        return None
    return JSONRPCError(jsonrpc="2.0", id=request, error=ErrorData(code=PARSE_ERROR, message="Parse error"))


def _request_answered(line: bytes) -> int | None:
    """The id of an answer that can't be read. It may be cut short, or broken in its middle, as by a raw tab."""
    with suppress(ValueError):
        match from_json(line[:LARGE].decode(errors="replace").strip(), allow_partial=True):
            case {"jsonrpc": _, "id": int() as request} as fields if "method" not in fields:
                return request
    ends = line[:_ENDS] + line[-_ENDS:]
    found = _ANSWER_START.match(ends) or _ANSWER_END.match(ends)
    return int(found[1]) if found and b'"jsonrpc"' in ends else None


def _strictly(line: bytes) -> JSONRPCMessage:
    if len(line) <= LARGE:
        return jsonrpc_message_adapter.validate_json(line, by_name=False)
    message = loads(_without_half_characters(line), finite=True)
    if not isinstance(message, dict):
        raise ValueError("it isn't an object")
    result = message.get("result")
    require_few_values(message | {"result": without_bulk(result)} if isinstance(result, dict) else message)
    return jsonrpc_message_adapter.validate_python(message, by_name=False)


def _mended(line: bytes) -> bytes:
    """With U+FFFD for what isn't Unicode."""
    return _without_half_characters(line.decode("utf-8-sig", "replace").encode())


def _without_half_characters(line: bytes) -> bytes:
    """A server in JavaScript that cuts a text short may halve a character."""
    return _ESCAPE.sub(lambda found: found[1] or rb"\ufffd", line) if _SURROGATE.search(line) else line
