"""A whole body as JSON, for the person who approves it. Its hash recognises a retry.

So a description leaves out only what a client makes up afresh for each try: boundaries, Date and Message-ID.
"""

import codecs
import hashlib
import re
from contextlib import suppress
from email import message_from_bytes
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from email.message import Message as Entity
from typing import Any

from secrets_broker.http import GRPC_PREFIX, Request, is_grpc
from sluicegate.payloads.batches import BatchFormat, read_batch
from sluicegate.payloads.body_tree import Encoding, bytes_of, read_document
from sluicegate.payloads.encodings import content, from_base64, single_header
from sluicegate.payloads.formats import MAILS, Meaning, MessageFormat, Shape
from sluicegate.payloads.forms import Field
from sluicegate.payloads.limits import MAX_DEPTH, body_too_large, malformed, too_deep
from sluicegate.payloads.multiparts import Part
from sluicegate.payloads.strict_json import Number, fold
from sluicegate.reasons import Refused

_ANY_BODY = (Encoding.JSON, Encoding.FORM, Encoding.MULTIPART, Encoding.MIME, Encoding.RELATED)
# Only in their usual forms, so that they can't carry much past a person unseen.
_MADE_UP = {
    "date": re.compile(r"(?:\w{3}, )?\d{1,2} \w{3} \d{4} [\d:]{5,8} (?:[+-]\d{4}|[A-Z]{1,4})(?: \([A-Z]{1,5}\))?"),
    "message-id": re.compile(r"<[!-~]{1,150}>"),
}
_BOUNDARY = re.compile(r';\s*boundary=(?:"[^"]{1,70}"|[^\s;"]{1,70})', re.IGNORECASE)
_CHARSET = re.compile(r"(?:iso-8859|windows|koi8|euc)-\w+|shift_jis|gb\w+|big5", re.IGNORECASE)
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(0x20), 0x7F)}


class Digest(str):
    """A file's SHA-256. It is stored as a plain string, but until then it can tell what the file says."""

    data: bytes
    charset: str | None

    def text(self, length: int) -> str | None:
        """What the first `length` bytes say, or None if they aren't text. No charset can make UTF-8 unreadable."""
        start, whole = self.data[:length], len(self.data) <= length
        marked = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = start.decode(errors="backslashreplace")
        for charset in filter(None, ("utf-8-sig", "utf-16" if marked else self.charset)):
            with suppress(LookupError, ValueError):
                text = codecs.getincrementaldecoder(charset)().decode(start, whole)
                break
        return None if _CONTROL.search(text) else _text(text)


class _GrpcDigest(Digest):
    def text(self, length: int) -> str:
        """A line for each message, less its prefix. Protobuf keeps strings as they are, and the rest is escaped."""
        data, at, messages = self.data[:length], 0, []
        while len(data) >= at + GRPC_PREFIX and data[at] == 0:
            start = at + GRPC_PREFIX
            at = start + int.from_bytes(data[at + 1 : start])
            messages.append(data[start:at])
        messages += filter(None, [data[at:]])
        return "\n".join(each.decode(errors="backslashreplace").translate(_ESCAPES) for each in messages)


def describe(request: Request, format: MessageFormat | None, batch: BatchFormat | None) -> Any:
    if request.body is None:
        raise body_too_large()
    try:
        if batch:
            return [_call(part) for part in read_batch(batch, request).parts]
        return _document(request, format, None)
    except Refused:
        pass
    try:
        data = content(request)
        return _digest(data, kind=_GrpcDigest) if data and is_grpc(request.headers) else _opaque(data)
    except Refused:
        return _digest(request.body)


def describe_mail(data: bytes) -> Any:
    try:
        return _entity(message_from_bytes(data), 0)
    except RecursionError:
        raise too_deep() from None
    except (ValueError, TypeError):  # The email package's, for a charset or numbering that it can't use.
        raise malformed("a file name or a boundary in the mail is in a broken RFC 2231 form") from None


def _call(request: Request) -> dict[str, Any]:
    headers = [f"{name}: {value}" for name, value in request.headers if name.lower() != "content-length"]
    try:
        body = _document(request, None, _MAIL_IN_A_CALL)
    except Refused:
        body = describe(request, None, None)
    return {"method": request.method, "target": request.target, "headers": headers, "body": body}


# A batch doesn't say which format its calls have; these are the places where Gmail and Graph keep encoded data.
_GRAPH_FILES = Shape({"contentbytes": Meaning.FILE})
_MAIL_IN_A_CALL = Shape({"raw": Meaning.MIME_BASE64URL, "attachments": _GRAPH_FILES})
_MAIL_IN_A_CALL.named["message"] = Shape(dict(_MAIL_IN_A_CALL.named))


