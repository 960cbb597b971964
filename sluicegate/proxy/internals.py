"""Every use of what mitmproxy doesn't document. tests/proxy/test_internals.py fails when a release moves one."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from mitmproxy import connection
from mitmproxy.master import Master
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
    "RequestHeadersHook",
    "RequestHook",
    "ResponseHeadersHook",
    "ResponseHook",
    "make_body_reader",
]

HTTP_1, HTTP_2 = b"http/1.1", b"h2"
"""As TLS names them."""

_ISSUING_SINCE: WeakKeyDictionary[Master, tuple[int, int, float]] = WeakKeyDictionary()
# mitmproxy knows only IDNA 2003, and takes a name such as xn--strae-oqa for malformed. So it is read here.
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


def tls_for_client(master: Master, client: connection.Client, host: str, protocol: bytes) -> SSL.Connection:
    """With a certificate for `host`, and for the name in the client's hello."""
    _renew_certificates(master)
    context = Context(client, master.options)
    context.server.address = (host, 0)
    client.alpn = protocol
    return _tls(addon_named(master, "tlsconfig").tls_start_client, TlsData(client, context))


def _renew_certificates(master: Master) -> None:
    """mitmproxy keeps what it has issued for ever. It starts afresh each day, and when the CA is replaced."""
    config = addon_named(master, "tlsconfig")
    with suppress(OSError, ValueError):  # The instance reports a CA that can't be read.
        file = os.stat(os.path.expanduser(f"{master.options.confdir}/mitmproxy-ca.pem"))
        stamp = (file.st_ino, file.st_mtime_ns, time.time() // DAY)
        if _ISSUING_SINCE.get(master) != stamp:
            config.configure({"confdir"})
            _ISSUING_SINCE[master] = stamp


def tls_for_upstream(
    master: Master, client: connection.Client, host: str, protocols: Sequence[bytes]
) -> SSL.Connection:
    """Its hello holds nothing that the client chose, and it accepts only a trusted certificate for `host`."""
    server = connection.Server(address=(host, 0), sni=host, alpn_offers=protocols)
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
