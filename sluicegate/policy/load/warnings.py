"""What is valid, but gives something up or is unlikely to be meant. `check` prints these as warnings."""

import re
from collections.abc import Iterator
from itertools import product, starmap
from typing import Any

from sluicegate.payloads.messages import Kind
from sluicegate.policy.load.observing import broken_by_observing
from sluicegate.policy.load.problems import Problem
from sluicegate.policy.models.base import Model
from sluicegate.policy.models.conditions import Condition
from sluicegate.policy.models.destinations import Destination, Route
from sluicegate.policy.models.images import Image
from sluicegate.policy.models.labels import Effect
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.servers import Server
from sluicegate.policy.models.tests import SampleRequest
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.patterns.allowlist import ANYONE
from sluicegate.policy.patterns.names import fits
from sluicegate.policy.start_up import has_start_routes

_OTHER_SYNTAX = re.compile(r"/:\w|<\w[\w:]*>|/\.[*+](/|$)|\\[dw]|\[[^\]]*\][*+]|\(.*\|.*\)")
_ENTRY_FORMS = {
    "mail": (re.compile(r"[^/]*\.[^/]*"), "an address, or a domain such as corp.example"),
    "phone": (re.compile(r"\+\d+"), "a number with a plus sign and the country code"),
}


def cautions(rules: Rules, now: float) -> Iterator[Problem]:
    yield from _idle_grants(rules)
    if rules.mode == "observe":
        yield Problem(rules.origin, "mode is observe, so what these rules would refuse is only recorded")
    for name, server in rules.servers.items():
        if server.mode == "observe":
            yield Problem(server.origin, f"{name} is only observed, so what it would be refused is only recorded")
        if server.mcp and server.mcp.unsafe_command:
            yield Problem(server.mcp.origin, f"{name} runs unconfined (unsafe_command); use command where you can")
        for held in sorted(server.mcp.real_secrets if server.mcp and not server.mcp.url else ()):
            yield Problem(
                server.origin, f"{name} holds the real {held}; give that account only the rights that it needs"
            )
        if server.mcp and server.mcp.lock and not server.mcp.lock.exists():
            yield Problem(server.mcp.origin, f"{name} is halted until its lock file exists; run sluicegate pins lock")
        reached = (rules.destinations[each] for each in server.may_reach)
        if server.mcp and server.mcp.keeps_data and has_start_routes(reached):
            key, fix = (
                ("share_writable", "use share") if server.mcp.share_writable else ("a mount", "use a read-only one")
            )
            text = f"{name} could keep a session's data in {key}, so at_start doesn't count for it"
            yield Problem(server.mcp.origin, f"{text}; {fix} in its place")
        if server.image and not Image.parse(server.image).digest and not (server.mcp and server.mcp.lock):
            fix = "add @sha256:DIGEST" + ", or lock: NAME.lock.json and run sluicegate pins lock" * bool(server.mcp)
            yield Problem(server.origin, f"{server.image} has no digest, so what it runs can change; {fix}")
        yield from _uncovered_calls(rules, server)
        yield from _patterns_under_a_preset(server)
        yield from idle_ungated_lists(rules, server)
    yield from broken_by_observing(rules)
    for model in _models(rules):
        yield from _slips(model)
    yield from _unused_secrets(rules)
    for name, destination in rules.destinations.items():
        yield from _recipient_lists(destination)
        yield from _sends_as_reads(destination)
        tcp, recipients = destination.tcp, destination.recipients
        if tcp and tcp.output == "untrusted" and tcp.effect is not Effect.READ_ONLY and rules.sessions.gate != "never":
            text = f"{name} writes and is untrusted, so outside a tool call its first reply closes it; set its labels"
            yield Problem(tcp.origin, text)
        for entry in (*recipients.allow, *recipients.ungated, *recipients.keep_bcc) if recipients else ():
            if entry.lapses <= now:
                yield Problem(entry.origin, f"this entry lapsed on {entry.until}; remove it, or move its until")


