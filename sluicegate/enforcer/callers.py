"""Step 1: which server acts, and every session that it could be acting for."""

import time
from dataclasses import dataclass, field
from ipaddress import ip_address

from session_tagging import Candidates, Session, new_token
from sluicegate.enforcer.calls import Calls, OpenCall, lane_of
from sluicegate.policy.actions import Context
from sluicegate.policy.policy import Policy
from sluicegate.store import Store


@dataclass(eq=False)
class Workload:
    """A process that the gateway started. It is known by its token, or by the connections that are pinned to it."""

    server: str
    session: str | None
    token: str = field(default_factory=lambda: new_token("sgp"), repr=False)


@dataclass(frozen=True, slots=True)
class Caller:
    """A connection to one of the listeners."""

    address: str
    port: int
    tokens: tuple[str, ...] = field(default=(), repr=False)
    """Every token that it has shown: as proxy credentials, or in a session header."""
    workload: Workload | None = None
    """What `Callers.pinned` said when the connection came in."""
    knows_proxy: bool = False
    """It sent this request to a proxy, outside any tunnel, and so could answer a 407."""


@dataclass(frozen=True, slots=True)
class Agent:
    """A session's own agent, calling a server's tool, or with no server a tool of its host."""

    session: str
    server: str | None


@dataclass(frozen=True, slots=True)
class Attribution:
    context: Context
    calls: tuple[OpenCall, ...] = ()


class Callers:
    def __init__(self, store: Store, calls: Calls, *, gateway: bool) -> None:
        self._store = store
        self._calls = calls
        self._gateway = gateway
        self._by_token: dict[str, Workload] = {}
        self._by_peer: dict[tuple[str, int], Workload] = {}

    def admit(self, server: str, session: str | None) -> Workload:
        workload = Workload(server, session)
        self._by_token[workload.token] = workload
        return workload

    def dismiss(self, workload: Workload) -> None:
        self._by_token.pop(workload.token, None)

    def pin(self, peer: tuple[str, int], workload: Workload) -> None:
        """Says whose connection is about to come from `peer`, so that a sandbox can't pass for a loopback server."""
        self._by_peer[peer] = workload

    def unpin(self, peer: tuple[str, int]) -> None:
        self._by_peer.pop(peer, None)

    def pinned(self, peer: tuple[str, int]) -> Workload | None:
        return self._by_peer.get(peer)

    def server_of(self, policy: Policy, who: Caller | Agent) -> str | None:
        if isinstance(who, Agent):
            return who.server
        workload = self._workload(policy, who)
        return workload.server if workload else policy.server_at(who.address)

    async def attribute(self, policy: Policy, who: Caller | Agent) -> Attribution:
        """The open calls in the result are those of this very moment: judge before the next await."""
        if isinstance(who, Agent):
            session, now = await self._store.session(who.session), time.time()
            sessions = Candidates((session,) if session else ())
            return Attribution(Context(who.server, sessions, now, bad_token=not sessions.any_live(now)))
        workload = self._workload(policy, who)
        server = workload.server if workload else policy.server_at(who.address)
        tokens = [token for token in who.tokens if workload is None or token != workload.token]
        named = [await self._store.session_by_token(token) for token in dict.fromkeys(tokens)]
        found = [session for session in named if session]
        if server is not None:
            found += await self._store.bound_sessions(server)
        calls = await self._add_calls(policy, server, workload, found)
        now = time.time()
        bad_token = not all(session and session.live(now) for session in named) or (
            workload is not None and workload.token not in self._by_token
        )
        bounds = None if calls is None else tuple(call.bounds() for call in calls)
        return Attribution(Context(server, Candidates.of(found), now, bounds, bad_token), calls or ())

    async def _add_calls(
        self, policy: Policy, server: str | None, workload: Workload | None, found: list[Session]
    ) -> tuple[OpenCall, ...] | None:
        rules = policy.rules.servers.get(server or "")
        if server is None or rules is None or not (workload or (rules.mcp and self._gateway)):
            return None
        own = workload.session if workload else None
        lane = lane_of(policy, server, own)
        while True:
            calls = tuple(self._calls.at(lane))
            ids = {call.session for call in calls} | ({own} if own else set())
            sessions = [await self._store.session(session_id) for session_id in ids]
            if calls == tuple(self._calls.at(lane)):
                found += filter(None, sessions)
                return calls

    def _workload(self, policy: Policy, caller: Caller) -> Workload | None:
        if caller.workload:
            return caller.workload
        for token in caller.tokens:
            # From another machine or container, the token could only have been passed on.
            if (workload := self._by_token.get(token)) and (
                ip_address(caller.address).is_loopback or policy.server_at(caller.address) in (None, workload.server)
            ):
                return workload
        return None
