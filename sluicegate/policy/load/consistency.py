"""Faults that only show when the parts of a rule file are read together."""

from collections.abc import Iterable, Iterator, Mapping
from importlib.util import find_spec
from ipaddress import ip_network
from itertools import pairwise

from sluicegate.policy.intents import handoff_problems
from sluicegate.policy.load.problems import Problem, suggestion
from sluicegate.policy.load.yaml_source import YamlSource
from sluicegate.policy.models.destinations import Destination, Route
from sluicegate.policy.models.labels import Rule
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.servers import Server
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.patterns.hosts import ANY_HOST
from sluicegate.policy.patterns.names import fits
from sluicegate.policy.patterns.paths import SESSION_PREFIX
from sluicegate.policy.provenance.memory import every_rule

_EXTRA_MODULES = {"smtp": "aiosmtpd", "aws": "botocore"}


def problems(rules: Rules, document: YamlSource) -> list[Problem]:
    found = [*_references(rules, document), *_shared_addresses(rules), *_missing_extras(rules)]
    found += [*handoff_problems(rules), *_never_remembered(rules)]
    for name, destination in rules.destinations.items():
        found += _destination(name, destination)
        found += _two_part_secrets(destination, rules)
    for name, server in rules.servers.items():
        found += _server(name, server, rules)
    for name, cases in rules.host_tools.items():
        found += _cases(name, cases)
    return found


def _references(rules: Rules, document: YamlSource) -> Iterator[Problem]:
    def check(section: str, known: Mapping[str, object], name: str | None, *location: str | int) -> Iterator[Problem]:
        if name is not None and name not in known:
            fix = suggestion(name, known, f"define it under {section}")
            yield Problem(document.origin(location), f"{name!r} isn't among the {section}; {fix}")

    for name, server in rules.servers.items():
        for index, reached in enumerate(server.may_reach):
            yield from check("destinations", rules.destinations, reached, "servers", name, "may_reach", index)
        for held in sorted(server.mcp.own_secrets if server.mcp else server.runs.real_secrets):
            yield from check("secrets", rules.secrets, held, "servers", name, "mcp" if server.mcp else "container")
    for name, destination in rules.destinations.items():
        yield from check("secrets", rules.secrets, destination.secret, "destinations", name, "secret")
        for index, route in enumerate(destination.routes):
            yield from check("secrets", rules.secrets, route.secret, "destinations", name, "routes", index, "secret")
    for name, profile in rules.profiles.items():
        for reached in sorted(profile.destinations - {"*"}):
            yield from check("destinations", rules.destinations, reached, "profiles", name, "destinations")
        for tool in sorted(each for each in profile.tools if not _meets_a_pattern(each, rules)):
            yield from check("tools", _tool_names(rules), tool, "profiles", name, "tools")
    if rules.approvals.webhook:
        yield from check("secrets", rules.secrets, rules.approvals.webhook.secret, "approvals", "webhook", "secret")
    if rules.upstream_proxy:
        yield from check("secrets", rules.secrets, rules.upstream_proxy.secret, "upstream_proxy", "secret")
    for number, test in enumerate(rules.tests):
        yield from check("profiles", rules.profiles, test.session.profile if test.session else None, "tests", number)
        for index, step in enumerate(test.steps):
            yield from check("servers", rules.servers, step.server, "tests", number, "steps", index, "server")


def _never_remembered(rules: Rules) -> Iterator[Problem]:
    known = {name: None for rule in every_rule(rules) for name in rule.remember}
    lists = [rule.ungated for rule in every_rule(rules)]
    lists += [server.mcp.ungated for server in rules.servers.values() if server.mcp]
    lists += [each.recipients.ungated for each in rules.destinations.values() if each.recipients]
    for entry in (entry for entries in lists for entry in entries):
        if entry.remembered and entry.remembered not in known:
            fix = suggestion(entry.remembered, known, "add remember to the tool or route that reads it")
            yield Problem(entry.origin, f"nothing remembers {entry.remembered!r}; {fix}")


def _meets_a_pattern(entry: str, rules: Rules) -> bool:
    """Whether a profile's entry fits a pattern among the tools, or is a pattern that one of them fits."""
    server, slash, name = entry.partition("/")
    mcp = rules.servers[server].mcp if slash and server in rules.servers else None
    name, listed = (name, [*mcp.tools, *mcp.prompts]) if mcp else (entry, [] if slash else list(rules.host_tools))
    return any(fits(name, each) or fits(each, name) for each in listed if each != "*")


def _tool_names(rules: Rules) -> dict[str, None]:
    fronted = {name: server.mcp for name, server in rules.servers.items() if server.mcp}
    named = [f"{name}/{tool}" for name, mcp in fronted.items() for tool in (*mcp.tools, *mcp.prompts, "*")]
    return dict.fromkeys([*named, *rules.host_tools, "*"])


