"""Step 4 for mail and messages: blind recipients are removed, and the rest are held to the allowlist."""

from collections.abc import Iterable, Sequence

from sluicegate.payloads.messages import Message, Reading, Risk, Role, Target
from sluicegate.policy.actions import Context
from sluicegate.policy.models.lists import Recipients
from sluicegate.policy.plan import Part, Plan
from sluicegate.reasons import Finding, Reason

_RISKS = {
    Risk.CALLBACK_URLS: (Reason.COPY_ELSEWHERE, "The send names a URL that would get a copy or a report."),
    Risk.REMOTE_ATTACHMENTS: (Reason.COPY_ELSEWHERE, "The send has the provider fetch an attachment from a URL."),
    Risk.ERROR_REPORTS: (Reason.COPY_ELSEWHERE, "The send names an address that would get error reports."),
    Risk.HIDDEN_RECIPIENTS: (Reason.HIDDEN_RECIPIENTS, "The recipients of this send can't be seen in the request."),
    Risk.UNKNOWN_FIELDS: (Reason.UNKNOWN_FIELD, "The send has a field whose meaning Sluicegate doesn't know."),
}


def hold_to_rules[T](plan: Plan, part: Part, reading: Reading[T], context: Context) -> T | None:
    """Returns the payload without its blind recipients, or None if it needs no edit."""
    assert plan.place is not None
    rules = plan.place.destination.recipients
    assert rules is not None
    blind = {
        target: None
        for message in reading.messages
        for role, target in message.recipients
        if role is Role.BLIND and not rules.kept.allows(target, context.sessions, context.now)
    }
    part.messages = [_less(message, blind) for message in reading.messages] if blind else reading.messages
    plan.removed += blind
    findings = [*_blind_findings(rules, reading.messages, blind), *allowlist_findings(rules, part.messages, context)]
    if risks := [risk for message in reading.messages for risk in message.risks]:
        findings += risk_findings(rules, rules.origin, risks)
    plan.findings += findings
    return reading.without(blind.keys()) if blind and not findings else None


def message_hides(message: Message) -> bool:
    """It has recipients that the request doesn't show."""
    return any(risk is Risk.HIDDEN_RECIPIENTS for risk, _ in message.risks)


def _is_all_blind(message: Message) -> bool:
    roles = dict(message.recipients)
    return Role.BLIND in roles and Role.VISIBLE not in roles and not message_hides(message)


def _less(message: Message, blind: dict[Target, None]) -> Message:
    kept = tuple([pair for pair in message.recipients if pair[0] is not Role.BLIND or pair[1] not in blind])
    return Message(kept, message.risks)


def _blind_findings(rules: Recipients, messages: Sequence[Message], blind: dict[Target, None]) -> Iterable[Finding]:
    if blind and rules.bcc == "deny":
        yield Finding(
            Reason.BCC_NOT_ALLOWED,
            "The message has a blind recipient.",
            "Send it with every recipient in To or Cc, or ask the operator to list the address under keep_bcc.",
            rules.origin,
            _listing(blind),
        )
    if any(map(_is_all_blind, messages)):
        yield Finding(
            Reason.NO_VISIBLE_RECIPIENT,
            "All the recipients of a message are blind.",
            "Put its recipients in To or Cc.",
            rules.origin,
        )


def allowlist_findings(rules: Recipients, messages: Sequence[Message], context: Context) -> Iterable[Finding]:
    named = {pair: None for message in messages for pair in message.recipients if pair[0] is not Role.BLIND}
    refused = [pair for pair in named if not rules.allowed.allows(pair[1], context.sessions, context.now)]
    if refused:
        only_replies = all(role is Role.REPLY for role, _ in refused)
        yield Finding(
            Reason.RECIPIENT_NOT_ALLOWED,
            f"{'An address for replies or bounces' if only_replies else 'A recipient'} isn't on the allowlist.",
            "Leave it out, or ask the operator to add it to recipients.allow.",
            rules.origin,
            _listing(target for _, target in refused),
        )


def risk_findings(rules: Recipients | None, origin: str, risks: Iterable[tuple[Risk, str]]) -> Iterable[Finding]:
    for risk, field in dict(risks).items():
        if rules is None or risk not in rules.permit:
            reason, message = _RISKS[risk]
            fix = f"Send it without that, or ask the operator to add {risk} to recipients.permit."
            yield Finding(reason, message, fix, origin, field)


def _listing(targets: Iterable[Target]) -> str:
    return ", ".join(dict.fromkeys(target.value for target in targets))
