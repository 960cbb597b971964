"""Step 2 for HTTP: which route a request takes."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import dropwhile
from operator import is_not
from typing import NamedTuple
from urllib.parse import unquote

from secrets_broker.http import Request
from sluicegate.payloads.overrides import must_hold, stray_field
from sluicegate.policy.actions import Context
from sluicegate.policy.arguments import Arguments, whole
from sluicegate.policy.conditions import applies, unmet
from sluicegate.policy.models.conditions import Conditions
from sluicegate.policy.models.destinations import Destination, Route
from sluicegate.policy.models.labels import Effect
from sluicegate.policy.patterns.paths import SESSION_PREFIX, PathPattern, aliases, readings
from sluicegate.policy.policy import Place, Routed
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

_MOST_ROUTED = 1024
_LONGEST_ROUTED = 256

type _Captures = dict[str, str]
type _Matcher = Callable[[PathPattern], Sequence[_Captures | None]]


class _Match(NamedTuple):
    route: Route
    reader: Route
    captures: _Captures


class _Particulars:
    """What routing can know beside the method and the path. A route that was found without consulting them is kept."""

    def __init__(self, arguments: Arguments, context: Context) -> None:
        self._arguments = arguments
        self._context = context
        self.consulted = False

    @property
    def arguments(self) -> Arguments:
        self.consulted = True
        return self._arguments

    @property
    def context(self) -> Context:
        self.consulted = True
        return self._context

    def suppose(self, captures: _Captures) -> None:
        self._arguments.captures = [captures]

    def fit(self, when: Conditions) -> bool:
        return not when or applies(when, self.arguments, self.context.sessions, self.context.now)

    def meet(self, require: Conditions) -> bool:
        return not require or not any(unmet(require, self.arguments, self.context.sessions, self.context.now))


def find_route(place: Place, request: Request, arguments: Arguments, context: Context) -> tuple[Route, Route]:
    """The route that wins, and the one whose checks apply as well.

    They differ when a team's route comes before a preset's: new labels must not turn the preset's checks off.
    The captures and the method overrides are left in `arguments`.
    """
    _refuse_overrides(request)
    destination, key = place.destination, (place.name, request.method, request.path)
    routed = place.routed.get(key)
    if routed is None or _body_overrides(destination, request, context):
        particulars = _Particulars(arguments, context)
        matches = _exact_matches(place, request, particulars)
        arguments.overrides = _body_overrides(destination, request, context)
        routed = _with_lenient_matches(destination, request, matches, arguments.overrides, particulars)
        if not (particulars.consulted or arguments.overrides) and len(request.path) <= _LONGEST_ROUTED:
            if len(place.routed) >= _MOST_ROUTED:
                place.routed.clear()
            place.routed[key] = routed
    route, reader, arguments.captures = routed
    return route, reader


def _exact_matches(place: Place, request: Request, particulars: _Particulars) -> list[_Match]:
    """One for each reading of the path. They agree on the route."""
    destination = place.destination
    routes = _taking(destination, request.method)
    found = [_first(routes, _exactly(destination, request, path), particulars) for path in readings(request.path)]
    if not any(found):
        raise Refused(
            Reason.ROUTE_NOT_ALLOWED,
            f"No route of {place.name} allows this method and path.",
            f"If it is needed, ask the operator to add a route to {place.name}.",
            destination.origin,
        )
    matches = [match for match in found if match]
    route, reader, _ = matches[0]
    if len(matches) < len(found) or any(other.route is not route or other.reader is not reader for other in matches):
        raise Refused(
            Reason.AMBIGUOUS_REQUEST,
            "The path leads to another route once it is decoded and normalised.",
            "Send it with no dot segments, doubled slashes or needless escapes.",
            destination.origin,
        )
    return matches


def _with_lenient_matches(
    destination: Destination,
    request: Request,
    matches: Sequence[_Match],
    overrides: frozenset[str],
    particulars: _Particulars,
) -> Routed:
    route, reader, _ = matches[0]
    labelled = route
    for other in _also_served(destination, request, route, overrides, particulars):
        if other.route is not route or other.reader is not reader:
            _check_as(other, matches[0], particulars)
            labelled = _with_stricter_labels(labelled, other.route)
    return labelled, labelled if reader is route else reader, tuple(match.captures for match in matches)


def _taking(destination: Destination, method: str) -> list[Route]:
    return [route for route in destination.routes if route.takes(method)]


def _exactly(destination: Destination, request: Request, path: str) -> _Matcher:
    as_sent, ignore_case = request.path.removesuffix("/") == path, destination.ignore_path_case

    def match(pattern: PathPattern) -> Sequence[_Captures | None]:
        return [pattern.match(path, ignore_case=ignore_case, as_sent=as_sent)] if pattern.may_fit(path) else ()

    return match


def _leniently(path: str, own: Sequence[PathPattern]) -> _Matcher:
    """`own` are the winner's patterns. Rules that name both /a and /a.json, or /a and /A, say that they differ."""
    others = aliases(path)

    def match(pattern: PathPattern) -> Sequence[_Captures | None]:
        if not pattern.may_fit(path):
            return ()
        forms = dict.fromkeys((pattern, pattern.lenient))
        found = [form.match(other, ignore_case=True, as_sent=False) for other in others for form in forms]
        fits = [each for each in found if each is not None]
        is_told_apart = fits and any(map(pattern.is_alias_of, own)) and pattern.match(path, as_sent=False) is None
        return () if is_told_apart else fits

    return match


