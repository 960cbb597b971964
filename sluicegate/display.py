"""Text from traffic, made safe to put before a person: nothing in it can hide, reorder or overwrite anything."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

# Python calls these printable, but they draw nothing: fillers, variation selectors and blank cells.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)
_NOT_PLAIN = re.compile(r"[^ -~]")


def is_hidden(char: str) -> bool:
    """Controls, direction marks, zero-width and tag characters, odd spaces, and whatever has no glyph."""
    return not char.isprintable() or _BLANK.match(char) is not None


def pieces(text: str, *, keep: str = "") -> Iterator[tuple[str, bool]]:
    """The text in order, as runs that can be seen and single characters (True) that can't, other than `keep`."""
    start = 0
    for found in _NOT_PLAIN.finditer(text):
        if found[0] not in keep and is_hidden(found[0]):
            yield text[start : found.start()], False
            yield found[0], True
            start = found.end()
    yield text[start:], False


def visible(text: str, *, keep: str = "") -> str:
    r"""With each hidden character written as an escape, such as \x1b or \u202e."""
    return "".join(ascii(piece)[1:-1] if hidden else piece for piece, hidden in pieces(text, keep=keep))


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%SZ")


def span(seconds: float) -> str:
    """A length of time, in its largest unit."""
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
