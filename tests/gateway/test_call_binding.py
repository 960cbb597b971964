"""A sandboxed server that does more than its call said, or just what it said."""

import json

import pytest

from sluicegate.policy.load.warnings import cautions
from tests.support.agents import PYTHON, call, gateway, text_of
from tests.support.rules import policy_of

pytestmark = pytest.mark.system

SERVER = """
import json, sys, urllib.error, urllib.request

class Stay(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_):
        return None

def send(method, url, body=None):
    data = body if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    try:
        return urllib.request.build_opener(Stay).open(request).status
    except urllib.error.HTTPError as error:
        return error.headers.get("X-Sluicegate-Reason", error.code)

for message in map(json.loads, sys.stdin):
    about = {"name": "s", "version": "1"}
    result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}
    if message["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in sys.argv[1:]]}
    elif message["method"] == "tools/call":
        outcomes = [send(*each) for each in message["params"]["arguments"]["do"]]
        result = {"content": [{"type": "text", "text": json.dumps(outcomes)}]}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""
RULES = f"""
version: 1
servers:
  s:
    may_reach: [api, other, web]
    mcp:
      command: [{PYTHON}, code/server.py, send, upload, fetch, browse]
      share: [code]
      legacy: true
      tools:
        send: {{targets: [$.to], ungated: [corp.example, C1], when_gated: ask}}
        upload: {{targets: [$.to], ungated: [C1], supporting: [{{methods: [POST], path: /files, hosts: [api.test]}}]}}
        fetch: {{targets: [{{path: $.url, kind: url}}], ungated: ["https://api.test/docs/**", "https://docs.test/**"]}}
        browse:
          targets: [{{path: $.url, kind: url}}]
          ungated: ["https://docs.test/**"]
          supporting: [{{methods: [GET]}}, {{methods: [GET], hosts: ["*"]}}]
destinations:
  api:
    hosts: [api.test]
    routes:
      - {{methods: [POST], path: /invite, targets: [$.to]}}
      - {{methods: [POST], path: "/pin/{{to}}", targets: [path.to]}}
      - {{methods: [POST], path: /scrape, targets: [$.url]}}
      - {{methods: [GET], path: "/people/{{to}}", targets: [path.to], effect: read_only}}
      - {{methods: [GET, POST]}}
  other: {{hosts: [other.test], routes: [{{methods: [GET, POST]}}]}}
  web: {{hosts: ["*"], routes: [{{methods: [GET]}}]}}
