"""Takes one action through steps 1 to 7, and turns any exception or time-out on the way into a refusal.

1. Who: `_step_1_who`.
2. Where, 3. Read and 4. Targets: `_steps_2_to_4_examine`.
5. Gate: `_step_5_gate`.
6. Record: `_step_6_record`.
7. Credential: `_step_7_credential`.

Step 8 is in release.py, which is reached through the permit that these steps end in.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from secrets_broker.http import Request, Response, values_of
from session_tagging import Candidates, Label, new_id
from session_tagging.tokens import without_tokens
from sluicegate.enforcer.approval_subject import subject_of
from sluicegate.enforcer.callers import Agent, Caller
from sluicegate.enforcer.charges import Charges
from sluicegate.enforcer.dialing import Dial
from sluicegate.enforcer.exposure import exposure_in, fit_for_log
from sluicegate.enforcer.grants import follows_a_link
from sluicegate.enforcer.journal import digest_of, left_out, logged_targets, payload, summary, targets_of
from sluicegate.enforcer.judged import Judged
from sluicegate.enforcer.kept_input import kept_input
from sluicegate.enforcer.memories import counter_of
from sluicegate.enforcer.permits import Login, Permit
from sluicegate.enforcer.rate_limits import past_send_limit, sends_in
from sluicegate.enforcer.refusals import Refusal, finding_for
from sluicegate.enforcer.services import Services
from sluicegate.enforcer.time_limit import within
from sluicegate.payloads.large_json import has_at_most
from sluicegate.payloads.limits import LARGE, QUICK
from sluicegate.payloads.messages import Envelope
from sluicegate.policy.actions import Action, Call, Context, Lookup, Mail, Stream, Tunnel
from sluicegate.policy.arguments import BodyNeeded
from sluicegate.policy.decide import Decision, judge
from sluicegate.policy.doomed_calls import secrets_needed
from sluicegate.policy.examine import examine
from sluicegate.policy.gate import not_asked, reads_memory
from sluicegate.policy.grants.coverage import covering, offer_for
from sluicegate.policy.grants.records import Grant
from sluicegate.policy.open_call import OpenCall
from sluicegate.policy.plan import Plan
from sluicegate.reasons import Finding, Reason, Refused
from sluicegate.store.records import Approval, ApprovalState, Entry, Verdict

_JUDGING_SECONDS = 60
_MANY_TARGETS = 1000
"""An action with more is judged off the event loop."""
_REJECTED = Finding(Reason.APPROVAL_REJECTED, "A person has rejected this action.", "Don't retry.")
_NOBODY = Context(None, Candidates(), 0)
"""Stands in until step 1 is done."""


def _is_within(action: Action, size: int) -> bool:
    """A compressed payload could be of any size."""
    if isinstance(action, Call):
        return has_at_most(action.arguments, size // 8, size)
    if isinstance(action, Request):
        return (
            not values_of(action.headers, "content-encoding") and len(action.target) + len(action.body or b"") <= size
        )
    return len(payload(action) or b"") <= size


class Steps:
    def __init__(self, services: Services, who: Caller | Agent, action: Action, *, prompted: bool = False) -> None:
        self._prompted = prompted
        self._services = services
        self._policy = services.rules.policy
        self._who = who
        self._action = action
        self._id = new_id("d")
        self._is_quick = _is_within(action, QUICK)
        self._has_many_targets = False
        self._digest: str | None = None
        self._exposure: Finding | None = None
        self._input: dict[str, Any] | None = None
        self._context = _NOBODY
        self._calls: tuple[OpenCall, ...] = ()
        self._decision = Decision(Plan(), [])
        self._approval: Approval | None = None
        self._overtaken: Approval | None = None
        """This very call, waiting in the queue since before a grant covered it."""
        self.call: OpenCall | None = None
        """The call that the action opens, or that it is charged to."""
        self._charges = Charges(services.store)
        self._observed = False
        self._recalled: dict[str, Any] = {}
        self._carries_nothing = isinstance(action, (Tunnel, Lookup))
        self._permit: Permit | None = None

    async def run(self) -> Permit | Refusal | Response:
        """Raises only BodyNeeded."""
        try:
            return await within(_JUDGING_SECONDS, self._outcome())
        except Exception as error:
            if self._permit:
                self._permit.undelivered()
                return await self._permit.fail(error)
            if isinstance(error, BodyNeeded):
                self._services.rate_limits.take(self._policy, self._context.server, -1)
                raise
            await self._charges.give_back()
            self._observed = False
            self._decision.findings.insert(0, finding_for(error))
            return await self._refusal()

    async def _outcome(self) -> Permit | Refusal | Response:
        await self._judge()
        if self._decision.findings and not self._observed:
            return await self._refusal()
        permit = self._permit = await self._step_6_record()
        if self._decision.plan.answer is not None:
            return self._decision.plan.answer
        await self._step_7_credential(permit)
        return permit

    async def _judge(self) -> None:
        limited = await self._step_1_who()
        if limited and not self._observed:
            self._decision.findings.append(limited)
            return
        await self._step_5_gate(await self._steps_2_to_4_examine())
        if limited:
            self._decision.findings.insert(0, limited)
        if self._observed or not self._decision.findings:
            self._charge_call()

    async def _step_1_who(self) -> Finding | None:
        """Returns a finding if the server is past its rate limit."""
        found = await self._services.callers.attribute(self._policy, self._who)
        self._context, self._calls = found.context, found.calls
        self._observed = self._policy.observes(self._context.server)
        return None if self._carries_nothing else self._services.rate_limits.take(self._policy, self._context.server)

    async def _steps_2_to_4_examine(self) -> Plan:
        def read() -> Plan:
            self._digest = digest_of(content := payload(self._action))
            plan = examine(self._policy, self._context, self._action)
            if refused := exposure_in(credentials.scrubber, self._action, content, plan):
                self._exposure = refused.finding
            else:
                self._input = kept_input(credentials.scrubber, self._policy, self._context.server, self._action, plan)
            return plan

        credentials = self._services.credentials
        if isinstance(self._action, Mail):
            self._action = await credentials.with_placeholder(self._policy, self._context.server, self._action)
        if self._is_quick:
            return read()
        before, plan = self._context, await self._compute(read)
        try:
            await self._attribute_again()
        except Refused:
            if before.server != self._context.server or not _is_within(self._action, LARGE):
                raise
            return read()  # It is short enough to read again at once, for the sessions that there are now.
        return plan

    async def _attribute_again(self) -> None:
        """After a wait, the labels may have risen and the call's allowance may have been spent."""
        before, found = self._context, await self._services.callers.attribute(self._policy, self._who)
        self._context, self._calls = replace(found.context, **self._recalled), found.calls
        if (before.server, before.sessions.ids) != (self._context.server, self._context.sessions.ids):
            raise Refused(Reason.AMBIGUOUS_REQUEST, "The server's sessions changed while this was read.", "Try again.")

    async def _compute[T](self, work: Callable[[], T]) -> T:
        """All but a quick payload is read off the event loop, so that other connections go on."""
        if self._is_quick:
            return work()
        return await self._services.decoding.run(self._context.server, work, short=_is_within(self._action, LARGE))

    async def _recall(self, plan: Plan) -> None:
        """Adds what the sessions remember to the context, if a closed gate would read it."""
        if self._context.sessions.has(Label.TAINTED) and any(map(reads_memory, plan.parts)):
            remembered, sessions = self._services.remembered, self._context.sessions.ids
            limited = {
                each.remembered or ""
                for part in plan.parts
                for listed in part.ungated
                for each in listed.remembered
                if each.uses
            }
            self._recalled = {
                "remembered": await remembered.shared_by(sessions),
                "uses": await remembered.used(sessions, limited),
            }
            await self._attribute_again()

    async def _step_5_gate(self, plan: Plan) -> None:
        await self._recall(plan)
        self._has_many_targets = plan.breadth > _MANY_TARGETS
        await self._decide(plan)
        if self._exposure:
            self._decision.findings.insert(0, self._exposure)
        if self._decision.asks and not self._observed and await self._has_a_key(plan):
            await self._ask(plan)

    async def _has_a_key(self, plan: Plan) -> bool:
        """Nobody is asked about a call for which no key can be had."""
        missing: list[Finding] = []
        for name in secrets_needed(self._policy, self._context.server, plan.parts[0]):
            try:
                await self._services.credentials.require(name)
            except Refused as refused:
                missing.append(refused.finding)
            else:
                return True
        if missing:
            self._decision.findings[:] = [missing[0], not_asked(self._decision.findings[0])]
        return not missing

    async def _ask(self, plan: Plan) -> None:
        subject = await self._compute(lambda: subject_of(self._action, plan))
        approvals, context = self._services.approvals, self._context
        offer = offer_for(self._policy, context.server, self._action, plan)
        if offer and not await follows_a_link(offer):
            subject["grant"] = asdict(offer)
            context = replace(context, grants=tuple(await self._services.grants.of(context.sessions.ids[0])))
        if granted := covering(self._policy, context, self._action, plan):
            # What a person decided about this very action comes before a grant.
            known = await approvals.known(context, subject)
            waits = known is not None and known.state is ApprovalState.PENDING
            self._approval, self._overtaken = (None, known) if waits else (known, None)
        else:
            self._approval = await approvals.standing(self._policy.rules.approvals, context, subject, self._id)
        approved = self._approval is not None and self._approval.state is ApprovalState.APPROVED
        if self._approval and self._approval.state is ApprovalState.REJECTED:
            self._decision.findings[:] = [replace(_REJECTED, rule=self._decision.findings[0].rule)]
        elif approved or granted or self._prompted:
            await self._attribute_again()
            await self._decide(plan, approved=approved, grants=context.grants, prompted=self._prompted)

    async def _decide(self, plan: Plan, **consent: Any) -> None:
        """A verdict that was reached off the event loop stands only if nothing that it rests on has changed since."""

        def verdict(context: Context) -> Decision:
            return judge(self._policy, replace(context, **consent) if consent else context, self._action, plan)

        if not self._has_many_targets:
            self._decision = verdict(self._context)
            return
        while True:
            before = self._context
            decision = await self._for_each_target(lambda: verdict(replace(self._context, now=time.time())))
            await self._attribute_again()
            if replace(self._context, now=before.now) == before:
                self._decision = decision
                return

    async def _for_each_target[T](self, work: Callable[[], T]) -> T:
        return await self._services.decoding.run(self._context.server, work) if self._has_many_targets else work()

    def _charge_call(self) -> None:
        """No await stands between the judging and this, so two racing sends can't share one allowance."""
        if charged := self._decision.call:
            self.call = next((call for call in self._calls if call.id == charged.id), None)
        if self.call:
            self._charges.charge_call(self.call, self._decision.plan)

    async def _step_6_record(self) -> Permit:
        """Whatever may still refuse it comes first, so that the entry says what happened."""
        services, decision = self._services, self._decision
        find_dial = await self._way_out()
        if (limit := self._policy.rules.sessions.max_sends) is not None:
            await self._count_sends(limit)
        if decision.uses:
            await self._count_uses()
        if decision.gate == "approved":
            await self._spend_approval()
        if decision.grant:
            await self._spend_grant(decision.grant)
        if isinstance(self._who, Agent) and self._who.server:
            self.call = await self._for_each_target(
                partial(OpenCall, new_id("c"), self._who.session, self._context, decision)
            )
        entry = await self._for_each_target(self._entry)
        if decision.findings or not self._carries_nothing:
            await services.journal.record(entry, self._as_it_leaves)
        await self._remember_arguments()
        alone = len(self._calls) <= 1
        judged = Judged(self._policy, self._who, self._action, decision, self.call, alone, self._charges, self._context)
        return Permit(services, judged, entry, find_dial)

    @property
    def _as_it_leaves(self) -> Action:
        edited = self._decision.plan.outgoing
        return Mail(edited) if isinstance(edited, Envelope) and not self._observed else self._action

    async def _way_out(self) -> Callable[[], Awaitable[Dial]] | None:
        """A DNS query carries the name out, so that is left to the permit. What needs none is vetted here."""
        action, plan = self._action, self._decision.plan
        if isinstance(action, (Tunnel, Lookup, Call)) or plan.answer is not None:
            return None
        if isinstance(action, Request):
            host, port = action.host, action.port
        elif plan.place:
            host, port = plan.place.destination.endpoints[0]
        elif isinstance(action, Stream) and action.host:
            host, port = action.host, action.port
        else:
            # Even observe has nowhere to pass it on to.
            first = self._decision.findings.pop()
            raise Refused(first.reason, first.message, first.fix, first.rule)
        asker = self._context.server, self._context.sessions.ids
        find = partial(self._services.dialer.vetted, self._policy, host, port, plan.place, asker)
        if not self._services.dialer.looks_up(self._policy, host, port):
            await find()
        return find

    async def _spend_approval(self) -> None:
        assert self._approval is not None
        if not await self._charges.spend_approval(self._approval.id):
            self._decision.gate = None
            message = "The approval for this action has just been used, or has expired."
            raise Refused(Reason.SESSION_TAINTED, message, "Repeat the action to have a person asked again.")

    async def _count_uses(self) -> None:
        for (name, limit), uses in self._decision.uses.items():
            if limit and not await self._charges.count(self._context.sessions.ids, counter_of(name), uses, limit):
                self._decision.gate = None
                message = "The session has just used up its uses of what it remembered."
                raise Refused(Reason.SESSION_TAINTED, message, "Repeat the action to have it meet the gate.")

    async def _remember_arguments(self) -> None:
        """Among several candidates, it isn't known whose model chose them."""
        decision, sessions = self._decision, self._context.sessions
        for part in decision.plan.parts:
            if part.to_remember and not decision.tainted and not decision.findings and len(sessions.ids) == 1:
                await self._services.remembered.add(sessions.ids[0], dict(part.to_remember))

    async def _spend_grant(self, grant: Grant) -> None:
        if not await self._charges.spend_grant(self._services.grants, grant):
            self._decision.gate = self._decision.grant = None
            message = "The grant for this call has just been used up or taken back, or has expired."
            raise Refused(Reason.SESSION_TAINTED, message, "Repeat the call to have a person asked.")
        if self._overtaken and not await self._services.approvals.close(self._overtaken, grant.id):
            self._decision.gate = self._decision.grant = None
            raise Refused(Reason.SESSION_TAINTED, "This call has just been decided in the queue.", "Repeat the call.")

    async def _count_sends(self, limit: int) -> None:
        if not await self._charges.count_sends(self._context.sessions.ids, sends_in(self._decision), limit):
            over = past_send_limit(self._policy)
            if not self._observed:
                raise Refused(over.reason, over.message, over.fix, over.rule)
            self._decision.findings.append(over)

    async def _step_7_credential(self, permit: Permit) -> None:
        action, plan, credentials = self._action, self._decision.plan, self._services.credentials
        edited = None if self._observed else plan.outgoing
        if plan.secret and self._secret_was_replaced(plan.secret):
            message = f"The secret {plan.secret} was changed in the rules while this was judged, so nothing was sent."
            raise Refused(Reason.SECRET_UNAVAILABLE, message, "Try again.")
        if isinstance(action, Mail):
            permit.edited = edited or action.envelope
            if plan.secret:
                user, password = await credentials.login(plan.secret)
                permit.login = Login(user or "", password, self._policy.rules.secrets[plan.secret].oauth is not None)
        elif isinstance(action, Request):
            permit.edited = permit.outgoing = edited if isinstance(edited, Request) else action
            if plan.secret and plan.listed and plan.place and (credential := plan.place.destination.credential):
                batch = plan.reader.batch if plan.reader else None
                permit.outgoing = await credentials.swap(plan.secret, credential, permit.outgoing, batch)

    def _secret_was_replaced(self, name: str) -> bool:
        """A reload may give its name to another host's key, which mustn't go where the old rules led."""
        old, new = self._policy.rules.secrets[name], self._services.rules.policy.rules.secrets.get(name)
        return new is not None and new is not old and new.model_dump() != old.model_dump()

    async def _refusal(self) -> Refusal:
        entry, plan = await self._for_each_target(self._entry), self._decision.plan
        await self._services.journal.record_refusal(entry, self._action)
        knows_proxy = isinstance(self._who, Caller) and self._who.knows_proxy
        challenge = plan.challenge or (knows_proxy and entry.reason == Reason.NO_SESSION)
        return Refusal(entry, plan.place.destination.errors if plan.place else None, challenge)

    def _entry(self) -> Entry:
        decision, context, plan = self._decision, self._context, self._decision.plan
        kind, line = summary(self._action, plan)
        targets = targets_of(plan)
        entry = Entry(
            self._id,
            context.now or time.time(),
            kind,
            Verdict(decision.verdict),
            line,
            context.server,
            self._who.address if isinstance(self._who, Caller) else None,
            context.sessions.ids,
            plan.place.name if plan.place else decision.doomed_at,
            self._observed and decision.verdict != "allow",
            tuple(decision.findings),
            plan.parts[0].origin if plan.parts else None,
            logged_targets(targets),
            tuple([without_tokens(target.value) for target in plan.removed]),
            decision.effect.value if plan.parts else None,
            decision.tainted,
            decision.private,
            decision.gate,
            call.id if (call := self.call or decision.call) else None,
            self._approval.id if self._approval else None,
            self._digest,
            self._policy.digest,
            plan.read_as,
            left_out(plan, targets),
            details=self._input,
        )
        if decision.grant:
            entry = replace(entry, grant=decision.grant.id, approved_by=decision.grant.by)
        elif self._approval and decision.gate == "approved":
            entry = replace(entry, approved_by=self._approval.decided_by)
        return fit_for_log(self._services.credentials.scrubber, entry) if entry.findings else entry
