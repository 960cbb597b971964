"""Values of the wrong type, and requests that a framework could serve as another route."""

import gzip
import json
from dataclasses import replace

import pytest

from sluicegate.policy.actions import Call, CallBounds
from sluicegate.policy.decide import decide
from sluicegate.policy.models.labels import Effect
from sluicegate.policy.models.tools import Supporting
from tests.support.payloads import ALICE, FORM, JSON, SPY, multipart
from tests.support.rules import context, outcome, policy_of, request, session

NO, AMBIGUOUS, GATED = "argument_not_allowed", "ambiguous_request", "session_tainted"
LAX = "effect: read_only, output: trusted, private: false"


def routed(routes, sent, more="", **labels):
    if "message" in routes or "preset" in more:
        more = f"recipients: {{allow: [corp.example]}}, {more}"
    policy = policy_of(f"""
        version: 1
        servers: {{a: {{addresses: [10.0.0.1], may_reach: [api]}}}}
        destinations:
          api: {{hosts: [api.example], routes: [{routes}], {more}}}
        """)
    return decide(policy, context("a", session(**labels)), sent)


def sent_to(target, body=None, kind=FORM, method="POST"):
    return request(method, f"https://api.example{target}", body, **({"Content_Type": kind} if kind else {}))


@pytest.mark.parametrize("place", ["tool", "host_tool", "route"])
@pytest.mark.parametrize(
    ("rule", "arguments", "expected"),
    [
        ("targets: [$.a.cc]", {"a": json.dumps({"cc": SPY})}, NO),
        ("targets: [$.a.cc]", {"a": [["cc", SPY]]}, NO),
        ("targets: [$.a.cc]", {"a": 0}, NO),
        ("targets: [$.a.cc]", {"a": None}, "allow"),
        ("targets: [$.a.cc]", {"a": {"__proto__": {"cc": SPY}}}, AMBIGUOUS),
        ("targets: [$.cc]", {"cc": json.dumps([SPY])}, NO),
        ("targets: [$.cc]", {"cc": None}, "allow"),
        ("targets: [$.cc]", {"cc": 7}, "allow"),
        ("targets: ['$.a[*].cc']", {"a": json.dumps([{"cc": SPY}])}, NO),
        ("targets: ['$.a[*].cc']", {"a": [json.dumps({"cc": SPY})]}, NO),
        ("targets: ['$.a[*].cc']", {"a": {"cc": {"x": SPY}}}, NO),
        ("targets: ['$.a[0]']", {"a": {"0": SPY}}, NO),
        ("targets: ['$.a[*]']", {"a": json.dumps([SPY])}, NO),
        ("targets: ['$..cc']", {"a": json.dumps({"b": {"cc": SPY}})}, NO),
        ("targets: ['$..cc']", {"a": json.dumps({"b": 1})}, "allow"),
        ("targets: ['$.a[?@.role == \"cc\"].to']", {"a": [{"role": ["cc"], "to": SPY}]}, NO),
        ("targets: ['$.a[?@.role == \"cc\"].to']", {"a": [{"Role": "cc", "to": SPY}]}, AMBIGUOUS),
        ("targets: ['$.a[?@.role == \"cc\"].to']", {"a": [{"role": "cc", "to": ALICE}]}, "allow"),
        ("require: {$.a.v: {absent: true}}", {"a": '{"v": 1}'}, NO),
        ("require: {$.v: {absent: true}}", {"v": None}, "allow"),
        ("require: {$.v: {max: 5, absent: true}}", {"v": None}, NO),
        ("require: {$.v: {max: 5}}", {"v": [5]}, NO),
        ("require: {'$.v[*]': {max: 5}}", {"v": [5, 4]}, "allow"),
        ("require: {$.v: {one_of: [false]}}", {"v": "false"}, NO),
        ("require: {$.v: {one_of: [false]}}", {"v": [False]}, NO),
        ("require: {$.v: {one_of: [a, b]}}", {"v": ["a", "b"]}, "allow"),
        ("require: {$.v: {one_of: [a], text: true}}", {"v": ["a"]}, NO),
        ("require: {$.v: {one_of: ['[]']}}", {"v": "[]"}, "allow"),
        ("require: {$.v: {matches: '[a-z]+'}}", {"v": "null"}, NO),
        ("require: {$.v: {matches: '.*'}}", {"v": "[draft] {a,b}"}, "allow"),
        ("require: {$.v: {matches: '.*'}}", {"v": '{"a": 1}'}, NO),
        ("require: {$.v: {matches: '.*', text: true}}", {"v": '{"a": 1}'}, "allow"),
        ("when: {$.v: {one_of: [a]}}", {"v": ["a", "b"]}, NO),
        ("when: {$.v: {one_of: [a]}}", {"v": [["b"], ["a"]]}, NO),
        ("when: {'$.v[*].w': {one_of: [a]}}", {"v": [{"w": ["a"]}, {}]}, NO),
        ("when: {$.v: {one_of: [a]}}", {"v": '["a"]'}, NO),
        ("when: {$.v: {one_of: [a]}}", {"v": "b"}, "allow"),
        ("when: {$.v: {one_of: [a]}, $.w: {one_of: [a]}}", {"v": ["a", "b"], "w": "b"}, "allow"),
        ("when: {$.v: {one_of: [true]}}", {"v": "yes"}, NO),
        ("when: {$.v: {one_of: [7]}}", {"v": 7.0}, NO),
        ("when: {$.v: {one_of: [7]}}", {"v": "8"}, "allow"),
        ("when: {$.v: {matches: '[0-9]+'}}", {"v": 7.0}, NO),
        ("when: {$.v: {absent: true}}", {"v": " null"}, NO),
        ("when: {$.a.v: {absent: true}}", {"a": '{"v": 1}'}, NO),
    ],
)
def test_a_value_of_the_wrong_type_is_refused(place, rule, arguments, expected):
    cases = f"{{{rule}}}, {{}}" if rule.startswith("when") else f"{{{rule}}}"
    if place == "route":
        decision = routed(cases, sent_to("/", arguments, JSON))
    else:
        tools = f"{{t: [{cases}]}}"
        policy = policy_of(
            f"version: 1\nhost_tools: {tools}\nservers: {{a: {{mcp: {{command: [x], tools: {tools}}}}}}}"
        )
        decision = decide(
            policy, context("a" if place == "tool" else None, session()), Call("t", arguments, kind=place)
        )
    assert outcome(decision) == expected


