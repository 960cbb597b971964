"""What is looked for to find one secret.

Encoders leave letters and digits alone, so a few short runs of them, the anchors, say where to look. An anchor decides
nothing: what counts is the whole value, or one of a few fixed pieces that are too long to guess. So a prefix that many
keys share matches nothing, and a guess that is nearly right is treated like any other.
"""

import base64
import re
from collections.abc import Iterator
from functools import cached_property

from secrets_broker.unescaping import Span, readings

WORD = bytes(sorted(set(range(0x21, 0x7F)) - set(b"\"'<>{},")))
"""What an escaped secret is written in, besides its own characters."""

_RUN = re.compile(rb"[A-Za-z0-9]+")
_SYLLABLE = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_JWT_CLAIMS = re.compile(rb"eyJ[\w-]*\.")
_ANY_ESCAPE = rb"(?![A-Za-z0-9])[%s]{1,32}?" % re.escape(WORD)
_ESCAPED_LETTERS = (b"%%%02x", b"%%%02X", b"\\u%04x", b"\\u%04X", b"\\x%02x", b"&#%d;", b"&#x%x;", b"&#x%X;", b"%c\0")
"""For the few encoders that do touch letters, UTF-16 among them."""
_SHORTEST_ENCODED = 8
_PIECE = 16
_LETTER_BYTES, _SIGN_BYTES = 12, 64


class Needle:
    def __init__(self, value: str) -> None:
        self.value = value.encode()
        self.distinctive = is_distinctive(self.value)
        signs = len(_RUN.sub(b"", self.value))
        self.reach = _LETTER_BYTES * len(self.value) + _SIGN_BYTES * (signs + 1)
        """The most bytes that it takes up, however it is escaped."""
        self.pieces = _pieces(self.value) if self.distinctive else []
        in_utf_16 = value.encode("utf-16-le").replace(b"\0", b"")
        self._forms = {self.value, self.value.replace(b" ", b"+"), in_utf_16, *_inside_base64(self.value)}
        if self.distinctive:
            in_hex = self.value.hex().encode()
            self._forms |= {in_hex, in_hex.upper(), self.value.lower()}  # Hosts and addresses lose their case.

    def anchors(self) -> set[bytes]:
        return {anchor for form in self._forms for anchor in _anchors(form)} | self._escaped_anchors

    @cached_property
    def _escaped_anchors(self) -> set[bytes]:
        letters = max(_RUN.findall(self.value), key=len, default=b"")[-4:]
        if not letters:
            return {b"%", b"\\", b"&"}
        return {b"".join(how % code for code in letters).removesuffix(b"\0") for how in _ESCAPED_LETTERS}

    def spans(self, text: bytes) -> Iterator[set[Span]]:
        """Where the whole of it stands in `text`, for each reading in turn."""
        # Unescaping is slow, and the anchor of a password may be a common word.
        if not any(_could_hold(text, form) for form in self._forms) and not any(
            anchor in text for anchor in self._escaped_anchors
        ):
            return
        for reading in readings(text):
            exact = [span for form in self._forms for span in _occurrences(form, reading.text)]
            loose = [match.span() for runs in self._runs_in_order for match in runs.finditer(reading.text)]
            yield {reading.original(*span) for span in exact + loose}

    @cached_property
    def _runs_in_order(self) -> list[re.Pattern[bytes]]:
        """Finds it whatever its punctuation was turned into, if its long runs are enough to tell it by."""
        split = [_RUN.findall(form) for form in self._forms] if self.distinctive else []
        telling = {tuple(runs) for runs in split if sum(len(run) for run in runs if len(run) >= 4) >= _PIECE}
        return [re.compile(_ANY_ESCAPE.join(runs)) for runs in telling if len(runs) > 1]


def is_distinctive(value: bytes) -> bool:
    """Whether honest text won't hold it by chance, as it may a word, a number, a phrase or a word with a year."""
    syllables = len(_SYLLABLE.findall(value))
    if len(value) < 12 or len(set(value)) < 8:
        return False
    if len(value) < 16:
        return syllables >= 6
    if re.fullmatch(rb"[A-Za-z ]+", value) and (syllables < 4 or b" " in value):
        letters = value.lower().replace(b" ", b"")
        vowels = len(letters) - len(letters.translate(None, b"aeiouy"))
        return vowels < 0.3 * len(letters) or re.search(rb"[^aeiouy ]{5}", value.lower()) is not None
    return syllables >= 3 or len(value) >= 20


def _pieces(value: bytes) -> list[bytes]:
    """Random-looking pieces that don't overlap. Keys keep what is public, such as an account's number, at the front."""
    claims = [match.end() for match in _JWT_CLAIMS.finditer(value)]
    tail = value[max(_PIECE, len(value) - 3 * _PIECE, *claims) :]
    return [piece for piece in re.findall(rb"[A-Za-z0-9]{%d}" % _PIECE, tail) if len(_SYLLABLE.findall(piece)) >= 5]


def _inside_base64(value: bytes) -> Iterator[bytes]:
    """The characters that the value alone decides, at each of its three alignments."""
    for offset, skip in enumerate((0, 2, 3)):
        core = base64.b64encode(bytes(offset) + value)[skip : (offset + len(value)) * 8 // 6]
        if len(core) >= _SHORTEST_ENCODED:
            yield from (core, core.replace(b"+", b"-").replace(b"/", b"_"))


def _anchors(form: bytes) -> list[bytes]:
    """Up to three, since a line break may fall inside one. Those at the end are the least likely to be shared."""
    size = min(8, max(6, len(form) // 3))
    parts = sorted(re.findall(rb"[A-Za-z0-9]{1,%d}" % size, form), key=len)[-3:] or [form]
    return [part for part in parts if len(part) >= min(4, len(parts[-1]))]


def _could_hold(text: bytes, form: bytes) -> bool:
    """Each stretch of letters is there, or else the half of it that a line break has spared."""
    parts = re.findall(rb"[A-Za-z0-9]{2,8}", form)
    return all(part[: len(part) // 2] in text or part[len(part) // 2 :] in text for part in parts)


def _occurrences(form: bytes, text: bytes) -> Iterator[Span]:
    start = -1
    while (start := text.find(form, start + 1)) >= 0:
        yield start, start + len(form)
