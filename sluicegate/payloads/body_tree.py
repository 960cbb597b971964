"""A request's body in any encoding, as one kind of tree that can be walked, edited and written back."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from enum import StrEnum
from typing import Any

from secrets_broker.http import Request
from secrets_broker.immutable import immutable
from sluicegate.payloads import forms, strict_json
from sluicegate.payloads.encodings import check_charset, content, from_base64, media_type, to_base64, with_content
from sluicegate.payloads.field_names import overlap
from sluicegate.payloads.forms import Field
from sluicegate.payloads.limits import READ_BY_ALL, duplicate, malformed, too_large, unreadable
from sluicegate.payloads.multiparts import Part, read_multipart
from sluicegate.payloads.strict_json import fold, folded


class Encoding(StrEnum):
    JSON = "json"
    FORM = "form"
    MULTIPART = "multipart"
    QUERY = "query"
    AWS_FORM = "aws_form"
    MIME = "mime"
    MIME_BASE64 = "mime_base64"
    RELATED = "related"


_MEDIA_TYPES = {
    Encoding.JSON: "application/json",
    Encoding.FORM: "application/x-www-form-urlencoded",
    Encoding.MULTIPART: "multipart/form-data",
    Encoding.AWS_FORM: "application/x-www-form-urlencoded",
    Encoding.MIME: "message/rfc822",
    Encoding.MIME_BASE64: "text/plain",
    Encoding.RELATED: "multipart/related",
}
_WITH_FIELDS = (Encoding.JSON, Encoding.FORM, Encoding.MULTIPART)

type Path = tuple[str | int, ...]
type Parameters = Mapping[str, str]


@immutable
class BodyTree:
    encoding: Encoding | None
    """None when the request has no body."""
    tree: Any
    """Dicts and lists, with JSON values or form fields as leaves."""
    write: Callable[[Any, bytes], Request]
    """The request again, with this tree and this mail."""
    mail: bytes | None = None
    """Where the body is a whole mail, not a field that holds one."""


class Form(dict[str, Any]):
    """A form's values by name. Unlike JSON, it has nothing but text."""

    late: frozenset[str] = frozenset()
    """The names that stand where some servers have stopped reading."""


class FileText(str):
    """What a form holds as a file."""


def read_document(request: Request, accepted: Collection[Encoding]) -> BodyTree:
    data = content(request)
    if not data:
        return _query(request) if Encoding.QUERY in accepted else BodyTree(None, {}, lambda *_: request)
    kind, parameters = media_type(request.headers)
    if kind.endswith("+json") or kind.startswith("application/x-amz-json"):
        kind = "application/json"
    for encoding in accepted:
        if _MEDIA_TYPES.get(encoding) == kind:
            check_charset(parameters)
            return _READERS[encoding](request, data, parameters)
    expected = " or ".join(_MEDIA_TYPES[encoding] for encoding in accepted if encoding in _MEDIA_TYPES)
    fix = f"Send it with Content-Type: {expected}." if expected else "Send the fields in the query, with no body."
    raise unreadable("its Content-Type is missing or isn't one that is read here", fix, kind)


def read_query(request: Request) -> list[tuple[str, str]]:
    if request.query.count("&") >= READ_BY_ALL:
        raise too_large(f"{READ_BY_ALL:,} fields in a query that has to be read")
    return [(field.name, field.text) for field in query_fields(request)]


def query_fields(request: Request) -> list[Field]:
    return forms.read_form(request.query.encode(errors="surrogateescape"))


def read_body(request: Request) -> Any:
    """The body as JSON-like data, or None. Keys that some server would take for the same key are refused."""
    return with_distinct_keys(read_body_as_spelled(request))


def with_distinct_keys(body: Any) -> Any:
    if not isinstance(body, Form):
        for mapping in strict_json.objects(body):
            folded(mapping)
    return body


def read_body_as_spelled(request: Request) -> Any:
    """In JSON, two keys of an object may differ by letter case alone."""
    document = read_document(request, _WITH_FIELDS)
    if document.encoding is None:
        return None
    if document.encoding is Encoding.JSON:
        return document.tree
    values: dict[str, list[str]] = {}
    fields = forms.from_names(document.tree)
    for field in fields:
        text = FileText(field.data.decode(errors="replace")) if field.is_file else field.text
        values.setdefault(field.name, []).append(text)
    folded(values)
    for name in values:
        if "[" in name and name.partition("[")[0] in values:
            raise duplicate(name)
    form = Form({name: found if len(found) > 1 else found[0] for name, found in values.items()})
    form.late = frozenset(field.name for field in fields if field.position >= READ_BY_ALL)
    return form


def body_field(request: Request, name: str) -> list[str]:
    """Every value of a top-level field, in any spelling and any item of a batch. Other JSON than text is dumped."""
    return body_field_settable(request, name)[0]


def body_field_settable(request: Request, name: str) -> tuple[list[str], bool]:
    """The values, and whether `with_body_field` would find the field: a mere look-alike is watched but never set."""
    tree = read_document(request, _WITH_FIELDS).tree
    objects = (each for each in (tree if isinstance(tree, list) else [tree]) if isinstance(each, dict))
    found = [value for each in objects for key, value in each.items() if overlap(key, name)]
    items = [item for value in found for item in (value if isinstance(value, list) else [value]) if item is not None]
    values = [text_of(item) if isinstance(item, str | Field) else strict_json.dumps(item).decode() for item in items]
    return values, bool(_keys_named(tree, name))


