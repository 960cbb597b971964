"""JSON that every parser reads alike, and that is written again with the same meaning."""

import json
import math
import string
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from io import BytesIO
from json.encoder import encode_basestring
from typing import Any, NoReturn, Self

from sluicegate.payloads.encodings import pieces, utf8
from sluicegate.payloads.limits import (
    MAX_DEPTH,
    MAX_ITEMS,
    MAX_VALUES,
    PIECE,
    duplicate,
    malformed,
    too_deep,
    too_large,
)

_BASE64 = f"{string.ascii_letters}{string.digits}+/-_=".encode()


class Number(float):
    """A number that keeps its spelling, since a float would round 0.10000000000000000001."""

    __slots__ = ("text",)
    text: str

    @classmethod
    def parse(cls, text: str) -> Self:
        number = cls(text)
        if math.isinf(number):
            raise malformed("a JSON number is out of range")
        number.text = text
        return number


def fold(key: str) -> str:
    """A key as the most lenient server sees it. Go takes the long s for an s, and Java the dotless i for an i."""
    if key.isascii():
        return key.lower().strip()
    return unicodedata.normalize("NFKC", key).upper().casefold().replace("\u0307", "").strip()


def folded(mapping: Mapping[str, Any]) -> dict[str, str]:
    """The mapping's keys, by their folded forms, which have to differ."""
    keys = {key.lower().strip() if key.isascii() else fold(key): key for key in mapping}
    if len(keys) < len(mapping):
        raise duplicate(next(key for key in mapping if keys[fold(key)] != key))
    return keys


def loads(data: bytes) -> Any:
    if data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")) or b"\0" in data[:4]:
        raise malformed("the JSON starts with a byte order mark, or is UTF-16 or UTF-32 and not UTF-8")
    if len(data) > MAX_VALUES:
        check_values(data)
    try:
        value = (_DECODER if len(data) <= PIECE else _YIELDING_DECODER).decode(utf8(data, "the JSON"))
    except RecursionError:
        raise too_deep() from None
    except json.JSONDecodeError as error:
        raise malformed(f"it isn't valid JSON (line {error.lineno}, column {error.colno}: {error.msg})") from None
    except ValueError:
        raise malformed("a JSON number has too many digits") from None
    if (len(data) > PIECE or data.count(b"{") + data.count(b"[") > MAX_DEPTH) and is_deeper(value, MAX_DEPTH):
        raise too_deep()
    return value


def dumps(value: Any) -> bytes:
    out = BytesIO()
    _write(value, out.write)
    return out.getvalue()


def objects(value: Any) -> Iterator[dict[str, Any]]:
    """Every object in `value`, at any depth."""
    return (item for level in _levels(value) for item in level if isinstance(item, dict))


def _levels(value: Any) -> Iterator[list[Any]]:
    level = [value] if isinstance(value, dict | list) else []
    while level:
        yield level
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]


def _is_base64(data: bytes) -> bool:
    return not data.translate(None, _BASE64)


def is_deeper(value: Any, levels: int) -> bool:
    return sum(1 for _ in _levels(value)) > levels


def check_values(data: bytes, most: int = MAX_VALUES) -> None:
    """Counts values by the signs outside strings, before a parse could spend gigabytes on them."""
    items, values, nested, in_string, escaped = 0, 0, 0, False, False
    for piece in pieces(data):
        if escaped or b"\\" in piece:
            piece = piece[escaped:].replace(b"\\\\", b"").replace(b'\\"', b"")
            escaped = piece.endswith(b"\\")
        spans = piece.split(b'"')
        outside = b"".join(spans[in_string::2])
        in_string ^= len(spans) % 2 == 0
        items += outside.count(b",")
        nested += outside.count(b"[") + outside.count(b"{")
        values += len(spans) // 2 + len(outside) - len(outside.translate(None, b"[{.eE"))
        if values > most or items > MAX_ITEMS:
            raise too_large(f"{most:,} JSON values, or {MAX_ITEMS:,} where they are integers")
        if nested > MAX_VALUES:
            raise too_large(f"{MAX_VALUES:,} JSON lists and objects")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    made = dict(pairs)
    if len(made) < len(pairs):
        raise duplicate(next(key for key, _ in pairs if made.pop(key, pairs) is pairs))
    return made


def _constant(name: str) -> NoReturn:
    raise malformed(f"{name} isn't a JSON value")


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=Number.parse, parse_constant=_constant)
# Each call back into Python lets other threads run, which a long list of integers would otherwise not.
_YIELDING_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=Number.parse, parse_constant=_constant, parse_int=lambda text: int(text)
)
_LITERALS = {None: b"null", True: b"true", False: b"false"}


def _string(text: str) -> bytes:
    # Half of a surrogate pair, which JavaScript makes by cutting an emoji, comes out as the escape that it was.
    return encode_basestring(text).encode(errors="backslashreplace")


def _write(value: Any, write: Callable[[bytes], int]) -> None:
    if isinstance(value, str):
        if len(value) <= PIECE:
            write(_string(value))
            return
        write(b'"')
        for start in range(0, len(value), PIECE):
            piece = value[start : start + PIECE]
            write(data if piece.isascii() and _is_base64(data := piece.encode()) else _string(piece)[1:-1])
        write(b'"')
    elif isinstance(value, dict):
        before = b"{"
        for key, item in value.items():
            if isinstance(item, str) and len(item) <= PIECE:  # Most fields; a call less for each.
                write(before + f"{encode_basestring(key)}:{encode_basestring(item)}".encode(errors="backslashreplace"))
            else:
                write(before + _string(key) + b":")
                _write(item, write)
            before = b","
        write(b"}" if value else b"{}")
    elif isinstance(value, list):
        before = b"["
        for item in value:
            write(before)
            _write(item, write)
            before = b","
        write(b"]" if value else b"[]")
    elif value is None or isinstance(value, bool):
        write(_LITERALS[value])
    else:
        write((value.text if isinstance(value, Number) else repr(value)).encode())
