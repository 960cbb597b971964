"""Opens a connection to an address that the enforcer vetted, or through the company's proxy."""

import asyncio
import base64
import re
from urllib.parse import unquote, urlsplit

from sluicegate.enforcer import Dial, Enforcer
from sluicegate.settings import Address
from sluicegate.smtp.upstream import NotDelivered

_CONNECT_SECONDS = 15

type Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def connect(enforcer: Enforcer, dial: Dial) -> Streams:
    if dial.via:
        return await _tunnel(enforcer, await enforcer.proxy_url(dial.via), Address(dial.host, dial.port))
    for address in dial.addresses:
        try:
            return await asyncio.wait_for(asyncio.open_connection(*address), _CONNECT_SECONDS)
        except OSError:
            continue
    raise NotDelivered("can't be reached")


async def _tunnel(enforcer: Enforcer, proxy_url: str, to: Address) -> Streams:
    proxy = urlsplit(proxy_url)
    head = f"CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n"
    if proxy.password is not None:
        login = base64.b64encode(f"{unquote(proxy.username or '')}:{unquote(proxy.password)}".encode()).decode()
        head += f"Proxy-Authorization: Basic {login}\r\n"
    tls = enforcer.credentials.tls() if proxy.scheme == "https" else None
    writer = None
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            reader, writer = await asyncio.open_connection(proxy.hostname, proxy.port, ssl=tls)
            writer.write(f"{head}\r\n".encode())
            if re.match(rb"HTTP/1\.[01] 2\d\d\b", await reader.readuntil(b"\r\n\r\n")):
                return reader, writer
    except (OSError, EOFError, asyncio.LimitOverrunError):
        pass
    if writer:
        writer.transport.abort()
    raise NotDelivered("can't be reached through the company's proxy")
