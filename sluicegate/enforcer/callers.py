"""Step 1: which server acts, and every session that it could be acting for."""

import time
from dataclasses import dataclass, field
from ipaddress import ip_address

from secrets_broker.immutable import immutable
from session_tagging import Candidates, attribute
from sluicegate.enforcer.calls import Calls, Lane, lane_of
from sluicegate.enforcer.workloads import Workload, Workloads
from sluicegate.policy.actions import Context
from sluicegate.policy.open_call import OpenCall
from sluicegate.policy.policy import Policy
from sluicegate.store import Store


@immutable
class Caller:
    """A connection to one of the listeners."""

    address: str
    port: int
    tokens: tuple[str, ...] = field(default=(), repr=False)
    """Every token that it has shown: as proxy credentials, or in a session header."""
    workload: Workload | None = None
    """Whose network the connection was intercepted in."""
    knows_proxy: bool = False
    """It sent this request to a proxy, outside any tunnel, and so could answer a 407."""

    @classmethod
    def intercepted(cls, workload: Workload) -> "Caller":
        """An intercepted connection's address is local to its own network, so it can't identify the server."""
        return cls("127.0.0.1", 0, workload=workload)

    def showing(self, tokens: tuple[str, ...]) -> "Caller":
        """With these tokens too."""
        return Caller(self.address, self.port, self.tokens + tokens, self.workload, self.knows_proxy)

    @property
    def owner(self) -> Workload | str:
        """The key that its limits are counted under. Workloads share one address, so each needs a key of its own."""
        return self.workload or self.address


@dataclass(frozen=True, slots=True)
class Agent:
    """A session's own agent, calling a server's tool, or with no server a tool of its host."""

    session: str
    server: str | None


@immutable
class Attribution:
    context: Context
    calls: tuple[OpenCall, ...] = ()


class Callers:
    def __init__(self, store: Store, calls: Calls, workloads: Workloads, *, gateway: bool) -> None:
        self._store = store
        self._calls = calls
        self._gateway = gateway
        self._workloads = workloads

    def server_of(self, policy: Policy, who: Caller | Agent) -> str | None:
        if isinstance(who, Agent):
            return who.server
        workload = self._workload(policy, who)
        return workload.server if workload else policy.server_at(who.address)

    async def attribute(self, policy: Policy, who: Caller | Agent) -> Attribution:
        """The result lists the calls that are open now. Use it before the next await, after which they may differ."""
        if isinstance(who, Agent):
            session, now = await self._store.session(who.session), time.time()
            sessions = Candidates((session,) if session else ())
            return Attribution(Context(who.server, sessions, now, bad_token=not sessions.any_live(now)))
        workload = self._workload(policy, who)
        server = workload.server if workload else policy.server_at(who.address)
        tokens = [token for token in who.tokens if token != workload.token] if workload else who.tokens
        lane = self._lane(policy, server, workload)

        def served() -> set[str]:
            if lane is None:
                return set()
            own = {workload.session} if workload and workload.session else set()
            return own.union(call.session for call in self._calls.at(lane))

        sessions, bad_token = await attribute(self._store, tokens, server, served)
        dismissed = workload is not None and self._workloads.with_token(workload.token) is None
        calls = tuple(self._calls.at(lane)) if lane else ()
        bounds = tuple(call.bounds for call in calls) if lane else None
        starting = workload is not None and workload.starting
        context = Context(server, sessions, time.time(), bounds, bad_token or dismissed, starting=starting)
        return Attribution(context, calls)

    def _lane(self, policy: Policy, server: str | None, workload: Workload | None) -> Lane | None:
        """None for a server that the gateway doesn't front."""
        rules = policy.rules.servers.get(server or "")
        if server is None or rules is None:
            return None
        if not ((workload and workload.session) or (rules.mcp and (workload or self._gateway))):
            return None
        return lane_of(policy, server, workload.session if workload else None)

    def _workload(self, policy: Policy, caller: Caller) -> Workload | None:
        if caller.workload:
            return caller.workload
        for token in caller.tokens:
            # From another machine or container, the token could only have been passed on.
            if (workload := self._workloads.with_token(token)) and (
                ip_address(caller.address).is_loopback or policy.server_at(caller.address) in (None, workload.server)
            ):
                return workload
        return None