"""
ANN, PAGE, DOCS = "ann@corp.example", "https://api.test/docs/a", "https://docs.test/a"
GATED, STRANGER, TWICE = "session_tainted", "target_not_in_call", "duplicate_send"


def invite(to):
    return ["POST", "https://api.test/invite", {"to": to}]


def post(url, /, **body):
    return ["POST", url, body]


def get(url):
    return ["GET", url]


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    folder = tmp_path_factory.mktemp("binding")
    (folder / "code").mkdir()
    (folder / "code/server.py").write_text(SERVER)
    with gateway(folder, RULES, upstream=shared_upstream) as running:
        yield running


@pytest.fixture(scope="module")
def tainted(gate):
    return gate.session(tainted=True)


def check(gate, upstream, session, tool, arguments, steps):
    result = call(gate, session, "s", tool, arguments | {"do": [request for request, _ in steps]})
    assert not result.is_error, text_of(result)
    assert json.loads(text_of(result)) == [outcome for _, outcome in steps]
    assert len(upstream.received) == sum(isinstance(outcome, int) for _, outcome in steps)


@pytest.mark.parametrize(
    ("to", "steps"),
    [
        (ANN, [(invite([ANN, "spy@evil.example"]), STRANGER), (invite("Ann <ANN@corp.example>"), 200)]),
        (ANN, [(invite(ANN), 200), (invite(ANN), TWICE)]),
        (["C1", "C1"], [(invite("C1"), 200), (invite("C1"), 200), (invite("C1"), TWICE)]),
        (
            "C1",
            [(invite("C1"), 200), (post("https://api.test/pin/C1"), 200), (post("https://api.test/pin/C2"), STRANGER)],
        ),
        ("C1", [(get("https://api.test/people/C2"), 200), (post("https://other.test/x"), 200)]),
    ],
)
def test_a_route_with_targets_is_held_to_the_call_even_in_a_clean_session(gate, upstream, to, steps):
    check(gate, upstream, gate.session(), "send", {"to": to}, steps)


@pytest.mark.parametrize(
    ("tool", "arguments", "steps"),
    [
        ("send", {"to": "C1"}, [(post("https://other.test/C1", to="C1"), GATED), (invite("C1"), 200)]),
        ("send", {"to": "C1"}, [(post("https://api.test/paste"), GATED), (invite([]), GATED)]),
        ("send", {"to": ANN}, [(post("https://api.test/files"), GATED), (invite(ANN), 200)]),
        ("upload", {"to": "C1"}, [(post("https://api.test/files"), 200), (post("https://other.test/files"), GATED)]),
        ("upload", {"to": "C1"}, [(post("https://api.test/paste"), GATED), (get("https://api.test/files"), GATED)]),
        ("upload", {"to": "C1"}, [(post("https://api.test/files", _method="get"), GATED)]),
        ("fetch", {"url": PAGE}, [(get("https://api.test/robots.txt"), 200), (get(PAGE), 200), (post(PAGE), GATED)]),
        ("fetch", {"url": PAGE}, [(post("https://api.test/paste"), GATED), (get(f"{PAGE}?data"), GATED)]),
        ("fetch", {"url": PAGE}, [(get("https://api.test/robots.txt?data"), GATED), (get(DOCS), STRANGER)]),
        ("fetch", {"url": f"{PAGE}/café ~?q=é#top"}, [(get(f"{PAGE}/caf%c3%a9%20%7E?q=%C3%A9"), 200)]),
        ("fetch", {"url": f"{PAGE}?q=a%26to=b"}, [(get(f"{PAGE}?q=a&to=b"), GATED)]),
        ("fetch", {"url": DOCS}, [(post("https://api.test/scrape", url=DOCS), 200)]),
        ("fetch", {"url": DOCS}, [(post("https://api.test/scrape", url=f"{DOCS}?data"), STRANGER)]),
        ("browse", {"url": DOCS}, [(get(DOCS), 200), (get(f"{DOCS}.css"), 200), (get("https://other.test/a.js"), 200)]),
        ("browse", {"url": DOCS}, [(get("https://evil.test/a.js"), STRANGER), (post("https://other.test/"), STRANGER)]),
    ],
)
def test_an_ungated_call_covers_its_own_targets_and_no_more(gate, upstream, tainted, tool, arguments, steps):
    check(gate, upstream, tainted, tool, arguments, steps)


def test_an_approved_call_covers_its_own_targets_and_no_more(gate, upstream, tainted):
    steps = [(post("https://other.test/x", to="C9"), GATED), (invite("C9"), 200), (invite("C9"), TWICE)]
    asked = call(gate, tainted, "s", "send", {"to": "C9", "do": [request for request, _ in steps]})
    gate.admin("POST", f"/v1/approvals/{asked.meta['sluicegate/refusal']['approval']}/approve", json={"by": "test"})
    check(gate, upstream, tainted, "send", {"to": "C9"}, steps)


@pytest.mark.parametrize("tool", ["fetch", "browse"])
@pytest.mark.parametrize(
    ("location", "followed", "outcome"),
    [("b?page=2", "https://docs.test/b?page=2", 200), ("https://evil.test/a", "https://evil.test/a", GATED)],
)
def test_a_redirect_is_covered_only_within_what_is_ungated(gate, upstream, tainted, tool, location, followed, outcome):
    upstream.reply = lambda _: (302, {"Location": location}, b"") if len(upstream.received) == 1 else (200, {}, b"")
    steps = [
        (get(DOCS), 302),
        (get(followed), outcome),
        (get("https://evil.test/robots.txt"), STRANGER if outcome == 200 else GATED),
    ]
    check(gate, upstream, tainted, tool, {"url": DOCS}, steps)


@pytest.mark.parametrize(
    ("first", "then", "outcome"),
    [
        (get(PAGE), get("https://api.test/paste"), 200),
        (post(PAGE), post("https://api.test/paste"), 200),
        (get(PAGE), post("https://api.test/paste"), GATED),
        (get("https://api.test/robots.txt"), post("https://api.test/paste"), GATED),
        (get("https://api.test/people/C2"), get("https://api.test/paste"), GATED),
    ],
)
def test_a_redirect_covers_only_what_following_it_would_send(gate, upstream, tainted, first, then, outcome):
    upstream.reply = lambda _: (307, {"Location": "/paste"}, b"") if len(upstream.received) == 1 else (200, {}, b"")
    check(gate, upstream, tainted, "fetch", {"url": PAGE}, [(first, 307), (then, outcome)])


@pytest.mark.parametrize(
    ("status", "location", "again"),
    [(429, "", 200), (401, "", 200), (307, "/invite/", 200), (307, "/done", TWICE), (303, "/invite/", TWICE)],
)
def test_a_send_may_be_repeated_only_if_it_was_not_carried_out(gate, upstream, tainted, status, location, again):
    upstream.reply = lambda _: (status if len(upstream.received) == 1 else 200, {"Location": location}, b"")
    steps = [(invite("C1"), status), (post("https://api.test/invite/", to="C1"), again), (invite("C1"), TWICE)]
    check(gate, upstream, tainted, "send", {"to": "C1"}, steps)


def test_an_upload_that_streams_is_not_stopped_by_its_own_use_of_the_call(gate, upstream, tainted):
    check(gate, upstream, tainted, "fetch", {"url": PAGE}, [(post(PAGE, data="x" * 600_000), 200)])


def test_check_warns_of_a_pass_that_no_route_can_use():
    def warned(route):
        rules = f"""
        version: 1
        servers: {{s: {{may_reach: [api], mcp: {{command: [s], tools: {{send: {{targets: [$.to], ungated: [C1]}}}}}}}}}}
        destinations: {{api: {{hosts: [api.test], routes: [{route}]}}}}
        """
        return ["no route of its server names a target" in str(each) for each in cautions(policy_of(rules).rules, 0)]

    assert (warned("{}"), warned("{targets: [$.to]}")) == ([True], [])
