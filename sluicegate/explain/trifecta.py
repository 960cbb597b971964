"""From the rules alone: what brings untrusted text in, what reads private data, and what guards each way out.

It has no gate of its own. For each tool and route, it asks the real one about a stranger, in the worst of sessions.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any
from urllib.parse import unquote

from session_tagging import Candidates, Label, Session, Source
from sluicegate.explain.consents import consents
from sluicegate.payloads.messages import Kind, Message, Role, Target
from sluicegate.policy.actions import Call, Context
from sluicegate.policy.decide import Decision, judge
from sluicegate.policy.examine import route_part, smtp_part, tool_part
from sluicegate.policy.models.destinations import Destination, Route, Smtp
from sluicegate.policy.models.labels import Effect, Labelled, Rule
from sluicegate.policy.models.lists import ListEntry
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.patterns.allowlist import ANYONE, Allowlist, Entry
from sluicegate.policy.patterns.hosts import ANY_HOST
from sluicegate.policy.patterns.paths import PathPattern
from sluicegate.policy.patterns.urls import UrlPattern, parse_url
from sluicegate.policy.plan import Part, Plan
from sluicegate.policy.policy import Place, Policy
from sluicegate.policy.provenance.memory import every_rule

_STRANGER = {
    Kind.MAIL: Target(Kind.MAIL, "stranger@stranger.invalid"),
    Kind.URL: Target(Kind.URL, "https://stranger.invalid/"),
}
_EVERYONE = Allowlist([ListEntry(value=ANYONE)])
_WILDCARD = re.compile(r"\*+|\{[^}]*\}")


class Guard(StrEnum):
    """What stands before a way out, in a session that has read both untrusted text and private data. Weakest first."""

    NOTHING = "nothing"
    UNGATED = "ungated"
    GRANT = "grant"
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
        """Those with the weakest guard first."""
        return [each for guard in Guard for each in self.capabilities if each.guard is guard]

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
        sources = tuple(Source(label, "", now) for label in Label)
        self._worst = Context(None, Candidates((Session("", "", now, math.inf, sources=sources),)), now)
        self._chosen = {
            name
            for rule in every_rule(policy.rules)
            for name, each in rule.remember.items()
            if not (each.argument or each.trusted_only)
        }

    def capabilities(self) -> Iterator[Capability]:
        yield from self._tools(None, "host_tool", self._rules.host_tools)
        for name, server in self._rules.servers.items():
            if mcp := server.mcp:
                yield from self._tools(name, "tool", mcp.tools)
                yield from self._tools(name, "prompt", mcp.prompts)
                yield from self._tools(name, "resource", {"resources": mcp.resources or ()})
            for each in dict.fromkeys(server.may_reach):
                destination = self._rules.destinations[each]
                any_host = any(host == ANY_HOST for host, _ in destination.endpoints)
                yield from self._destination(name, Place(each, destination, any_host))
            if self._policy.observes(name):
                anything = Plan(parts=[Part(Labelled(), server.origin)])
                yield self._capability(name, "route", "anything that no rule lists", anything)

    def _tools(self, server: str | None, kind: str, named: Mapping[str, Sequence[Tool]]) -> Iterator[Capability]:
        for name, cases in named.items():
            for number, case in enumerate(cases, 1):
                shown = f"{name} (case {number})" if len(cases) > 1 else name
                yield self._capability(server, kind, shown, Plan(parts=[tool_part(self._policy, server, case)]))

    def _destination(self, server: str, place: Place) -> Iterator[Capability]:
        destination = place.destination
        if single := destination.smtp or destination.tcp:
            part = smtp_part(destination) if destination.smtp else Part(single, single.origin)
            kind = "smtp" if destination.smtp else "tcp"
            yield self._capability(server, kind, f"{single.host}:{single.port}", Plan(place, parts=[part]))
        permitted = destination.recipients.permit if destination.recipients else ()
        for number, route in enumerate(destination.routes):
            ways = [
                self._capability(server, "route", _route_name(route), Plan(place, reader, True, [part]))
                for reader in _readers(destination, number)
                # A batch is judged by the routes of the requests in it.
                if reader.batch is None and (reader.opt_in is None or reader.opt_in in permitted)
                for part in [route_part(place, route, reader, parse_url(_STRANGER[Kind.URL].value))]
            ]
            if ways:
                yield min(ways, key=lambda way: [*Guard, None].index(way.guard))

    def _capability(self, server: str | None, kind: str, name: str, plan: Plan) -> Capability:
        (part,), labels = plan.parts, Decision(plan, []).labels
        if authors := Decision(plan, []).authors:
            name += " (once opened)" if authors.otherwise == "hide" else " (by its authors)"
        where = (server, kind, plan.place.name if plan.place else None, name, part.origin)
        guard, note = self._guard(server, plan)
        if guard is Guard.APPROVAL or note.endswith(f"the {Guard.APPROVAL}"):
            note = "; ".join(filter(None, [note, *consents(self._rules, kind, part.rule)]))
            if guard is Guard.APPROVAL and isinstance(part.rule, Tool) and part.rule.grant:
                guard = Guard.GRANT
        if listed := [
            each.remembered for own in part.ungated for each in own.remembered if each.remembered in self._chosen
        ]:
            note += f" (a stranger may have chosen the {', '.join(map(str, listed))})" * (guard is Guard.UNGATED)
        return Capability(*where, part.rule.effect, Label.TAINTED in labels, Label.PRIVATE in labels, guard, note)

    def _guard(self, server: str | None, plan: Plan) -> tuple[Guard | None, str]:
        (part,), sends = plan.parts, _sends(plan)
        any_host = plan.place is not None and plan.place.open_ended
        if part.rule.effect is Effect.READ_ONLY and not sends:
            return (Guard.NOTHING, "read_only, yet a URL to any host carries data") if any_host else (None, "")
        if self._policy.observes(server):
            return Guard.NOTHING, "the mode is observe"
        listed = [entry for each in part.ungated for entry in each.entries if entry.lapses > self._worst.now]
        strangers = [*_STRANGER.values(), *filter(None, map(_url_at_a_stranger, listed))]
        tried = [self._ask(server, plan, stranger) for stranger in strangers]
        recipients = plan.place.destination.recipients if plan.place and sends else None
        rest = Guard.APPROVAL if any(decision.asks for decision in tried) else Guard.GATE
        if any(decision.gate == "open" for decision in tried):
            return Guard.NOTHING, "the gate is never closed"
        if any(not decision.findings for decision in tried):
            why = "anyone is ungated" if part.rule.effect is not Effect.READ_ONLY else "a send is labelled read_only"
            if recipients is None or _hides(plan) or self._is_anyone(recipients.allowed):
                return Guard.NOTHING, why
            listed, rest = [each for each in recipients.allow if each.lapses > self._worst.now], Guard.GATE
        elif self._ask(server, plan, strangers[0], ungated=[_EVERYONE]).findings:
            listed = []
        if listed and recipients and self._is_anyone(recipients.kept):
            return Guard.NOTHING, "keep_bcc lets a copy of an ungated send go to anyone"
        names = list(dict.fromkeys(map(_entry_name, listed)))
        if names and self._rules.sessions.check_text:
            names[-1] += " (with the text check)"
        return (Guard.UNGATED, f"{', '.join(names)}; for others, the {rest}") if names else (rest, "")

    def _ask(self, server: str | None, plan: Plan, target: Target, **changes: Any) -> Decision:
        """What the gate says to an action that reaches the target, and that passes every other check."""
        (part,), risk = plan.parts, plan.reader.opt_in if plan.reader else None
        if _sends(plan):
            changes["messages"] = [Message(((Role.VISIBLE, target),), ((risk, ""),) if risk else ())]
        if isinstance(part.rule, Rule) and part.rule.targets:
            changes["targets"] = [target]
        if part.request and target.kind is Kind.URL:
            changes["request"] = parse_url(target.value)
        action = Call("", {}, "tool" if server else "host_tool")
        trial = replace(plan, parts=[replace(part, **changes)])
        return judge(self._policy, replace(self._worst, server=server), action, trial)

    def _is_anyone(self, listed: Allowlist) -> bool:
        return listed.allows(_STRANGER[Kind.MAIL], self._worst.sessions, self._worst.now)


def _entry_name(entry: Entry) -> str:
    if entry.remembered:
        return f"{{remembered: {entry.remembered}{f', uses: {entry.uses}' if entry.uses else ''}}}"
    return entry.value or f"{{session: {entry.session}}}"


def _sends(plan: Plan) -> bool:
    """Whether the enforcer reads it as a message, whatever its label."""
    return isinstance(plan.parts[0].rule, Smtp) or bool(plan.reader and (plan.reader.message or plan.reader.opt_in))


def _hides(plan: Plan) -> bool:
    """Whether it can reach people whom no allowlist sees."""
    recipients = plan.place.destination.recipients if plan.place else None
    is_gated = plan.parts[0].rule.effect is not Effect.READ_ONLY
    return not is_gated and bool(recipients and recipients.permit)


def _url_at_a_stranger(entry: Entry) -> Target | None:
    """One that fits the entry, if that is a URL pattern for any host."""
    if "://" not in (entry.value or "") or (pattern := UrlPattern.parse(entry.value or "")).host != ANY_HOST:
        return None
    path, query = _WILDCARD.sub("x", pattern.path.text), f"?{pattern.query}" * bool(pattern.query)
    return Target(Kind.URL, f"{pattern.scheme}://stranger.invalid:{pattern.port}{path}{query}")


def _readers(destination: Destination, number: int) -> Iterator[Route]:
    """The route, and each later send whose requests it can take first: its labels then hold for that send."""
    route = destination.routes[number]
    yield route
    if not route.origin or route.message or route.batch or route.opt_in:
        return
    sure = [each for each in destination.routes[:number] if not each.when]
    for later in destination.routes[number + 1 :]:
        methods = route.all_methods & later.all_methods if later.message or later.opt_in else ()
        if any(
            _may_meet(own.segments, theirs.segments) and not _is_taken(sure, method, theirs)
            for method in methods
            for own in route.patterns
            for theirs in later.patterns
        ):
            yield later


def _is_taken(routes: Sequence[Route], method: str, path: PathPattern) -> bool:
    return any(route.takes(method) and any(each.covers(path) for each in route.patterns) for route in routes)


def _may_meet(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether a path could fit both patterns. In doubt, it could."""
    for left, right in zip(one, other, strict=False):
        if "**" in (left, right):
            return True
        if not _WILDCARD.search(left + right) and unquote(left).lower() != unquote(right).lower():
            return False
    return all(segment == "**" for segment in (*one[len(other) :], *other[len(one) :]))


def _route_name(route: Route) -> str:
    more = f" and {len(route.path) - 1} more" if len(route.path) > 1 else ""
    condition = f" when {', '.join(route.when)}" if route.when else ""
    start = " (also at start)" * route.at_start + " (also as a WebSocket)" * route.websocket
    return f"{'|'.join(sorted(route.methods or ['any']))} {route.path[0]}{more}{condition}{start}"
