"""Judges a logged decision again under other rules, as far as the log allows: it holds targets, but no payloads."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NoReturn

from session_tagging import Candidates
from sluicegate.payloads.messages import Kind, Message, Reading, Risk, Role, Target
from sluicegate.policy.actions import Action, Call, CallBounds, Context, Lookup, Stream, Tunnel
from sluicegate.policy.arguments import Arguments
from sluicegate.policy.decide import Decision, decide, judge
from sluicegate.policy.examine import check_requirements, route_part, tool_part, unreachable
from sluicegate.policy.models.labels import Effect, Rule
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.policy.plan import Part, Plan
from sluicegate.policy.policy import Policy
from sluicegate.policy.recipients import hold_to_rules, risk_findings
from sluicegate.policy.routing import find_route
from sluicegate.reasons import Refused

type LoggedTargets = tuple[tuple[str, str, str], ...]


class CannotJudge(Exception):
    """The text says what the log lacks."""


class _Unlogged(Arguments):
    def _missing(self) -> NoReturn:
        raise CannotJudge("a when or a require reads arguments, which aren't logged")

    @cached_property
    def body(self) -> Any:
        self._missing()

    @cached_property
    def query(self) -> NoReturn:
        self._missing()

    @property
    def headers(self) -> NoReturn:
        self._missing()


def replay_context(server: str | None, sessions: Candidates, at: float, call: str | None, gate: str | None) -> Context:
    """The call that was open is taken to allow what it allowed then."""
    cleared: Literal["approved"] | None = "approved" if gate == "call" else None
    calls = (CallBounds(call, Effect.EXTERNAL_EGRESS, False, {}, frozenset(), cleared),) if call else None
    return Context(server, sessions, at, calls, approved=gate == "approved")


def rejudge(
    policy: Policy, context: Context, kind: str, line: str, destination: str | None, targets: LoggedTargets
) -> Decision:
    try:
        action = _action(kind, line)
    except ValueError:
        raise CannotJudge("its line in the log is cut short or isn't a plain URL") from None
    if kind in ("dns", "connect", "tcp"):
        return decide(policy, context, action)
    plan = Plan()
    try:
        if isinstance(action, Call):
            _call(plan, policy, context, action, targets)
        elif kind == "smtp":
            _mail(plan, policy, context, destination, targets)
        else:
            _request(plan, policy, context, action, targets)
    except Refused as refused:
        plan.findings.append(refused.finding)
    return judge(policy, context, action, plan)


def _action(kind: str, line: str) -> Action:
    first, _, rest = line.partition(" ")
    if kind == "http":
        return replace(parse_url(rest), method=first)
    if kind == "dns":
        return Lookup(line)
    if kind == "host_tool":
        return Call(line, {}, "host_tool")
    if kind == "tool":
        return Call(rest, {}, "prompt" if first == "prompt" else "resource") if rest else Call(line, {})
    host, _, port = (rest or first).rpartition(":")
    return Tunnel(host, int(port)) if kind == "connect" else Stream(None if host == "*" else host, int(port))


def _request(plan: Plan, policy: Policy, context: Context, request: Any, targets: LoggedTargets) -> None:
    if policy.token_paths(context.server, request.host, request.port).get(request.path):
        return
    place = plan.place = policy.place(context.server, request.host, request.port)
    if place is None or place.destination.tcp:
        raise unreachable(policy, context)
    arguments = _Unlogged(request, repos=place.destination)
    route, reader = find_route(place, request, arguments, context)
    if reader.batch:
        raise CannotJudge("the requests in a batch aren't logged one by one")
    part = route_part(plan, place, route, reader, request)
    for rule in {id(each): each for each in (route, reader)}.values():
        check_requirements(plan, part, rule, arguments, context)
    _name_targets(part, route, targets)
    if reader.opt_in:
        plan.findings += risk_findings(place.destination.recipients, part.origin, [(reader.opt_in, "this route")])
    if reader.message:
        _hold(plan, part, context, targets)


def _mail(plan: Plan, policy: Policy, context: Context, destination: str | None, targets: LoggedTargets) -> None:
    relays = policy.relays(context.server)
    place = plan.place = next((each for each in relays if each.name == destination), None)
    if not relays:
        raise unreachable(policy, context)
    if place is None or place.destination.smtp is None or place.destination.recipients is None:
        raise CannotJudge("the login that picks an SMTP destination isn't logged")
    ungated = (place.destination.recipients.ungated_list,)
    plan.parts.append(Part(place.destination.smtp, place.destination.origin, ungated=ungated))
    _hold(plan, plan.parts[0], context, targets)


def _call(plan: Plan, policy: Policy, context: Context, call: Call, targets: LoggedTargets) -> None:
    arguments = _Unlogged(None)
    tool, part = tool_part(plan, policy, context, call, arguments)
    check_requirements(plan, part, tool, arguments, context)
    _name_targets(part, tool, targets)


def _name_targets(part: Part, rule: Rule, targets: LoggedTargets) -> None:
    if rule.targets:
        part.targets = [Target(Kind(kind), value) for role, kind, value in targets if role == "argument"]
        if not part.targets and any(each.entries for each in part.ungated):
            raise CannotJudge("its targets weren't read at the time")


def _hold(plan: Plan, part: Part, context: Context, targets: LoggedTargets) -> None:
    recipients = tuple((Role(role), Target(Kind(kind), value)) for role, kind, value in targets if role in Role)
    risks = tuple((Risk(value), "") for role, _, value in targets if role == "risk")
    if not recipients and not risks:
        raise CannotJudge("its recipients weren't read at the time")
    hold_to_rules(plan, part, Reading((Message(recipients, risks),), lambda _: None), context)