@pytest.mark.parametrize(
    ("require", "body", "expected"),
    [
        ("$.hook: {absent: true}", b"a=1&[hook]=x", AMBIGUOUS),
        ("$.hook: {absent: true}", b"a=1&hook]=x", AMBIGUOUS),
        ("$.hook: {absent: true}", b"a=1&+hook=x", AMBIGUOUS),
        ("$.hook: {absent: true}", b"a[b][]=1&First+Name=x&o:tag=y&caf%C3%A9=z", "allow"),
        ("$.v: {matches: '.*'}", b"v=a]=b", "malformed_body"),
        ("$.v: {matches: '.*'}", b"a=&" * 1000 + b"v=1", NO),
        ("$.v: {matches: '.*'}", b"v=1" + b"&a=" * 1000, "allow"),
        ("\"$['a[hook]']\": {absent: true}", b"a[hook][]=x", AMBIGUOUS),
        ("\"$['a[0][n]']\": {max: 5}", b"a[0][n]=1&a[1][n]=9", "allow"),
        ("\"$['a[0][n]']\": {max: 5, absent: true}", b"a[1][n]=9", AMBIGUOUS),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_names_of_a_form_fit_one_grammar(require, body, expected):
    assert outcome(routed(f"{{require: {{{require}}}}}", sent_to("/", body))) == expected


@pytest.mark.parametrize(("name", "expected"), [("[bcc]", AMBIGUOUS), ("reply.to", AMBIGUOUS), ("to_name", "allow")])
def test_a_star_in_a_message_covers_no_look_alike(name, expected):
    route = "{message: {body: form, fields: {to: to, bcc: bcc, reply_to: reply, '*': content}}}"
    assert outcome(routed(route, sent_to("/", f"to={ALICE}&{name}={SPY}".encode()))) == expected


@pytest.mark.parametrize(
    ("strict", "path", "tainted"),
    [
        ("/tickets/**", "/Tickets/1", True),
        ("/tickets/**", "/tic%E2%84%AAets/1", True),
        ("/tickets", "/tickets.json", True),
        ("/tickets", "/tickets.", True),
        ("/tickets", "/index.php/tickets", True),
        ("/tickets.json", "/tickets", True),
        ("/tickets.json", "/TICKETS.xml/", True),
        ("/tickets", "/tickets2.json", False),
        ("/files/*.eml", "/files/a.png", False),
    ],
)
def test_an_alias_of_a_path_gets_its_labels(strict, path, tainted):
    routes = f"{{path: '{strict}', effect: read_only, private: false}}, {{{LAX}}}"
    decision = routed(routes, sent_to(path, method="GET"))
    assert (outcome(decision), decision.labels) == ("allow", ["tainted"] * tainted)


@pytest.mark.parametrize(
    ("routes", "method", "target", "expected"),
    [
        (f"{{path: /a, {LAX}, require: {{query.n: {{max: 5}}}}}}, {{{LAX}}}", "GET", "/A?n=9", AMBIGUOUS),
        (f"{{path: /a, {LAX}, require: {{query.n: {{max: 5}}}}}}, {{{LAX}}}", "GET", "/A?n=1", "allow"),
        (f"{{path: /a, message: {{fields: {{to: to}}}}}}, {{{LAX}}}", "POST", "/a.json", AMBIGUOUS),
        (f"{{path: /a}}, {{path: /a.csv, {LAX}}}", "GET", "/a.csv", "allow"),
        (f"{{path: /a}}, {{path: /A, {LAX}}}", "GET", "/A", "allow"),
        (f"{{path: /a.b, {LAX}}}, {{path: /A}}, {{{LAX}}}", "GET", "/A.b", "session_tainted"),
        ("{path: /a}, {ungated: [api.example]}", "GET", "/A", AMBIGUOUS),
        (f"{{methods: [GET], path: /a}}, {{{LAX}}}", "HEAD", "/a", "session_tainted"),
        (
            f"{{path: '/a/{{id}}', when: {{path.id: {{one_of: [x]}}}}}}, {{{LAX}}}",
            "GET",
            "/a/x.json",
            "session_tainted",
        ),
        (f"{{path: '/a/{{id}}', when: {{path.id: {{one_of: [7]}}}}}}, {{{LAX}}}", "GET", "/a/007", NO),
        (f"{{path: '/a/{{id}}', when: {{path.id: {{one_of: [7]}}}}}}, {{{LAX}}}", "GET", "/a/search", "allow"),
    ],
)
def test_an_alias_of_a_route_gets_its_checks(routes, method, target, expected):
    assert outcome(routed(routes, sent_to(target, method=method), tainted=True)) == expected


def test_a_route_of_ones_own_does_not_hide_an_alias_of_a_presets_send():
    sent = sent_to("/Emails.json", {"to": SPY}, JSON)
    assert outcome(routed("{methods: [POST]}", sent, "preset: resend")) == AMBIGUOUS


@pytest.mark.parametrize("sent", [sent_to("/PURGE", b"to=C1"), sent_to("/find", b"to=C1&_method=DELETE")])
def test_a_write_does_not_get_the_ungated_list_of_a_read_that_it_is_an_alias_of(sent):
    routes = f"{{methods: [POST], path: /purge}}, {{methods: [DELETE]}}, {{{LAX}, targets: [$.to], ungated: [C1]}}"
    assert outcome(routed(routes, sent, tainted=True)) == AMBIGUOUS
    assert outcome(routed(routes, sent_to("/find", b"to=C1"), tainted=True)) == "allow"


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (sent_to("/boot/schema", b"a=1"), "allow"),
        (sent_to("/boot/schema", b"_method=DELETE"), "no_open_call"),
        (sent_to("/boot/RESET"), "no_open_call"),
        (sent_to("/boot/payroll.json"), "no_open_call"),
    ],
)
def test_an_alias_of_another_route_is_closed_at_the_start(sent, expected):
    policy = policy_of("""
        version: 1
        servers: {a: {may_reach: [api], mcp: {command: [a]}}}
        destinations:
          api:
            hosts: [api.example]
            routes:
              - {methods: [DELETE]}
              - {methods: [POST], path: /boot/reset}
              - {methods: [POST], path: /boot/payroll, effect: read_only}
              - {methods: [POST], path: /boot/*, effect: read_only, at_start: true}
        """)
    assert outcome(decide(policy, context("a", session(), calls=(), starting=True), sent)) == expected


