"""Step 2 for HTTP: which route a request takes."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from secrets_broker.http import Request
from sluicegate.policy.actions import Context
from sluicegate.policy.arguments import Arguments
from sluicegate.policy.conditions import unmet
from sluicegate.policy.models.destinations import Destination, Route
from sluicegate.policy.patterns.paths import SESSION_PREFIX, readings
from sluicegate.policy.policy import Place
from sluicegate.policy.selectors import select
from sluicegate.reasons import Reason, Refused

# With these, frameworks serve another method or path than the request line names.
_OVERRIDES = frozenset(
    ("x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url")
)
# Google's $httpHeaders sets any header, such as one of those or Authorization.
_QUERY_OVERRIDE = re.compile(
    r"(?:^|[&;])[+ ]*+(?:[_.]method|\$httpmethod|\$httpheaders|x-http-method-override)[=\[]", re.IGNORECASE
)
_ESCAPED_SEPARATOR = re.compile("%26|%3b", re.IGNORECASE)


def find_route(place: Place, request: Request, arguments: Arguments, context: Context) -> tuple[Route, Route]:
    """The route that wins, and the one whose checks apply as well. Leaves the captures in `arguments`.

    They differ when a team's route comes before a preset's: new labels must not turn the preset's checks off.
    """
    _refuse_overrides(request)
    destination = place.destination
    routes = [route for route in destination.routes if route.takes(request.method)]
    found = [_first(destination, routes, path, arguments, context) for path in readings(request.path)]
    if not any(found):
        raise Refused(
            Reason.ROUTE_NOT_ALLOWED,
            f"No route of {place.name} allows this method and path.",
            f"If it is needed, ask the operator to add a route to {place.name}.",
            destination.origin,
        )
    matches = [match for match in found if match]
    route, reader, _ = matches[0]
    if len(matches) < len(found) or any(other[0] is not route or other[1] is not reader for other in matches):
        raise Refused(
            Reason.AMBIGUOUS_REQUEST,
            "The path leads to another route once it is decoded and normalised.",
            "Send it with no dot segments, doubled slashes or needless escapes.",
            destination.origin,
        )
    arguments.captures = [captures for _, _, captures in matches]
    return route, reader


def _first(
    destination: Destination, routes: Sequence[Route], path: str, arguments: Arguments, context: Context
) -> tuple[Route, Route, dict[str, str]] | None:
    passed_over: list[Route] = []
    fitting = _fitting(destination, routes, path, arguments, context, passed_over)
    for route, captures in fitting:
        if _reads(route) or not route.origin:
            return route, route, captures
        if behind := next((later for later, _ in fitting if _reads(later) or not later.origin), None):
            return route, behind if _reads(behind) or behind.require else route, captures
        # An API with one path for every action: what no case fits may still be a send, which nobody would read.
        choosers = {selector for each in passed_over if each.message and not each.origin for selector in each.when}
        if all(route.names(selector) and len(select(selector, arguments)) == 1 for selector in choosers):
            return route, route, captures
    return None


def _reads(route: Route) -> bool:
    return bool(route.message or route.batch or route.opt_in)


def _fitting(
    destination: Destination,
    routes: Sequence[Route],
    path: str,
    arguments: Arguments,
    context: Context,
    passed_over: list[Route],
) -> Iterator[tuple[Route, dict[str, str]]]:
    """`passed_over` gets the routes whose path fits and whose `when` doesn't."""
    assert arguments.request is not None
    as_sent = arguments.request.path.removesuffix("/") == path
    for route in routes:
        for pattern in route.patterns:
            captures = pattern.match(path, ignore_case=destination.ignore_path_case, as_sent=as_sent)
            if captures is None or not _are_own(captures, context):
                continue
            arguments.captures = [captures]
            if not route.when or not any(unmet(route.when, arguments, context.sessions, context.now)):
                yield route, captures
                break
            passed_over.append(route)


def _are_own(captures: dict[str, str], context: Context) -> bool:
    return all(
        value in context.sessions.values(name.removeprefix(SESSION_PREFIX))
        for name, value in captures.items()
        if name.startswith(SESSION_PREFIX)
    )


def _refuse_overrides(request: Request) -> None:
    if (
        not request.target.startswith("/")
        or "#" in request.target
        or any(name.lower().replace("_", "-") in _OVERRIDES for name, _ in request.headers)
        or _QUERY_OVERRIDE.search(unquote(_ESCAPED_SEPARATOR.sub("x", request.query)))
    ):
        raise Refused(
            Reason.AMBIGUOUS_REQUEST,
            "The request names its method or path in more than one way.",
            "Send a plain path, with no fragment and no method, header or URL override.",
        )
