"""The wrappers around a payload: Content-Encoding, Content-Type, UTF-8 and base64."""

import binascii
import io
import re
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache

from secrets_broker.http import Headers, Request, values_of
from sluicegate.payloads.limits import MAX_BODY, PIECE, body_too_large, duplicate, malformed, unreadable

TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"

_PARAMETER = re.compile(rf'[ \t]*;[ \t]*(?:({TOKEN})=(?:([^\s";,\\]+)|"((?:[^"\\]|\\.)*+)"))?')
# Parsers end a bare value at different signs, and PHP takes apostrophes for quotes.
_PLAIN_VALUE = re.compile(rf"(?!'){TOKEN}")
_LEADING_VALUE = re.compile(rf"{TOKEN}(?:/{TOKEN})?")
_SMUGGLED_PARAMETER = re.compile(r";\s*(?:name|boundary|charset)\*?\s*=|boundary=", re.IGNORECASE)
_MAX_PARAMETERS_LENGTH = 2000
_DEFLATED_PIECE = 4096
"""Deflate expands about a thousand times at most, so a piece gives some 4 MB."""
_TO_STANDARD = bytes.maketrans(b"-_", b"+/")
_TO_URL_SAFE = bytes.maketrans(b"+/", b"-_")


def pieces(data: bytes | memoryview, size: int = PIECE) -> Iterator[bytes]:
    return (bytes(data[start : start + size]) for start in range(0, len(data), size))


def content(request: Request) -> bytes:
    """The body with its Content-Encoding undone."""
    if request.body is None or len(request.body) > MAX_BODY:
        raise body_too_large()
    codings = [coding.strip().lower() for coding in values_of(request.headers, "content-encoding")]
    if not request.body or codings in ([], [""], ["identity"]):
        return request.body
    if codings in (["gzip"], ["x-gzip"], ["deflate"]):
        return _inflated(request.body, zlib.MAX_WBITS + (0 if codings == ["deflate"] else 16))
    fix = "Send the body uncompressed, or compressed once with gzip or deflate."
    raise unreadable("its Content-Encoding is unknown", fix, ", ".join(codings))


def with_content(request: Request, data: bytes) -> Request:
    """A copy with another body, uncompressed, less the headers that vouched for the old one."""
    return request.with_body(data, drop=("content-encoding", "content-md5", "digest", "content-digest", "repr-digest"))


def _inflated(data: bytes, wbits: int) -> bytes:
    """Piece by piece into one buffer, which is freed on a refusal: the exception would otherwise keep it alive."""
    inflater = zlib.decompressobj(wbits)
    with io.BytesIO() as inflated:
        for piece in pieces(data, _DEFLATED_PIECE):
            try:
                inflated.write(inflater.decompress(piece))
            except zlib.error:
                raise malformed("the body isn't compressed as its Content-Encoding says") from None
            if inflated.tell() > MAX_BODY:
                raise body_too_large()
            if inflater.unused_data:  # Some servers read a second gzip member and some don't.
                raise malformed("there is more data after the end of the compressed body")
        if not inflater.eof:
            raise malformed("the compressed body is cut short")
        return inflated.getvalue()


def single_header(headers: Headers, name: str) -> str:
    """The value of a header that may stand only once, or the empty string."""
    values = values_of(headers, name)
    if len(values) > 1:
        raise duplicate(name)
    return values[0].strip() if values else ""


def media_type(headers: Headers) -> tuple[str, Mapping[str, str]]:
    return parameters(single_header(headers, "content-type"))


@lru_cache(maxsize=256)
def parameters(value: str) -> tuple[str, Mapping[str, str]]:
    """Splits a Content-Type or a Content-Disposition into its value, in lower case, and its parameters."""
    if not value:
        return "", {}
    leading = _LEADING_VALUE.match(value)
    if not leading or len(value) > _MAX_PARAMETERS_LENGTH:
        raise malformed("a Content-Type or Content-Disposition header is malformed", value)
    found: dict[str, str] = {}
    position = leading.end()
    while position < len(value):
        match = _PARAMETER.match(value, position)
        if not match or _SMUGGLED_PARAMETER.search(match[2] or match[3] or ""):
            raise malformed("a Content-Type or Content-Disposition header has malformed parameters", value)
        if match[1]:
            name = match[1].lower()
            if name in found or ("*" in name and name != "filename*"):
                raise duplicate(name)
            if name in ("name", "boundary") and match[2] and not _PLAIN_VALUE.fullmatch(match[2]):
                raise malformed(f"the {name} in a header has signs that need double quotes around it", value)
            found[name] = match[2] or match[3]
        position = match.end()
    return leading[0].lower(), found


def check_charset(given: Mapping[str, str]) -> None:
    charset = given.get("charset", "utf-8")
    if charset.lower() not in ("utf-8", "utf8", "us-ascii"):
        raise unreadable("its charset isn't UTF-8", "Send the body as UTF-8.", charset)


def utf8(data: bytes, what: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise malformed(f"{what} isn't valid UTF-8") from None


def from_base64(data: bytes) -> bytes:
    """Takes either alphabet, line breaks and missing padding. Decoders differ on all else, so that is refused."""
    if (b"-" in data or b"_" in data) and (b"+" in data or b"/" in data):
        raise malformed("a base64 value mixes the standard and the URL-safe alphabets")
    decoded, rest = [], b""
    try:
        for piece in pieces(data):
            rest += piece.translate(_TO_STANDARD, b"\r\n")
            whole = max(0, len(rest) - 4) // 4 * 4
            if b"=" in rest[:whole]:
                raise malformed("a base64 value has padding before its end")
            decoded.append(binascii.a2b_base64(rest[:whole], strict_mode=True))
            rest = rest[whole:]
        decoded.append(binascii.a2b_base64(rest + b"=" * (-len(rest) % 4), strict_mode=True))
    except binascii.Error:
        raise malformed("a value that should be base64 isn't") from None
    return b"".join(decoded)


def to_base64(data: bytes, *, url_safe: bool = False) -> bytes:
    encoded = (binascii.b2a_base64(piece, newline=False) for piece in pieces(data, PIECE // 4 * 3))
    return b"".join(piece.translate(_TO_URL_SAFE) if url_safe else piece for piece in encoded)
