"""Envelopes that carry whole requests. Each is unpacked, so that it is routed and judged like any other."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

from secrets_broker.http import Headers, Request, values_of, without
from sluicegate.payloads import strict_json
from sluicegate.payloads.body_tree import Encoding, read_document, read_query
from sluicegate.payloads.encodings import (
    TOKEN,
    content,
    from_base64,
    media_type,
    single_header,
    to_base64,
    with_content,
)
from sluicegate.payloads.header_block import read_headers
from sluicegate.payloads.limits import MAX_CALLS, excerpt, malformed, too_large, unreadable
from sluicegate.payloads.multiparts import Part, read_multipart
from sluicegate.payloads.strict_json import folded
from sluicegate.reasons import Reason, Refused

BatchFormat = Literal["google", "graph"]

_REQUEST_LINE = re.compile(rb"([A-Z]+) ([!-~]+)(?: HTTP/1\.[01])?(\r?\n|\Z)")
_GRAPH_KEYS = {"id", "method", "url", "headers", "body", "dependson", "depends_on"}
_URL_SIGNS = "!\"#$%&'()*+,/:;<=>?@[\\]^`{|}"
# Google hands the envelope's query on to every call in it.
_HARMLESS_QUERY = {"alt", "prettyPrint", "fields", "quotaUser", "access_token", "oauth_token"}


@dataclass(frozen=True, slots=True)
class Batch:
    parts: tuple[Request, ...]
    rebuild: Callable[[Sequence[Request]], Request]
    """The envelope with these in the places of `parts`. With none changed, it is the request that was read."""


def read_batch(format: BatchFormat, request: Request) -> Batch:
    for name, _ in read_query(request):
        if name not in _HARMLESS_QUERY:
            raise _ambiguous("The batch has a query parameter that would apply to the calls in it.", name)
    batch = _google(request) if format == "google" else _graph(request)
    return Batch(batch.parts, lambda parts: request if tuple(parts) == batch.parts else batch.rebuild(parts))


def _check_count(count: int) -> None:
    if count > MAX_CALLS:
        raise too_large(f"{MAX_CALLS:,} calls in a batch")
    if not count:
        raise malformed("the batch holds no calls")


def _inner(outer: Request, method: str, target: str, headers: Headers, body: bytes) -> Request:
    hosts = {host.lower().removesuffix(f":{outer.port}") for host in values_of(headers, "host")}
    if not target.startswith("/") or target.startswith("//") or "#" in target or hosts - {outer.host}:
        raise _ambiguous("A call in the batch names another host, or has a URL that isn't a plain path.", target)
    if values_of(headers, "transfer-encoding") or values_of(headers, "content-transfer-encoding"):
        raise unreadable("a call in the batch has a transfer encoding", "Send each call's body as it is.")
    return Request(method, outer.scheme, outer.host, outer.port, target, headers, body)


def _ambiguous(message: str, detail: str) -> Refused:
    fix = "Give each call a path on this host, with its own parameters."
    return Refused(Reason.AMBIGUOUS_REQUEST, message, fix, detail=excerpt(detail))


def _google(request: Request) -> Batch:
    kind, parameters = media_type(request.headers)
    if kind != "multipart/mixed":
        raise unreadable("a batch isn't multipart/mixed", "Send it with Content-Type: multipart/mixed.", kind)
    multipart = read_multipart(content(request), parameters)
    _check_count(len(multipart.parts))
    calls = tuple(_google_call(request, part) for part in multipart.parts)

    def rebuild(changed: Sequence[Request]) -> Request:
        parts = (
            part if new == old else part.with_body(_google_bytes(new, multipart.newline))
            for part, old, new in zip(multipart.parts, calls, changed, strict=True)
        )
        return with_content(request, multipart.write(parts))

    return Batch(calls, rebuild)


def _google_call(outer: Request, part: Part) -> Request:
    line = _REQUEST_LINE.match(part.body)
    if not line or media_type(part.headers)[0] != "application/http":
        raise malformed("a part of the batch isn't an application/http request")
    rest = part.body[line.end() :]
    block = read_headers(rest, "a call in the batch")
    body = rest[block.body_start :]
    if length := single_header(block.headers, "content-length"):
        size = int(length) if re.fullmatch("[0-9]{1,10}", length) else -1
        if not 0 <= size <= len(body) or body[size:].strip(b"\r\n"):
            raise malformed("the Content-Length of a call in the batch isn't its length")
        body = body[:size]
    target = line[2].decode().removeprefix(outer.origin)
    return _inner(outer, line[1].decode(), target, block.headers, body if body.strip(b"\r\n") else b"")


def _google_bytes(call: Request, newline: bytes) -> bytes:
    lines = [f"{call.method} {call.target} HTTP/1.1", *(f"{name}: {value}" for name, value in call.headers), ""]
    return newline.join((*(line.encode("latin-1") for line in lines), call.body or b""))


def _graph(request: Request) -> Batch:
    document = read_document(request, (Encoding.JSON,))
    keys = folded(document.tree) if isinstance(document.tree, dict) else {}
    items = document.tree[keys["requests"]] if keys.keys() == {"requests"} else None
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise malformed("a batch has to be an object with a list of requests and nothing else")
    _check_count(len(items))
    root = request.path.rstrip("/").rpartition("/")[0]
    calls = tuple(_graph_call(request, root, item) for item in items)

    def rebuild(changed: Sequence[Request]) -> Request:
        written = [_graph_item(item, root, old, new) for item, old, new in zip(items, calls, changed, strict=True)]
        return document.write({keys["requests"]: written}, b"")

    return Batch(calls, rebuild)


def _graph_call(outer: Request, root: str, item: dict[str, Any]) -> Request:
    call = {name: item[key] for name, key in folded(item).items() if item[key] is not None}
    method, url, given = call.get("method"), call.get("url"), call.get("headers", {})
    if not (call.keys() <= _GRAPH_KEYS and isinstance(method, str) and isinstance(url, str) and url.isprintable()):
        raise malformed("a call in the batch lacks a method or a URL, or has an unknown key")
    # The Python SDK writes a whole URL once the request's builder knows the service's address.
    if url.startswith(f"{outer.origin}{root}/"):
        url = url.removeprefix(outer.origin + root)
    # $1/send would act on whatever call 1 made.
    if not re.fullmatch("[A-Za-z]+", method) or re.match(r"/?\$|//|[A-Za-z]+://", url):
        raise _ambiguous("A call in the batch has an odd method, or a URL that isn't a plain path.", url)
    if not isinstance(given, dict) or not all(_is_header(name, value) for name, value in given.items()):
        raise malformed("the headers of a call in the batch aren't names with plain text values")
    headers = tuple((name, str(value)) for name, value in given.items())
    body = call.get("body")
    if isinstance(body, str):
        data = from_base64(body.encode(errors="replace"))
    else:
        data = b"" if body is None else strict_json.dumps(body)
    target = f"{root}/{quote(url.removeprefix('/'), safe=_URL_SIGNS)}"
    return _inner(outer, method.upper(), target, headers, data)


def _is_header(name: str, value: Any) -> bool:
    text = str(value)
    return bool(re.fullmatch(TOKEN, name)) and isinstance(value, str | int) and text.isascii() and text.isprintable()


def _graph_item(item: dict[str, Any], root: str, old: Request, new: Request) -> dict[str, Any]:
    keys, written = folded(item), dict(item)
    if new.target != old.target:
        written[keys["url"]] = new.target.removeprefix(root)
    if new.headers != old.headers:
        written[keys.get("headers", "headers")] = dict(without(new.headers, ["content-length"]))
    if new.body != old.body:
        key, data = keys.get("body", "body"), new.body or b""
        if isinstance(was := item.get(key), str):
            written[key] = to_base64(data, url_safe="+" not in was and "/" not in was).decode()
        else:
            written[key] = strict_json.loads(data)
    return written
