"""Opens a connection to an address that the enforcer vetted, or through the company's proxy."""

import asyncio
from collections.abc import Sequence

from sluicegate.enforcer import Dial, Enforcer
from sluicegate.enforcer.dialing import tunnel_status
from sluicegate.smtp.upstream import NotDelivered

_CONNECT_SECONDS = 15

type Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def connect(enforcer: Enforcer, dial: Dial) -> Streams:
    if dial.via is None:
        return await _open(dial.addresses, "can't be reached")
    hop = await enforcer.dialer.hop(await enforcer.proxy_url(dial.via), dial)
    failure = "can't be reached through the company's proxy"
    reader, writer = await _open(hop.addresses, failure)
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            if hop.tls_name:
                await writer.start_tls(enforcer.credentials.tls(), server_hostname=hop.tls_name)
            writer.write(hop.request)
            if tunnel_status(await reader.readuntil(b"\r\n\r\n")) in range(200, 300):
                return reader, writer
    except (OSError, EOFError, asyncio.LimitOverrunError):
        pass
    writer.transport.abort()
    raise NotDelivered(failure)


async def _open(addresses: Sequence[tuple[str, int]], failure: str) -> Streams:
    for address in addresses:
        try:
            return await asyncio.wait_for(asyncio.open_connection(*address), _CONNECT_SECONDS)
        except OSError:
            continue
    raise NotDelivered(failure)
