"""Steps 2 to 4: routes an action, reads it and checks what it says, whatever its protocol."""

from collections.abc import Sequence
from dataclasses import replace

from secrets_broker.http import Request, is_websocket
from sluicegate.payloads.messages import Message
from sluicegate.policy.actions import Action, Call, Context, Lookup, Mail, Stream, Tunnel
from sluicegate.policy.arguments import Arguments, carries_messages, whole
from sluicegate.policy.conditions import applies, unmet
from sluicegate.policy.credential_check import check_credential, check_no_other, token_answer
from sluicegate.policy.models.destinations import Destination, Route
from sluicegate.policy.models.labels import Effect, Rule
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.patterns.allowlist import Allowlist
from sluicegate.policy.patterns.names import narrowest
from sluicegate.policy.payload_reader import AS_SENT, PayloadReader
from sluicegate.policy.placeholders import sightings
from sluicegate.policy.plan import Part, Plan
from sluicegate.policy.policy import Place, Policy
from sluicegate.policy.provenance import opening
from sluicegate.policy.recipients import hold_to_rules, risk_findings
from sluicegate.policy.routing import find_route
from sluicegate.reasons import Finding, Reason, Refused

_UNLISTED = (Reason.DESTINATION_NOT_ALLOWED, Reason.ROUTE_NOT_ALLOWED)
_UNFIT_FOR_SECRET = (Reason.TLS_REQUIRED, Reason.FOREIGN_CREDENTIAL)


def examine(policy: Policy, context: Context, action: Action, payloads: PayloadReader = AS_SENT) -> Plan:
    plan = Plan()
    try:
        match action:
            case Request():
                _request(plan, policy, context, action, payloads)
            case Mail():
                _mail(plan, policy, context, action, payloads)
            case Call():
                _call(plan, policy, context, action, payloads)
            case Stream():
                _stream(plan, policy, context, action)
            case Tunnel():
                _tunnel(plan, policy, context, action)
            case Lookup() if not policy.knows_name(context.server, action.name):
                raise _unreachable(policy, context)
        if policy.rules.sessions.check_text:
            _read_text(plan, action, payloads)
    except Refused as refused:
        finding = refused.finding
        if isinstance(action, Request) and finding.reason in _UNLISTED:
            finding = replace(finding, detail=sightings(policy.rules, action))
        plan.findings.append(finding)
    return plan


def _read_text(plan: Plan, action: Action, payloads: PayloadReader) -> None:
    for part in plan.parts:
        if part.rule.effect is not Effect.READ_ONLY and any(each.entries for each in part.ungated):
            sent = action.envelope if isinstance(action, Mail) else action if isinstance(action, Call) else part.request
            if isinstance(sent, Request) and carries_messages(sent):
                part.ungated = ()
            # A URL that is itself the target is matched whole against the list.
            elif sent and not (isinstance(sent, Request) and sent.body == b"" and not (part.messages or part.targets)):
                part.mentions = payloads.mentions(sent)


def _unreachable(policy: Policy, context: Context, what: str = "this host and port") -> Refused:
    server = policy.rules.servers.get(context.server or "")
    return Refused(
        Reason.DESTINATION_NOT_ALLOWED,
        f"No destination that this server may reach has {what}.",
        "If it is needed, ask the operator to add a destination for it to the server's may_reach.",
        server.origin if server else None,
    )


def _request(plan: Plan, policy: Policy, context: Context, request: Request, payloads: PayloadReader) -> None:
    if secrets := policy.token_paths(context.server, request.host, request.port).get(request.path):
        plan.answer = token_answer(secrets, whole(request))
        return
    place = plan.place = policy.place(context.server, request.host, request.port)
    if place is None or place.destination.tcp:
        raise _unreachable(policy, context)
    arguments = payloads.arguments(request, None, place.destination)
    route, reader = find_route(place, request, arguments, context)
    plan.reader, plan.listed = reader, reader.batch is None
    plan.parts.append(part := route_part(place, route, reader, request, arguments.overrides))
    if is_websocket(request.headers):
        _check_websocket(place, route, reader, part.origin)
    _credential(plan, policy, place, route, request)
    if reader.batch is None:
        plan.outgoing = _read(plan, part, route, reader, arguments, context, payloads)
        return
    _check_arguments(plan, part, route, arguments, context, payloads)
    batch = payloads.batch(reader.batch, request)
    if batch.parts:
        # The envelope does nothing itself: the batch is as bad as the worst request in it.
        plan.parts.clear()
    edited = [_batched(plan, policy, place, route, inner, context) for inner in batch.parts]
    plan.listed = True
    if any(edited):
        plan.outgoing = batch.rebuild([new or old for new, old in zip(edited, batch.parts, strict=True)])


def _check_websocket(place: Place, route: Route, reader: Route, origin: str) -> None:
    if not route.websocket:
        fix = "If it is needed, ask the operator to give the route websocket: true."
        raise Refused(Reason.PROTOCOL_NOT_ALLOWED, "This route doesn't allow a WebSocket.", fix, origin)
    if reader.opt_in or (place.destination.recipients and route.effect is not Effect.READ_ONLY):
        message = f"{place.name} has rules for recipients, and a WebSocket's messages can't be held to them."
        raise Refused(Reason.PROTOCOL_NOT_ALLOWED, message, "Send with plain HTTP requests.", origin)


