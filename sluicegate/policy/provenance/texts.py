"""Unpacks a value into its texts: through JSON in a string, base64 and the parts of a mail."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes, policy
from typing import Any

from sluicegate.policy.provenance.json_text import parsed

_MAX_LAYERS = 8
_UNREADABLE = "unreadable://content"
_BASE64 = re.compile(r"(?:data:[\w/+;=.-]++,)?((?:[\w+/-]{6,}+[\r\n]*+)++[\w+/-]*+={0,2})\s*+", re.ASCII)
_NOT_BASE64 = re.compile(r"^\s*+data:[^,]{0,200}+,|[^\w+/-]", re.ASCII)
_FOLDED = re.compile(r"^BEGIN:V(?:CALENDAR|CARD)", re.I | re.M)
_LONGEST_WORD = 200
_UTF_16 = (b"\xff\xfe", b"\xfe\xff")
_PICTURE_OR_ARCHIVE = re.compile(
    rb"%PDF-\d|(?:\x89PNG|\xff\xd8\xff|GIF8|RIFF|II\*|MM|BM|....ftyp|PK|\x1f\x8b|7z|BZh|\xd0\xcf)[^\0]*+\0", re.DOTALL
)
_MAIL_HEAD = re.compile(r"(?:[\w-]++:.*+\n(?:[ \t].*+\n)*+){2,}+\r?\n")
_MAIL_FIELD = re.compile(r"|data|(?:email_?)?(?:raw|mime|rfc822)[\w.]*", re.I)
_UNSEEN_HEADERS = ("date", "content-type", "message-id", "bcc")
_QUOTED = "quoted "
"""Before the name of a field of JSON in another field. A reader may be shown all of that, whatever its names say."""


def texts_in(value: Any, key: str = "", layers: int = _MAX_LAYERS) -> Iterator[tuple[str, str]]:
    """Each text with the name of its field."""
    if isinstance(value, dict):
        is_quoted = key.startswith(_QUOTED)
        for name, item in value.items():
            if is_quoted or re.search("[:/@ ]", str(name)):
                yield "", str(name)
            is_address = str(name).lower() in ("email", "address", "emailaddress")
            yield from texts_in(item, key if key and is_address else _QUOTED * is_quoted + str(name), layers)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item, key, layers)
    elif isinstance(value, bytes):
        if not _PICTURE_OR_ARCHIVE.match(value):
            text = value.decode("utf-16" if value[:2] in _UTF_16 else "utf-8", "replace").replace("\0", "")
            yield from texts_in(text, "raw" if key == "message" else key, layers)
    elif isinstance(value, str):
        yield from _unpacked(value, key, layers - 1) if layers else [(key, _UNREADABLE)]
    elif value is not None:
        yield key, str(value)


def _unpacked(text: str, key: str, layers: int) -> Iterator[tuple[str, str]]:
    """What only looks packed, such as an account number or a chat message with a mail's headers, is read both ways."""
    if data := _from_base64(text):
        if len(text) <= _LONGEST_WORD or text in (text.upper(), text.lower()):
            yield key, text
            if data[:2] not in _UTF_16 and "\ufffd" in data.decode(errors="replace"):
                return
        yield from texts_in(data, key, layers)
    elif _MAIL_HEAD.match(text) and re.search(r"^(?:content-type|mime-version|from|to):", text, re.I | re.M):
        if not _MAIL_FIELD.fullmatch(key.rpartition(".")[2]):
            yield key, text
        yield from texts_in(mail_parts(text.encode(errors="replace")), "", layers)
    elif (inner := parsed(text)) is not text:
        yield from texts_in(inner, "" if key in ("", "payload") else _QUOTED + key, layers)
    else:
        yield key, text
        if "\n" in text and _FOLDED.search(text.removeprefix("\ufeff")):
            yield key, re.sub(r"\r?\n[ \t]", "", text)
        # Many decoders skip what isn't base64. Any prose decodes so, and only a whole link shows that it was meant to.
        if b"://" in (data := _from_loose_base64(text)):
            yield from texts_in(data, key, layers)


def _from_loose_base64(text: str) -> bytes:
    letters = _NOT_BASE64.sub("", text)
    return base64.b64decode(letters + "A" * (-len(letters) % 4), altchars=b"-_")


def _from_base64(text: str) -> bytes:
    with suppress(ValueError):
        if found := _BASE64.fullmatch(text):
            return base64.b64decode(found[1] + "==", altchars=b"-_")
    return b""


def mail_parts(data: bytes) -> Any:
    """A mail that can't be taken apart holds a link as far as anyone can tell."""
    try:
        return [_part(part) for part in message_from_bytes(data, policy=policy.default).walk()]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return _UNREADABLE


def _part(part: Any) -> dict[str, Any]:
    """A client makes up the date, the id and the boundary, and no recipient sees a Bcc."""
    headers = [{name: str(value)} for name, value in part.items() if name.lower() not in _UNSEEN_HEADERS]
    data = b"" if part.is_multipart() else part.get_payload(decode=True) or b""
    if part.get_content_maintype() == "text":
        return {"headers": headers, "text": data.decode(part.get_content_charset("utf-8"), "replace")}
    return {"headers": headers, "text": data}
