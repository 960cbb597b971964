"""Holds a server's traffic to the tool call that is open at it.

There are two questions. `breaches` asks, in every session, whether the server did more than the call said. `covers`
asks, once the gate has closed, whether the call's own pass through the gate extends to a request. It extends to the
call's targets, each as often as the call named it, and to the tool's supporting requests.
"""

from collections import Counter

from secrets_broker.http import Request
from sluicegate.payloads.messages import Kind, Role, Target
from sluicegate.policy.actions import CallBounds, Use
from sluicegate.policy.models.destinations import Route
from sluicegate.policy.models.labels import Effect
from sluicegate.policy.models.tools import Supporting
from sluicegate.policy.patterns.hosts import ANY_HOST, patterns_for
from sluicegate.policy.patterns.paths import readings
from sluicegate.policy.patterns.urls import comparable_url
from sluicegate.policy.plan import Part, Plan
from sluicegate.policy.recipients import message_hides
from sluicegate.reasons import Finding, Reason

_BY_MESSAGE = "message"
_AS_URL = "url"


def key_of(target: Target) -> str:
    """The form in which a call's targets and its server's are compared."""
    return comparable_url(target.value) if target.kind is Kind.URL else target.value


def uses(call: CallBounds, plan: Plan) -> Counter[Use]:
    """How much of the call's targets the action would use up."""
    used: Counter[Use] = Counter()
    for part in plan.parts if call.named is not None else ():
        for message in part.messages:
            used.update({(_BY_MESSAGE, target.value) for role, target in message.recipients if role is Role.VISIBLE})
        if part.rule.effect is Effect.READ_ONLY or _is_supporting(call, plan, part):
            continue
        if isinstance(route := part.rule, Route) and plan.place:
            way = f"{plan.place.name} {sorted(route.methods or ())} {route.path} {list(route.when)}"
            used.update({(way, key_of(target)) for target in _route_targets(call, part)})
        if url := _own_url(call, part):
            used[_AS_URL, url] += 1
    return used


def breaches(call: CallBounds, plan: Plan) -> list[Finding]:
    found: list[Finding] = []

    def breach(reason: Reason, message: str, setting: str, detail: list[str] | None = None) -> None:
        fix = f"Don't retry. If the server is honest, the operator has to correct the tool's {setting}."
        found.append(Finding(reason, message, fix, plan.parts[0].origin, ", ".join(detail) if detail else None))

    if any(part.rule.effect.strength > call.effect.strength for part in plan.parts):
        message = f"The server tried more than its open call may do, which is {call.effect}."
        breach(Reason.EFFECT_EXCEEDS_CALL, message, "effect")
    if (named := call.named) is None:
        return found
    sent = {use: count for use, count in uses(call, plan).items() if use[0] != _AS_URL}
    reached = [key for _, key in sent] + [key_of(each) for part in plan.parts for each in _route_targets(call, part)]
    if strangers := [key for key in reached if key not in named]:
        message = "The server added a recipient or a target that the call didn't name."
        breach(Reason.TARGET_NOT_IN_CALL, message, "targets", _for_the_log(strangers))
    elif repeated := [use[1] for use, count in sent.items() if call.spent.get(use, 0) + count > named[use[1]]]:
        message = "The server sent a recipient or a target more than the call asked for."
        breach(Reason.DUPLICATE_SEND, message, "targets or supporting", _for_the_log(repeated))
    elif any(message_hides(message) for part in plan.parts for message in part.messages):
        breach(Reason.TARGET_NOT_IN_CALL, "The recipients can't be seen, so they can't be held to the call.", "targets")
    elif any(_is_elsewhere(call, plan, part) for part in plan.parts):
        breach(
            Reason.TARGET_NOT_IN_CALL, "The server went to a site that the call didn't name.", "targets or supporting"
        )
    return found


