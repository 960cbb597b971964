import pytest

from sluicegate.policy.decide import decide
from tests.support.rules import context, outcome, policy_of, request, session

POLICY = policy_of("""
    version: 1
    servers: {a: {addresses: [10.0.0.1], may_reach: [github, slack, events]}}
    destinations:
      github:
        preset: github
        routes: [{methods: [GET], secret: read}, {methods: [PUT], secret: write}]
      slack:
        preset: slack
        secret: write
        credential: {ignore: {header: Cookie}, refuse: {header: X-Other}}
        recipients: {allow: [C1]}
      events: {hosts: [events.example], secret: write, credential: {body: write_key}, routes: [{methods: [POST]}]}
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


@pytest.mark.parametrize(
    ("query", "body", "expected"),
    [
        ("", {"write_key": "write-placeholder", "data": {"write_key": "text"}}, ("allow", "write")),
        ("", {"writeKey": "write-placeholder"}, ("allow", None)),
        ("", [{"write_key": "write-placeholder"}], ("allow", None)),
        ("", {"writeKey": "strangers"}, ("foreign_credential", None)),
        ("", [{"event": "a"}, {"write_key": "strangers"}], ("foreign_credential", None)),
        ("?write_key=strangers", {"write_key": "write-placeholder"}, ("foreign_credential", None)),
    ],
)
def test_promise_5_a_key_for_the_body_is_watched_wherever_a_server_may_read_it(query, body, expected):
    assert judged(f"https://events.example/{query}", body) == expected