def _also_served(
    destination: Destination, request: Request, won: Route, overrides: frozenset[str], particulars: _Particulars
) -> Iterator[_Match]:
    """The routes whose handlers a framework might run for this request, in place of the winner's."""
    for path in readings(request.path):
        own = [each for each in won.patterns if each.match(path, ignore_case=True, as_sent=False) is not None]
        for method in (request.method, *overrides, *["GET"] * (request.method == "HEAD")):
            routes, last = _taking(destination, method), won
            if method != request.method:
                exact = _first(routes, _exactly(destination, request, path), particulars)
                if exact is None and method in overrides:
                    message = "The body has a _method field, which names a method that no route allows here."
                    raise Refused(Reason.AMBIGUOUS_REQUEST, message, "Leave the field out.", destination.origin)
                last = exact.route if exact else won
            # Frameworks are lenient in different ways, so each route that stands before the exact one counts.
            while match := _first(routes, _leniently(path, own), particulars):
                yield match
                if match.route is last:
                    break
                routes = list(dropwhile(partial(is_not, match.route), routes))[1:]
            if match is None and method == request.method:
                raise _served_as(won)


def _body_overrides(destination: Destination, request: Request, context: Context) -> frozenset[str]:
    """Rack, Laravel and Symfony serve a POST as the method that its `_method` field names."""
    if request.method != "POST" or not (
        destination.names_methods or any(each.methods for call in context.calls or () for each in call.supporting)
    ):
        return frozenset()
    named = stray_field(whole(request) if request.body is None and must_hold(request) else request, "_method")
    return frozenset(map(str.upper, named)) - {"POST", ""}


def _check_as(other: _Match, won: _Match, particulars: _Particulars) -> None:
    """Adds the other route's `require`. If that route has checks of another kind, the request is refused."""
    theirs, ours = other.route, won.route
    is_gated = theirs.effect is not Effect.READ_ONLY
    opens_gate = bool(ours.ungated or ours.targets or won.reader.message)
    if (
        (_reads(other.reader) and other.reader is not won.reader)
        or (theirs.secret and theirs.secret != ours.secret)
        or (theirs.targets and _dump(theirs, "targets") != _dump(ours, "targets"))
        or (is_gated and opens_gate and _dump(theirs, "ungated", "targets") != _dump(ours, "ungated", "targets"))
        or (is_gated and won.reader.message and other.reader is not won.reader)
    ):
        raise _served_as(theirs)
    particulars.suppose(other.captures)
    if not particulars.meet(other.reader.require | theirs.require):
        raise _served_as(theirs)


def _dump(route: Route, *fields: str) -> object:
    return route.model_dump(include=set(fields))


def _served_as(route: Route) -> Refused:
    return Refused(
        Reason.AMBIGUOUS_REQUEST,
        "The service may take this for a request to another route, which has checks of its own.",
        "Write the method and the path as that route does, in the same letter case and with the same ending.",
        route.origin or None,
    )


def _with_stricter_labels(route: Route, other: Route) -> Route:
    stricter: dict[str, object] = {
        "effect": max(route.effect, other.effect, key=lambda effect: effect.strength),
        "output": "untrusted" if other.output != "trusted" and (other.output is not route.output) else route.output,
        "private": route.private or other.private,
        "at_start": route.at_start and (other.at_start or other.harmless),
        "websocket": route.websocket and other.websocket,
    }
    if other.effect is not Effect.READ_ONLY and other.when_gated != route.when_gated:
        stricter["when_gated"] = other.when_gated if route.effect is Effect.READ_ONLY else "deny"
    changed = {name: value for name, value in stricter.items() if getattr(route, name) != value}
    return route.model_copy(update=changed) if changed else route


def _first(routes: Sequence[Route], matcher: _Matcher, particulars: _Particulars) -> _Match | None:
    passed_over: list[Route] = []
    fitting = _fitting(routes, matcher, particulars, passed_over)
    for route, captures in fitting:
        if _reads(route) or not route.origin:
            return _Match(route, route, captures)
        if behind := next((later for later, _ in fitting if _reads(later) or not later.origin), None):
            return _Match(route, behind if _reads(behind) or behind.require else route, captures)
        # Where one path serves every action, a request that fits no case could be a send that goes unchecked.
        choosers = {selector for each in passed_over if each.message and not each.origin for selector in each.when}
        if all(route.names(selector) and len(select(selector, particulars.arguments)) == 1 for selector in choosers):
            return _Match(route, route, captures)
    return None


def _reads(route: Route) -> bool:
    return bool(route.message or route.batch or route.opt_in)


def _fitting(
    routes: Sequence[Route], matcher: _Matcher, particulars: _Particulars, passed_over: list[Route]
) -> Iterator[tuple[Route, _Captures]]:
    """`passed_over` gets the routes whose path fits and whose `when` doesn't."""
    for route in routes:
        for captures in (each for pattern in route.patterns for each in matcher(pattern)):
            if captures is None or not _are_own(captures, particulars):
                continue
            particulars.suppose(captures)
            if particulars.fit(route.when):
                yield route, captures
                break
            passed_over.append(route)


def _are_own(captures: _Captures, particulars: _Particulars) -> bool:
    return all(
        value in particulars.context.sessions.values(name.removeprefix(SESSION_PREFIX))
        for name, value in captures.items()
        if name.startswith(SESSION_PREFIX)
    )


def _refuse_overrides(request: Request) -> None:
    if (
        not request.target.startswith("/")
        or "#" in request.target
        or not _OVERRIDES.isdisjoint([name.lower().replace("_", "-") for name, _ in request.headers])
        or ("?" in request.target and _QUERY_OVERRIDE.search(unquote(_ESCAPED_SEPARATOR.sub("x", request.query))))
    ):
        raise Refused(
            Reason.AMBIGUOUS_REQUEST,
            "The request names its method or path in more than one way.",
            "Send a plain path, with no fragment and no method, header or URL override.",
        )
