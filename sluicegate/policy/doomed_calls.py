"""Finds the tool calls whose server's request the rules are sure to refuse, so that nobody is asked to approve one.

The rules don't say which request carries out which tool. So each check needs every way to be closed, and any doubt
leaves the call to the person.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sluicegate.payloads.messages import Kind, Message, Role, Target
from sluicegate.policy.actions import Context
from sluicegate.policy.models.destinations import Destination, Route, Tcp
from sluicegate.policy.models.labels import Effect, Labelled
from sluicegate.policy.models.servers import Server
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.policy.plan import Part
from sluicegate.policy.policy import Policy
from sluicegate.policy.recipients import allowlist_findings
from sluicegate.reasons import Finding, Reason

_PLAIN_READS = frozenset(("GET", "HEAD"))


class Doom(NamedTuple):
    finding: Finding
    destination: str | None = None


def doom_of(policy: Policy, context: Context, part: Part) -> Doom | None:
    server, tool = policy.rules.servers.get(context.server or ""), part.rule
    if server is None or not isinstance(tool, Tool):
        return None
    reached = {name: policy.rules.destinations[name] for name in server.may_reach}
    return _off_the_allowlist(reached, context, tool, part) or _no_way(policy, context, server, tool, part)


def secrets_needed(policy: Policy, server_name: str | None, part: Part) -> list[str]:
    """The secrets of which the call needs at least one. Empty if it may work with none."""
    server = policy.rules.servers.get(server_name or "")
    if server is None or server.mcp is None or not isinstance(part.rule, Tool):
        return []
    if server.mcp.secret:
        return [server.mcp.secret]
    if not _must_go_out(server, part.rule, part):
        return []
    names = [
        getattr(way, "secret", None) or destination.secret
        for destination in (policy.rules.destinations[name] for name in server.may_reach)
        for way in _ways(destination)
    ]
    return [name for name in dict.fromkeys(names) if name] if all(names) else []


def _ways(destination: Destination) -> Sequence[Labelled]:
    single = destination.tcp or destination.smtp
    return (single,) if single else destination.routes


def _off_the_allowlist(reached: dict[str, Destination], context: Context, tool: Tool, part: Part) -> Doom | None:
    """A blind recipient is removed from a mail that still goes, so it dooms nothing."""
    if tool.effect is not Effect.EXTERNAL_EGRESS:
        return None
    named = [target for target in part.targets if target not in part.blind]
    for kind in dict.fromkeys(target.kind for target in named):
        if any(_could_carry(way, tool, kind) for each in reached.values() for way in _ways(each)):
            continue
        carriers = {name: each.recipients for name, each in reached.items() if each.recipients and _sends(each, kind)}
        refused = [
            (Role.VISIBLE, target)
            for target in named
            if target.kind is kind
            and not any(each.allowed.allows(target, context.sessions, context.now) for each in carriers.values())
        ]
        if carriers and refused:
            name, rules = next(iter(carriers.items()))
            [finding] = allowlist_findings(rules, [Message(tuple(refused), ())], context)
            return Doom(finding, name)
    return None


def _sends(destination: Destination, kind: Kind) -> bool:
    by_route = any(route.message and route.message.kind == kind for route in destination.routes)
    return by_route or (kind is Kind.MAIL and destination.smtp is not None)


def _could_carry(way: Labelled, tool: Tool, kind: Kind) -> bool:
    """Whether a passed call could reach such a target this way, with no allowlist before it."""
    if not isinstance(way, Route):
        is_supporting = any(each.tcp for each in tool.supporting) and isinstance(way, Tcp)
        return is_supporting and way.effect is Effect.EXTERNAL_EGRESS
    if way.message or way.batch or way.opt_in:
        return False
    if any(each.kind in (None, kind) for each in way.targets):
        return True
    is_supporting = any(
        not each.tcp and way.all_methods & (each.methods or way.all_methods) for each in tool.supporting
    )
    return way.effect is not Effect.READ_ONLY and (is_supporting or bool(way.ungated))


def _must_go_out(server: Server, tool: Tool, part: Part) -> bool:
    """The strictest labels are also given to unknown tools that need no network, so a label alone shows nothing."""
    if server.mcp is None or not (server.mcp.command or server.mcp.runs_image) or server.mcp.keeps_data:
        return False
    names_outsiders = any(target.kind is not Kind.TEXT for target in part.targets)
    if tool.effect is Effect.EXTERNAL_EGRESS:
        return names_outsiders or (bool(part.targets) and (not tool.origin or bool(server.may_reach)))
    # A write may be to a file in its own sandbox, such as a download.
    return bool(server.may_reach) and any("/" not in each.value and "." not in each.value for each in part.targets)


def _no_way(policy: Policy, context: Context, server: Server, tool: Tool, part: Part) -> Doom | None:
    if not _must_go_out(server, tool, part):
        return None
    ways = [way for name in server.may_reach for way in _ways(policy.rules.destinations[name])]
    fix = "Ask the operator to add a destination for it to the server's may_reach."
    if not ways:
        message = "The call needs the network, and its server may reach nothing."
        return Doom(Finding(Reason.DESTINATION_NOT_ALLOWED, message, fix, server.origin))
    urls = [target for target in part.targets if target.kind is Kind.URL]
    if urls and len(urls) == len(part.targets) and not tool.supporting and not any(map(_takes_targets, ways)):
        sites = list(_unreachable(policy, context, urls))
        if len(sites) == len(urls):
            message = "No destination that this server may reach has the host and port of the call's URL."
            return Doom(Finding(Reason.DESTINATION_NOT_ALLOWED, message, fix, server.origin, ", ".join(sites)))
    if not any(_could_do(way, tool, part) for way in ways):
        message = f"The call is {tool.effect}, and no route that its server may reach could carry that out."
        fix = f"Ask the operator to add a route with effect: {tool.effect}, or to correct the tool's effect."
        name = server.may_reach[0]
        return Doom(Finding(Reason.ROUTE_NOT_ALLOWED, message, fix, policy.rules.destinations[name].origin), name)
    return None


def _takes_targets(way: Labelled) -> bool:
    """Such as a scraping service, which fetches the URL in the server's place."""
    return not isinstance(way, Route) or bool(way.targets or way.message)


def _unreachable(policy: Policy, context: Context, urls: Sequence[Target]) -> Iterator[str]:
    for url in (parse_url(target.value) for target in urls):
        if policy.place(context.server, url.host, url.port) is None:
            yield url.origin


def _could_do(way: Labelled, tool: Tool, part: Part) -> bool:
    if way.effect is not Effect.READ_ONLY:
        return way.effect.strength <= tool.effect.strength
    if not isinstance(way, Route) or way.targets or way.message or not way.all_methods <= _PLAIN_READS:
        return True
    # A fetch or a search is external_egress, and a plain read carries it out. A mail or a write needs more.
    return tool.effect is Effect.EXTERNAL_EGRESS and not any(
        each.kind in (Kind.MAIL, Kind.PHONE) for each in part.targets
    )
