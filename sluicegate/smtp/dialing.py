"""Opens a connection to an address that the enforcer vetted, or through the company's proxy."""

import asyncio
from collections.abc import Sequence

from sluicegate.enforcer import Dial, Enforcer
from sluicegate.reasons import Refused
from sluicegate.settings import Address
from sluicegate.smtp.upstream import NotDelivered

_CONNECT_SECONDS = 15

type Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def connect(enforcer: Enforcer, dial: Dial) -> Streams:
    if dial.via is None:
        return await _open(dial.addresses, "can't be reached")
    proxy = await enforcer.own_traffic.company_proxy(dial.via)
    failure = "can't be reached through the company's proxy"
    reader, writer = await _open(proxy.addresses, failure)

    async def ask(request: bytes) -> bytes:
        writer.write(request)
        return await reader.readuntil(b"\r\n\r\n")

    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            if proxy.tls_name:
                await writer.start_tls(enforcer.own_traffic.tls(), server_hostname=proxy.tls_name)
            await proxy.open_tunnel(Address(dial.host, dial.port), ask)
    except (OSError, EOFError, asyncio.LimitOverrunError, Refused):
        writer.transport.abort()
        raise NotDelivered(failure) from None
    return reader, writer


async def _open(addresses: Sequence[tuple[str, int]], failure: str) -> Streams:
    for address in addresses:
        try:
            return await asyncio.wait_for(asyncio.open_connection(*address), _CONNECT_SECONDS)
        except OSError:
            continue
    raise NotDelivered(failure)
