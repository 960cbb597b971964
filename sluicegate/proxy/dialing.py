"""Connects to the addresses that a permit names, and to no others. Each function raises Refused, with nothing sent."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager

from OpenSSL import SSL

from sluicegate.enforcer import Dial
from sluicegate.proxy import limits
from sluicegate.proxy.http1.framing import read_head
from sluicegate.proxy.internals import HTTP_1, tls_for_upstream
from sluicegate.proxy.peer import Peer
from sluicegate.proxy.wire import Wire, WireError
from sluicegate.reasons import Reason, Refused
from sluicegate.settings import Address

_HOST = "The host"


async def connect(peer: Peer, dial: Dial) -> Wire:
    if dial.via is None:
        return await _connect(dial.addresses, _HOST)
    proxy = await peer.enforcer.own_traffic.company_proxy(dial.via)
    wire = await _connect(proxy.addresses, proxy.name)

    async def ask(request: bytes) -> bytes:
        try:
            await wire.send(request)
            return (await read_head(wire, limits.STALL_SECONDS))[0]
        except WireError:
            return b""

    with aborted_on_failure(wire):
        if proxy.tls_name:
            await secure(wire, tls_for_upstream(peer.master, peer.client, proxy.tls_name, (HTTP_1,)), proxy.name)
        await proxy.open_tunnel(Address(dial.host, dial.port), ask)
    return wire


async def secure(wire: Wire, tls: SSL.Connection, who: str = _HOST) -> None:
    try:
        await wire.start_tls(tls, wire.after(limits.HEAD_SECONDS))
    except (SSL.Error, WireError) as error:
        if "certificate verify failed" in str(error):
            fix = "If a private CA signed it, ask the operator to add that CA with --upstream-ca."
            raise unsent(f"{who} has no trusted certificate for its name", fix) from None
        raise unsent(f"{who} didn't complete a TLS handshake", "Try again later.", str(error)) from None


@contextmanager
def aborted_on_failure(wire: Wire) -> Iterator[None]:
    try:
        yield
    except BaseException:
        wire.abort()
        raise


def unsent(cause: str, fix: str, detail: str | None = None) -> Refused:
    return Refused(Reason.UPSTREAM_FAILED, f"{cause}, so nothing was sent.", fix, detail=detail)


async def _connect(addresses: tuple[tuple[str, int], ...], who: str) -> Wire:
    causes = []
    for address in addresses:
        try:
            async with asyncio.timeout(limits.CONNECT_SECONDS):
                return (await asyncio.get_running_loop().create_connection(Wire, *address))[1]
        except OSError as error:
            causes.append(f"{Address(*address)}: {os.strerror(error.errno) if error.errno else 'timed out'}")
    raise unsent(f"{who} can't be reached", "Try again later.", "; ".join(causes))
