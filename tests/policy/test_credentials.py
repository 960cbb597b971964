import pytest

from sluicegate.policy.decide import decide
from tests.support.rules import context, outcome, policy_of, request, session

POLICY = policy_of("""
    version: 1
    servers: {a: {addresses: [10.0.0.1], may_reach: [github, slack]}}
    destinations:
      github:
        preset: github
        routes: [{methods: [GET], secret: read}, {methods: [PUT], secret: write}]
      slack:
        preset: slack
        secret: write
        credential: {ignore: {header: Cookie}, refuse: {header: X-Other}}
        recipients: {allow: [C1]}
    secrets:
      read: {placeholder: read-placeholder, value: {env: READ}}
      write: {placeholder: write-placeholder, value: {env: WRITE}}
    """)


def judged(url, body, **headers):
    decision = decide(POLICY, context("a", session()), request("POST", url, body, **headers))
    return outcome(decision), decision.plan.secret


@pytest.mark.parametrize(
    ("key", "expected"),
    [("strangers", "foreign_credential"), ("read-placeholder", "allow"), ("write-placeholder", "allow")],
)
def test_promise_5_a_route_with_no_secret_takes_no_strangers_key_where_others_have_one(key, expected):
    assert judged("https://api.github.com/gists", {}, Authorization=f"Bearer {key}") == (expected, None)


@pytest.mark.parametrize(
    ("token", "headers", "expected"),
    [
        ("write-placeholder", {"Cookie": "a=b"}, ("allow", "write")),
        ("write-placeholder", {"X_Other": "strangers"}, ("foreign_credential", None)),
        ("strangers", {}, ("foreign_credential", None)),
    ],
)
def test_a_credential_of_ones_own_adds_to_the_presets(token, headers, expected):
    assert judged("https://slack.com/api/chat.postMessage", {"channel": "C1", "token": token}, **headers) == expected