def _models(value: Any) -> Iterator[Model]:
    """Those that the files hold. A preset's have no origin."""
    if isinstance(value, Model):
        if value.origin:
            yield value
            for name in type(value).model_fields:
                yield from _models(getattr(value, name))
    elif isinstance(value, dict | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _models(item)


def _slips(model: Model) -> Iterator[Problem]:
    for name, info in type(model).model_fields.items():
        if name in model.model_fields_set and getattr(model, name) is None and info.default is None:
            text = f"{info.alias or name} is empty, which is the same as leaving it out; give it a value, or remove it"
            yield Problem(model.origin, text)
    for path in filter(_OTHER_SYNTAX.search, model.path if isinstance(model, Route) else ()):
        yield Problem(model.origin, f"{path} is matched letter by letter; write * for a segment, or ** for any number")
    given = model.model_fields_set
    if isinstance(model, SampleRequest) and "method" not in given and given & {"json_body", "form", "body"}:
        yield Problem(model.origin, "this request has a body but is a GET, so it may prove nothing; add method: POST")
    for entry in (model.url_in or ()) if isinstance(model, Condition) else ():
        if entry.value and "/" in entry.value and "://" not in entry.value:
            yield Problem(entry.origin, f"{entry.value} matches no URL; start it with https://")


def _idle_grants(rules: Rules) -> Iterator[Problem]:
    for named in (rules.host_tools, *(server.mcp.tools for server in rules.servers.values() if server.mcp)):
        for name, cases in named.items():
            for tool in cases:
                if tool.grant and (tool.when_gated or rules.sessions.when_gated) != "ask":
                    yield Problem(
                        tool.origin, f"nobody is asked about {name}, so it can't be granted; set when_gated: ask"
                    )


def _uncovered_calls(rules: Rules, server: Server) -> Iterator[Problem]:
    """Tools that can pass the gate, and whose server then has no request that could carry them out."""
    reached = [rules.destinations[name] for name in server.may_reach]
    gated = [route for each in reached for route in each.routes if route.effect is not Effect.READ_ONLY]
    named = any(each.smtp for each in reached) or any(
        route.targets or route.message or route.ungated for route in gated
    )
    if server.mcp is None or named or not gated or rules.sessions.gate == "never":
        return
    for name, cases in server.mcp.tools.items():
        for tool in cases:
            can_pass = tool.ungated or server.mcp.ungated or (tool.when_gated or rules.sessions.when_gated) == "ask"
            may_be_url = any(each.kind is Kind.URL or "url" in each.path.lower() for each in tool.targets)
            if (
                can_pass
                and tool.targets
                and tool.effect is not Effect.READ_ONLY
                and not (may_be_url or tool.supporting)
            ):
                text = f"{name} can pass the gate for its targets, but no route of its server names a target"
                yield Problem(tool.origin or server.origin, f"{text}; give its route targets, or the tool supporting")


def idle_ungated_lists(rules: Rules, server: Server) -> Iterator[Problem]:
    """A call meets the gate before its request does, and only its targets can be found on a list."""
    tools = server.mcp.tools if server.mcp and rules.sessions.gate != "never" else {}
    writes = [(name, tool) for name, cases in tools.items() for tool in cases if tool.effect is not Effect.READ_ONLY]
    fix = "name the arguments that hold its recipients, as in targets: [$.to]"
    for name, tool in writes:
        if tool.ungated and not tool.targets:
            yield Problem(tool.origin or server.origin, f"the ungated list of {name} does nothing; {fix}")
    if server.mcp is None or not writes or any(tool.targets for _, tool in writes):
        return
    lists = {"mcp.ungated": server.mcp.ungated} | {
        f"destinations.{name}.recipients.ungated": recipients.ungated
        for name in server.may_reach
        if (recipients := rules.destinations[name].recipients)
    }
    for where in (where for where, entries in lists.items() if entries):
        text = f"{where} lets no call through, as no tool of this server has targets; for each that sends, {fix}"
        yield Problem(server.mcp.origin, text)


def _patterns_under_a_preset(server: Server) -> Iterator[Problem]:
    """A pattern that was written to tighten a preset's tools, whose own names win over it."""
    tools = server.mcp.tools if server.mcp and server.mcp.preset else {}
    for pattern, cases in tools.items():
        if "*" not in pattern or not cases[0].origin:
            continue
        looser = [
            name
            for name, theirs in tools.items()
            if not theirs[0].origin and fits(name, pattern) and any(starmap(_is_stricter, product(cases, theirs)))
        ]
        if looser:
            text = f"{pattern} doesn't apply to {', '.join(looser[:3])}{' and more' * (len(looser) > 3)}"
            yield Problem(cases[0].origin, f"{text}, which the preset labels less strictly; list each by its name")


def _is_stricter(tool: Tool, other: Tool) -> bool:
    return (
        tool.effect.strength > other.effect.strength
        or (tool.output, other.output) == ("untrusted", "trusted")
        or tool.private > other.private
        or bool(tool.when or tool.require)
        or tool.when_gated == "deny"
    )


def _unused_secrets(rules: Rules) -> Iterator[Problem]:
    used = {getattr(model, "secret", None) for model in _models(rules)}
    used.update(*(server.mcp.own_secrets for server in rules.servers.values() if server.mcp))
    for name in sorted(rules.secrets.keys() - used):
        text = f"nothing uses {name}, so its placeholder isn't swapped; add secret: {name} to its destination"
        yield Problem(rules.secrets[name].origin, text)


def _recipient_lists(destination: Destination) -> Iterator[Problem]:
    if (recipients := destination.recipients) is None:
        return
    for entry in recipients.keep_bcc:
        if entry.value == ANYONE:
            text = "keep_bcc isn't held to allow or to the gate, so * lets a copy go to anyone; name the addresses"
            yield Problem(entry.origin, text)
    kinds = {route.message.kind for route in destination.routes if route.message} or {"mail"}
    if len(kinds) > 1 or "text" in kinds or any(route.targets for route in destination.routes):
        return
    form, wanted = _ENTRY_FORMS[kinds.pop()]
    for entry in (*recipients.allow, *recipients.ungated, *recipients.keep_bcc):
        if entry.value and entry.value != ANYONE and not ("@" in entry.value[1:] or form.fullmatch(entry.value)):
            yield Problem(entry.origin, f'{entry.value} matches nobody here; write {wanted}, or "*" for anyone')


def _sends_as_reads(destination: Destination) -> Iterator[Problem]:
    sends = [route for route in destination.routes if route.message and route.effect is Effect.EXTERNAL_EGRESS]
    for own in destination.routes:
        if not own.origin or own.effect is not Effect.READ_ONLY or own.when:
            continue
        taken = (
            pattern.text
            for send in sends
            if not send.origin and any(map(own.takes, send.methods or ()))
            for pattern in send.patterns
            if any(wide.covers(pattern) for wide in own.patterns)
        )
        if path := next(taken, None):
            text = f"this route makes the send {path} read_only, so the gate won't stop it; narrow its path"
            yield Problem(own.origin, text)
