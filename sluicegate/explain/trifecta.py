"""From the rules alone: what brings untrusted text in, what reads private data, and what guards each way out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sluicegate.policy.models.destinations import Destination, Route
from sluicegate.policy.models.labels import Effect, Labelled
from sluicegate.policy.models.lists import ListEntry
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.patterns.allowlist import ANYONE
from sluicegate.policy.patterns.hosts import ANY_HOST
from sluicegate.policy.patterns.urls import UrlPattern
from sluicegate.policy.policy import Policy


class Guard(StrEnum):
    """What stands before a way out, in a session that has read both untrusted text and private data. Weakest first."""

    NOTHING = "nothing"
    UNGATED = "ungated"
    APPROVAL = "approval"
    GATE = "gate"


@dataclass(frozen=True)
class Capability:
    server: str | None
    """None for the agent host's own tools."""
    kind: str
    """tool, prompt, resource, host_tool, route, smtp or tcp."""
    destination: str | None
    name: str
    rule: str
    effect: str
    untrusted: bool
    private: bool
    guard: Guard | None
    """None if it is no way out."""
    note: str
    """Why nothing guards it, or which targets are ungated."""


@dataclass(frozen=True)
class Trifecta:
    """One agent may use every server, so each source has a path to each way out, through that way's guard."""

    capabilities: tuple[Capability, ...]

    @property
    def untrusted(self) -> list[Capability]:
        return [each for each in self.capabilities if each.untrusted]

    @property
    def private(self) -> list[Capability]:
        return [each for each in self.capabilities if each.private]

    @property
    def ways_out(self) -> list[Capability]:
        return [each for each in self.capabilities if each.guard]

    def exposed(self, up_to: Guard = Guard.NOTHING) -> list[Capability]:
        """The ways out that complete the trifecta, and whose guard is no stronger than `up_to`."""
        weak = list(Guard)[: list(Guard).index(up_to) + 1]
        return [each for each in self.ways_out if each.guard in weak] if self.untrusted and self.private else []


def trifecta(policy: Policy, now: float) -> Trifecta:
    return Trifecta(tuple(_Survey(policy, now).capabilities()))


class _Survey:
    def __init__(self, policy: Policy, now: float) -> None:
        self._policy = policy
        self._rules = policy.rules
        self._now = now

    def capabilities(self) -> Iterator[Capability]:
        for name, cases in self._rules.host_tools.items():
            yield from self._tool(None, "host_tool", name, cases, (), self._rules.origin)
        for name, server in self._rules.servers.items():
            reached = {each: self._rules.destinations[each] for each in server.may_reach}
            if server.mcp:
                lists = [entry for each in reached.values() if each.recipients for entry in each.recipients.ungated]
                yield from self._mcp(name, server.mcp, [*server.mcp.ungated, *lists])
            for each, destination in reached.items():
                yield from self._destination(name, each, destination)
            if self._policy.observes(name):
                anything = Labelled()
                yield self._capability(name, "route", None, "anything that no rule lists", anything, server.origin, ())

    def _mcp(self, server: str, mcp: Mcp, ungated: Sequence[ListEntry]) -> Iterator[Capability]:
        kinds = {"tool": mcp.tools, "prompt": mcp.prompts, "resource": {"resources": mcp.resources or ()}}
        for kind, named in kinds.items():
            for name, cases in named.items():
                yield from self._tool(server, kind, name, cases, ungated, mcp.origin)

    def _tool(
        self, server: str | None, kind: str, name: str, cases: Sequence[Tool], shared: Sequence[ListEntry], origin: str
    ) -> Iterator[Capability]:
        for number, case in enumerate(cases, 1):
            shown = f"{name} (case {number})" if len(cases) > 1 else name
            ungated = [*case.ungated, *shared] if case.targets else []
            yield self._capability(server, kind, None, shown, case, case.origin or origin, ungated)

    def _destination(self, server: str, name: str, destination: Destination) -> Iterator[Capability]:
        recipients = destination.recipients
        shared = recipients.ungated if recipients else ()
        if recipients and any(entry.value == ANYONE for entry in shared):
            shared = recipients.allow
        if single := destination.smtp or destination.tcp:
            kind = "smtp" if destination.smtp else "tcp"
            yield self._capability(server, kind, name, f"{single.host}:{single.port}", single, single.origin, shared)
        any_host = any(host == ANY_HOST for host, _ in destination.endpoints)
        for route in destination.routes:
            # A batch is judged by the routes of the requests in it.
            if route.batch is None and (route.opt_in is None or (recipients and route.opt_in in recipients.permit)):
                ungated = [*route.ungated, *(shared if route.message or route.targets else ())]
                origin = route.origin or destination.origin
                yield self._capability(server, "route", name, _route_name(route), route, origin, ungated, any_host)

    def _capability(
        self,
        server: str | None,
        kind: str,
        destination: str | None,
        name: str,
        rule: Labelled,
        origin: str,
        ungated: Sequence[ListEntry],
        any_host: bool = False,
    ) -> Capability:
        guard, note = self._guard(server, rule, [entry for entry in ungated if entry.lapses > self._now], any_host)
        untrusted = rule.output == "untrusted"
        return Capability(server, kind, destination, name, origin, rule.effect, untrusted, rule.private, guard, note)

    def _guard(
        self, server: str | None, rule: Labelled, ungated: Sequence[ListEntry], any_host: bool
    ) -> tuple[Guard | None, str]:
        if rule.effect is Effect.READ_ONLY:
            return (Guard.NOTHING, "read_only, yet a URL to any host carries data") if any_host else (None, "")
        if self._policy.observes(server):
            return Guard.NOTHING, "the mode is observe"
        if self._rules.sessions.gate == "never":
            return Guard.NOTHING, "the gate is never closed"
        names = list(dict.fromkeys(entry.value or f"{{session: {entry.session}}}" for entry in ungated))
        if any(name == ANYONE or ("://" in name and UrlPattern.parse(name).host == ANY_HOST) for name in names):
            return Guard.NOTHING, "anyone is ungated"
        rest = Guard.APPROVAL if (rule.when_gated or self._rules.sessions.when_gated) == "ask" else Guard.GATE
        return (Guard.UNGATED, f"{', '.join(names)}; for others, the {rest}") if names else (rest, "")


def _route_name(route: Route) -> str:
    more = f" and {len(route.path) - 1} more" if len(route.path) > 1 else ""
    condition = f" when {', '.join(route.when)}" if route.when else ""
    return f"{'|'.join(sorted(route.methods or ['any']))} {route.path[0]}{more}{condition}"
