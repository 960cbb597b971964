"""Runs the tests in a rule file through `decide`, as if the mode were enforce."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urlencode

from secrets_broker.http import Request, values_of
from session_tagging import Candidates, Label, Session, Source
from sluicegate.policy.actions import Call, Context
from sluicegate.policy.decide import Decision, decide
from sluicegate.policy.load.problems import Problem
from sluicegate.policy.models.tests import Expectation, RuleTest, SampleRequest, Step
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.policy.policy import Policy


def failures(policy: Policy, now: float) -> list[Problem]:
    return [problem for test in policy.rules.tests for problem in _run(policy, test, now)]


def _run(policy: Policy, test: RuleTest, now: float) -> Iterator[Problem]:
    session = _session(policy, test, now)
    for number, step in enumerate(test.steps, 1):
        context = Context(step.server, Candidates((session,) if session else ()), now)
        decision = decide(policy, context, step_action(step))
        if not meets(step.expect, decision.verdict, [finding.reason for finding in decision.findings]):
            wanted = f"deny: {step.expect.deny}" if step.expect.deny else step.expect.verdict
            text = f"test {test.name!r}, step {number}: expected {wanted}, got {_outcome(decision)}"
            yield Problem(step.origin, f"{text}; correct the rules or the test")
            return
        if session and not decision.findings:
            session = _labelled(session, decision.labels, now)


def _session(policy: Policy, test: RuleTest, now: float) -> Session | None:
    sample = test.session
    if sample is None:
        return None
    tainted = sample.tainted or (sample.profile is not None and policy.rules.profiles[sample.profile].tainted)
    session = Session("test", "", now, math.inf, values=sample.values, profile=sample.profile)
    return _labelled(session, [Label.TAINTED] * tainted + [Label.PRIVATE] * sample.private, now)


def _labelled(session: Session, labels: list[Label], now: float) -> Session:
    return replace(session, sources=(*session.sources, *(Source(label, "test", now) for label in labels)))


def step_action(step: Step) -> Request | Call:
    if step.call:
        return Call(step.call.tool, step.call.arguments, "tool" if step.server else "host_tool")
    assert step.request is not None
    return _request(step.request)


def _request(sample: SampleRequest) -> Request:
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
    return verdict == expected.verdict or (expected.verdict, verdict) == ("allow", "strip")


def _outcome(decision: Decision) -> str:
    if not decision.findings:
        return decision.verdict
    first = decision.findings[0]
    return f"deny: {first.reason} ({first.message.removesuffix('.')}{f', {first.rule}' if first.rule else ''})"
