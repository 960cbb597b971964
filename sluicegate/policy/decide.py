"""The one place where anything is allowed or refused. It is pure: labels, calls, approvals and the time come in."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from secrets_broker.http import Request
from session_tagging import Label
from sluicegate.policy.actions import Action, CallBounds, Context
from sluicegate.policy.call_binding import breaches, covers
from sluicegate.policy.doomed_calls import doom_of
from sluicegate.policy.examine import examine
from sluicegate.policy.gate import gate_finding, is_closed, is_ungated, not_asked, remembered_uses, why_not_ungated
from sluicegate.policy.grants.coverage import covering
from sluicegate.policy.grants.records import Grant
from sluicegate.policy.identity import caller_findings, session_findings
from sluicegate.policy.models.labels import Effect, Rule
from sluicegate.policy.models.provenance import Authors
from sluicegate.policy.payload_reader import AS_SENT, PayloadReader
from sluicegate.policy.plan import Part, Plan
from sluicegate.policy.policy import Policy
from sluicegate.policy.start_up import is_start_up
from sluicegate.reasons import Finding, Reason

type Way = Literal["open", "ungated", "call", "approved", "granted", "prompted", "start"]


@dataclass(slots=True)
class Decision:
    plan: Plan
    findings: list[Finding]
    """Every check that failed, in the order of the steps. With none, the action may go."""
    call: CallBounds | None = None
    """The open call that it is charged to."""
    tainted: bool = False
    private: bool = False
    gate: Way | None = None
    uses: Mapping[tuple[str, int | None], int] = field(default_factory=dict)
    """How often it gets through the gate by each remembered name, with that name's limit."""
    grant: Grant | None = None
    """The one by which it passes the gate."""
    left_to_call: bool = False
    """It is a request of the one open call, whose own result will show whether a stranger's text reaches the model."""
    doomed_at: str | None = None
    """The destination whose rules would refuse what the call's server sent."""

    @property
    def asks(self) -> bool:
        """Only the gate stands in the way, and a person may lift it."""
        return len(self.findings) == 1 and self.findings[0].reason is Reason.APPROVAL_REQUIRED

    @property
    def verdict(self) -> Literal["allow", "strip", "ask", "deny"]:
        if self.findings:
            return "ask" if self.asks else "deny"
        return "strip" if self.plan.removed else "allow"

    @property
    def effect(self) -> Effect:
        effects = [part.rule.effect for part in self.plan.parts] or [Effect.EXTERNAL_EGRESS]
        return effects[0] if len(effects) == 1 else max(effects, key=lambda effect: effect.strength)

    @property
    def authors(self) -> Authors | None:
        """If its result says who wrote it. Until that has been read, `labels` takes it for a stranger's."""
        rule = self.plan.parts[0].rule if len(self.plan.parts) == 1 and not self.left_to_call else None
        is_one = self.plan.reader is None or (self.plan.listed and self.plan.reader.batch is None)
        return rule.output if isinstance(rule, Rule) and isinstance(rule.output, Authors) and is_one else None

    @property
    def labels(self) -> list[Label]:
        """What its result does to a session. Where no rule matched, which observe lets pass, the worst is assumed."""
        if self.gate == "start":
            return []
        untrusted = private = not self.plan.parts or (self.plan.reader is not None and not self.plan.listed)
        for part in self.plan.parts:
            untrusted |= part.rule.output != "trusted"
            private |= part.rule.private
        return [Label.TAINTED] * untrusted + [Label.PRIVATE] * private


def decide(policy: Policy, context: Context, action: Action, payloads: PayloadReader = AS_SENT) -> Decision:
    """Raises BodyNeeded for a streaming request that a rule has to read."""
    return judge(policy, context, action, examine(policy, context, action, payloads))


def judge(policy: Policy, context: Context, action: Action, plan: Plan) -> Decision:
    """The checks that turn on who acts and when, for an action that has been read."""
    start_up = is_start_up(policy.rules, context, plan)
    findings = [
        *caller_findings(policy, context, action),
        *session_findings(policy, context, action, plan, start_up=start_up),
        *plan.findings,
    ]
    if start_up and not findings:
        return Decision(plan, findings, gate="start")
    decision = Decision(plan, findings)
    calls = context.calls or ()
    if calls and plan.parts:
        # Among concurrent calls it can't be known whose request this is, so one that allows it is enough.
        failed, decision.call = min(((breaches(call, plan), call) for call in calls), key=lambda pair: len(pair[0]))
        findings += failed
    own = calls[0].id if len(calls) == 1 else None
    decision.tainted = context.sessions.has(Label.TAINTED, apart_from_call=own)
    decision.private = context.sessions.has(Label.PRIVATE, apart_from_call=own)
    _pass_gate(policy, context, decision)
    if decision.asks:
        _pass_by_consent(policy, context, action, decision)
    decision.left_to_call = bool(
        own and calls[0].reads_authors and isinstance(action, Request) and not decision.findings
    )
    if decision.gate not in (None, "open"):
        for part in plan.parts:
            if (
                any(each.remembered for each in part.ungated)
                and is_ungated(part, context)
                and not _covered_by_calls(context, plan, part)
            ):
                decision.uses = Counter(decision.uses) + remembered_uses(part, context)
    return decision


def _pass_gate(policy: Policy, context: Context, decision: Decision) -> None:
    held = [part for part in decision.plan.parts if part.rule.effect is not Effect.READ_ONLY]
    if not held:
        return
    if not is_closed(policy.rules.sessions, tainted=decision.tainted, private=decision.private):
        decision.gate = "open"
    elif not (held := [part for part in held if not is_ungated(part, context)]):
        decision.gate = "ungated"
    elif not (held := [part for part in held if not _covered_by_calls(context, decision.plan, part)]):
        decision.gate = "call"
    else:
        has_pass = any(call.cleared for call in context.calls or ())
        finding = gate_finding(policy.rules.sessions, held, may_ask=not decision.findings, beyond_call=has_pass)
        finding = replace(finding, message=finding.message + why_not_ungated(held, context))
        if not decision.findings and (doom := doom_of(policy, context, held[0])):
            decision.doomed_at = doom.destination
            asks = finding.reason is Reason.APPROVAL_REQUIRED
            decision.findings += [doom.finding, not_asked(finding)] if asks else [finding, doom.finding]
        elif context.approved and finding.reason is Reason.APPROVAL_REQUIRED:
            decision.gate = "approved"
        else:
            decision.findings.append(finding)


def _pass_by_consent(policy: Policy, context: Context, action: Action, decision: Decision) -> None:
    """The ways in which a person may lift the gate, other than an approval of this very action."""
    if grant := covering(policy, context, action, decision.plan):
        decision.gate, decision.grant = "granted", grant
    elif context.prompted and context.server is None and "hook" in policy.rules.approvals.ask_user:
        decision.gate = "prompted"
    else:
        return
    decision.findings.clear()


def _covered_by_calls(context: Context, plan: Plan, part: Part) -> bool:
    """With concurrent calls, each must cover the request. Otherwise one's approval could let out another's data."""
    return bool(context.calls) and all(covers(call, plan, part) for call in context.calls or ())
