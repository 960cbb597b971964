"""The header lines of a head, and the length of the body that they state."""

import re

from secrets_broker.http import Headers, by_name, indexed

CHUNKED = None
UNTIL_CLOSED = -1
"""With CHUNKED, the sizes of a body whose length isn't stated."""

NAME = r"[!#$%&'*+.^_`|~0-9A-Za-z-]++"

_FIELD = re.compile(rf"^({NAME}):[ \t]*+((?:[\t -~\x80-\xff]*[!-~\x80-\xff])?)[ \t]*+$", re.MULTILINE)
_LENGTH = re.compile(r"0|[1-9][0-9]*")
_CODINGS = re.compile(
    r"((?:(?:compress|deflate|gzip)[ \t]*,[ \t]*)?chunked)|compress|deflate|gzip|identity", re.IGNORECASE | re.ASCII
)


def well_formed(lines: list[bytes]) -> Headers | None:
    """None if a line is folded, has no name, or has a control character or a space in the wrong place."""
    headers = _FIELD.findall(b"\n".join(lines).decode("latin-1"))
    return indexed(headers) if len(headers) == len(lines) else None


def stated_size(headers: Headers, *, unstated: int, may_chunk: bool) -> int | None:
    """Raises ValueError unless there is at most one statement, in a spelling that every parser reads alike."""
    named = by_name(headers)
    lengths, codings = named.get("content-length", ()), named.get("transfer-encoding", ())
    if not (lengths or codings):
        return unstated
    [value] = *lengths, *codings
    if lengths:
        if _LENGTH.fullmatch(value):
            return int(value)
    elif may_chunk and (known := _CODINGS.fullmatch(value)):
        return CHUNKED if known[1] else UNTIL_CLOSED
    raise ValueError("the body's length is malformed")
