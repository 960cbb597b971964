"""The header lines of a head, and the length of the body that they state."""

import re

from secrets_broker.http import Headers

CHUNKED = None
UNTIL_CLOSED = -1
"""With CHUNKED, the sizes of a body whose length isn't stated."""

NAME = r"[!#$%&'*+.^_`|~0-9A-Za-z-]++"

_FIELD = re.compile(rf"^({NAME}):[ \t]*+((?:[\t -~\x80-\xff]*[!-~\x80-\xff])?)[ \t]*+$", re.MULTILINE)
_LENGTH = re.compile(r"0|[1-9][0-9]*")
_CODINGS = re.compile(
    r"((?:(?:compress|deflate|gzip)[ \t]*,[ \t]*)?chunked)|compress|deflate|gzip|identity", re.IGNORECASE | re.ASCII
)
_FRAMING = frozenset(("content-length", "transfer-encoding"))


def well_formed(lines: list[bytes]) -> Headers | None:
    """None if a line is folded, has no name, or has a control character or a space in the wrong place."""
    headers = _FIELD.findall(b"\n".join(lines).decode("latin-1"))
    return tuple(headers) if len(headers) == len(lines) else None


def stated_size(headers: Headers, *, unstated: int, may_chunk: bool) -> int | None:
    """Raises ValueError unless there is at most one statement, in a spelling that every parser reads alike."""
    stated = [field for field in headers if field[0].lower() in _FRAMING]
    if not stated:
        return unstated
    [(name, value)] = stated
    if name.lower() == "content-length":
        if _LENGTH.fullmatch(value):
            return int(value)
    elif may_chunk and (codings := _CODINGS.fullmatch(value)):
        return CHUNKED if codings[1] else UNTIL_CLOSED
    raise ValueError("the body's length is malformed")
