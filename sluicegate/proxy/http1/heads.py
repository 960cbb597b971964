"""A request's head as the enforcer is shown it. A head that could be read in two ways is refused."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from secrets_broker.http import Headers, Request, by_name, values_of, without
from sluicegate.policy.patterns.hosts import normal_host
from sluicegate.proxy.http1.fields import CHUNKED, UNTIL_CLOSED, stated_size, well_formed
from sluicegate.proxy.http1.framing import listed
from sluicegate.reasons import Reason, Refused

_REQUEST_LINE = re.compile(r"([A-Z][A-Z_-]*) ([!-~\x80-\xff]+) HTTP/1\.([01])")
_WHOLE_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/]*)(/[^?#\x80-\xff]*(?:\?[^#]*)?(?:#[!-~]*)?)?")
_NOT_ASCII = re.compile(r"[\x80-\xff]+")
_AUTHORITY = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::([1-9]\d{0,4}))?", re.ASCII)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_FOR_THIS_HOP = frozenset(("proxy-connection", "upgrade", "http2-settings", "te", "expect"))
_PERSISTENCE = frozenset(("close", "keep-alive"))
_ABOUT_THE_HOP = _FOR_THIS_HOP | {"connection"}


class Origin(NamedTuple):
    """Where a connection leads, as far as is known before a request names it."""

    scheme: str
    port: int
    names: tuple[str, ...]
    """From CONNECT and from the TLS hello, as they were sent."""


@dataclass(slots=True)
class Head:
    request: Request
    """With no body yet."""
    size: int | None
    is_old: bool
    """HTTP/1.0, which has no chunks."""
    closes: bool
    waits_to_send: bool


def read_request(lines: list[bytes], origin: Origin | None) -> Head:
    """`origin` is None for a request that is addressed to the proxy itself."""
    if not (first := _REQUEST_LINE.fullmatch(lines[0].decode("latin-1"))):
        raise not_http()
    method, target, is_old = first[1], first[2], first[3] == "0"
    if (headers := well_formed(lines[1:])) is None:
        raise _ambiguous("A header is folded, or has a malformed name or a control character.")
    size = _size(headers, is_old)
    of_hop = not _ABOUT_THE_HOP.isdisjoint(by_name(headers))
    connection = listed(headers, "connection") if of_hop else []
    closes = is_old or "close" in connection
    if method == "CONNECT":
        host, port = _authority(target)
        if origin is not None or size != 0 or port is None:
            raise not_http("This CONNECT has a body, or isn't addressed to the proxy.")
        return Head(Request(method, "https", host, port, "", headers), 0, is_old, closes, False)
    scheme, authority, target = ("", "", target) if target[0] == "/" or target == "*" else _whole_url(target)
    if size is CHUNKED and listed(headers, "transfer-encoding") != ["chunked"]:
        message = "The request has a Transfer-Encoding other than chunked."
        raise Refused(Reason.UNKNOWN_ENCODING, message, "Name any compression in Content-Encoding.")
    hosts = values_of(headers, "host")
    if len(hosts) > 1 or not (hosts or is_old):
        raise _ambiguous("The request needs exactly one Host header.")
    scheme, host, port = _destination(origin, scheme, authority, *hosts)
    if not target.isascii():
        target = _NOT_ASCII.sub(lambda found: quote(found[0], encoding="latin-1"), target)
    waits = False
    if of_hop:
        waits = not is_old and size != 0 and "100-continue" in listed(headers, "expect")
        may_upgrade = method == "GET" and size == 0 and not is_old and "upgrade" in connection
        headers = _end_to_end(headers, connection, may_upgrade)
    if not hosts:
        headers = (("Host", Request(method, scheme, host, port, target).origin.partition("://")[2]), *headers)
    return Head(Request(method, scheme, host, port, target, headers, None), size, is_old, closes, waits)


def not_http(message: str = "This isn't an HTTP request.") -> Refused:
    fix = "Use HTTP/1.1 or HTTP/2. For another protocol, ask the operator for a tcp destination."
    return Refused(Reason.PROTOCOL_NOT_ALLOWED, message, fix)


def _ambiguous(message: str) -> Refused:
    return Refused(Reason.AMBIGUOUS_REQUEST, message, "Send a request that keeps to RFC 9112.")


def _size(headers: Headers, is_old: bool) -> int | None:
    try:
        if (size := stated_size(headers, unstated=0, may_chunk=not is_old)) != UNTIL_CLOSED:
            return size
    except ValueError:
        pass
    raise _ambiguous("The request's length is malformed or stated twice.")


def _whole_url(target: str) -> tuple[str, str, str]:
    """The scheme, the authority and the rest. Only its query may have more than ASCII, and that as UTF-8."""
    try:
        target.encode("latin-1").decode()
        if url := _WHOLE_URL.fullmatch(target):
            return url[1].lower(), url[2], url[3] or "/"
    except UnicodeDecodeError:
        pass
    raise _ambiguous("The request's URL is malformed.")


@lru_cache(maxsize=1024)  # Only names that are well formed are kept, and those are short.
def _destination(origin: Origin | None, scheme: str, authority: str, *hosts: str) -> tuple[str, str, int]:
    """The one place that the tunnel, the TLS hello, the URL and the Host header all name."""
    named = list(map(_authority, hosts))
    if scheme:
        if scheme not in _DEFAULT_PORTS:
            raise not_http("The URL's scheme is neither http nor https.")
        host, port = _authority(authority)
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


def _end_to_end(headers: Headers, connection: list[str], may_upgrade: bool) -> Headers:
    """Less what is meant for the proxy. An offer of h2c is one that a client can do without."""
    # A proxy at the upstream's end would remove such a header after the rules have read it.
    if set(connection) - _PERSISTENCE - _FOR_THIS_HOP:
        raise _ambiguous("The Connection header asks for another header to be removed.")
    upgrades = listed(headers, "upgrade")
    if may_upgrade and upgrades == ["websocket"]:
        # No extension is agreed, so no message is compressed.
        kept = without(headers, (*_ABOUT_THE_HOP, "sec-websocket-extensions"))
        return (*kept, ("Connection", "Upgrade"), ("Upgrade", "websocket"))
    if set(upgrades) - {"h2c"}:
        raise not_http("The request asks to switch to a protocol that can't be checked.")
    # The client's connection may close while the host's is kept.
    return without(headers, _FOR_THIS_HOP if connection == ["keep-alive"] else _ABOUT_THE_HOP)
