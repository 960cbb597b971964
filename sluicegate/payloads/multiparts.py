"""Multipart bodies, split so that parts can be changed or dropped and every other byte kept."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from secrets_broker.http import Headers
from sluicegate.payloads.encodings import single_header
from sluicegate.payloads.header_block import read_headers
from sluicegate.payloads.limits import MAX_FIELDS, malformed, too_large, unreadable

_BOUNDARY = re.compile(r"[0-9A-Za-z'()+_,./:=? -]{0,199}[0-9A-Za-z'()+_,./:=?-]")


@dataclass(frozen=True, slots=True)
class Part:
    headers: Headers
    head: bytes
    """The header lines and the blank line after them."""
    body: bytes

    def with_body(self, body: bytes) -> "Part":
        head = re.sub(rb"(?im)^(content-length:[ \t]*)\d+", rb"\g<1>%d" % len(body), self.head)
        return Part(self.headers, head, body)


@dataclass(frozen=True, slots=True)
class Multipart:
    parts: tuple[Part, ...]
    delimiter: bytes
    newline: bytes
    before: bytes
    after: bytes

    def write(self, parts: Iterable[Part]) -> bytes:
        out = [self.before]
        for part in parts:
            if self.delimiter in part.body:
                raise malformed("a part would hold the multipart boundary once it is edited")
            out += (self.delimiter, self.newline, part.head, part.body, self.newline)
        return b"".join((*out, self.delimiter, b"--", self.after))


def read_multipart(data: bytes, parameters: Mapping[str, str]) -> Multipart:
    """The boundary may stand nowhere but on its own lines, so a lenient parser finds the same parts as a strict one."""
    boundary = parameters.get("boundary", "")
    if not _BOUNDARY.fullmatch(boundary):
        raise malformed("the multipart Content-Type has no valid boundary", boundary)
    delimiter = b"--" + boundary.encode()
    first = data.find(delimiter)
    if first < 0 or data[:first] not in (b"", b"\n", b"\r\n"):
        raise malformed("the multipart body doesn't start with its boundary")
    position = first + len(delimiter)
    newline = b"\n" if data.startswith(b"\n", position) else b"\r\n"
    parts: list[Part] = []
    while not data.startswith(b"--", position):
        following = data.find(delimiter, position)
        if following < 0:
            raise malformed("the multipart body has no closing boundary")
        if not data.startswith(newline, position) or not data.endswith(newline, position, following):
            raise malformed("the multipart boundary stands somewhere other than on a line of its own")
        if len(parts) == MAX_FIELDS:
            raise too_large(f"{MAX_FIELDS:,} parts")
        parts.append(_part(data[position + len(newline) : following - len(newline)], newline))
        position = following + len(delimiter)
    after = data[position + 2 :]
    if after.strip():
        raise malformed("there is more data after the closing multipart boundary")
    return Multipart(tuple(parts), delimiter, newline, data[:first], after)


def _part(data: bytes, newline: bytes) -> Part:
    block = read_headers(data, "a part")
    part = Part(block.headers, data[: block.body_start], data[block.body_start :])
    # Some parsers would take the next boundary's line end for the blank line, and the next part for this one's body.
    if not part.head.endswith(newline * 2):
        raise malformed("a part doesn't begin with headers and a blank line")
    coding = single_header(part.headers, "content-transfer-encoding") or "binary"
    if coding.lower() not in ("binary", "8bit", "7bit") or single_header(part.headers, "content-encoding"):
        raise unreadable("a part has an encoding of its own", "Send each part's bytes as they are.", coding)
    if single_header(part.headers, "content-length") not in ("", str(len(part.body))):
        raise malformed("a part's Content-Length isn't its length")
    return part
