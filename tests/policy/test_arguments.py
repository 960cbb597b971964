from dataclasses import replace

import pytest

from sluicegate.policy.actions import Call
from sluicegate.policy.decide import decide
from tests.support.rules import context, outcome, policy_of, request, session

FORM = {"Content_Type": "application/x-www-form-urlencoded"}
NO = "argument_not_allowed"


def requiring(require):
    return policy_of(f"""
        version: 1
        servers: {{a: {{addresses: [10.0.0.1], may_reach: [api]}}}}
        destinations: {{api: {{hosts: [api.example], routes: [{{path: "/things/{{id}}", require: {{{require}}}}}]}}}}
        """)


def judged(require, body=None, target="/things/7", **headers):
    sent = request("POST", f"https://api.example{target}", body, **headers)
    return outcome(decide(requiring(require), context("a", session(account="A-1")), sent))


@pytest.mark.parametrize(
    ("require", "body", "expected"),
    [
        ("$.v: {one_of: [internal]}", {"v": "internal"}, "allow"),
        ("$.v: {one_of: [internal]}", {"v": "public"}, NO),
        ("$.v: {one_of: [internal]}", {"v": ["internal", "public"]}, NO),
        ("$.v: {one_of: [internal]}", {"v": []}, NO),
        ("$.v: {one_of: [internal]}", {"v": None}, NO),
        ("$.v: {one_of: [internal]}", {}, NO),
        ("$.v: {one_of: [internal]}", None, NO),
        ("$.v: {one_of: [internal]}", {"V": "internal"}, "ambiguous_request"),
        ("$.v: {one_of: [internal], absent: true}", {}, "allow"),
        ("$.v: {one_of: [internal], absent: true}", {"v": "public"}, NO),
        ("$.v: {one_of: [false]}", {"v": 0}, NO),
        ("$.v: {one_of: [{session: account}]}", {"v": "A-1"}, "allow"),
        ("$.v: {one_of: [{session: account}]}", {"v": "A-2"}, NO),
        ("$.v: {one_of: [{session: unset}]}", {"v": "None"}, NO),
        ("'$.items[*].v': {max: 5}", {"items": [{"v": 1}, {"v": 5}]}, "allow"),
        ("'$.items[*].v': {max: 5}", {"items": [{"v": 1}, {"v": 5.01}]}, NO),
        ("'$.items[*].v': {max: 5}", {"items": [{"v": 1}, {}]}, NO),
        ("'$.items[*].v': {max: 5}", {"items": [{"v": 1}, {"v": None}]}, NO),
        ("'$.items[*].v': {max: 5}", {"items": [{"v": 1}, {"v": []}]}, NO),
        ("'$.items[*].hook': {absent: true}", {"items": {"hook": "x"}}, NO),
        ("$.hook: {absent: true}", [{"other": 1}, {"hook": "x"}], NO),
        ("$.hook: {absent: true}", [{"other": 1}], "allow"),
        ("$.hook: {absent: true}", [{"Hook": "x"}], "ambiguous_request"),
        ("$.a.v: {max: 5, absent: true}", {"a": [{"v": 9}]}, NO),
        ("$.a.v: {max: 5}", {"a": [{"v": 1}]}, NO),
        ("$.v: {max: 5}", {"v": True}, NO),
        ("$.v: {max: 5}", {"v": "nan"}, NO),
        ("$.v: {max: 5}", {"v": "1e9"}, NO),
        ("$.v: {max: 5}", {"v": 10**40}, NO),
        ("$.v: {matches: '[a-z]+'}", {"v": "abc"}, "allow"),
        ("$.v: {matches: '[a-z]+'}", {"v": "abc\n"}, NO),
        ("$.v: {matches: '.*'}", {"v": {"$ne": 1}}, NO),
        ("$.hook: {absent: true}", {"other": 1}, "allow"),
        ("$.hook: {absent: true}", {"hook": ""}, NO),
        ("$.hook: {absent: true}", {"HOOK": "x"}, "ambiguous_request"),
        ("$..hook: {absent: true}", {"a": [{"hook": "x"}]}, NO),
        ("$.hook_url: {absent: true}", {"hookUrl": "x"}, "ambiguous_request"),
        ("$.a.hookUrl: {absent: true}", {"a": {"hook_url": "x"}}, "ambiguous_request"),
        ("$.id: {max: 5}", {"id": 1, "_id": 9, "files": {"id.txt": 9}}, "allow"),
        ("\"$['a', 'b']\": {max: 5}", {"a": 1, "b": 5}, "allow"),
        ("\"$['a', 'b']\": {absent: true}", {"B": 1}, "ambiguous_request"),
        ("\"$.x['a', 'b']\": {absent: true}", {"x": {"A": 1}}, "ambiguous_request"),
        ("query.force: {absent: true}", [{"force": 1}], "ambiguous_request"),
        ("$.u: {url_in: ['https://hooks.example/a']}", {"u": "https://HOOKS.example:443/a"}, "allow"),
        ("$.u: {url_in: ['https://hooks.example/a']}", {"u": "https://hooks.example/a?data=x"}, NO),
        ("$.u: {url_in: ['https://hooks.example/a/**']}", {"u": "https://hooks.example/a/b?c"}, "allow"),
        ("$.u: {url_in: ['https://hooks.example/a/**']}", {"u": "https://hooks.example/a/../b"}, NO),
        ("$.u: {url_in: [hooks.example]}", {"u": "https://hooks.example@evil.example/"}, NO),
        ("$.u: {url_in: [hooks.example]}", {"u": "https://evil.example\\.hooks.example/"}, NO),
        ("$.u: {url_in: [hooks.example]}", {"u": "https://hooks.example.evil.example/"}, NO),
        ("$.u: {url_in: [hooks.example]}", {"u": "hooks.example"}, NO),
        ("$.v: {max: 5}", b'{"v": 1, "v": 9}', "duplicate_key"),
    ],
)
def test_require_on_a_json_body(require, body, expected):
    assert judged(require, body, Content_Type="application/json") == expected


