"""A request's head as the enforcer is shown it. A head that could be read in two ways is refused."""

import re
from dataclasses import dataclass
from urllib.parse import quote_from_bytes

from mitmproxy import http

from secrets_broker.http import Headers, Request, replacing, values_of, without
from sluicegate.policy.patterns.hosts import normal_host
from sluicegate.proxy.http1.framing import listed
from sluicegate.proxy.internals import parse_request
from sluicegate.reasons import Reason, Refused

_REQUEST_LINE = re.compile(rb"[A-Z][A-Z_-]* [!-~\x80-\xff]+ HTTP/1\.[01]")
# mitmproxy's parser lets folded lines and control characters through.
_FIELDS = re.compile(rb"(?:[!-9;-~]+:[\t -~\x80-\xff]*\n)*")
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
_AUTHORITY = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::([1-9]\d{0,4}))?", re.ASCII)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_FOR_THIS_HOP = frozenset(("proxy-connection", "upgrade", "http2-settings", "te", "expect"))
_PERSISTENCE = frozenset(("close", "keep-alive"))


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a connection leads, as far as is known before a request names it."""

    scheme: str
    port: int
    names: tuple[str, ...]
    """From CONNECT and from the TLS hello, as they were sent."""


@dataclass(frozen=True, slots=True)
class Head:
    parsed: http.Request
    request: Request
    """With no body yet."""
    size: int | None
    is_old: bool
    """HTTP/1.0, which has no chunks."""
    closes: bool
    waits_to_send: bool


def read_request(lines: list[bytes], origin: Origin | None) -> Head:
    """`origin` is None for a request that is addressed to the proxy itself."""
    parsed, size = _parse(lines)
    data = parsed.data
    headers = text_headers(parsed)
    method, is_old = data.method.decode(), data.http_version == b"HTTP/1.0"
    connection = listed(headers, "connection")
    closes = is_old or "close" in connection
    if method == "CONNECT":
        host, port = _authority(data.authority.decode("latin-1"))
        if origin is not None or size != 0 or port is None:
            raise not_http("This CONNECT has a body, or isn't addressed to the proxy.")
        return Head(parsed, Request(method, "https", host, port, "", headers), 0, is_old, closes, False)
    if size is None and listed(headers, "transfer-encoding") != ["chunked"]:
        message = "The request has a Transfer-Encoding other than chunked."
        raise Refused(Reason.UNKNOWN_ENCODING, message, "Name any compression in Content-Encoding.")
    scheme, host, port = _destination(parsed, headers, origin)
    waits = not is_old and size != 0 and "100-continue" in listed(headers, "expect")
    target = _NOT_ASCII.sub(lambda found: quote_from_bytes(found[0]).encode(), data.path).decode()
    request = Request(method, scheme, host, port, target, _end_to_end(headers, connection), None)
    if is_old and not values_of(headers, "host"):
        named = (("Host", request.origin.partition("://")[2]), *request.headers)
        request = Request(method, scheme, host, port, target, named, None)
    return Head(parsed, request, size, is_old, closes, waits)


def text_headers(message: http.Message) -> Headers:
    return tuple([(name.decode("latin-1"), value.decode("latin-1")) for name, value in message.data.headers.fields])


def not_http(message: str = "This isn't an HTTP/1.1 request.") -> Refused:
    fix = "Use plain HTTP/1.1 requests. For another protocol, ask the operator for a tcp destination."
    return Refused(Reason.PROTOCOL_NOT_ALLOWED, message, fix)


def _ambiguous(message: str) -> Refused:
    return Refused(Reason.AMBIGUOUS_REQUEST, message, "Send a request that keeps to RFC 9112.")


def _parse(lines: list[bytes]) -> tuple[http.Request, int | None]:
    if not _REQUEST_LINE.fullmatch(lines[0]):
        raise not_http()
    if not _FIELDS.fullmatch(b"\n".join([*lines[1:], b""])):
        raise _ambiguous("A header is folded, or has a control character or a space in the wrong place.")
    try:
        return parse_request(lines)
    except ValueError:
        raise _ambiguous("The request's URL, its length or a header's name is malformed or stated twice.") from None


def _destination(parsed: http.Request, headers: Headers, origin: Origin | None) -> tuple[str, str, int]:
    """The one place that the tunnel, the TLS hello, the URL and the Host header all name."""
    named = [_authority(value) for value in values_of(headers, "host")]
    if len(named) > 1 or not (named or parsed.data.http_version == b"HTTP/1.0"):
        raise _ambiguous("The request needs exactly one Host header.")
    scheme = parsed.data.scheme.decode("latin-1")
    if scheme:
        if scheme not in _DEFAULT_PORTS:
            raise not_http("The URL's scheme is neither http nor https.")
        host, port = _authority(parsed.data.authority.decode("latin-1"))
        named.append((host, port or _DEFAULT_PORTS[scheme]))
    if origin is not None:
        named += [(_host(name), origin.port) for name in origin.names]
    elif not scheme:
        raise not_http("The request is addressed to the proxy, but has no whole URL.")
    if not named:
        raise _ambiguous("The request names no host.")
    host, port = named[-1][0], origin.port if origin else named[-1][1]
    if any(each != host or each_port not in (None, port) for each, each_port in named) or (
        origin and scheme not in ("", origin.scheme)
    ):
        raise Refused(
            Reason.HOST_MISMATCH,
            "The tunnel, the TLS hello, the URL and the Host header don't all name the same host and port.",
            "Open a connection of its own for each host.",
            detail=", ".join(dict.fromkeys(f"{each}:{each_port or port}" for each, each_port in named)),
        )
    assert port is not None
    return origin.scheme if origin else scheme, host, port


def _authority(text: str) -> tuple[str, int | None]:
    match = _AUTHORITY.fullmatch(text)
    if not match or int(match[2] or 0) > 65535:
        raise _ambiguous("The request names a host or a port that isn't well formed.")
    return _host(match[1]), int(match[2]) if match[2] else None


def _host(text: str) -> str:
    try:
        if len(text) > 255:  # Before it is kept in a cache.
            raise ValueError
        return normal_host(text)
    except ValueError:
        raise _ambiguous("The request names a host that isn't well formed.") from None


def _end_to_end(headers: Headers, connection: list[str]) -> Headers:
    """Less what is meant for the proxy. An offer of h2c is one that a client can do without."""
    if set(listed(headers, "upgrade")) - {"h2c"}:
        raise not_http("The request asks to switch to another protocol, such as WebSocket, which can't be checked.")
    if not _PERSISTENCE.issuperset(connection):
        # A proxy at the upstream's end would remove such a header after the rules have read it.
        if set(connection) - _PERSISTENCE - _FOR_THIS_HOP:
            raise _ambiguous("The Connection header asks for another header to be removed.")
        headers = replacing(headers, "Connection", "close" if "close" in connection else "keep-alive")
    return without(headers, _FOR_THIS_HOP)
