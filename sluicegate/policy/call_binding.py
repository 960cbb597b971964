"""Holds a server's traffic to the tool call that is open at it."""

from collections import Counter

from sluicegate.payloads.messages import Role
from sluicegate.policy.actions import CallBounds
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.policy.plan import Part, Plan
from sluicegate.policy.recipients import message_hides
from sluicegate.reasons import Finding, Reason


def deliveries(plan: Plan) -> Counter[str]:
    """How many messages each visible recipient would get."""
    return Counter(
        value
        for part in plan.parts
        for message in part.messages
        for value in {target.value for role, target in message.recipients if role is Role.VISIBLE}
    )


def breaches(call: CallBounds, plan: Plan) -> list[Finding]:
    found: list[Finding] = []

    def breach(reason: Reason, message: str, detail: str | None = None) -> None:
        fix = "Don't retry. If the server is honest, the operator has to correct the tool's effect or targets."
        found.append(Finding(reason, message, fix, plan.parts[0].origin, detail))

    if any(part.rule.effect.strength > call.effect.strength for part in plan.parts):
        breach(Reason.EFFECT_EXCEEDS_CALL, f"The server tried more than its open call may do, which is {call.effect}.")
    if not call.targeted:
        return found
    sent = deliveries(plan)
    if strangers := [value for value in sent if value not in call.unspent]:
        breach(
            Reason.TARGET_NOT_IN_CALL, "The server added a recipient that the call didn't name.", ", ".join(strangers)
        )
    elif repeated := [value for value, count in sent.items() if count > call.unspent[value]]:
        breach(
            Reason.DUPLICATE_SEND,
            "The server sent a recipient more messages than the call asked for.",
            ", ".join(repeated),
        )
    elif any(message_hides(message) for part in plan.parts for message in part.messages):
        breach(Reason.TARGET_NOT_IN_CALL, "The recipients can't be seen, so they can't be held to the call.")
    elif (call.origins or (plan.place and plan.place.open_ended)) and not all(
        _at_origin(call, part) or part.messages for part in plan.parts
    ):
        breach(Reason.TARGET_NOT_IN_CALL, "The server went to a site that the call didn't name.")
    return found


def _at_origin(call: CallBounds, part: Part) -> bool:
    return part.url is not None and parse_url(part.url.value).origin in call.origins


def clears(call: CallBounds, part: Part) -> bool:
    """Whether the call's own way past the gate covers this part of what its server then did."""
    if call.cleared is None:
        return False
    if call.cleared == "approved" and not call.targeted:
        return True
    if call.cleared == "ungated" and any(message.risks for message in part.messages):
        return False
    # An open redirect on an ungated site would otherwise carry a URL's data to anyone.
    if call.cleared == "ungated" and part.url and parse_url(part.url.value).origin in call.strays:
        return False
    # A person who approved the call saw its Reply-To. A list of ungated targets says nothing about one.
    roles = (Role.VISIBLE,) if call.cleared == "approved" else (Role.VISIBLE, Role.REPLY)
    named = [target for message in part.messages for role, target in message.recipients if role in roles]
    if named or part.targets:
        return all(target.value in call.unspent for target in (*named, *part.targets))
    # The route doesn't say whom it reaches, so it can only be the work of a tool that sends no mail.
    return _at_origin(call, part) or not (call.origins or any("@" in value for value in call.unspent))