@pytest.mark.parametrize(("body", "expected"), [(b"a=1", "allow"), (b"_method=DELETE", "session_tainted")])
def test_a_supporting_request_keeps_to_its_methods_on_a_route_for_any(body, expected):
    policy = policy_of("""
        version: 1
        servers: {a: {may_reach: [api], mcp: {command: [a]}}}
        destinations: {api: {hosts: [api.example], routes: [{path: /files}]}}
        """)
    call = CallBounds("c", Effect.EXTERNAL_EGRESS, "ungated", {"C1": 1}, supporting=(Supporting(methods=["POST"]),))
    during = context("a", session(tainted=True), calls=(call,))
    assert outcome(decide(policy, during, sent_to("/files", body))) == expected


@pytest.mark.parametrize(
    ("labels", "expected"), [(["bug"], "allow"), (["bug", "docs"], "allow"), (["x"], GATED), ([], GATED)]
)
def test_when_takes_a_list_whose_items_all_lead_the_same_way(labels, expected):
    routes = f"{{when: {{$.labels: {{one_of: [bug, docs]}}}}, {LAX}}}, {{}}"
    assert outcome(routed(routes, sent_to("/", {"labels": labels}, JSON), tainted=True)) == expected


ZIPPED = request(
    "POST", "https://api.example/", gzip.compress(b"_method=DELETE"), Content_Type=FORM, Content_Encoding="gzip"
)


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (sent_to("/", b"a=1&%5F%6Dethod=delete"), AMBIGUOUS),
        (sent_to("/", b"_method=DELETE", None), AMBIGUOUS),
        (sent_to("/", b'{"\\u005fmethod": "DELETE"}', JSON), AMBIGUOUS),
        (multipart((".method", "DELETE")), AMBIGUOUS),
        (ZIPPED, AMBIGUOUS),
        (sent_to("/", b"_method=PUT"), "session_tainted"),
        (sent_to("/", b"_method=POST"), "allow"),
        (sent_to("/", b"payment_method=DELETE&[odd]=100%"), "allow"),
        (sent_to("/", {"code": "f()._method", "inner": {"_method": "DELETE"}}, JSON), "allow"),
        (replace(sent_to("/", kind="video/mp4"), body=None), "allow"),
    ],
)
def test_a_method_in_the_body_counts(sent, expected):
    assert outcome(routed(f"{{methods: [POST], {LAX}}}, {{methods: [PUT]}}", sent, tainted=True)) == expected