@pytest.mark.parametrize(
    ("require", "body", "target", "expected"),
    [
        ("$.v: {max: 5}", b"v=5", "/things/7", "allow"),
        ("$.v: {max: 5}", b"v=5&v=6", "/things/7", NO),
        ("$.v: {max: 5}", b"v=5&v[]=6", "/things/7", "duplicate_key"),
        ("$.v: {max: 5}", b"v=5", "/things/7?v=6", "ambiguous_request"),
        ("$.a.hook: {absent: true}", b"a[hook]=x", "/things/7", "ambiguous_request"),
        ("$.Tags: {absent: true}", b"Tags.member.1.Name=x", "/things/7", "ambiguous_request"),
        ("\"$['a.b']\": {max: 5}", b"a.b=5&a.c=6", "/things/7", "allow"),
        ("$.hook_url: {absent: true}", b"hook.url=x", "/things/7", "ambiguous_request"),
        ("$._method: {absent: true}", b".method=DELETE", "/things/7", "ambiguous_request"),
        ("$.a.hook: {absent: true}", b"", "/things/7?a.hook=x", "ambiguous_request"),
        ("$..hook: {absent: true}", b"", "/things/7?hook=x", "ambiguous_request"),
        ("$..hook: {absent: true}", b"a[hook]=x", "/things/7", "ambiguous_request"),
        ("$..hook: {absent: true}", b"a[b]=x", "/things/7?c=d", "allow"),
        ("query.dry_run: {absent: true}", b"", "/things/7?dryRun=1", "ambiguous_request"),
        ("query.dry_run: {absent: true}", b"dryRun=1", "/things/7", "ambiguous_request"),
        ("query.n: {max: 5}", b"", "/things/7?n=5", "allow"),
        ("query.n: {max: 5}", b"", "/things/7?n=5&n=6", NO),
        ("query.n: {absent: true}", b"", "/things/7?N=6", "ambiguous_request"),
        ("query.n: {max: 5}", b"n=6", "/things/7?n=5", "ambiguous_request"),
        ("path.id: {one_of: [7]}", b"", "/things/7", "allow"),
        ("path.id: {one_of: [7]}", b"", "/things/8", NO),
        ("path: {matches: '/things/\\d'}", b"", "/things/x", NO),
        ("header.content-type: {one_of: [text/plain]}", b"", "/things/7", NO),
    ],
)
def test_require_on_a_form_the_query_and_the_path(require, body, target, expected):
    assert judged(require, body, target, **FORM) == expected


@pytest.mark.parametrize(
    ("require", "headers", "expected"),
    [
        ("header.X-Env: {one_of: [test]}", {"X-Env": "test"}, "allow"),
        ("header.X-Env: {one_of: [test]}", {"X_Env": "test"}, "ambiguous_request"),
        ("header.run_as: {absent: true}", {"Run_As": "root"}, NO),
        ("header.run_as: {absent: true}", {"Run-As": "root"}, "ambiguous_request"),
        ("query.n: {absent: true}", {"Content-Type": "application/vnd.openxmlformats-officedocument.x"}, "allow"),
        ("query.n: {absent: true}", {"Content-Type": "application/x-ndjson"}, "allow"),
    ],
)
def test_require_and_headers(require, headers, expected):
    sent = replace(request("POST", "https://api.example/things/7", b"data"), headers=tuple(headers.items()))
    assert outcome(decide(requiring(require), context("a", session()), sent)) == expected


def test_the_first_case_of_a_tool_that_fits_wins():
    policy = policy_of("""
        version: 1
        servers:
          a:
            mcp:
              command: [x]
              tools:
                sql:
                  - {when: {$.mode: {one_of: [read]}}, effect: read_only}
                  - {when: {$.mode: {one_of: [write]}}, effect: internal_write}
        """)
    tainted = context("a", session(tainted=True))
    calls = [Call("sql", {"mode": mode}) for mode in ("read", "write", "drop")] + [Call("other", {})]
    assert [outcome(decide(policy, tainted, call)) for call in calls] == [
        "allow",
        "session_tainted",
        "tool_not_allowed",
        "tool_not_allowed",
    ]
