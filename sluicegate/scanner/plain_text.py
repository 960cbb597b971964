"""Reduces bytes to the text that a model would read in them, however they are cut into pieces."""

import codecs
import re
import unicodedata
from functools import lru_cache

# Any number of backslashes, since JSON is often carried inside JSON.
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|([bfnrt]))?")
_UNFINISHED = re.compile(r"(?:\\(?:u[0-9a-fA-F]{0,3})?)\Z")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_CONTROLS = bytes([*range(9), *range(14, 32), 127])
_TAGS = range(0xE0020, 0xE007F)
"""Invisible copies of ASCII, which models read."""
_BLANKS = "\u115f\u1160\u2800\u3164\uffa0"
"""Letters and symbols that show as nothing."""
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


class PlainText:
    """Lower case, with JSON escapes undone, no accents or invisible characters, and one space between words."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        self._escape = ""
        self._half = ""
        self._spaced = True

    def feed(self, piece: bytes) -> bytes:
        """UTF-8. What ends in half a character or half an escape is held back for the next piece."""
        text = self._escape + self._decoder.decode(piece)
        unfinished = _UNFINISHED.search(text[-6:])
        self._escape = unfinished[0] if unfinished else ""
        text = self._half + _ESCAPE.sub(_unescaped, text.removesuffix(self._escape))
        self._half = text[-1] if "\ud800" <= text[-1:] <= "\udbff" else ""
        if not text.isascii():
            paired = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore")
            text = _NOT_ASCII.sub(lambda found: _plain(found[0]), paired)
        return self._single_spaced(text.encode().translate(None, _CONTROLS).lower())

    def _single_spaced(self, text: bytes) -> bytes:
        if not text:
            return text
        words = b" ".join(text.split())
        before = b" " if text[:1].isspace() and not self._spaced else b""
        self._spaced = text[-1:].isspace()
        return before + words + (b" " if words and self._spaced else b"")


def _unescaped(found: re.Match[str]) -> str:
    return chr(int(found[1], 16)) if found[1] else " " if found[2] else ""


@lru_cache(maxsize=16384)
def _plain(character: str) -> str:
    if ord(character) in _TAGS:
        return chr(ord(character) - 0xE0000)
    if character.isspace():
        return " "
    if character in _BLANKS:
        return ""
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    shown = "".join(part for part in parts if unicodedata.category(part) not in ("Cc", "Cf", "Mn", "Me"))
    return unicodedata.normalize("NFC", shown).translate(_QUOTES)
