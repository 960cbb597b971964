"""Every use of what mitmproxy doesn't document. tests/proxy/test_internals.py fails when a release moves one."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from h11._receivebuffer import ReceiveBuffer
from mitmproxy import connection, http
from mitmproxy.master import Master
from mitmproxy.net.http import http1
from mitmproxy.net.http.validate import validate_headers
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers.http._hooks import HttpErrorHook as ErrorHook
from mitmproxy.proxy.layers.http._hooks import HttpRequestHeadersHook as RequestHeadersHook
from mitmproxy.proxy.layers.http._hooks import HttpRequestHook as RequestHook
from mitmproxy.proxy.layers.http._hooks import HttpResponseHeadersHook as ResponseHeadersHook
from mitmproxy.proxy.layers.http._hooks import HttpResponseHook as ResponseHook
from mitmproxy.proxy.layers.http._http1 import make_body_reader
from mitmproxy.proxy.layers.tls import parse_client_hello as _parse_client_hello
from mitmproxy.proxy.mode_specs import ProxyMode
from mitmproxy.tls import TlsData
from OpenSSL import SSL

from sluicegate.certificates import DAY

__all__ = [
    "ErrorHook",
    "ReceiveBuffer",
    "RequestHeadersHook",
    "RequestHook",
    "ResponseHeadersHook",
    "ResponseHook",
    "make_body_reader",
]

CHUNKED = None
UNTIL_CLOSED = -1
"""With CHUNKED, the sizes of a body whose length isn't stated."""

_HTTP_1 = b"http/1.1"
_HEADER_NAME = re.compile(rb"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_NO_CONTENT = 204
_ISSUING_SINCE: WeakKeyDictionary[Master, tuple[int, int, float]] = WeakKeyDictionary()
# mitmproxy knows only IDNA 2003, and takes a name such as xn--strae-oqa for malformed. So these two are read here.
_PUNYCODE_AUTHORITY = re.compile(rb"[A-Z_-]+ (?:https?://)?(((?=[\w.-]*xn--)[\w.-]++)(?::\d+)?)[/ ]", re.IGNORECASE)
_ONE_SERVER_NAME = re.compile(rb"..\0..([\w.-]{1,254})", re.DOTALL)
_SERVER_NAME_EXTENSION = 0


def addon_named(master: Master, name: str) -> Any:
    """None if there is none."""
    return master.addons.get(name)  # type: ignore[no-untyped-call]


def streams_of(master: Master, client: connection.Client) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """The socket of a client that mitmproxy has accepted, and hasn't begun to read."""
    streams = addon_named(master, "proxyserver").connections[client.id].transports[client]
    return streams.reader, streams.writer


async def start_listening(master: Master, modes: Sequence[str]) -> list[tuple[str, int] | Exception]:
    """Where each mode listens, or why it can't. The `mode` option would refuse two that both ask for port 0."""
    proxy = addon_named(master, "proxyserver")
    await proxy.servers.update(map(ProxyMode.parse, modes))
    return [server.last_exception or server.listen_addrs[0][:2] for server in proxy.servers]


async def stop_listening(master: Master) -> None:
    await addon_named(master, "proxyserver").servers.update([])


def tls_for_client(master: Master, client: connection.Client, host: str) -> SSL.Connection:
    """With a certificate for `host`, and for the name in the client's hello."""
    _renew_certificates(master)
    context = Context(client, master.options)
    context.server.address = (host, 0)
    client.alpn = _HTTP_1
    return _tls(addon_named(master, "tlsconfig").tls_start_client, TlsData(client, context))


def _renew_certificates(master: Master) -> None:
    """mitmproxy keeps what it has issued for ever. It starts afresh each day, and when the CA is replaced."""
    config = addon_named(master, "tlsconfig")
    with suppress(OSError, ValueError):  # The instance reports a CA that can't be read.
        file = Path(master.options.confdir, "mitmproxy-ca.pem").expanduser().stat()
        stamp = (file.st_ino, file.st_mtime_ns, time.time() // DAY)
        if _ISSUING_SINCE.get(master) != stamp:
            config.configure({"confdir"})
            _ISSUING_SINCE[master] = stamp


def tls_for_upstream(master: Master, client: connection.Client, host: str) -> SSL.Connection:
    """Its hello holds nothing that the client chose, and it accepts only a trusted certificate for `host`."""
    server = connection.Server(address=(host, 0), sni=host, alpn_offers=(_HTTP_1,))
    tls = _tls(addon_named(master, "tlsconfig").tls_start_server, TlsData(server, Context(client, master.options)))
    tls.set_verify(SSL.VERIFY_PEER)  # Whatever ssl_insecure says.
    return tls


def _tls(start: Callable[[TlsData], None], data: TlsData) -> SSL.Connection:
    start(data)
    assert data.ssl_conn is not None
    return data.ssl_conn


class Hello(NamedTuple):
    sni: str | None
    alpn_protocols: list[bytes]


def parse_client_hello(data: bytes) -> Hello | None:
    """None if more has to come. Raises ValueError."""
    if (hello := _parse_client_hello(data)) is None:
        return None
    named = _ONE_SERVER_NAME.fullmatch(dict(hello.extensions).get(_SERVER_NAME_EXTENSION, b""))
    return Hello(hello.sni or (named[1].decode() if named else None), hello.alpn_protocols)


def parse_request(lines: Sequence[bytes]) -> tuple[http.Request, int | None]:
    """The head, and the size of its body. Raises ValueError, whose text quotes the input."""
    first = lines[0]
    if punycode := _PUNYCODE_AUTHORITY.match(first):
        first = first[: punycode.start(2)] + b"host" + first[punycode.end(2) :]
    request = http1.read_request_head([first, *lines[1:]])
    if punycode:
        request.data.authority, request.data.host = punycode[1], punycode[2].decode()
    validate_headers(request)
    return request, http1.expected_http_body_size(request)


def parse_response(lines: Sequence[bytes], request: http.Request) -> tuple[http.Response, int | None]:
    """The head, and the size of its body. Raises ValueError, whose text quotes the input."""
    response = http1.read_response_head(list(lines))
    try:
        validate_headers(response)
    except ValueError:
        _mend(response)
        validate_headers(response)
    return response, http1.expected_http_body_size(request, response)


def _mend(response: http.Response) -> None:
    """Sites make these slips, and clients forgive them. A client gets the one reading that is left."""
    headers = response.headers
    named = ((name.rstrip(b" \t"), value) for name, value in headers.fields)
    headers.fields = tuple(field for field in named if _HEADER_NAME.fullmatch(field[0]))
    for name in ("content-length", "transfer-encoding"):
        if len(values := {part.strip() for value in headers.get_all(name) for part in value.split(",")}) == 1:
            headers[name] = values.pop()
    if "transfer-encoding" in headers:
        headers.pop("content-length", None)
        if response.status_code == _NO_CONTENT:
            del headers["transfer-encoding"]
    headers["Connection"] = "close"  # The host may have meant the response to end elsewhere.