def _destination(name: str, destination: Destination) -> Iterator[Problem]:
    def problem(text: str) -> Problem:
        return Problem(destination.origin, f"{name} {text}")

    routes = destination.routes
    has_secret = destination.has_secret
    sends = destination.smtp or any(route.message for route in routes)
    if not (destination.tcp or destination.smtp):
        if not destination.hosts:
            yield problem("has no hosts; add hosts: [api.corp.example]")
        if not routes:
            yield problem("has no routes, so it allows nothing; add routes: [{methods: [GET]}]")
        if has_secret and not destination.credential:
            yield problem("has a secret but no field for it; add credential: {header: Authorization}")
    if (given := destination.credential) and given.names_a_field == bool(given.sigv4):
        yield problem("has to name its credential's field with header, query, body or path, or else give sigv4")
    if sends and not destination.recipients:
        yield problem('can send mail or messages; add recipients: {allow: [corp.example]}, or ["*"] for anyone')
    if destination.recipients and not (sends or any(route.opt_in for route in routes)):
        yield problem("has recipients, but no route says where a body keeps them; add a preset, or message to a route")
    if has_secret and any(host == ANY_HOST for host, _ in destination.endpoints):
        yield problem("would give its secret to any host; name its hosts in place of *")
    if any(route.at_start for route in routes) and any(host == ANY_HOST for host, _ in destination.endpoints):
        yield problem("would let a starting server reach any host; name its hosts in place of *, or remove at_start")
    # A preset's routes have no origin, and overriding one of them is no fault.
    own = [route for route in routes if route.origin]
    for index, route in enumerate(own):
        yield from _path_names(route)
        if shadow := next((earlier for earlier in own[:index] if _shadows(earlier, route)), None):
            text = (
                f"this route can never match, because the one at {shadow.origin} takes it all; move it above that one"
            )
            yield Problem(route.origin, text)


def _two_part_secrets(destination: Destination, rules: Rules) -> Iterator[Problem]:
    signs = destination.credential is not None and destination.credential.sigv4
    for name in {destination.secret, *(route.secret for route in destination.routes)}:
        secret = rules.secrets.get(name or "")
        if secret and secret.key_id is None and (destination.smtp or signs):
            part = "access key ID" if signs else "SMTP user name"
            yield Problem(secret.origin, f"{name} is only half a login; add key_id, with the {part}")
        elif secret and name == destination.secret and (given := destination.credential) and given.lacks_user(secret):
            text = f"{name} is only half a login; add key_id, with the account's ID or the key's public half"
            yield Problem(secret.origin, text)


def _selectors(rule: Rule) -> list[str]:
    return [*rule.when, *rule.require, *(target.path for target in rule.targets)]


def _path_names(route: Route) -> Iterator[Problem]:
    captured = {name.removeprefix(SESSION_PREFIX) for pattern in route.patterns for name in pattern.names}
    for selector in _selectors(route):
        name = selector.removeprefix("path.")
        if name != selector and name not in captured:
            yield Problem(route.origin, f"{selector} names no part of this route's path; put {{{name}}} in the path")


def _shadows(earlier: Route, later: Route) -> bool:
    return (
        not earlier.when
        and (earlier.methods is None or (later.methods is not None and later.methods <= earlier.methods))
        and all(any(wide.covers(narrow) for wide in earlier.patterns) for narrow in later.patterns)
    )


def _server(name: str, server: Server, rules: Rules) -> Iterator[Problem]:
    if not (server.addresses or server.mcp or server.image):
        yield Problem(server.origin, f"{name} can't be recognised; add the addresses that it connects from")
    if server.mcp and server.mcp.url and server.may_reach and not server.addresses:
        yield Problem(server.origin, f"{name} has destinations, but its traffic can't be recognised; add addresses")
    claimed: dict[object, str] = {}
    for reached in server.may_reach:
        for claim in _claims(rules.destinations.get(reached), rules):
            if claimed.setdefault(claim, reached) != reached:
                text = f"{name} may reach {claimed[claim]} and {reached}, which share {claim}; keep one of them"
                yield Problem(server.origin, text)
                break
    if server.mcp:
        for tool, cases in (server.mcp.tools | server.mcp.prompts).items():
            yield from _cases(tool, cases)


def _claims(destination: Destination | None, rules: Rules) -> Iterable[str]:
    """What tells a server's destinations apart."""
    if destination is None:
        return ()
    if destination.smtp:
        secret = rules.secrets.get(destination.secret or "")
        return [f"the SMTP placeholder {secret.placeholder}" if secret else "SMTP with no login"]
    return [f"{host}:{port}" for host, port in destination.endpoints]


def _cases(name: str, cases: tuple[Tool, ...]) -> Iterator[Problem]:
    for earlier, later in pairwise(cases):
        if not earlier.when:
            yield Problem(later.origin, f"this case of {name} can never match; give the one before it a when")
    for case in cases:
        if case.ungated and not case.targets:
            yield Problem(case.origin, f"{name} has ungated but no targets; add targets: [$.ARGUMENT]")
        for selector in _selectors(case):
            if not selector.startswith(("$", "github.")):
                yield Problem(case.origin, f"a call has no {selector}; name its arguments as in $.url")


def _shared_addresses(rules: Rules) -> Iterator[Problem]:
    owned = [(ip_network(address), name) for name, server in rules.servers.items() for address in server.addresses]
    owned.sort(key=lambda pair: (pair[0].version, int(pair[0].network_address), pair[0].prefixlen))
    widest = None
    for network, name in owned:
        if widest is None or not network.overlaps(widest[0]):
            widest = (network, name)
        elif name != widest[1]:
            text = f"{name} and {widest[1]} both connect from {network.network_address}; give each its own addresses"
            yield Problem(rules.servers[name].origin, text)


def _missing_extras(rules: Rules) -> Iterator[Problem]:
    needs = {extra: secret.origin for secret in rules.secrets.values() for extra in secret.extras()}
    for destination in rules.destinations.values():
        if destination.smtp:
            needs["smtp"] = destination.origin
        elif destination.credential:
            needs |= dict.fromkeys(destination.credential.extras(), destination.origin)
    for extra, origin in needs.items():
        if find_spec(_EXTRA_MODULES[extra]) is None:
            yield Problem(origin, f"this needs the {extra} extra; install Sluicegate with it: pip install '.[{extra}]'")
