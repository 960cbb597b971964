"""Every session's connections: made when needed, and ended when dead, idle, outdated or no longer anyone's."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

from session_tagging import SESSION_HEADER, Session
from sluicegate.enforcer import Enforcer
from sluicegate.enforcer.pins import mcp_of
from sluicegate.gateway.connection import Connection
from sluicegate.gateway.containers.link import ContainerLink
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.start_queue import StartQueue
from sluicegate.gateway.transports.http import HttpLink
from sluicegate.gateway.transports.http_login import HttpLogin
from sluicegate.gateway.transports.lines import SocketLink
from sluicegate.gateway.transports.links import Link
from sluicegate.gateway.transports.processes import ProcessLink
from sluicegate.policy.models.containers import Container
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.policy import Policy
from sluicegate.reasons import Reason, Refused
from sluicegate.store import StoreError

_SWEEP_SECONDS = 1
_MAX_URL_CONNECTIONS = 256
_SHAPE_A_LINK = {
    *("url", "secret", "secret_header", "headers", "legacy", "sse", "login"),
    *("command", "unsafe_command", "cwd", "share", "share_writable", "proxy"),
    *("port", "path", *Container.model_fields),
}


@dataclass(eq=False)
class _Slot:
    server: str
    session: str | None
    connection: Connection
    recipe: object
    """All that went into making it. A reload that changes this replaces it."""
    users: int = 0
    used: float = field(default_factory=time.monotonic)


class Pool:
    def __init__(self, enforcer: Enforcer, hidden: Iterable[Path] = ()) -> None:
        """`hidden` are the instance's own files, beyond those that the rules name, that no server may see."""
        self._enforcer = enforcer
        self._hidden = {path.absolute() for path in hidden}
        self._current: dict[tuple[str, str | None], _Slot] = {}
        self._running: set[_Slot] = set()
        self._legacy: dict[str, bool] = {}
        """What each server's latest connection found out, which spares the next one a false start."""
        self._starts = StartQueue()
        self.off_limits = lru_cache(maxsize=1)(self._off_limits)
        self._recipes = lru_cache(maxsize=1)(self._all_recipes)

    @contextmanager
    def lease(self, policy: Policy, server: str, session: Session | None, pin: str | None) -> Iterator[Connection]:
        """One that was held to another pin is replaced, since it may run the server's older version."""
        key = (server, session.id if session else None)
        slot = self._current.get(key)
        if slot and (slot.connection.held_to not in (None, pin) or not self._fits(policy, slot)):
            self._retire(slot)
        slot = self._current.get(key) or self._add(policy, server, session)
        slot.users += 1
        try:
            yield slot.connection
        finally:
            slot.users, slot.used = slot.users - 1, time.monotonic()
            self._legacy[server] = slot.connection.legacy
            if self._current.get(key) is not slot:
                self._retire(slot)

    def discard(self, connection: Connection) -> None:
        """The next call gets a new one. Calls that are still open on this one may finish."""
        for slot in [slot for slot in self._current.values() if slot.connection is connection]:
            self._retire(slot)

    async def keep_swept(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            for slot in list(self._running):
                with suppress(StoreError):
                    await self._sweep(slot)

    async def close(self) -> None:
        for slot in self._running:
            slot.connection.close()
        if self._running:
            await asyncio.wait([slot.connection.task for slot in self._running])

    async def _sweep(self, slot: _Slot) -> None:
        session = await self._enforcer.store.session(slot.session) if slot.session else None
        policy = self._enforcer.policy
        mcp = mcp_of(policy, slot.server)
        if session and not session.live(time.time()):
            slot.connection.close()
        if not (mcp and self._fits(policy, slot)) or (not slot.users and time.monotonic() - slot.used > mcp.idle):
            self._retire(slot)

    def _fits(self, policy: Policy, slot: _Slot) -> bool:
        return slot.connection.alive and slot.recipe == self._recipes(policy).get(slot.server)

    def _retire(self, slot: _Slot) -> None:
        if self._current.get((slot.server, slot.session)) is slot:
            del self._current[slot.server, slot.session]
        if not slot.users:
            slot.connection.close()

    def _add(self, policy: Policy, server: str, session: Session | None) -> _Slot:
        mcp = mcp_of(policy, server)
        assert mcp is not None
        self._make_room(server, mcp)
        link = self._link(policy, server, mcp, session)
        link.off_loop = partial(self._enforcer.decoding.run, server)
        take_turn = partial(self._starts.take_turn, server, session) if isinstance(link, ProcessLink) else None
        connection = Connection(link, mcp, legacy=self._legacy.get(server, False), take_turn=take_turn)
        slot = _Slot(server, session.id if session else None, connection, self._recipes(policy)[server])
        self._current[server, slot.session] = slot
        self._running.add(slot)
        connection.task.add_done_callback(lambda _: self._forget(slot))
        return slot

    def _forget(self, slot: _Slot) -> None:
        self._running.discard(slot)
        self._retire(slot)

    def _make_room(self, server: str, mcp: Mcp) -> None:
        held = [slot for slot in self._running if slot.server == server and slot.connection.alive]
        # An image behind a bridge has a url, and a process for each connection.
        has_processes = not mcp.url or "max_processes" in mcp.model_fields_set
        if len(held) < (mcp.max_processes if has_processes else _MAX_URL_CONNECTIONS):
            return
        if not (idle := [slot for slot in held if not slot.users]):
            message = "Too many sessions are using this server at once."
            fix = f"Try again shortly{', or ask the operator to raise max_processes' if has_processes else ''}."
            raise Refused(Reason.RATE_LIMITED, message, fix, mcp.origin)
        self._retire(min(idle, key=lambda slot: slot.used))

    def _link(self, policy: Policy, server: str, mcp: Mcp, session: Session | None) -> Link:
        enforcer = self._enforcer
        session_id, off_limits = session.id if session else None, self.off_limits(policy)
        if mcp.runs_image:
            rules = policy.rules.servers[server]
            return ContainerLink(server, session_id, rules, off_limits, enforcer, enforcer.own_traffic)
        if mcp.url is None:
            return ProcessLink(server, session_id, mcp, off_limits, enforcer)
        if not mcp.speaks_http:
            return SocketLink(mcp.url)
        # A server with no addresses isn't behind the proxy, so the token would only be given away.
        named = {SESSION_HEADER: session.token} if session and policy.rules.servers[server].addresses else {}
        oauth = mcp.secret is not None and policy.rules.secrets[mcp.secret].oauth is not None
        login = HttpLogin(server, mcp, enforcer.own_traffic, enforcer.logins, oauth=oauth)
        return HttpLink(mcp, enforcer.own_traffic, login, named)

    def _off_limits(self, policy: Policy) -> OffLimits:
        found = OffLimits.of(policy.rules, self._enforcer.settings.rules, self._enforcer.settings.state)
        return replace(found, hidden=found.hidden | self._hidden)

    def _all_recipes(self, policy: Policy) -> dict[str, object]:
        return {
            name: (
                mcp.model_dump(include=_SHAPE_A_LINK),
                bool(server.addresses),
                server.image,
                mcp.secret and policy.rules.secrets[mcp.secret].oauth is None,
                (mcp.command or mcp.all_mounts) and (self.off_limits(policy).hidden, self.off_limits(policy).read_only),
            )
            for name, server in policy.rules.servers.items()
            if (mcp := server.mcp)
        }
