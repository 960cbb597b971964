"""The addon. It takes over each connection that mitmproxy accepts, so mitmproxy itself never forwards a byte.

mitmproxy logs a hook's exception and carries on, so every hook here refuses in its first statement.
"""

import asyncio
import socket
import time

from mitmproxy import connection, exceptions
from mitmproxy.master import Master
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from sluicegate.enforcer import Caller, Enforcer, Refusal, Workload
from sluicegate.proxy.client_connection import ClientConnection
from sluicegate.proxy.faults import too_busy
from sluicegate.proxy.http1.client import Http1Stream
from sluicegate.proxy.internals import streams_of
from sluicegate.proxy.options import MODES, unsafe_options
from sluicegate.proxy.peer import Peer, Shared
from sluicegate.proxy.wire import Wire, WireError
from sluicegate.quotas import Share
from sluicegate.settings import Address

_MAX_TURNED_AWAY = 64
"""How many clients at once are told why there is no room. The others are only closed."""


class SluicegateAddon:
    """For any master that has Proxyserver and TlsConfig. Until `enforcer` is set, it closes every connection.

    With `watched`, the other addons get a copy of each flow.
    """

    name = "sluicegate"

    def __init__(self, master: Master, enforcer: Enforcer | None = None, *, watched: bool = False) -> None:
        self.enforcer = enforcer
        self._master = master
        self._watched = watched
        self._shared = Shared()
        self._open: set[ClientConnection] = set()
        self._turned_away = 0
        self._floods: dict[str, tuple[float, asyncio.Task[Refusal]]] = {}

    def configure(self, updated: set[str]) -> None:
        if problems := unsafe_options(self._master.options):
            raise exceptions.OptionsError(" ".join(problems))  # type: ignore[no-untyped-call]

    def server_connect(self, data: ServerConnectionHookData) -> None:
        """Permitted connections don't come this way. A replay's would."""
        data.server.error = "Sluicegate makes no connection that its rules haven't allowed."

    async def client_connected(self, client: connection.Client) -> None:
        blocked, client.error = client.error, "Sluicegate has handled this connection."
        if blocked or self.enforcer is None or client.proxy_mode.type_name not in MODES:
            return
        wire = await Wire.adopt(*streams_of(self._master, client))
        caller = Caller(*client.peername[:2])
        try:
            await self._converse(Peer(self.enforcer, self._master, self._shared, self._watched, client, wire, caller))
        finally:
            client.error = client.error or "closed"

    async def take(self, accepted: socket.socket, workload: Workload, dialled: Address | None) -> None:
        """A connection from a workload's own network, which passes no listener."""
        _, wire = await asyncio.get_running_loop().connect_accepted_socket(Wire, accepted)
        if self.enforcer is None:
            wire.abort()
            return
        caller = Caller.intercepted(workload)
        ends = (caller.address, caller.port)
        client = connection.Client(peername=ends, sockname=ends, timestamp_start=time.time())
        await self._converse(
            Peer(self.enforcer, self._master, self._shared, self._watched, client, wire, caller), dialled
        )

    async def _converse(self, peer: Peer, dialled: Address | None = None) -> None:
        seat = Share(self._shared.seats, peer.caller.owner)
        if not seat.take(1):
            await self._turn_away(peer, tell=dialled is None and peer.client.proxy_mode.type_name == "regular")
            return
        conversation = ClientConnection(peer, seat, dialled)
        self._open.add(conversation)
        try:
            await asyncio.wait([conversation.task])
        finally:
            self._open.discard(conversation)
            conversation.task.cancel()

    async def drain(self, seconds: float) -> None:
        """Takes no more connections, and gives the open requests that long to finish."""
        self.enforcer = None
        tasks = [conversation.task for conversation in self._open]
        for conversation in list(self._open):
            conversation.wind_down()
        if tasks:
            await asyncio.wait(tasks, timeout=seconds)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        self._shared.upstreams.close()

    async def _turn_away(self, peer: Peer, *, tell: bool) -> None:
        """A client that was redirected isn't told, since it may be about to speak TLS."""
        self._turned_away += 1
        try:
            refusal = await asyncio.shield(self._flood_refusal(peer))
            if tell and self._turned_away <= _MAX_TURNED_AWAY:
                await Http1Stream(peer, None).refuse(refusal, None)
                await peer.wire.close(1)
        except WireError:
            pass
        finally:
            self._turned_away -= 1
            peer.wire.abort()

    def _flood_refusal(self, peer: Peer) -> asyncio.Task[Refusal]:
        """One decision stands for all that an address opens in a second, so that a flood can't fill the log."""
        now, address = time.monotonic(), peer.caller.address
        if address not in self._floods or self._floods[address][0] < now:
            self._floods = {key: flood for key, flood in self._floods.items() if flood[0] >= now}
            refuse = peer.enforcer.refuse(peer.caller, "connect", "a connection", too_busy("The number of connections"))
            self._floods[address] = (now + 1, asyncio.create_task(refuse))
        return self._floods[address][1]
