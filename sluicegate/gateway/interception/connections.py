"""Hands each connection that a namespace makes to the proxy or the SMTP relay, as its workload's."""

import asyncio
import logging
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address

from sluicegate.enforcer import Caller, Enforcer, Workload
from sluicegate.gateway.interception.names import Names
from sluicegate.gateway.interception.namespace import PROXY, Namespace
from sluicegate.reasons import Reason, Refused
from sluicegate.settings import Address

_MAX_CONNECTIONS = 256
_MAX_QUERY = 512
_SO_ORIGINAL_DST = 80
_LOOPBACK = re.compile(r"localhost|127[.0-9]+|::1")
_carrying: set[asyncio.Task[None]] = set()
"""A connection outlives its namespace until its adapter has closed it."""

logger = logging.getLogger(__name__)


@asynccontextmanager
async def intercepted(enforcer: Enforcer, workload: Workload, namespace: Namespace) -> AsyncIterator[None]:
    interception, loop = _Interception(enforcer, workload, namespace), asyncio.get_running_loop()
    interception.follow_rules()
    enforcer.rules.watchers.append(interception.follow_rules)
    loop.add_reader(namespace.resolver, interception.resolve)
    accepting = [asyncio.create_task(interception.accept(listener)) for listener in namespace.listeners]
    try:
        yield
    finally:
        enforcer.rules.watchers.remove(interception.follow_rules)
        loop.remove_reader(namespace.resolver)
        for task in accepting:
            task.cancel()
        await asyncio.wait(accepting)


class _Interception:
    def __init__(self, enforcer: Enforcer, workload: Workload, namespace: Namespace) -> None:
        self._enforcer = enforcer
        self._workload = workload
        self._namespace = namespace
        self._names = Names()
        self._on_loopback: dict[Address, str] = {}

    def follow_rules(self) -> None:
        """Clients resolve `localhost` themselves, so a destination there is caught by its port."""
        rules = self._enforcer.policy.rules
        server = rules.servers.get(self._workload.server)
        named = {
            Address("127.0.0.1" if host == "localhost" else host, port): host
            for name in (server.may_reach if server else ())
            for host, port in rules.destinations[name].endpoints
            if _LOOPBACK.fullmatch(host)
        }
        try:
            if named.keys() != self._on_loopback.keys():
                self._namespace.redirect(named)
            self._on_loopback = named
        except OSError as error:
            logger.error("%s can't be given its destinations on localhost: %s", self._workload.server, error.strerror)

    def resolve(self) -> None:
        with suppress(OSError):
            query, client = self._namespace.resolver.recvfrom(_MAX_QUERY, socket.MSG_DONTWAIT)
            if answer := self._names.answer(query):
                self._namespace.resolver.sendto(answer, socket.MSG_DONTWAIT, client)

    async def accept(self, listener: socket.socket) -> None:
        loop, room = asyncio.get_running_loop(), asyncio.Semaphore(_MAX_CONNECTIONS)
        listener.setblocking(False)
        while await room.acquire():
            try:
                connection, _ = await loop.sock_accept(listener)
            except OSError:  # Such as too many open files, which may pass.
                room.release()
                await asyncio.sleep(0.1)
                continue
            task = asyncio.create_task(self._carry(connection))
            _carrying.add(task)
            task.add_done_callback(_carrying.discard)
            task.add_done_callback(lambda _: room.release())

    async def _carry(self, connection: socket.socket) -> None:
        enforcer, workload = self._enforcer, self._workload
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            dialled = self._dialled(connection)
        except OSError:
            connection.close()
            return
        is_mail = any(dialled in place.destination.endpoints for place in enforcer.policy.relays(workload.server))
        if take := enforcer.workloads.adapters.get("smtp" if is_mail else "proxy"):
            await take(connection, workload, dialled)
            return
        with connection:
            fix = "Ask the operator to install Sluicegate with its smtp extra."
            missing = Refused(Reason.PROTOCOL_NOT_ALLOWED, "The SMTP relay isn't installed.", fix)
            await enforcer.refuse(Caller.intercepted(workload), "smtp", str(dialled), missing)

    def _dialled(self, connection: socket.socket) -> Address | None:
        """None for a client that came for the regular proxy."""
        if connection.family == socket.AF_INET:
            original, host = connection.getsockopt(socket.IPPROTO_IP, _SO_ORIGINAL_DST, 16), slice(4, 8)
        else:
            original, host = connection.getsockopt(socket.IPPROTO_IPV6, _SO_ORIGINAL_DST, 28), slice(8, 24)
        address = Address(str(ip_address(original[host])), int.from_bytes(original[2:4]))
        if address == PROXY:
            return None
        return Address(self._on_loopback.get(address) or self._names.host_at(address.host), address.port)
