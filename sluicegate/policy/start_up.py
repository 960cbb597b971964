"""The requests that a server's process needs in order to start, and to list its tools."""

from collections.abc import Iterable

from sluicegate.policy.actions import Context
from sluicegate.policy.models.destinations import Destination, Route
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.plan import Plan


def has_start_routes(destinations: Iterable[Destination]) -> bool:
    return any(route.at_start for destination in destinations for route in destination.routes)


def starts_online(rules: Rules, name: str) -> bool:
    """A process that can write to a shared folder could leave a session's data there for its next start."""
    server = rules.servers.get(name)
    if server is None or server.mcp is None or server.mcp.url or server.mcp.keeps_data:
        return False
    return has_start_routes(rules.destinations[each] for each in server.may_reach)


def is_start_up(rules: Rules, context: Context, plan: Plan) -> bool:
    """Whether a process that has been given nothing of any session's is using a route that is opened for that."""
    if not (context.starting and plan.place and plan.listed) or plan.place.open_ended:
        return False
    fits = all(isinstance(part.rule, Route) and part.rule.at_start and not part.messages for part in plan.parts)
    return fits and bool(plan.parts) and starts_online(rules, context.server or "")
