"""Step 5: whether a session's labels stop a write or a send."""

from collections.abc import Sequence
from dataclasses import replace

from sluicegate.payloads.messages import Role, Target
from sluicegate.policy.actions import Context
from sluicegate.policy.models.sessions import SessionRules
from sluicegate.policy.plan import Part
from sluicegate.reasons import Finding, Reason


def is_closed(rules: SessionRules, *, tainted: bool, private: bool) -> bool:
    return tainted and (rules.gate == "tainted" or (rules.gate == "tainted_and_private" and private))


def is_ungated(part: Part, context: Context) -> bool:
    """It has targets, and all of them are ungated. The blind ones that are left are the operator's own keep_bcc."""
    named: list[Target] = list(part.targets)
    for message in part.messages:
        if not any(role is Role.VISIBLE for role, _ in message.recipients):
            return False
        named += [target for role, target in message.recipients if role is not Role.BLIND]
    if not named and not getattr(part.rule, "targets", ()) and part.url:
        named = [part.url]
    # A permitted callback or remote attachment is a way out that no list has vouched for.
    if not named or any(message.risks for message in (*part.messages, part.beside)):
        return False
    named += [target for _, target in part.beside.recipients]
    return all(is_listed(target, part, context) for target in named)


def is_listed(target: Target, part: Part, context: Context) -> bool:
    return not target.doubtful and any(each.allows(target, context.sessions, context.now) for each in part.ungated)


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
