"""Step 5: whether a session's labels stop a write or a send."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from secrets_broker.http import is_websocket
from sluicegate.payloads.messages import Kind, Role, Target
from sluicegate.policy.actions import Context
from sluicegate.policy.models.sessions import SessionRules
from sluicegate.policy.patterns.allowlist import Entry
from sluicegate.policy.plan import Part
from sluicegate.policy.provenance.memory import MENTIONS, exactly
from sluicegate.policy.provenance.mentions import Mention, vouched_by
from sluicegate.reasons import Finding, Reason


def is_closed(rules: SessionRules, *, tainted: bool, private: bool) -> bool:
    return tainted and (rules.gate == "tainted" or (rules.gate == "tainted_and_private" and private))


def is_ungated(part: Part, context: Context) -> bool:
    """All its targets are ungated, and its text mentions nothing from an untrusted source."""
    return _has_ungated_targets(part, context) and not unknown_mentions(part, context)


def _has_ungated_targets(part: Part, context: Context) -> bool:
    named = _named(part)
    if not named or not all(
        is_listed(target, part, context) or _remembering(target, part, context) for target in named
    ):
        return False
    return _within_uses(part, context)


def _within_uses(part: Part, context: Context) -> bool:
    uses = remembered_uses(part, context).items()
    return all(context.uses.get(name, 0) + count <= (limit or math.inf) for (name, limit), count in uses)


def _named(part: Part) -> list[Target]:
    """Empty if no list could vouch for it. The blind recipients that are left are the operator's own keep_bcc."""
    named: list[Target] = list(part.targets)
    for message in part.messages:
        if not any(role is Role.VISIBLE for role, _ in message.recipients):
            return []
        named += [target for role, target in message.recipients if role is not Role.BLIND]
    if not named and not getattr(part.rule, "targets", ()) and part.url:
        named = [part.url]
    # A permitted callback or remote attachment is a way out that no list has vouched for.
    if not named or any(message.risks for message in (*part.messages, part.beside)):
        return []
    return named + [target for _, target in part.beside.recipients]


def is_listed(target: Target, part: Part, context: Context) -> bool:
    return not target.doubtful and any(each.allows(target, context.sessions, context.now) for each in part.ungated)


def _remembering(target: Target, part: Part, context: Context) -> Entry | None:
    entries = (entry for each in part.ungated for entry in each.remembered if context.now < entry.lapses)
    found = (entry for entry in entries if exactly(target) in context.remembered.get(entry.remembered or "", ()))
    return None if target.doubtful else next(found, None)


def remembered_uses(part: Part, context: Context) -> Counter[tuple[str, int | None]]:
    """How often it would use each remembered name, with that name's limit."""
    unlisted = (target for target in _named(part) if not is_listed(target, part, context))
    entries = filter(None, (_remembering(target, part, context) for target in unlisted))
    return Counter((entry.remembered or "", entry.uses) for entry in entries)


def unknown_mentions(part: Part, context: Context) -> list[Mention]:
    """Known are its own targets, the session's values, the addresses on its lists, and what trusted text said."""
    if not part.mentions:
        return []
    recipients = [target for message in part.messages for _, target in message.recipients]
    own = [exactly(target) for target in (*_named(part), *recipients)]
    keys = {key for session in context.sessions.sessions for key in session.values}
    known = vouched_by([own, [list(context.sessions.values(key)) for key in keys]])
    return [
        mention
        for mention in sorted(part.mentions - known)
        if mention.digest not in context.remembered.get(MENTIONS, ())
        and not (mention.kind == "address" and is_listed(Target(Kind.MAIL, mention.text), part, context))
    ]


def reads_memory(part: Part) -> bool:
    return bool(part.mentions) or any(each.remembered for each in part.ungated)


def why_not_ungated(held: Sequence[Part], context: Context) -> str:
    """For a refusal, where the cause isn't simply a target that no list has."""
    for part in held:
        if _has_ungated_targets(part, context) and (unknown := unknown_mentions(part, context)):
            kinds = " and ".join(sorted({mention.kind for mention in unknown}))
            return f" Its targets are ungated, but its text holds what no trusted source gave ({kinds})."
        if not _within_uses(part, context):
            return " The session has used up its uses of what it remembered."
    return ""


def gate_finding(rules: SessionRules, held: Sequence[Part], *, may_ask: bool, beyond_call: bool) -> Finding:
    """An approval lifts the gate alone, so nobody is asked about an action that fails another check too."""
    cause = "untrusted content" if rules.gate == "tainted" else "both untrusted content and private data"
    message = f"This session has read {cause}, so its writes and sends are stopped."
    if any(part.beside.risks for part in held):
        message += " Even to ungated targets, this tool passes only with the arguments in its ungated_arguments."
    if beyond_call:
        message += (
            " The open call has passed the gate, but only for its own targets. If its server needs this request, the"
            " operator has to give the route targets, or list the request under the tool's supporting."
        )
    if any(part.request and is_websocket(part.request.headers) for part in held):
        fix = (
            "Nobody can approve a WebSocket's messages. Do this in a new conversation, or ask the operator to make its "
            "URL ungated."
        )
        return Finding(Reason.SESSION_TAINTED, message, fix, held[0].origin)
    if may_ask and all((part.rule.when_gated or rules.when_gated) == "ask" for part in held):
        fix = "A person has been asked. Once they approve, repeat exactly the same action, once."
        return Finding(Reason.APPROVAL_REQUIRED, message, fix, held[0].origin)
    fix = (
        "Don't retry. Do this in a new conversation, or ask the operator to make the target ungated, to set "
        "when_gated: ask, or to give what was read output: trusted if no stranger can write there."
    )
    return Finding(Reason.SESSION_TAINTED, message, fix, held[0].origin)


def not_asked(finding: Finding) -> Finding:
    """The gate's finding for a call that couldn't succeed if it were approved."""
    return replace(finding, fix="Nobody was asked, since the call can't succeed. Mend that first, and repeat it.")