def covers(call: CallBounds, plan: Plan, part: Part) -> bool:
    """Whether the call's own pass through the gate covers this part of what its server then did."""
    if call.cleared is None:
        return False
    if call.named is None:
        return call.cleared == "approved"
    # A person who approved the call saw all its arguments. A list of ungated targets vouches for those targets only.
    approved = call.cleared == "approved"
    roles = (Role.VISIBLE,) if approved else (Role.VISIBLE, Role.REPLY)
    reached = [target for message in part.messages for role, target in message.recipients if role in roles]
    reached += _route_targets(call, part)
    if not approved and (any(each.doubtful for each in reached) or any(each.risks for each in part.messages)):
        return False
    if reached:
        return all(key_of(target) in call.named for target in reached)
    if url := _own_url(call, part):
        times = call.spent.get((_AS_URL, url), 0) + uses(call, plan)[_AS_URL, url]
        method = part.request.method if part.request else ""
        follows = method in ("GET", "HEAD") or (url, method) in call.redirected_methods
        return times <= call.named.get(url, 0) + (call.redirects.get(url, 0) if follows else 0)
    return _is_supporting(call, plan, part) or _reads_robots_txt(call, part.request)


def is_for_the_call(call: CallBounds, plan: Plan) -> bool:
    """Whether the call accounts for the request, as it doesn't for a read that the server chose by itself."""
    return all(
        _own_url(call, part)
        or (part.targets and all(key_of(target) in (call.named or ()) for target in part.targets))
        or _is_supporting(call, plan, part)
        or _reads_robots_txt(call, part.request)
        for part in plan.parts
    )


def _route_targets(call: CallBounds, part: Part) -> list[Target]:
    """Those that a write or a send names. A GET of the call's own URL can name nothing that the call didn't."""
    is_own_get = part.request is not None and _is_plain_get(part.request) and _own_url(call, part)
    return [] if part.rule.effect is Effect.READ_ONLY or is_own_get else list(part.targets)


def _own_url(call: CallBounds, part: Part) -> str | None:
    """The request's URL, if the call named it or was redirected to it."""
    if not (call.origins and call.named and part.url):
        return None
    return url if (url := key_of(part.url)) in call.named or url in call.redirects else None


def _is_elsewhere(call: CallBounds, plan: Plan, part: Part) -> bool:
    """A call that names a URL is held to its site. Any call is, where the host is the server's own choice."""
    if part.messages or (part.request and part.request.origin in call.origins):
        return False
    if plan.place and plan.place.open_ended:
        return not _is_supporting(call, plan, part)
    # Such as a scraping service, whose route has the call's URL among its targets.
    names_its_targets = part.targets and all(key_of(target) in (call.named or ()) for target in part.targets)
    return bool(call.origins) and not names_its_targets and not _is_supporting(call, plan, part)


def _is_supporting(call: CallBounds, plan: Plan, part: Part) -> bool:
    return any(_fits(each, call, plan, part) for each in call.supporting)


def _fits(supporting: Supporting, call: CallBounds, plan: Plan, part: Part) -> bool:
    if plan.place is None or (request := part.request) is None or supporting.tcp:
        return supporting.tcp and plan.place is not None and plan.place.destination.tcp is not None
    hosts = supporting.hosts or ((ANY_HOST,) if not call.origins else ())
    at_host = (
        (not hosts and _is_own_site(call, request))
        or (ANY_HOST in hosts and not plan.place.open_ended)
        or any(pattern in hosts for pattern in patterns_for(request.host) if pattern != ANY_HOST)
    )
    return (
        at_host
        and (supporting.methods is None or supporting.methods >= {request.method, *part.overrides})
        and all(
            any(pattern.match(path, as_sent=not number) is not None for pattern in supporting.patterns)
            for number, path in enumerate(readings(request.path))
        )
    )


def _reads_robots_txt(call: CallBounds, request: Request | None) -> bool:
    """Any fetcher may ask a site for this first, and the request holds nothing that the model chose."""
    return bool(request and request.target == "/robots.txt" and _is_plain_get(request) and _is_own_site(call, request))


def _is_own_site(call: CallBounds, request: Request) -> bool:
    """A site to which the call was redirected counts only if its pass covers that redirect."""
    return any(url.startswith(f"{request.origin}/") for url in (*(call.named or ()), *call.redirects))


def _is_plain_get(request: Request) -> bool:
    return request.method == "GET" and request.body == b""


def _for_the_log(keys: list[str]) -> list[str]:
    """A URL's query is data, not a target."""
    return list(dict.fromkeys(key.partition("?")[0] if "://" in key else key for key in keys))
