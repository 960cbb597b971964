"""The ways in which an upstream might spell a secret when it echoes one."""

import base64
import html
import json
import re
from urllib.parse import quote, quote_plus

_UNRESERVED = re.compile(r"[A-Za-z0-9_.-]*")
_SHORTEST_BASE64 = 8
# Besides what JSON demands, Go escapes the first of these sets, Gson the second and .NET the third.
_JSON_DIALECTS = (("<>&", "04x"), ("<>&='", "04x"), ("<>&+'`", "04X"))


def spellings(value: str) -> set[bytes]:
    """The value itself and inside base64, each also escaped for a URL, for JSON and for HTML; and in UTF-16."""
    plain = {escaped.encode() for form in (value, *_inside_base64(value.encode())) for escaped in _escapes(form)}
    # A client can ask some frameworks for UTF-16. Less its last zero byte, ASCII is the same in either byte order.
    return plain | {escaped.encode("utf-16-le").removesuffix(b"\0") for escaped in _escapes(value)}


def _inside_base64(value: bytes) -> set[str]:
    """The characters that the value alone decides, at each of its three alignments: Basic puts any user before it."""
    forms = set()
    for offset, skip in enumerate((0, 2, 3)):
        encoded = base64.b64encode(bytes(offset) + value).decode()
        core = encoded[skip : (offset + len(value)) * 8 // 6]
        if len(core) >= _SHORTEST_BASE64:
            forms |= {core, core.replace("+", "-").replace("/", "_")}
    return forms


def _escapes(text: str) -> set[str]:
    if _UNRESERVED.fullmatch(text):
        return {text}
    in_url = {quote(text, safe=""), quote(text), quote_plus(text), quote(text, safe="!'()*")}
    in_url |= {re.sub(r"%..", lambda match: match[0].lower(), form) for form in in_url}
    plain = json.dumps(text)[1:-1]
    in_json = {plain, plain.replace("/", "\\/"), json.dumps(text, ensure_ascii=False)[1:-1]}
    for chars, digits in _JSON_DIALECTS:
        in_json.add(plain.translate({ord(char): f"\\u{ord(char):{digits}}" for char in chars}))
    return {text, html.escape(text), html.escape(text, quote=False), *in_url, *in_json}
