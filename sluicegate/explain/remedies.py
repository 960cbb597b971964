"""The ways on from a decision, for the operator, narrowest first.

What was refused may be an attacker's choice. So a value from traffic goes into a rule or a command only if it has a
plain form in which it can't mean more than itself: a recipient named `*` is never offered for an allowlist.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sluicegate.reasons import Finding, Reason
from sluicegate.store.records import Approval, ApprovalState, Entry, Verdict

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,127}")
_PLAIN_TARGETS = {
    "mail": re.compile(r"[a-z0-9][a-z0-9._+-]*@[a-z0-9.-]+"),
    "phone": re.compile(r"([a-z]+:)?\+[0-9]+"),
    "text": re.compile(r"[#@]?[A-Za-z0-9_-]+"),
}
_PLAIN_REQUEST = re.compile(r"([A-Z]+) https?://[^/ ]+(/[A-Za-z0-9_./~@:-]*)")


@dataclass(frozen=True, slots=True)
class Step:
    text: str
    command: str | None = None
    key: tuple[str, ...] | None = None
    """The path to a list or a mapping in the rules."""
    add: str | None = None
    """YAML to add there."""


def remedies(
    entry: Entry, finding: Finding, approval: Approval | None, now: float, reads: Iterable[Entry] = ()
) -> list[Step]:
    """For one failed check. `reads` tainted its session. With nothing more exact, it is what the caller was told."""
    if finding.reason is Reason.APPROVAL_REQUIRED and approval:
        return [_approval_step(approval, now), *_grant_steps(approval, now), *_trust_steps(reads)]
    steps = list(_exact_steps(entry, finding, now)) or [Step(finding.fix)]
    return [*steps, *_trust_steps(reads)] if finding.reason is Reason.SESSION_TAINTED else steps


def removal_remedies(entry: Entry) -> list[Step]:
    if entry.verdict is not Verdict.STRIP:
        return []
    warning = Step("If nobody asked for the blind copy, the server added it: treat the server as compromised.")
    return [warning, *_keep_bcc(entry, entry.removed)]


def _exact_steps(entry: Entry, finding: Finding, now: float) -> Iterator[Step]:
    server, destination = entry.server, entry.destination
    named = (finding.detail or "").split(", ")
    match finding.reason:
        case Reason.SESSION_TAINTED:
            yield from _gate_steps(entry, finding, now)
        case Reason.RECIPIENT_NOT_ALLOWED if destination and (values := _plain(entry, named)):
            text = "If you know these recipients, allow just them, until tomorrow:"
            yield Step(text, key=("destinations", destination, "recipients", "allow"), add=_for_a_day(values, now))
        case Reason.BCC_NOT_ALLOWED:
            yield Step("Send it with every recipient in To or Cc.")
            yield from _keep_bcc(entry, named)
        case Reason.ROUTE_NOT_ALLOWED if destination and (request := _PLAIN_REQUEST.fullmatch(entry.action)):
            text = "If this request can't send mail or make keys, allow just it. It gets the strictest labels:"
            route = f"[{{methods: [{request[1]}], path: {json.dumps(request[2])}}}]"
            yield Step(text, key=("destinations", destination, "routes"), add=route)
        case Reason.TOOL_NOT_ALLOWED if entry.kind == "tool" and server and _NAME.fullmatch(entry.action):
            text = "If the tool is unlisted, and can't make keys or divert mail, list it with the strictest labels:"
            yield Step(text, key=("servers", server, "mcp", "tools"), add=f"{{{json.dumps(entry.action)}: {{}}}}")
        case Reason.TOOL_NOT_ALLOWED if entry.kind == "host_tool" and _NAME.fullmatch(entry.action):
            text = "If the tool is unlisted, list it with the strictest labels:"
            yield Step(text, key=("host_tools",), add=f"{{{json.dumps(entry.action)}: {{}}}}")
        case Reason.UPSTREAM_FAILED | Reason.SECRET_UNAVAILABLE if server and _NAME.fullmatch(server):
            yield Step(finding.fix)
            yield Step("To try the server and its keys:", command=f"sluicegate doctor {server}")
        case Reason.DESTINATION_NOT_ALLOWED if server:
            text = f"If {server} needs this host, give it a destination of its own under may_reach. For a draft:"
            yield Step(text, command="sluicegate suggest")
        case Reason.UNKNOWN_SERVER if entry.client:
            yield Step(f"If {entry.client} is one of your servers, add it to that server's addresses.")
        case Reason.NO_SESSION if server and _NAME.fullmatch(server):
            yield Step(finding.fix)
            text = "If the server can't pass a token on, bind a session to it for the conversation:"
            yield Step(text, command=f"sluicegate session new --bind {server}")
        case Reason.BAD_TOKEN:
            yield Step("Start a new conversation with a new session:", command="sluicegate session new")


def _gate_steps(entry: Entry, finding: Finding, now: float) -> Iterator[Step]:
    text = "Nothing clears a label. Do this in a new conversation that doesn't read the untrusted content:"
    yield Step(text, command="sluicegate session new")
    if entry.kind == "tool":
        yield Step("Or, if the host starts `sluicegate stdio`, run this and restart it:", "sluicegate stdio --new")
    if len(entry.findings) == 1:
        where = f"on the route or tool at {finding.rule}, or " if finding.rule else ""
        text = f"Or have a person approve each such action. Set this {where}for all:"
        yield Step(text, key=("sessions",), add="{when_gated: ask}")
    roles: tuple[str, ...] = ("visible", "reply")
    key = ("destinations", entry.destination, "recipients", "ungated") if entry.destination else None
    if entry.kind == "tool" and entry.server:
        roles, key = ("argument", "reply"), ("servers", entry.server, "mcp", "ungated")
    named = [value for role, _, value in entry.targets if role in roles]
    risky = any(role == "risk" for role, _, _ in entry.targets)  # No list lets such a send through a closed gate.
    if key and not risky and (values := _plain(entry, named)):
        text = "Or, only if anything that the agent has read may go to these recipients, ungate them until tomorrow:"
        yield Step(text, key=key, add=_for_a_day(values, now))
    elif entry.kind == "tool" and not entry.read_as:
        yield Step("No ungated list counts for this tool until it has targets, as in targets: [$.to].")


def _trust_steps(reads: Iterable[Entry]) -> Iterator[Step]:
    if places := list(dict.fromkeys(each.rule for each in reads if each.rule)):
        yield Step(
            f"What was read under the rule at {', '.join(places[:5])} tainted the session. Only if no stranger can "
            "write what comes back, as with your own model's API, give that route or tool output: trusted. "
            "That counts from the next session."
        )


def _keep_bcc(entry: Entry, named: Iterable[str]) -> Iterator[Step]:
    if entry.destination and (values := _plain(entry, named)):
        text = "Only if the blind copy goes to an archive of your own, keep it:"
        yield Step(text, key=("destinations", entry.destination, "recipients", "keep_bcc"), add=json.dumps(values))


def _approval_step(approval: Approval, now: float) -> Step:
    if approval.state is ApprovalState.SPENT:
        return Step("Nothing is left to do: it was approved, and the action has been repeated.")
    if approval.state is ApprovalState.REJECTED:
        return Step("It was rejected. If that was a mistake, do it in a new conversation.")
    if now >= approval.expires:
        return Step("The approval has expired. Have the agent repeat the action, to be asked again.")
    if approval.state is ApprovalState.APPROVED:
        return Step("It is approved. Have the agent repeat exactly the same action, once.")
    text = "Read the whole action with `sluicegate approvals`. If it is right, let it through once:"
    return Step(text, command=f"sluicegate approve {approval.id}")


def _grant_steps(approval: Approval, now: float) -> Iterator[Step]:
    if "grant" in approval.subject and approval.state is ApprovalState.PENDING and now < approval.expires:
        text = "Or, if more calls like it may pass unseen in this session, as `sluicegate approvals` describes:"
        yield Step(text, command=f"sluicegate grant {approval.id}")


def _plain(entry: Entry, named: Iterable[str]) -> list[str]:
    """The named values, if every one is a target of the action and has a plain form. Otherwise none."""
    plain = {
        value for _, kind, value in entry.targets if kind in _PLAIN_TARGETS and _PLAIN_TARGETS[kind].fullmatch(value)
    }
    values = list(dict.fromkeys(named))
    return values if plain.issuperset(values) else []


def _for_a_day(values: list[str], now: float) -> str:
    until = datetime.fromtimestamp(now, UTC).date() + timedelta(days=1)
    return "[" + ", ".join(f"{{value: {json.dumps(value)}, until: {until}}}" for value in values) + "]"
