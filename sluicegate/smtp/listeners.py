"""Opens and drains the relay's two ports, and takes the connections that are intercepted for it."""

import asyncio
import logging
import socket
import ssl
from asyncio.sslproto import SSLProtocol
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from sluicegate.enforcer import Caller, Workload
from sluicegate.errors import OperatorError
from sluicegate.instance import Instance
from sluicegate.quotas import Share
from sluicegate.settings import Address
from sluicegate.smtp.connection import Connection, Connections
from sluicegate.smtp.relay import Relay

_HANDSHAKE_SECONDS = 15


class _ImplicitTls(asyncio.Protocol):
    """Counts a connection before its handshake. A TLS listener of asyncio's would take any number that never speak."""

    def __init__(
        self, relay: Relay, connections: Connections, tls: ssl.SSLContext, caller: Caller | None = None
    ) -> None:
        self._relay = relay
        self._connections = connections
        self._caller = caller
        self._tls = tls

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        caller = self._caller or Caller(*(transport.get_extra_info("peername") or ("", 0))[:2])
        seat = Share(self._connections.handshakes, caller.owner)
        if not seat.take(1):
            transport.close()
            return
        loop = asyncio.get_running_loop()
        shaken = loop.create_future()
        shaken.add_done_callback(lambda _: seat.release())
        shaken.add_done_callback(lambda _: self._relay.handshake_failed(caller, shaken.exception()))
        connection = Connection(self._relay, self._connections, starttls=None, caller=self._caller)
        secured = SSLProtocol(
            loop, connection, self._tls, shaken, server_side=True, ssl_handshake_timeout=_HANDSHAKE_SECONDS
        )
        transport.set_protocol(secured)
        secured.connection_made(transport)


def _protocol(
    relay: Relay, connections: Connections, tls: ssl.SSLContext, caller: Caller | None, *, implicit: bool
) -> Callable[[], asyncio.Protocol]:
    if implicit:
        return partial(_ImplicitTls, relay, connections, tls, caller)
    return partial(Connection, relay, connections, starttls=tls, caller=caller)


class _Intercepted:
    """Answers as the service that the client dialled would, with its name and its kind of TLS."""

    def __init__(self, instance: Instance, connections: Connections) -> None:
        self._instance = instance
        self._connections = connections

    async def take(self, accepted: socket.socket, workload: Workload, dialled: Address | None) -> None:
        services = (place.destination.smtp for place in self._instance.enforcer.policy.relays(workload.server))
        smtp = next(each for each in services if each and (each.host, each.port) == dialled)
        tls = self._instance.authority.server_context((smtp.host,))
        relay, caller = Relay(self._instance.enforcer, dialled), Caller.intercepted(workload)
        accept = _protocol(relay, self._connections, tls, caller, implicit=smtp.implicit_tls)
        await asyncio.get_running_loop().connect_accepted_socket(accept, accepted)


@asynccontextmanager
async def serve(instance: Instance) -> AsyncIterator[dict[str, tuple[str, int]]]:
    # aiosmtpd logs every line of every mail, session tokens included.
    logging.getLogger("mail.log").disabled = True
    settings, authority = instance.settings, instance.authority
    relay, connections, bound = Relay(instance.enforcer), Connections(), {}
    instance.enforcer.workloads.adapters["smtp"] = _Intercepted(instance, connections).take
    async with AsyncExitStack() as stack:
        stack.push_async_callback(connections.drain, settings.drain)
        for flag, address in (("smtp", settings.smtp), ("smtps", settings.smtps)):
            if address is None:
                continue
            tls = authority.server_context(("localhost", "127.0.0.1", "::1", address.reachable().host))
            accept = _protocol(relay, connections, tls, None, implicit=flag == "smtps")
            try:
                server = await asyncio.get_running_loop().create_server(accept, *address)
            except OSError as error:
                raise OperatorError(f"--{flag} {address} can't be used ({error.strerror}); choose another") from None
            stack.callback(server.close)
            bound[flag] = server.sockets[0].getsockname()[:2]
        yield bound
