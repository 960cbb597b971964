"""Text from traffic, made safe to put before a person: nothing in it can hide, reorder or overwrite anything."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

# Python calls these printable, but they draw nothing: fillers, variation selectors and blank cells.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)
_MAX_NAMES = 1_500_000
"""Characters that the paths of a document's fields may come to. A long name over many children repeats in each."""

type FieldPath = tuple[str | int, ...]


def _is_hidden(char: str) -> bool:
    """Controls, direction marks, zero-width and tag characters, odd spaces, and whatever has no glyph."""
    return not char.isprintable() or _BLANK.match(char) is not None


def pieces(text: str, *, keep: str = "") -> Iterator[tuple[str, bool]]:
    """The text in order, as runs that can be seen and runs (True) that can't. What is in `keep` counts as seen."""
    present = set(text).difference(keep)
    hidden = "".join(sorted(filter(_is_hidden, present)))
    accents = "".join(sorted(char for char in present if unicodedata.category(char) in ("Mn", "Me")))
    # No script piles five accents on one letter, and such a pile can't be read.
    kinds = [f"[{re.escape(chars)}]{count}" for chars, count in ((hidden, "+"), (accents, "{5,}")) if chars]
    runs = re.split(f"({'|'.join(kinds)})", text) if kinds else [text]
    return ((run, index % 2 == 1) for index, run in enumerate(runs) if run)


def visible(text: str, *, keep: str = "") -> str:
    r"""With each hidden character written as an escape, such as \x1b or \u202e."""
    return "".join(ascii(piece)[1:-1] if hidden else piece for piece, hidden in pieces(text, keep=keep))


def plain_lines(text: str) -> str:
    """With LF for CRLF, but only if every line ends so. A mixture could carry a message."""
    return text.replace("\r\n", "\n") if text.count("\r\n") == text.count("\n") else text


def leaves(document: Any) -> list[tuple[FieldPath, Any]]:
    """Every value with its path, in order. A document with too many to list comes whole, as one text."""
    found, size = [], 0
    for path, value in walk(document):
        size += 20 + sum(len(str(step)) for step in path)
        if size > _MAX_NAMES:
            return [((), json.dumps(document, ensure_ascii=False))]
        found.append((path, value))
    return found


def walk(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    if value and isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(item, (*path, step))
    else:
        yield path, value


def path_name(path: FieldPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%SZ")


def span(seconds: float) -> str:
    """A length of time, in its largest unit."""
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def exact_span(seconds: float) -> str:
    """A length of time that someone agrees to, which mustn't be rounded down."""
    parts, left = [], math.ceil(seconds)
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        count, left = divmod(left, size)
        parts += [f"{count} {unit}"] if count else []
    return " ".join(parts) or "0 s"
