"""Which calls are refused before a person is asked, and which look alike and could work."""

import json

import pytest

from sluicegate.policy.actions import Call
from sluicegate.policy.decide import decide
from tests.support.rules import context, outcome, policy_of, session

MAIL = {"preset": "resend", "recipients": {"allow": ["corp.example"]}}
OTHER_MAIL = {"smtp": {"host": "smtp.test"}, "recipients": {"allow": ["partner.example"]}}
SLACK = {"preset": "slack", "recipients": {"allow": ["C01"]}}
SEND = {"targets": [{"path": "$.to", "kind": "mail"}, {"path": "$.bcc", "kind": "mail"}]}
NAMES = {"targets": ["$.to"]}
WRITE = NAMES | {"effect": "internal_write"}
ANN, EVE, PAGE = {"to": "ann@corp.example"}, {"to": "eve@evil.example"}, {"to": "https://news.test/a"}


def api(*routes, host="api.test"):
    return {"hosts": [host], "routes": routes}


READ = {"methods": ["GET"], "effect": "read_only"}
SHARE = {"methods": ["POST"], "targets": ["$.email"]}


def rules(tool, destinations, mcp=None, when_gated="ask", **more):
    named = {f"d{number}": each for number, each in enumerate(destinations)}
    server = {"may_reach": list(named), "mcp": (mcp or {"command": ["x"]}) | {"tools": {"t": tool}}}
    whole = {"version": 1, "sessions": {"when_gated": when_gated}, "servers": {"s": server}, "destinations": named}
    return policy_of(json.dumps(whole | more))


def judged(policy, arguments):
    return decide(policy, context("s", session(tainted=True)), Call("t", arguments))


@pytest.mark.parametrize(
    ("tool", "destinations", "arguments", "reason"),
    [
        (SEND, [MAIL], EVE, "recipient_not_allowed"),
        (SEND, [MAIL], {"to": "ann@corp.example, eve@evil.example"}, "recipient_not_allowed"),
        (SEND, [MAIL, OTHER_MAIL, SLACK, api(READ)], EVE, "recipient_not_allowed"),
        (NAMES, [SLACK], {"to": "C02"}, "recipient_not_allowed"),
        (SEND, [], ANN, "destination_not_allowed"),
        (NAMES, [], PAGE, "destination_not_allowed"),
        (NAMES, [api(READ)], PAGE, "destination_not_allowed"),
        (SEND, [api(READ)], ANN, "route_not_allowed"),
        (WRITE, [api(READ)], {"to": "T-1"}, "route_not_allowed"),
        (WRITE, [api(SHARE)], {"to": "T-1"}, "route_not_allowed"),
    ],
)
def test_a_call_that_cannot_succeed_is_refused_with_its_cause(tool, destinations, arguments, reason):
    decision = judged(rules(tool, destinations), arguments)
    assert (outcome(decision), decision.verdict, decision.asks) == (reason, "deny", False)


@pytest.mark.parametrize(
    ("tool", "destinations", "arguments", "mcp"),
    [
        (SEND, [MAIL], ANN, None),
        (SEND, [MAIL], ANN | {"bcc": "eve@evil.example"}, None),
        (SEND, [MAIL, OTHER_MAIL], {"to": "bob@partner.example"}, None),
        (SEND, [MAIL, api(SHARE)], EVE, None),
        (SEND | {"supporting": [{"methods": ["POST"]}]}, [MAIL, api({"methods": ["POST"]})], EVE, None),
        (SEND, [], EVE, {"url": "https://hosted.test/mcp"}),
        (NAMES, [MAIL], {"to": "a-template"}, None),
        (NAMES, [api(READ, host="news.test")], PAGE, None),
        (NAMES, [api({"methods": ["POST"], "targets": ["$.url"]})], PAGE, None),
        (WRITE, [api({"methods": ["POST"], "effect": "read_only"})], {"to": "T-1"}, None),
        (WRITE, [api(READ)], {"to": "/tmp/images"}, None),
        ({}, [], {}, None),
        ({}, [api(READ)], {}, None),
        (WRITE, [], {"to": "note"}, None),
        (SEND, [], ANN, {"command": ["x"], "share_writable": ["outbox"]}),
        (SEND, [], ANN, {"unsafe_command": ["x"]}),
    ],
)
def test_a_call_that_could_work_goes_to_a_person(tool, destinations, arguments, mcp):
    assert judged(rules(tool, destinations, mcp), arguments).asks


def test_where_nobody_is_asked_the_gate_stays_the_first_reason():
    findings = judged(rules(SEND, [MAIL], when_gated="deny"), EVE).findings
    assert [each.reason for each in findings] == ["session_tainted", "recipient_not_allowed"]


@pytest.mark.parametrize("expect", ["ask", {"deny": "recipient_not_allowed"}])
def test_a_rule_test_may_expect_the_gate_or_the_cause(expect):
    step = {"server": "s", "call": {"tool": "t", "arguments": EVE}, "expect": expect}
    assert rules(SEND, [MAIL], tests=[{"name": "n", "session": {"tainted": True}, "steps": [step]}]).rules.tests
