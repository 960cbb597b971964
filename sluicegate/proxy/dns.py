"""A resolver that asks no one. An allowed name leads to Sluicegate, which looks it up only when a request may go."""

import asyncio
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from typing import Any, cast

from dns.rcode import Rcode

from sluicegate.dns_queries import Query
from sluicegate.enforcer import Caller, Enforcer, Permit
from sluicegate.errors import OperatorError
from sluicegate.policy.actions import Lookup
from sluicegate.proxy import limits
from sluicegate.quotas import Quota
from sluicegate.reasons import Reason
from sluicegate.settings import Address

_OPEN_PER_CLIENT = 64
_LENGTH = struct.Struct("!H")
_REFUSALS = {Reason.DESTINATION_NOT_ALLOWED: Rcode.NXDOMAIN, Reason.UNKNOWN_SERVER: Rcode.REFUSED}
"""musl goes on to its next search domain only after NXDOMAIN. Any other reason is a fault that may pass."""


class Resolver(asyncio.DatagramProtocol):
    def __init__(self, enforcer: Enforcer) -> None:
        self._enforcer = enforcer
        self._open = Quota(16 * _OPEN_PER_CLIENT, _OPEN_PER_CLIENT)
        self.tasks: set[asyncio.Task[None]] = set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.DatagramTransport, transport)

    def datagram_received(self, data: bytes, addr: tuple[str | Any, int]) -> None:
        if self._open.take(addr[0], 1):
            self._track(asyncio.create_task(self._over_udp(data, addr)), addr[0])

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = writer.get_extra_info("peername")
        if peer and self._open.take(peer[0], 1):
            self._track(asyncio.create_task(self._over_tcp(reader, writer, peer)), peer[0])
        else:
            writer.transport.abort()

    def _track(self, task: asyncio.Task[None], address: str) -> None:
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        task.add_done_callback(lambda _: self._open.give_back(address, 1))

    async def _over_udp(self, query: bytes, peer: tuple[str, int]) -> None:
        with suppress(OSError):
            if answer := await self._answer(query, peer, _facing(self._transport.get_extra_info("sockname")[0], peer)):
                self._transport.sendto(answer, peer)

    async def _over_tcp(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, peer: tuple[str, int]
    ) -> None:
        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                while True:
                    async with asyncio.timeout(limits.HEAD_SECONDS):
                        query = await reader.readexactly(*_LENGTH.unpack(await reader.readexactly(_LENGTH.size)))
                        if not (answer := await self._answer(query, peer, writer.get_extra_info("sockname")[0])):
                            return
                        writer.write(_LENGTH.pack(len(answer)) + answer)
                        await writer.drain()
                    await asyncio.sleep(0)
        finally:
            writer.transport.abort()

    async def _answer(self, data: bytes, peer: tuple[str, int], own: str) -> bytes | None:
        """None for what isn't a query."""
        if (query := Query.read(data)) is None:
            return None
        if isinstance(host := query.host(), Rcode):
            return query.answer(host)
        outcome = await self._enforcer.admit(Caller(*peer[:2]), Lookup(host))
        return query.answer(own if isinstance(outcome, Permit) else _REFUSALS.get(outcome.reason, Rcode.SERVFAIL))


def _facing(bound: str, peer: tuple[str, int]) -> str:
    """The address at which that client reaches this machine. To connect a UDP socket sends nothing."""
    if not ip_address(bound).is_unspecified:
        return bound
    with socket.socket(socket.AF_INET6 if ":" in bound else socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect(peer)
        return str(probe.getsockname()[0])


@asynccontextmanager
async def resolving(enforcer: Enforcer, address: Address) -> AsyncIterator[tuple[str, int]]:
    """Listens for UDP and TCP on one port."""
    resolver, server = Resolver(enforcer), None
    try:
        server = await asyncio.start_server(resolver.accept, *address)
        bound = server.sockets[0].getsockname()[:2]
        udp, _ = await asyncio.get_running_loop().create_datagram_endpoint(lambda: resolver, local_addr=bound)
    except OSError as error:
        if server:
            server.close()
        fix = "stop what uses that port, or choose another"
        raise OperatorError(f"--dns can't listen on {address} ({error.strerror}); {fix}") from None
    try:
        yield bound
    finally:
        server.close()
        udp.close()
        for task in resolver.tasks:
            task.cancel()
