"""Asks `decide` about a logged action again, under other rules. Where the log lacks what they read, it says so."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NoReturn

from secrets_broker.http import Request
from session_tagging import Candidates
from sluicegate.payloads import BatchFormat, MessageFormat
from sluicegate.payloads.messages import Envelope, Kind, Message, Reading, Risk, Role, Target
from sluicegate.policy.actions import Action, Call, CallBounds, Context, Lookup, Mail, Stream, Tunnel
from sluicegate.policy.arguments import Arguments
from sluicegate.policy.decide import Decision, decide, judge
from sluicegate.policy.grants.records import Grant
from sluicegate.policy.models.labels import Effect, Rule
from sluicegate.policy.models.repositories import Repositories
from sluicegate.policy.models.tools import Tool
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.policy.payload_reader import PayloadReader
from sluicegate.policy.plan import Plan
from sluicegate.policy.policy import Policy
from sluicegate.policy.provenance.mentions import Mention
from sluicegate.reasons import Reason
from sluicegate.store.records import Entry

_ANY_QUERY = "?unlogged"


class CannotJudge(Exception):
    """The text says what the log lacks."""


class _UnloggedArguments(Arguments):
    def _missing(self) -> NoReturn:
        raise CannotJudge("a when or a require reads arguments, which aren't logged")

    @cached_property
    def body_as_spelled(self) -> Any:
        self._missing()

    @cached_property
    def query(self) -> NoReturn:
        self._missing()

    @property
    def headers(self) -> NoReturn:
        self._missing()


class _LoggedPayload(PayloadReader):
    """With `worst`, what the entry left out of its targets is taken to be as bad as it could have been."""

    def __init__(self, entry: Entry, *, worst: bool) -> None:
        self._entry = entry
        self._doubtful = worst and "second_reading" in entry.left_out
        self.query = _ANY_QUERY if worst and "query" in entry.left_out else ""

    def arguments(self, request: Request | None, call: Any, repos: Repositories | None) -> Arguments:
        return _UnloggedArguments(request, call, repos)

    def targets(self, rule: Rule, arguments: Arguments) -> list[Target]:
        logged = [(kind, value) for role, kind, value in self._entry.targets if role == "argument"]
        # A failed `require` names its rule. An argument that can't be read names none.
        if rule.targets and any(f.reason is Reason.ARGUMENT_NOT_ALLOWED and not f.rule for f in self._entry.findings):
            raise CannotJudge("one of its arguments couldn't be read at the time")
        return [self._target(kind, value) for kind, value in logged] if rule.targets else []

    def blind_targets(self, tool: Tool, arguments: Arguments) -> list[Target]:
        """The log doesn't say which argument named a target, but one that was refused wasn't blind."""
        refused = {value for each in self._entry.findings for value in (each.detail or "").split(", ")}
        return [target for target in self.targets(tool, arguments) if target.value not in refused]

    def beside_targets(self, tool: Tool, arguments: Arguments) -> Message:
        return self._logged_message()

    def to_remember(self, rule: Rule, arguments: Arguments) -> dict[str, list[str]]:
        return {}

    def mentions(self, sent: Request | Envelope | Call) -> frozenset[Mention]:
        return frozenset()

    def messages(self, format: MessageFormat, request: Request) -> Reading[Request]:
        return Reading((self._message(),), lambda _: request)

    def mail(self, envelope: Envelope) -> Reading[Envelope]:
        return Reading((self._message(),), lambda _: envelope)

    def batch(self, format: BatchFormat, request: Request) -> NoReturn:
        raise CannotJudge("the requests in a batch aren't logged one by one")

    def _logged_message(self) -> Message:
        logged = self._entry.targets
        recipients = tuple((Role(role), self._target(kind, value)) for role, kind, value in logged if role in Role)
        return Message(recipients, tuple((Risk(value), "") for role, _, value in logged if role == "risk"))

    def _message(self) -> Message:
        message = self._logged_message()
        if not message.recipients and not message.risks:
            raise CannotJudge("its recipients weren't read at the time")
        if "grouping" in self._entry.left_out:
            raise CannotJudge("which recipient belongs to which of its messages isn't logged")
        return message

    def _target(self, kind: str, value: str) -> Target:
        return Target(Kind(kind), value + self.query if kind == Kind.URL else value, self._doubtful)


def rejudge(
    policy: Policy, entry: Entry, server: str | None, sessions: Candidates, grant: Grant | None = None
) -> Decision:
    """`grant` is the one that it used, as it stood then. Raises CannotJudge."""
    if "length" in entry.left_out:
        raise CannotJudge("its path or one of its targets is cut short in the log")
    if "messages" in entry.left_out:
        raise CannotJudge("it was a gRPC call or a WebSocket, whose headers aren't logged")
    if "method" in entry.left_out:
        raise CannotJudge("its body named another method, which isn't logged")
    if grant and grant.scope.covers == "targets" and "query" in entry.left_out:
        raise CannotJudge("its grant is for a URL with a query, which isn't logged")
    context = replace(
        _context(entry, server, sessions), grants=(grant,) if grant else (), prompted=entry.gate == "prompted"
    )
    decision = _decide(policy, context, entry, _LoggedPayload(entry, worst=False))
    if not decision.tainted or decision.gate == "open" or decision.effect is Effect.READ_ONLY:
        return decision
    # Only the gate reads a query, or the targets in arguments.
    lists = [listed for part in decision.plan.parts for listed in part.ungated if listed.entries]
    if any(listed.remembered for listed in lists) and not decision.gate:
        raise CannotJudge("what the session remembered at the time isn't logged")
    if policy.rules.sessions.check_text and decision.gate == "ungated":
        raise CannotJudge("the text check reads its text, which isn't logged")
    if lists:
        names_a_query = any("?" in (each.value or "") for listed in lists for each in listed.entries)
        worst = _decide(policy, context, entry, _LoggedPayload(entry, worst=True))
        if worst.gate != decision.gate or (names_a_query and "query" in entry.left_out):
            raise CannotJudge("an ungated list reads more of its targets than is logged, such as a query")
        if decision.plan.read_as != entry.read_as and (entry.read_as or not entry.targets):
            raise CannotJudge("its targets weren't read in this way at the time")
    if context.calls and entry.gate in ("open", "ungated") and not decision.gate:
        raise CannotJudge("whether its tool call's pass through the gate would cover it isn't logged")
    return decision


def _decide(policy: Policy, context: Context, entry: Entry, payload: _LoggedPayload) -> Decision:
    try:
        action = _action(policy, context.server, entry, payload.query)
    except ValueError:
        raise CannotJudge("its line in the log is cut short or isn't a plain URL") from None
    if isinstance(action, Request) and policy.token_paths(context.server, action.host, action.port).get(action.path):
        return judge(policy, context, action, Plan())
    decision = decide(policy, context, action, payload)
    reader = decision.plan.reader
    if reader and reader.message and entry.read_as and not entry.read_as.endswith(reader.message_digest):
        raise CannotJudge("its recipients weren't read in this way at the time")
    return decision


def _context(entry: Entry, server: str | None, sessions: Candidates) -> Context:
    """The call that was open is taken to allow what it allowed then."""
    cleared: Literal["approved"] | None = "approved" if entry.gate == "call" else None
    calls = (CallBounds(entry.call, Effect.EXTERNAL_EGRESS, cleared),) if entry.call and entry.client else None
    return Context(server, sessions, entry.at, calls, approved=entry.gate == "approved", starting=entry.gate == "start")


def _action(policy: Policy, server: str | None, entry: Entry, query: str) -> Action:
    kind, line = entry.kind, entry.action
    first, _, rest = line.partition(" ")
    if kind == "http":
        return replace(parse_url(rest + query), method=first, body=b"")
    if kind == "smtp":
        return Mail(Envelope("", (), b""), _placeholder(policy, server, entry.destination))
    if kind == "dns":
        return Lookup(line)
    if kind == "host_tool":
        return Call(line, {}, "host_tool")
    if kind == "tool":
        return Call(rest, {}, "prompt" if first == "prompt" else "resource") if rest else Call(line, {})
    host, _, port = (rest or first).rpartition(":")
    return Tunnel(host, int(port)) if kind == "connect" else Stream(None if host == "*" else host, int(port))


def _placeholder(policy: Policy, server: str | None, destination: str | None) -> str | None:
    """The password that leads to the SMTP destination which the mail took then."""
    relays = {place.name: place.destination.secret for place in policy.relays(server)}
    if relays and destination not in relays:
        raise CannotJudge("the login that picks an SMTP destination isn't logged")
    secret = relays.get(destination or "")
    return policy.rules.secrets[secret].placeholder if secret else None