def route_part(
    place: Place, route: Route, reader: Route, request: Request, overrides: frozenset[str] = frozenset()
) -> Part:
    # A domain that is ungated for mail doesn't make the URLs of an API under that domain ungated.
    recipients = place.destination.recipients if reader.message or route.targets else None
    ungated = (route.ungated_list, recipients.ungated_list) if recipients else (route.ungated_list,)
    return Part(route, route.origin or place.destination.origin, request=request, ungated=ungated, overrides=overrides)


def _credential(plan: Plan, policy: Policy, place: Place, route: Route, request: Request) -> None:
    destination = place.destination
    name = route.secret or destination.secret
    if request.scheme != "https" and (name or request.port == 443):
        fix = "Use an https URL."
        plan.findings.append(
            Finding(Reason.TLS_REQUIRED, f"{place.name} is only reached over TLS.", fix, destination.origin)
        )
    elif destination.has_secret and destination.credential:
        readable = whole(request) if destination.credential.reads_body else request
        try:
            if _presents(policy, destination, name, readable, batched=False):
                plan.secret = name
        except Refused as refused:
            plan.findings.append(refused.finding)


def _presents(policy: Policy, destination: Destination, name: str | None, request: Request, *, batched: bool) -> bool:
    """Whether the request has the placeholder of the secret `name`. Any other credential is refused."""
    credential, secrets = destination.credential, policy.rules.secrets
    if credential is None or not destination.has_secret:
        return False
    if name:
        return check_credential(credential, secrets[name], request, part_of_batch=batched)
    check_no_other(credential, [secrets[route.secret] for route in destination.routes if route.secret], request)
    return False


def _batched(
    plan: Plan, policy: Policy, place: Place, outer: Route, inner: Request, context: Context
) -> Request | None:
    destination = place.destination
    arguments = Arguments(inner, repos=destination)
    route, reader = find_route(place, inner, arguments, context)
    plan.parts.append(part := route_part(place, route, reader, inner, arguments.overrides))
    name = outer.secret or destination.secret
    if reader.batch or (route.secret or destination.secret) != name:
        message = "The batch holds another batch, or a request whose route has a secret of its own."
        raise Refused(Reason.ROUTE_NOT_ALLOWED, message, "Send that request on its own.", part.origin)
    presented = _presents(policy, destination, name, inner, batched=True)
    if presented and not any(finding.reason in _UNFIT_FOR_SECRET for finding in plan.findings):
        plan.secret = name
    return _read(plan, part, route, reader, arguments, context, AS_SENT)


def _read(
    plan: Plan, part: Part, route: Route, reader: Route, arguments: Arguments, context: Context, payloads: PayloadReader
) -> Request | None:
    assert plan.place is not None and arguments.request is not None
    _check_arguments(plan, part, route, arguments, context, payloads)
    if reader is not route:
        _check_requirements(plan, part, reader, arguments, context)
    edited = None
    if reader.opt_in:
        risks = ((reader.opt_in, "this route"),)
        plan.findings += risk_findings(plan.place.destination.recipients, part.origin, risks)
    if reader.message:
        edited = hold_to_rules(plan, part, payloads.messages(reader.message, arguments.request), context)
    if reader.opt_in:
        part.messages = [*part.messages, Message((), risks)]
    return edited


def _check_arguments(
    plan: Plan, part: Part, rule: Rule, arguments: Arguments, context: Context, payloads: PayloadReader
) -> None:
    _check_requirements(plan, part, rule, arguments, context)
    part.targets = payloads.targets(rule, arguments)
    part.to_remember = payloads.to_remember(rule, arguments) if rule.remember else {}


def _check_requirements(plan: Plan, part: Part, rule: Rule, arguments: Arguments, context: Context) -> None:
    required = rule.require
    if rule is not part.rule and not rule.origin and isinstance(part.rule, Rule):
        # A team's condition on an argument takes the place of the preset's.
        required = {selector: each for selector, each in required.items() if not part.rule.names(selector)}
    for selector, fault in unmet(required, arguments, context.sessions, context.now):
        message = f"The argument {selector} {fault}."
        fix = "Change it, or ask the operator to widen this require."
        origin = rule.require[selector].origin or part.origin
        plan.findings.append(Finding(Reason.ARGUMENT_NOT_ALLOWED, message, fix, origin))


def _mail(plan: Plan, policy: Policy, context: Context, mail: Mail, payloads: PayloadReader) -> None:
    relays = [each for each in policy.relays(context.server) if mail.service in (None, *each.destination.endpoints)]
    if not relays:
        raise _unreachable(policy, context, "an SMTP service")
    chosen = [place for place in relays if _logs_in(policy, place, mail.password)]
    open_ones = [place for place in relays if place.destination.secret is None]
    place = plan.place = (chosen or open_ones or relays)[0]
    destination = place.destination
    plan.parts.append(smtp_part(destination))
    if chosen:
        plan.secret = destination.secret
    elif mail.password is not None and destination.secret:
        message, fix = "The login isn't the placeholder of an SMTP destination.", "Log in with the placeholder."
        plan.findings.append(Finding(Reason.FOREIGN_CREDENTIAL, message, fix, destination.origin))
    plan.outgoing = hold_to_rules(plan, plan.parts[0], payloads.mail(mail.envelope), context)


