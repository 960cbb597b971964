"""URL-encoded forms, query strings and multipart forms, as lists of fields that keep their own bytes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote_plus, unquote_to_bytes

from sluicegate.payloads.encodings import check_charset, media_type, parameters, pieces, single_header, utf8
from sluicegate.payloads.field_names import form_name
from sluicegate.payloads.limits import MAX_DEPTH, MAX_FIELDS, PIECE, duplicate, malformed, too_deep, too_large
from sluicegate.payloads.multiparts import Multipart, Part

_BAD_ESCAPE = re.compile(rb"%(?![0-9A-Fa-f]{2})")
_SEMICOLON_FIELD = re.compile(rb";[^&;=]*+=")
# Some servers read JSON whatever the Content-Type says, and skip a comment before it.
_LOOKS_LIKE_JSON = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:[{\[#]|/[*/])")
_PART_NAME = re.compile(r'[^\x00-\x1f\x7f"\\%]+')
# Form parsers are simple, and some would find a second name in such headers, or none after a tab.
_ODD_HEAD = re.compile(rb"(?<!\r)\n|\n[ \t]|; *+\t|[^\n]content-disposition:", re.IGNORECASE)
_NAME_ENDS = (b"]=", b"%5D=", b"%5d=")
_BASE64_SIGNS = ((b"+", b"%2B"), (b"/", b"%2F"), (b"=", b"%3D"))


@dataclass(frozen=True, slots=True)
class Field:
    """One field. Its value is decoded only when asked for, so an attachment costs nothing to pass."""

    position: int
    name: str
    source: bytes | Part
    """`name=value` as it was sent, or the part of a multipart form."""

    @property
    def data(self) -> bytes:
        return self.source.body if isinstance(self.source, Part) else _unquote(self.source.partition(b"=")[2])

    @property
    def text(self) -> str:
        if isinstance(self.source, Part):
            check_charset(media_type(self.source.headers)[1])
        return utf8(self.data, "a form field")

    @property
    def filename(self) -> str | None:
        return _disposition(self.source).get("filename") if isinstance(self.source, Part) else None

    @property
    def is_file(self) -> bool:
        """Whether some framework would put it among the uploads, and not among the fields."""
        if not isinstance(self.source, Part):
            return False
        return self.filename is not None or media_type(self.source.headers)[0] == "application/octet-stream"

    def with_data(self, data: bytes) -> "Field":
        if isinstance(self.source, Part):
            return replace(self, source=self.source.with_body(data))
        return replace(self, source=b"=".join((_raw_name(self.source), _quote(data))))


def read_form(data: bytes) -> list[Field]:
    if _LOOKS_LIKE_JSON.match(data):
        raise malformed("it is JSON where a form is expected")
    if b";" in data and _SEMICOLON_FIELD.search(data):
        raise malformed("a form or query has an unescaped semicolon, at which some servers start a new field")
    pairs = data.split(b"&", MAX_FIELDS)
    if len(pairs) > MAX_FIELDS:
        raise too_large(f"{MAX_FIELDS:,} fields")
    if any(map(_ends_name_late, pairs)):
        raise malformed("a value in a form or query holds ]= unescaped, which Express takes for the end of the name")
    return [Field(index, _name(_unquote(_raw_name(pair))), pair) for index, pair in enumerate(pairs) if pair]


def write_form(fields: Iterable[Field]) -> bytes:
    return b"&".join(field.source for field in fields if isinstance(field.source, bytes))


def read_parts(multipart: Multipart) -> list[Field]:
    fields = []
    for index, part in enumerate(multipart.parts):
        if multipart.newline != b"\r\n" or _ODD_HEAD.search(part.head):
            raise malformed("the headers of a part of the form are folded, tabbed, repeated or not ended by CRLF")
        name = _name(_disposition(part).get("name", "").encode("latin-1"))
        if not _PART_NAME.fullmatch(name) or name.lower() == "_charset_":
            raise malformed("a part of the form has no name, or one that servers decode differently", name)
        if media_type(part.headers)[0].startswith("multipart/") and "filename" not in _disposition(part):
            raise malformed("a part of the form holds further parts", name)
        fields.append(Field(index, name, part))
    return fields


def by_name(fields: Iterable[Field]) -> dict[str, list[Field]]:
    """The fields under their names, with to[] and to[0] under to."""
    tree: dict[str, list[Field]] = {}
    for field in fields:
        tree.setdefault(field.name.partition("[")[0], []).append(field)
    return tree


def from_names(tree: dict[str, list[Field]]) -> list[Field]:
    return _in_order(field for fields in tree.values() for field in fields)


def by_dotted_name(fields: Iterable[Field]) -> Any:
    """The tree that an AWS query spells out: A.B is a key of an object, and A.member.1 an item of a list."""
    tree: dict[str, Any] = {}
    for field in fields:
        *parents, last = field.name.split(".", MAX_DEPTH)
        if len(parents) == MAX_DEPTH:
            raise too_deep()
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
            if not isinstance(node, dict):
                raise duplicate(field.name)
        if node.setdefault(last, field) is not field:
            raise duplicate(field.name)
    return _with_lists(tree)


def from_dotted_names(tree: Any) -> list[Field]:
    """The fields of such a tree, with its lists numbered afresh."""
    return _in_order(_renamed(tree, ()))


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if "member" not in node:
        return {key: _with_lists(child) for key, child in node.items()}
    members = node["member"]
    numbers = [str(number + 1) for number in range(len(members))] if isinstance(members, dict) else []
    if len(node) > 1 or not numbers or set(numbers) != set(members):
        raise malformed("the members of a list aren't numbered 1, 2, 3 and so on")
    return [_with_lists(members[number]) for number in numbers]


def _renamed(node: Any, path: tuple[str, ...]) -> Iterator[Field]:
    if isinstance(node, dict):
        for key, child in node.items():
            yield from _renamed(child, (*path, key))
    elif isinstance(node, list):
        for number, child in enumerate(node, 1):
            yield from _renamed(child, (*path, "member", str(number)))
    elif (name := ".".join(path)) == node.name:
        yield node
    else:
        yield Field(node.position, name, _quote(name.encode()) + b"=" + node.source.partition(b"=")[2])


def _in_order(fields: Iterable[Field]) -> list[Field]:
    return sorted(fields, key=lambda field: field.position)


def _disposition(part: Part) -> dict[str, str]:
    kind, given = parameters(single_header(part.headers, "content-disposition"))
    if kind != "form-data":
        raise malformed("a part of the form has no Content-Disposition: form-data")
    return dict(given)


def _ends_name_late(pair: bytes) -> bool:
    first = pair.find(b"=")
    if pair.find(b"=", first + 1) < 0 or pair.endswith(_NAME_ENDS, 0, first + 1):
        return False
    return any(end in pair for end in _NAME_ENDS)


def _raw_name(pair: bytes) -> bytes:
    end = pair.find(b"=")
    return pair if end < 0 else pair[:end]


def _name(data: bytes) -> str:
    return form_name(utf8(data, "the name of a field"))


def _unquote(data: bytes) -> bytes:
    out, start = [], 0
    while start < len(data):
        end = start + PIECE
        if (escape := data.rfind(b"%", end - 2, end)) >= 0:
            end = escape
        piece = data[start:end].replace(b"+", b" ")
        if _BAD_ESCAPE.search(piece):
            raise malformed("a form or query has a % that isn't followed by two hex digits")
        for sign, escaped in _BASE64_SIGNS:  # Long values are base64, and this is far quicker than the general way.
            piece = piece.replace(escaped, sign)
        out.append(unquote_to_bytes(piece))
        start = end
    return b"".join(out)


def _quote(data: bytes) -> bytes:
    out = []
    for piece in pieces(data):
        if piece.translate(None, b"+/=").isalnum():
            for sign, escaped in _BASE64_SIGNS:
                piece = piece.replace(sign, escaped)
            out.append(piece)
        else:
            out.append(quote_plus(piece).encode())
    return b"".join(out)
