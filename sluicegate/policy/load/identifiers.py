"""Which patterns are narrow enough for an identifier.

Only a row of single characters and classes, each with a bounded count, is taken. With no groups or alternatives, what
a pattern can match is read straight off it.
"""

import re
import string

MAX_LENGTH = 64
MAX_LETTERS = 16
"""Letters that the writer chooses. Hex digits don't count, so that UUIDs and hashes fit."""

_ALPHABET = frozenset(string.ascii_letters + string.digits + "_-.:/#")
_WORDY = frozenset(string.ascii_letters) - frozenset(string.hexdigits)
_PIECE = re.compile(
    r"(?P<atom>\[(?:\\[d.-]|[^\[\]\\^])+\]|\\[d.-]|[\w:/#-])"
    r"(?:(?P<maybe>\?)|\{(?P<least>0|[1-9][0-9]{0,3})(?:,(?P<most>[1-9][0-9]{0,3}))?\})?",
    re.ASCII,
)
_IN_CLASS = re.compile(r"(\\d)|(\\?.)(?:-(\\?.))?", re.S)


def check_identifier_pattern(pattern: str) -> str:
    """Raises ValueError, with the fix, for a pattern that free text could fit."""
    rest, length, letters = pattern.removeprefix("^").removesuffix("$"), 0, 0
    while rest:
        piece = _PIECE.match(rest)
        if piece is None:
            raise _too_wide(pattern, "write only characters, classes and bounded counts, as in ORD-[0-9]{4,8}")
        characters = _characters(piece["atom"])
        least, most = (
            (0, 1) if piece["maybe"] else (int(piece["least"] or 1), int(piece["most"] or piece["least"] or 1))
        )
        if not characters or least > most:
            raise ValueError(f"{pattern!r} has a range that runs backwards; put its lower end first")
        if not characters <= _ALPHABET:
            raise _too_wide(pattern, "allow only ASCII letters, digits and _ - . : / #")
        length += most
        if characters & _WORDY:
            letters += most if len(characters) > 1 else most - least
        rest = rest[piece.end() :]
    if length == 0:
        raise ValueError("this pattern is empty; write one such as ORD-[0-9]{6}")
    if length > MAX_LENGTH or letters > MAX_LETTERS:
        raise _too_wide(pattern, f"allow at most {MAX_LENGTH} characters, and at most {MAX_LETTERS} free letters")
    return pattern


def _characters(atom: str) -> frozenset[str]:
    """Empty if a range in it runs backwards."""
    found: set[str] = set()
    for digits, first, last in _IN_CLASS.findall(atom.removeprefix("[").removesuffix("]")):
        span = string.digits if digits else "".join(map(chr, range(ord(first[-1]), ord((last or first)[-1]) + 1)))
        if not span or last == r"\d":
            return frozenset()
        found.update(span)
    return frozenset(found)


def _too_wide(pattern: str, fix: str) -> ValueError:
    return ValueError(f"{pattern!r} could carry free text; {fix}")
