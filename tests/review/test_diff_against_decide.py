"""Where `diff` finds nothing weaker, `decide` lets nothing more through, and gives no fewer labels."""

import random

import pytest

from sluicegate.policy.changes.comparison import changes
from sluicegate.policy.decide import decide
from sluicegate.policy.load.problems import BadRules
from tests.support.rules import context, policy_of, request, session

RULES = """
version: 1
sessions: {{gate: {gate}, when_gated: {when_gated}}}
servers:
  app: {{addresses: [127.0.0.1], may_reach: {reach}}}
destinations:
  web: {{hosts: ["*"], routes: [{{methods: [GET], effect: read_only}}]}}
  mail: {{preset: postmark, recipients: {{allow: {allow}, ungated: {ungated}, bcc: {bcc}}}}}
  {payroll}
  api:
    hosts: {hosts}
    credential: {{header: Authorization}}
    routes:
      {keyed}
      {export}
      - {{methods: {methods}, path: {paths}, effect: {effect}, output: {output}, require: {require}}}
      - {{methods: [HEAD], effect: read_only, output: trusted}}
secrets:
  key: {{placeholder: key-placeholder, value: {{env: KEY}}}}
"""
LISTS = ["[]", "[corp.example]", "[ann@corp.example]", '["*"]', "[{value: corp.example, until: 2001-01-01}]"]
CHOICES = {
    "gate": ["tainted", "tainted_and_private", "never"],
    "when_gated": ["ask", "deny"],
    "reach": ["[api, mail, web]", "[api, mail]", "[api, web]", "[mail, web]"],
    "allow": LISTS,
    "ungated": LISTS,
    "bcc": ["strip", "deny"],
    "payroll": ["", "payroll: {hosts: [payroll.corp.example], routes: [{methods: [GET]}]}"],
    "hosts": ["[api.corp.example]", "[api.corp.example, payroll.corp.example]", '["*.corp.example"]'],
    "keyed": ["", "- {methods: [PUT], path: /keyed, secret: key}"],
    "export": ["", "- {methods: [GET], path: /export}", "- {methods: [GET, POST], path: /export}"],
    "methods": ["[GET]", "[POST]", "[GET, POST]"],
    "paths": ["[/orders]", "[/orders, /export]", "[/*]"],
    "effect": ["read_only", "internal_write", "external_egress"],
    "output": ["trusted", "untrusted"],
    "require": ["{}", *(f"{{query.n: {{{test}}}}}" for test in ("absent: true", "max: 5", "absent: true, max: 9"))],
}
ACTIONS = [
    *(
        request(method, f"https://{host}.corp.example{path}", **headers)
        for method in ("GET", "HEAD", "POST")
        for host in ("api", "payroll")
        for path, headers in (
            ("/orders", {}),
            ("/orders?n=7", {}),
            ("/export", {}),
            ("/orders", {"Authorization": "x"}),
        )
    ),
    *(
        request("POST", "https://api.postmarkapp.com/email", {"To": to} | more)
        for to in ("ann@corp.example", "bob@corp.example", "eve@evil.example")
        for more in ({}, {"Bcc": "eve@evil.example"})
    ),
]
SESSIONS = [session(), session(tainted=True), session(tainted=True, private=True)]
PASSES = {"deny": 0, "ask": 1, "strip": 2, "allow": 3}
ROUNDS = 80


@pytest.mark.slow
def test_nothing_passes_that_diff_does_not_call_weaker():
    chance, compared = random.Random(16), 0
    for _ in range(ROUNDS):
        chosen = {name: chance.choice(each) for name, each in CHOICES.items()}
        name = chance.choice(list(CHOICES))
        try:
            policies = [policy_of(RULES.format(**chosen | {name: each})) for each in chance.sample(CHOICES[name], 2)]
        except BadRules:
            continue
        for old, new in (policies, policies[::-1]):
            if any(each.kind == "weaker" for each in changes(old.rules, new.rules)):
                continue
            compared += 1
            for action in ACTIONS:
                for each in SESSIONS:
                    before, after = (decide(policy, context("app", each), action) for policy in (old, new))
                    assert PASSES[after.verdict] <= PASSES[before.verdict], (name, chosen, action)
                    assert after.findings or set(after.labels) >= set(before.labels), (name, chosen, action)
    assert compared > ROUNDS / 3
