"""Runs the tests in a rule file through `decide`, as if the mode were enforce."""

import json
import math
from collections import Counter
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from secrets_broker.http import Request, values_of
from session_tagging import Candidates, Label, Session, Source
from sluicegate.policy.actions import Call, Context
from sluicegate.policy.decide import Decision, decide
from sluicegate.policy.grants.coverage import offer_for
from sluicegate.policy.grants.records import Grant
from sluicegate.policy.load.problems import Problem
from sluicegate.policy.models.tests import Expectation, RuleTest, SampleRequest, Step, StepDuringCall
from sluicegate.policy.open_call import OpenCall
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.policy.policy import Policy
from sluicegate.policy.provenance.review import reviewer_for
from sluicegate.reasons import Reason


def failures(policy: Policy, now: float) -> list[Problem]:
    return [problem for test in policy.rules.tests if (problem := _Run(policy, test, now).first_failure())]


class _Run:
    def __init__(self, policy: Policy, test: RuleTest, now: float) -> None:
        self._policy = policy
        self._test = test
        self._now = now
        self._session = _session(policy, test, now)
        self._grants: list[Grant] = []
        self._remembered: dict[str, frozenset[str]] = {}
        self._uses: Counter[str] = Counter()

    def first_failure(self) -> Problem | None:
        for number, step in enumerate(self._test.steps, 1):
            context = self._context(step.server, None)
            decision = decide(self._policy, context, step_action(step))
            if problem := self._unmet(step, decision, f"step {number}"):
                return problem
            if step.grant:
                offer = offer_for(self._policy, step.server, step_action(step), decision.plan)
                if offer is None or not decision.asks:
                    text = f"test {self._test.name!r}, step {number}: the rules allow no grant for this call"
                    return Problem(step.origin, f"{text}; correct the rules or the test")
                self._grants.append(Grant(str(number), "test", step.server, offer, "test", self._now))
                decision = decide(self._policy, replace(context, approved=True), step_action(step))
            self._grants = [replace(each, used=each.used + (each is decision.grant)) for each in self._grants]
            if step.during and (problem := self._during(step, OpenCall(str(number), "test", context, decision))):
                return problem
            self._take_result(step, context, decision)
        return None

    def _during(self, step: Step, call: OpenCall) -> Problem | None:
        for number, inner in enumerate(step.during, 1):
            decision = decide(self._policy, self._context(step.server, call), sample_request(inner.request))
            if problem := self._unmet(inner, decision, f"step {call.id}, request {number}"):
                return problem
            if not decision.findings:
                call.charge(decision.plan)
            self._label(decision, decision.labels, call.id)
        return None

    def _context(self, server: str | None, call: OpenCall | None) -> Context:
        sessions = Candidates((self._session,) if self._session else ())
        return Context(
            server,
            sessions,
            self._now,
            (call.bounds,) if call else None,
            grants=tuple(self._grants),
            remembered=dict(self._remembered),
            uses=dict(self._uses),
        )

    def _unmet(self, step: Step | StepDuringCall, decision: Decision, where: str) -> Problem | None:
        if meets(step.expect, decision.verdict, [finding.reason for finding in decision.findings]):
            return None
        wanted = f"deny: {step.expect.deny}" if step.expect.deny else step.expect.verdict
        text = f"test {self._test.name!r}, {where}: expected {wanted}, got {_outcome(decision)}"
        return Problem(step.origin, f"{text}; correct the rules or the test")

    def _take_result(self, step: Step, context: Context, decision: Decision) -> None:
        if decision.findings:
            return
        labels, memories = (
            decision.labels,
            [] if decision.tainted else [part.to_remember for part in decision.plan.parts],
        )
        reviewer = reviewer_for(self._policy, context, step_action(step), decision)
        # A host's own tool is labelled before it runs, so nothing reads its result.
        if reviewer and step.server and step.result is not None:
            review = reviewer.review(step_result(step), lambda number: "")
            labels = [each for each in labels if each is not Label.TAINTED or review.taints or not decision.authors]
            memories.append(review.memories)
        for name, values in (pair for each in memories for pair in each.items()):
            self._remembered[name] = self._remembered.get(name, frozenset()).union(values)
        self._uses.update({name: count for (name, _), count in decision.uses.items()})
        self._label(decision, labels, None)

    def _label(self, decision: Decision, labels: list[Label], call: str | None) -> None:
        if self._session and not decision.findings:
            self._session = _labelled(self._session, labels, self._now, call)


def _session(policy: Policy, test: RuleTest, now: float) -> Session | None:
    sample = test.session
    if sample is None:
        return None
    tainted = sample.tainted or (sample.profile is not None and policy.rules.profiles[sample.profile].tainted)
    session = Session("test", "", now, math.inf, values=sample.values, profile=sample.profile)
    return _labelled(session, [Label.TAINTED] * tainted + [Label.PRIVATE] * sample.private, now)


def _labelled(session: Session, labels: list[Label], now: float, call: str | None = None) -> Session:
    return replace(session, sources=(*session.sources, *(Source(label, "test", now, call=call) for label in labels)))


def step_action(step: Step) -> Request | Call:
    if step.call:
        return Call(step.call.tool, step.call.arguments, "tool" if step.server else "host_tool")
    assert step.request is not None
    return sample_request(step.request)


def step_result(step: Step) -> Any:
    """The body of the response, or the tool's result."""
    text = step.result if isinstance(step.result, str) else json.dumps(step.result)
    return {"content": [{"type": "text", "text": text}]} if step.call else text


def sample_request(sample: SampleRequest) -> Request:
    headers = tuple(sample.headers.items())
    if sample.json_body is not None:
        content_type, body = "application/json", json.dumps(sample.json_body)
    elif sample.form is not None:
        content_type, body = "application/x-www-form-urlencoded", urlencode(sample.form, doseq=True)
    else:
        content_type, body = "", sample.body or ""
    if content_type and not values_of(headers, "content-type"):
        headers = (*headers, ("Content-Type", content_type))
    return replace(parse_url(sample.url), method=sample.method, headers=headers, body=body.encode())


def meets(expected: Expectation, verdict: str, reasons: list[str]) -> bool:
    if expected.deny:
        return expected.deny in reasons
    # A test of the gate may name a stranger, whose mail is refused before anyone is asked.
    if expected.verdict == "ask" and Reason.APPROVAL_REQUIRED in reasons:
        return True
    return verdict == expected.verdict or (expected.verdict, verdict) == ("allow", "strip")


def _outcome(decision: Decision) -> str:
    if not decision.findings:
        return decision.verdict
    first = decision.findings[0]
    return f"deny: {first.reason} ({first.message.removesuffix('.')}{f', {first.rule}' if first.rule else ''})"
