"""The head of an upstream's response. A client gets it written afresh, with the one reading that it has here."""

import re
from dataclasses import dataclass

from secrets_broker.http import Headers, replacing, values_of, without
from sluicegate.proxy.http1.fields import NAME, UNTIL_CLOSED, stated_size, well_formed
from sluicegate.proxy.http1.framing import listed

_STATUS_LINE = re.compile(r"\s*+HTTP/(\d\.\d)\s++([1-9]\d\d)(?:\s++(.*))?", re.ASCII | re.DOTALL)
_NAME = re.compile(NAME)
_LINE_BREAK = re.compile(r"[\r\n\0]+ ?")
_NO_CONTENT = 204
_NOT_MODIFIED = 304


@dataclass(slots=True, repr=False)
class ReceivedHead:
    status: int
    phrase: str
    headers: Headers
    size: int | None
    closes: bool


def read_response(lines: list[bytes], method: str) -> ReceivedHead:
    """The answer to a request with that method. Raises ValueError."""
    if not (first := _STATUS_LINE.fullmatch(lines[0].decode("latin-1"))):
        raise ValueError("the status line is malformed")
    status, is_current = int(first[2]), first[1] == "1.1"
    is_empty = status < 200 or status == _NO_CONTENT
    may_chunk = is_current and not is_empty
    clean = well_formed(lines[1:])
    headers = _unfolded(lines[1:]) if clean is None else clean
    try:
        if clean is None and not all(_NAME.fullmatch(name) for name, _ in headers):
            raise ValueError("a header's name is malformed")
        size = stated_size(headers, unstated=UNTIL_CLOSED, may_chunk=may_chunk)
    except ValueError:
        headers = _mended(headers, status)
        size = stated_size(headers, unstated=UNTIL_CLOSED, may_chunk=may_chunk)
    if clean is None:
        headers = tuple((name, _LINE_BREAK.sub(" ", value)) for name, value in headers)
    if is_empty or status == _NOT_MODIFIED or method == "HEAD":
        size = 0
    closes = size == UNTIL_CLOSED or not is_current or "close" in listed(headers, "connection")
    return ReceivedHead(status, _LINE_BREAK.sub(" ", first[3] or ""), headers, size, closes)


def _unfolded(lines: list[bytes]) -> Headers:
    fields: list[list[bytes]] = []
    for line in lines:
        name, colon, value = line.partition(b":")
        is_folded = line[0] in b" \t"
        if is_folded and fields:
            fields[-1].append(line.strip())
        elif name and colon and not is_folded:
            fields.append([name, value.strip()])
        else:
            raise ValueError("a line isn't a header")
    return tuple((name.decode("latin-1"), b"\r\n ".join(parts).decode("latin-1")) for name, *parts in fields)


def _mended(headers: Headers, status: int) -> Headers:
    """Sites make these slips, and clients forgive them."""
    named = ((name.rstrip(" \t"), value) for name, value in headers)
    headers = tuple(field for field in named if _NAME.fullmatch(field[0]))
    for name in ("content-length", "transfer-encoding"):
        parts = {part.strip(" \t\r\n") for value in values_of(headers, name) for part in value.split(",")}
        if len(parts) == 1:
            headers = _with_one(headers, name, parts.pop())
    if values_of(headers, "transfer-encoding"):
        headers = without(headers, ("content-length", *["transfer-encoding"] * (status == _NO_CONTENT)))
    return _with_one(headers, "Connection", "close")  # The host may have meant the response to end elsewhere.


def _with_one(headers: Headers, name: str, value: str) -> Headers:
    headers, lower = replacing(headers, name, value), name.lower()
    after = 1 + [key.lower() for key, _ in headers].index(lower)
    return (*headers[:after], *without(headers[after:], (lower,)))
