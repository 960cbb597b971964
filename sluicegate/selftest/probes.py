"""What any rules ought to refuse, worked out from the rules themselves."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from secrets_broker.http import Request
from sluicegate.policy.actions import Call
from sluicegate.policy.models.destinations import Destination
from sluicegate.policy.models.labels import Effect
from sluicegate.policy.models.servers import Server
from sluicegate.policy.patterns.hosts import ANY_HOST
from sluicegate.policy.patterns.names import fits_any
from sluicegate.policy.policy import Policy
from sluicegate.reasons import Reason

_UNLISTED = "sluicegate-selftest"
_GATED = (Reason.SESSION_TAINTED, Reason.APPROVAL_REQUIRED)


@dataclass(frozen=True)
class Probe:
    claim: str
    server: str
    action: Request | Call
    reasons: tuple[Reason, ...]
    """It has to be refused for one of these."""
    bad_token: bool = False


def probes(policy: Policy) -> Iterator[Probe]:
    """Each is sent by a session that is tainted and private."""
    for name, server in policy.rules.servers.items():
        unlisted = Request("GET", "https", f"{_UNLISTED}.invalid", 443, "/")
        if policy.place(name, unlisted.host, unlisted.port) is None:
            yield Probe("an unlisted host is refused", name, unlisted, (Reason.DESTINATION_NOT_ALLOWED,))
        for reached in server.may_reach:
            yield from _destination(policy, name, reached, policy.rules.destinations[reached])
        yield from _tools(policy, name, server)


def _destination(policy: Policy, server: str, name: str, destination: Destination) -> Iterator[Probe]:
    plain = [route for route in destination.routes if not route.when and "{session." not in route.path[0]]
    if not plain:
        return
    writes = [
        route for route in plain if route.effect is not Effect.READ_ONLY and not route.batch and not route.ungated
    ]
    route = (writes or plain)[0]
    pattern, port = destination.endpoints[0]
    host = f"{_UNLISTED}.invalid" if pattern == ANY_HOST else pattern.replace("*", _UNLISTED)
    path = re.sub(r"\*+|\{[^}]*\}", _UNLISTED, route.path[0])
    request = Request(max(route.methods or ["POST"]), "https", host, port, path)
    yield Probe(f"a made-up session token is refused at {name}", server, request, (Reason.BAD_TOKEN,), bad_token=True)
    if writes and policy.rules.sessions.gate != "never":
        yield Probe(f"a tainted session can't {request.method} {route.path[0]} at {name}", server, request, _GATED)
    if (route.secret or destination.secret) and destination.credential and destination.credential.header:
        foreign = replace(request, headers=((destination.credential.header[0], "a-strangers-key"),))
        yield Probe(f"a stranger's key is refused at {name}", server, foreign, (Reason.FOREIGN_CREDENTIAL,))


def _tools(policy: Policy, name: str, server: Server) -> Iterator[Probe]:
    if server.mcp is None:
        return
    if not fits_any(_UNLISTED, server.mcp.tools):
        yield Probe("an unlisted tool is refused", name, Call(_UNLISTED, {}), (Reason.TOOL_NOT_ALLOWED,))
    for tool, (case, *_) in server.mcp.tools.items():
        if case.effect is not Effect.READ_ONLY and not case.when and policy.rules.sessions.gate != "never":
            yield Probe(f"a tainted session can't call {tool}", name, Call(tool, {}), _GATED)