def smtp_part(destination: Destination) -> Part:
    assert destination.smtp is not None and destination.recipients is not None
    return Part(destination.smtp, destination.origin, ungated=(destination.recipients.ungated_list,))


def _logs_in(policy: Policy, place: Place, password: str | None) -> bool:
    secret = policy.rules.secrets.get(place.destination.secret or "")
    return secret is not None and password == secret.placeholder


def _call(plan: Plan, policy: Policy, context: Context, call: Call, payloads: PayloadReader) -> None:
    server = policy.rules.servers.get(context.server or "")
    arguments = payloads.arguments(None, dict(call.arguments), server.mcp if server else None)
    cases = _cases(policy, context, call)
    tool = next((each for each in cases if applies(each.when, arguments, context.sessions, context.now)), None)
    if tool is None:
        what = call.kind.replace("_", " ")
        message = f"The rules don't list this {what}, or no case of it fits these arguments."
        origin = server.mcp.origin if server and server.mcp else policy.rules.origin
        raise Refused(
            Reason.TOOL_NOT_ALLOWED, message, f"If it is needed, ask the operator to list the {what}.", origin
        )
    plan.parts.append(tool_part(policy, context.server, tool))
    _check_arguments(plan, plan.parts[0], tool, arguments, context, payloads)
    if tool.blind_paths:
        plan.parts[0].blind = payloads.blind_targets(tool, arguments)
    if tool.ungated_arguments is not None:
        plan.parts[0].beside = payloads.beside_targets(tool, arguments)


def tool_part(policy: Policy, server_name: str | None, tool: Tool) -> Part:
    server = policy.rules.servers.get(server_name or "")
    mcp = server.mcp if server else None
    ungated: list[Allowlist] = [tool.ungated_list]
    if server and mcp and tool.targets:
        reached = (policy.rules.destinations[name].recipients for name in server.may_reach)
        ungated += [mcp.ungated_list, *(recipients.ungated_list for recipients in reached if recipients)]
    return Part(tool, tool.origin or (mcp.origin if mcp else policy.rules.origin), ungated=ungated)


def _cases(policy: Policy, context: Context, call: Call) -> Sequence[Tool]:
    server = policy.rules.servers.get(context.server or "")
    if call.kind == "host_tool":
        named = policy.rules.host_tools
    elif server is None or server.mcp is None:
        return ()
    elif call.kind == "tool" and call.name == opening.OPEN and opening.hides(policy.rules, context.server):
        return (opening.RULE,)
    elif call.kind == "resource":
        return server.mcp.resources or ()
    else:
        named = server.mcp.tools if call.kind == "tool" else server.mcp.prompts
    found = [named[key] for key in narrowest(call.name, named)]
    if any([case.model_dump() for case in cases] != [case.model_dump() for case in found[0]] for cases in found[1:]):
        message = "Several patterns in the rules fit this name, and none is narrower than the others."
        raise Refused(Reason.TOOL_NOT_ALLOWED, message, "Ask the operator to list it by its name.", found[0][0].origin)
    return found[0] if found else ()


def _stream(plan: Plan, policy: Policy, context: Context, stream: Stream) -> None:
    places = policy.tcp_places(context.server, stream.port)
    if stream.host is not None:
        places = [place for place in places if place.destination.endpoints[0][0] == stream.host]
    if not places:
        raise _unreachable(policy, context)
    if len(places) > 1:
        message = "Several of this server's tcp destinations use this port, and the connection names no host."
        raise Refused(Reason.AMBIGUOUS_REQUEST, message, "Connect through the proxy with CONNECT, which names one.")
    plan.place = places[0]
    tcp = plan.place.destination.tcp
    assert tcp is not None
    plan.parts.append(Part(tcp, tcp.origin))


def _tunnel(plan: Plan, policy: Policy, context: Context, tunnel: Tunnel) -> None:
    server = policy.rules.servers.get(context.server or "")
    # A 407 would break a client that names its session in a header, inside the tunnel, so not all get one.
    expects_one = tunnel.waits_for_challenge if server is None or server.challenge is None else server.challenge
    needs_session = policy.rules.sessions.gate != "never" and context.calls is None and not context.sessions.sessions
    if expects_one and not context.bad_token and (server is None or needs_session):
        plan.challenge = True
        raise Refused(
            Reason.NO_SESSION, "The tunnel names no session.", "Give the session's token as the proxy password."
        )
    plan.place = policy.place(context.server, tunnel.host, tunnel.port)
    if plan.place is None and not policy.token_paths(context.server, tunnel.host, tunnel.port):
        raise _unreachable(policy, context)
