"""The header lines at the start of a mail, of a part of a multipart body, or of a request inside a batch."""

import re
from typing import NamedTuple

from secrets_broker.http import Headers
from sluicegate.payloads.limits import MAX_HEADER_BYTES, malformed, too_large

_END = re.compile(rb"(?:\A|\n)(\r?\n)")
# ESC is let through, for ISO-2022 text. A folded line of nothing but spaces ends the headers for some parsers.
_TEXT = rb"[^\x00-\x08\x0a-\x1a\x1c-\x1f]"
_HEADER = re.compile(rb"([!-9;-~]+):(%s*+(?:\r?\n[ \t]++%s++)*+)(?:\r?\n|\Z)" % (_TEXT, _TEXT))


class Header(NamedTuple):
    name: str
    value: bytes
    """Unfolded."""
    start: int
    end: int


class HeaderBlock(NamedTuple):
    lines: tuple[Header, ...]
    body_start: int
    newline: bytes

    @property
    def headers(self) -> Headers:
        return tuple((line.name, line.value.decode("latin-1")) for line in self.lines)


def read_headers(data: bytes, what: str) -> HeaderBlock:
    """Takes CRLF or bare LF, but not a mix, where parsers disagree on where the headers end."""
    blank = _END.search(data, 0, MAX_HEADER_BYTES)
    if not blank and len(data) > MAX_HEADER_BYTES:
        raise too_large(f"{MAX_HEADER_BYTES >> 10} KB for the headers of {what}")
    end, body_start = blank.span(1) if blank else (len(data), len(data))
    crlf = data.count(b"\r\n", 0, body_start)
    if crlf not in (0, data.count(b"\n", 0, body_start)):
        raise malformed(f"the headers of {what} mix CRLF and LF line ends")
    newline = b"\r\n" if crlf else b"\n"
    lines, position = [], 0
    while position < end:
        match = _HEADER.match(data, position, end)
        if not match:
            cause = f"a header line of {what} isn't of the form Name: value, or holds a control character"
            raise malformed(cause, data[position : position + 100].decode("latin-1"))
        lines.append(Header(match[1].decode(), match[2].replace(newline, b"").strip(b" \t"), *match.span()))
        position = match.end()
    return HeaderBlock(tuple(lines), body_start, newline)
