"""The servers that `observe` would break. It passes any request on, but a real key only on a listed route."""

from collections.abc import Iterator

from sluicegate.policy.load.problems import Problem
from sluicegate.policy.models.destinations import Destination
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.placeholders import secrets_of, unswapped


def broken_by_observing(rules: Rules) -> Iterator[Problem]:
    if "observe" not in (rules.mode, *(server.mode for server in rules.servers.values())):
        return
    used = {name for server in rules.servers.values() for name in secrets_of(rules, server)}
    used |= {user.secret for user in (rules.approvals.webhook,) if user and user.secret}
    for name, server in rules.servers.items():
        if (server.mode or rules.mode) != "observe":
            continue
        # The rules don't show which placeholders a server has that the gateway doesn't start.
        keys = [key for key in rules.secrets if key not in used] if server.addresses else unswapped(rules, server)
        if keys:
            yield Problem(
                server.origin,
                f"observe won't make {name} work with {', '.join(keys)}: no destination of its takes that secret, so "
                "the real API gets the placeholder; try the server once, and `sluicegate suggest` drafts one",
            )
        for each in dict.fromkeys(server.may_reach):
            if _has_keyless_requests(rules.destinations[each]):
                yield Problem(
                    server.origin,
                    f"under observe, what {name} sends to {each} outside its routes carries the placeholder, so the "
                    f"real API rejects it; add a route to destinations.{each} for each request that it needs",
                )


def _has_keyless_requests(destination: Destination) -> bool:
    takes_all = any(route.methods is None and "/**" in route.path and not route.when for route in destination.routes)
    return destination.has_secret and destination.smtp is None and not takes_all