def with_body_field(request: Request, name: str, value: str) -> Request:
    """A copy with `value` in that top-level field, whatever the letter case of its name."""
    document = read_document(request, _WITH_FIELDS)
    keys = _keys_named(document.tree, name)
    if not keys:
        return request
    tree = dict(document.tree)
    for key in keys:
        tree[key] = value if document.encoding is Encoding.JSON else [like(old, value.encode()) for old in tree[key]]
    return document.write(tree, b"")


def text_of(leaf: str | Field) -> str:
    return leaf if isinstance(leaf, str) else leaf.text


def bytes_of(leaf: str | Field) -> bytes:
    return leaf.encode(errors="surrogatepass") if isinstance(leaf, str) else leaf.data


def like(leaf: str | Field, data: bytes) -> str | Field:
    """A leaf to stand in the place of `leaf`, holding `data`."""
    return data.decode(errors="surrogatepass") if isinstance(leaf, str) else leaf.with_data(data)


def edited(tree: Any, changes: Mapping[Path, Any]) -> Any:
    """A copy with new values at these paths. None removes a value, and a list that this empties goes too."""
    if () in changes:
        return changes[()]
    below: dict[str | int, dict[Path, Any]] = {}
    for path, value in changes.items():
        below.setdefault(path[0], {})[path[1:]] = value
    copy = dict(tree if isinstance(tree, dict) else enumerate(tree))
    for key, inner in below.items():
        copy[key] = edited(copy[key], inner)
        if copy[key] is None:
            del copy[key]
    return copy if isinstance(tree, dict) else list(copy.values()) or None


def _keys_named(tree: Any, name: str) -> list[str]:
    return [key for key in tree if fold(key) == fold(name)] if isinstance(tree, dict) else []


def _json(request: Request, data: bytes, _: Parameters) -> BodyTree:
    return BodyTree(
        Encoding.JSON, strict_json.loads(data), lambda tree, _: with_content(request, strict_json.dumps(tree))
    )


def _form(request: Request, data: bytes, _: Parameters) -> BodyTree:
    def write(tree: Any, _: bytes) -> Request:
        return with_content(request, forms.write_form(forms.from_names(tree)))

    return BodyTree(Encoding.FORM, forms.by_name(forms.read_form(data)), write)


def _aws_form(request: Request, data: bytes, _: Parameters) -> BodyTree:
    def write(tree: Any, _: bytes) -> Request:
        return with_content(request, forms.write_form(forms.from_dotted_names(tree)))

    return BodyTree(Encoding.AWS_FORM, forms.by_dotted_name(forms.read_form(data)), write)


def _query(request: Request) -> BodyTree:
    def write(tree: Any, _: bytes) -> Request:
        query = forms.write_form(forms.from_names(tree)).decode(errors="surrogateescape")
        return replace(request, target=f"{request.path}?{query}")

    return BodyTree(Encoding.QUERY, forms.by_name(query_fields(request)), write)


def _multipart(request: Request, data: bytes, parameters: Parameters) -> BodyTree:
    multipart = read_multipart(data, parameters)

    def write(tree: Any, _: bytes) -> Request:
        parts = (field.source for field in forms.from_names(tree) if isinstance(field.source, Part))
        return with_content(request, multipart.write(parts))

    return BodyTree(Encoding.MULTIPART, forms.by_name(forms.read_parts(multipart)), write)


def _mime(request: Request, data: bytes, _: Parameters) -> BodyTree:
    return BodyTree(Encoding.MIME, {}, lambda _, mail: with_content(request, mail), data)


def _mime_base64(request: Request, data: bytes, _: Parameters) -> BodyTree:
    return BodyTree(Encoding.MIME_BASE64, {}, lambda _, mail: with_content(request, to_base64(mail)), from_base64(data))


def _related(request: Request, data: bytes, parameters: Parameters) -> BodyTree:
    """Google's upload: JSON, then the mail."""
    multipart = read_multipart(data, parameters)
    types = [media_type(part.headers) for part in multipart.parts]
    if [kind for kind, _ in types] != ["application/json", "message/rfc822"] or "start" in parameters:
        raise malformed("a multipart/related body has to be an application/json part and then a message/rfc822 part")
    check_charset(types[0][1])
    fields, message = multipart.parts
    original = strict_json.loads(fields.body)

    def write(tree: Any, mail: bytes) -> Request:
        first = fields if tree == original else fields.with_body(strict_json.dumps(tree))
        return with_content(request, multipart.write((first, message.with_body(mail))))

    return BodyTree(Encoding.RELATED, original, write, message.body)


_READERS = {
    Encoding.JSON: _json,
    Encoding.FORM: _form,
    Encoding.MULTIPART: _multipart,
    Encoding.AWS_FORM: _aws_form,
    Encoding.MIME: _mime,
    Encoding.MIME_BASE64: _mime_base64,
    Encoding.RELATED: _related,
}