def _document(request: Request, format: MessageFormat | None, shape: Shape | None) -> Any:
    accepted = format.body if format else (*_ANY_BODY, Encoding.MIME_BASE64) if shape else _ANY_BODY
    document = read_document(request, accepted)
    if document.encoding is None:
        return None
    tree = document.tree
    if document.encoding in (Encoding.FORM, Encoding.MULTIPART, Encoding.QUERY):
        tree = _by_full_name(tree)
    fields = _value(tree, format.shape if format else shape)
    if document.mail is None:
        return fields
    mail = describe_mail(document.mail)
    return {"fields": fields, "mail": mail} if fields else mail


def _by_full_name(tree: dict[str, list[Field]]) -> dict[str, Any]:
    named: dict[str, list[Field]] = {}
    for fields in tree.values():
        for field in fields:
            named.setdefault(field.name, []).append(field)
    return {name: fields if len(fields) > 1 else fields[0] for name, fields in named.items()}


def _value(value: Any, meaning: Meaning | Shape | None) -> Any:
    if isinstance(value, list):
        if meaning is Meaning.FILE and value and all(type(item) is int and 0 <= item < 256 for item in value):
            return _digest(bytes(value))
        return [_value(item, meaning) for item in value]
    if isinstance(value, dict):
        shape = meaning if isinstance(meaning, Shape) else None
        return {_text(key): _value(item, shape and shape.find(fold(key))) for key, item in value.items()}
    if isinstance(value, Number):
        return float(value) if repr(float(value)) == value.text else {"number": value.text}
    if not isinstance(value, str | Field):
        return value
    if isinstance(meaning, Meaning) and meaning in MAILS:
        return describe_mail(bytes_of(value) if meaning is Meaning.MIME else from_base64(bytes_of(value)))
    if isinstance(value, Field) and isinstance(value.source, Part) and value.filename is not None:
        kind = single_header(value.source.headers, "content-type")
        return {"name": value.filename, "type": kind, **_file(value.data, meaning)}
    if meaning is Meaning.FILE:
        try:
            return _digest(from_base64(bytes_of(value)))
        except Refused:  # Some APIs take plain text there too.
            pass
    return _text(value) if isinstance(value, str) else _opaque(value.data)


def _file(data: bytes, meaning: Meaning | Shape | None) -> dict[str, Any]:
    """A server reads a field that is sent as a file like any other, so only a real attachment becomes a digest."""
    shown = None if meaning in (None, Meaning.FILE) else _opaque(data)
    return {"text": shown} if isinstance(shown, str) else _digest(data)


def _entity(entity: Entity, depth: int) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise too_deep()
    described: dict[str, Any] = {"headers": _headers(entity, top=not depth)}
    if entity.is_multipart():
        described["parts"] = [_entity(part, depth + 1) for part in entity.get_payload() if isinstance(part, Entity)]
        around = {"preamble": entity.preamble, "epilogue": entity.epilogue}
        return described | {key: _text(text) for key, text in around.items() if text and text.strip()}
    payload = entity.get_payload(decode=True)
    data = payload if isinstance(payload, bytes) else b""
    name = entity.get_filename()
    if entity.get_content_maintype() == "text" and not name:
        try:
            return described | {"text": _text(data.decode(entity.get_content_charset() or "utf-8"))}
        except (LookupError, ValueError):
            described["text"] = data.decode(errors="backslashreplace")
    file = _digest(data, entity.get_param("charset"))
    return described | {"name": name and _text(name), "type": _text(entity.get_content_type()), **file}


def _headers(entity: Entity, *, top: bool) -> list[str]:
    lines = []
    made_up = dict(_MADE_UP) if top else {}
    for name, raw in entity.raw_items():
        value = re.sub(r"\r?\n", "", raw).strip().encode(errors="surrogateescape").decode(errors="backslashreplace")
        if (usual := made_up.pop(name.lower(), None)) and usual.fullmatch(value):
            continue
        if name.lower() == "content-type" and entity.is_multipart():
            value = _BOUNDARY.sub("", value, count=1)
        lines.append(_text(f"{name}: {_decoded(value)}"))
    return lines


def _decoded(value: str) -> str:
    try:
        return str(make_header(decode_header(value))) if value.isascii() else value
    except (HeaderParseError, LookupError, ValueError):
        return value


def _text(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _opaque(data: bytes) -> Any:
    try:
        return _digest(data) if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return _digest(data)


def _digest(data: bytes, charset: object = None, *, kind: type[Digest] = Digest) -> dict[str, Any]:
    digest = kind(hashlib.sha256(data).hexdigest())
    digest.data, digest.charset = data, charset if isinstance(charset, str) and _CHARSET.fullmatch(charset) else None
    return {"size": len(data), "sha256": digest}
