"""The ways to read a text that may have been escaped or wrapped, in any order and several times over."""

import html
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

type Span = tuple[int, int]

_MOST_READINGS = 32
_HEX = rb"[0-9a-fA-F]"
_CONTROLS = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}


def _from_hex(escape: bytes) -> bytes:
    return bytes([int(escape[-2:], 16)])


def _from_backslash(escape: bytes) -> bytes:
    if escape[1:2] == b"u":
        return str(json.loads(b'"%s"' % escape)).encode(errors="replace")
    return _from_hex(escape) if escape[1:2] == b"x" else _CONTROLS.get(escape[1:], escape[1:])


_ESCAPES: tuple[tuple[re.Pattern[bytes], Callable[[bytes], bytes]], ...] = (
    (re.compile(rb"\\(?:u(?i:d[89ab]%s{2})\\u%s{4}|u%s{4}|x%s{2}|[nrt]|[^\w\s])" % ((_HEX,) * 4)), _from_backslash),
    (re.compile(rb"%%%s{2}" % _HEX), _from_hex),
    (re.compile(rb"&#?\w{1,10};"), lambda entity: html.unescape(entity.decode()).encode()),
    (re.compile(rb"\r?\n[ \t]{0,16}|\0+"), lambda _: b""),  # Wrapped lines, and the zeros of UTF-16.
    (re.compile(rb"=(?:[0-9A-F]{2}|\r?\n)"), lambda code: b"" if code.endswith(b"\n") else _from_hex(code)),
)


class _Edit(NamedTuple):
    start: int
    end: int
    source_start: int
    source_end: int


@dataclass(frozen=True, slots=True, repr=False)
class Reading:
    text: bytes
    _source: "Reading | None" = None
    _edits: tuple[_Edit, ...] = ()

    def original(self, start: int, end: int) -> Span:
        """Where a span of this text stands in the text as it came."""
        if self._source is None:
            return start, end
        return self._source.original(self._source_of(start)[0], self._source_of(end - 1)[1])

    def _source_of(self, position: int) -> Span:
        if index := bisect_right(self._edits, position, key=lambda edit: edit.start):
            edit = self._edits[index - 1]
            if position < edit.end:
                return edit.source_start, edit.source_end
            position += edit.source_end - edit.end
        return position, position + 1

    def undone(self, escapes: re.Pattern[bytes], undo: Callable[[bytes], bytes]) -> "Reading":
        edits: list[_Edit] = []

        def replace(match: re.Match[bytes]) -> bytes:
            plain = undo(match[0])
            start = match.start() + (edits[-1].end - edits[-1].source_end if edits else 0)
            edits.append(_Edit(start, start + len(plain), *match.span()))
            return plain

        return Reading(escapes.sub(replace, self.text), self, tuple(edits))


def readings(text: bytes) -> Iterator[Reading]:
    """The text itself first. One kind of escape is undone at a time, since a secret may hold what looks like one."""
    found, seen = [Reading(text)], {text}
    for reading in found:
        yield reading
        for escapes, undo in _ESCAPES:
            if len(found) < _MOST_READINGS and (further := reading.undone(escapes, undo)).text not in seen:
                seen.add(further.text)
                found.append(further)
