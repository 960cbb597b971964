"""A name reaches a resolver only when nothing else can refuse, and what never left uses up nothing."""

import json
import socketserver
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import dns.message
import dns.rcode
import dns.rrset
import pytest

from tests.support.agents import call, gateway
from tests.support.instance import wait_for
from tests.support.namespaces import Namespace
from tests.support.proxy import Raw, request, writes
from tests.support.scripted_server import over_http
from tests.support.upstream import Upstream

pytestmark = [pytest.mark.root, pytest.mark.system]

RULES = """
version: 1
sessions: {max_sends: 1, when_gated: ask}
servers:
  worker: {addresses: [127.0.0.1], may_reach: [web, keyed]}
  fetcher:
    addresses: [127.0.0.2]
    may_reach: [web]
    mcp:
      url: http://127.0.0.1/mcp
      legacy: true
      tools: {send: {effect: external_egress, output: trusted, targets: [{path: $.value, kind: url}]}}
destinations:
  web:
    hosts: ["*:80"]
    networks: [127.0.0.1/32]
    routes:
      - {methods: [GET], path: /read, effect: read_only, output: trusted}
      - {methods: [GET], path: /write, effect: internal_write, output: trusted}
      - {methods: [GET], path: /, effect: external_egress, output: trusted}
  keyed:
    hosts: ["*.keyed.example"]
    secret: broken
    credential: {header: Authorization}
    routes: [{effect: external_egress, output: trusted}]
secrets:
  broken: {placeholder: broken-placeholder, value: {command: ["false"]}}
"""


class Resolver(socketserver.BaseRequestHandler):
    def handle(self):
        query = dns.message.from_wire(self.request[0])
        [question], response = query.question, dns.message.make_response(query, recursion_available=True)
        name = question.name.to_text(omit_final_dot=True)
        self.server.asked.add(name)
        if name.startswith("slow"):
            self.server.speaks.wait(60)
        if (address := self.server.answers.get(name, "127.0.0.1")) is None:
            response.set_rcode(dns.rcode.NXDOMAIN)
        elif question.rdtype == 1:
            response.answer.append(dns.rrset.from_text(question.name, 0, "IN", "A", address))
        self.request[1].sendto(response.to_wire(), self.client_address)


@pytest.fixture(scope="module")
def network():
    with Namespace() as network, network.entered():
        yield


@pytest.fixture(scope="module")
def resolver(network):
    with socketserver.ThreadingUDPServer(("127.0.0.1", 53), Resolver) as server:
        server.asked, server.answers, server.speaks = set(), {}, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def web(network, tmp_path_factory):
    with Upstream(tmp_path_factory.mktemp("web"), tls=False, address=("127.0.0.1", 80)) as server:
        server.reply = over_http
        yield server


@pytest.fixture(scope="module")
def gate(tmp_path_factory, resolver, web):
    folder = tmp_path_factory.mktemp("gate")
    (folder / "resolv.conf").write_text("nameserver 127.0.0.1\nsearch .\noptions timeout:30\n")
    prefix = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount --bind "$0" /etc/resolv.conf && exec "$@"',
        folder / "resolv.conf",
    ]
    with gateway(folder, RULES, prefix=prefix) as running:
        yield running


@pytest.fixture(autouse=True)
def afresh(gate, resolver, web):
    resolver.asked.clear()
    web.reset()


def get(gate, session, host, path="/"):
    with gate.client(session) as client:
        return client.get(f"http://{host}{path}")


def reason(response):
    return response.headers.get("X-Sluicegate-Reason")


def approve(gate, session, host, path="/"):
    approval = get(gate, session, host, path).headers["X-Sluicegate-Approval"]
    gate.admin("POST", f"/v1/approvals/{approval}/approve", json={"by": "ann"})
    return approval


def state_of(gate, approval):
    return gate.admin("GET", f"/v1/approvals/{approval}")["state"]


def test_promise_1_a_send_past_the_limit_resolves_nothing_and_spends_no_approval(gate, resolver, web):
    session = gate.session(tainted=True)
    approvals = [approve(gate, session, host) for host in ("first.example", "stolen.example")]
    assert get(gate, session, "first.example").ok
    assert reason(get(gate, session, "stolen.example")) == "send_limit"
    assert (resolver.asked, len(web.received)) == ({"first.example"}, 1)
    assert [state_of(gate, approval) for approval in approvals] == ["spent", "approved"]


def test_promise_1_nothing_is_resolved_while_the_store_is_locked(gate, resolver, web):
    session = gate.session()
    with closing(sqlite3.connect(gate.state.path / "sluicegate.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert reason(get(gate, session, "locked.example", "/read")) == "store_unavailable"
    assert (resolver.asked, web.received) == (set(), [])


def test_promise_1_nothing_is_resolved_when_the_secret_fails(gate, resolver):
    session = gate.session()
    with gate.client(session) as client:
        refused = client.get("https://stolen.keyed.example/", headers={"Authorization": "broken-placeholder"})
    assert (reason(refused), resolver.asked) == ("secret_unavailable", set())
    assert get(gate, session, "after.example").ok


@pytest.mark.parametrize(
    ("host", "address", "refusal"),
    [("unknown.example", None, (502, "upstream_failed")), ("private.example", "127.0.0.9", (403, "private_address"))],
)
def test_a_send_that_never_left_keeps_its_approval_and_its_count(gate, resolver, web, host, address, refusal):
    resolver.answers[host] = address
    session = gate.session(tainted=True)
    approval = approve(gate, session, host)
    for _ in range(2):
        refused = get(gate, session, host)
        assert (refused.status_code, reason(refused), state_of(gate, approval)) == (*refusal, "approved")
    assert web.received == []
    decision = refused.headers["X-Sluicegate-Decision"]
    allowed = json.loads(gate.cli("explain", decision, "--json").stdout)["decision"]["follows"]
    assert f"Then failed  {decision} ({refusal[1]})" in gate.cli("explain", allowed).stdout
    approve(gate, session, "other.example")
    assert get(gate, session, "other.example").ok


def test_a_private_address_that_needs_no_query_is_never_on_record_as_allowed(gate, web):
    session = gate.session()
    assert reason(get(gate, session, "127.0.0.9")) == "private_address" and web.received == []
    assert gate.admin("GET", "/v1/log", params={"session": session["id"], "verdict": "allow"}) == []


def test_names_that_get_no_answer_take_only_their_share_and_hold_up_no_other(gate, resolver, web):
    session, names = gate.session(), {f"slow{number}.example" for number in range(80)}

    def allowed():
        return len(gate.admin("GET", "/v1/log", params={"session": session["id"], "verdict": "allow", "limit": 100}))

    with ThreadPoolExecutor(len(names)) as pool:
        answers = [pool.submit(get, gate, session, name, "/read") for name in names]
        try:
            wait_for(lambda: len(names & resolver.asked) >= 64 and allowed() == 80, 20, "its share to be asked")
            assert get(gate, gate.session(), "quick.example", "/read").ok and len(web.received) == 1
            assert len(names & resolver.asked) == 64
        finally:
            resolver.speaks.set()
    assert all(answer.result().ok for answer in answers)


def test_of_racing_retries_one_uses_the_approval(gate, web):
    session = gate.session(tainted=True)
    approval = approve(gate, session, "raced.example", "/write")
    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(lambda _: get(gate, session, "raced.example", "/write").ok, range(8)))
    assert (sum(outcomes), len(web.received), state_of(gate, approval)) == (1, 1, "spent")


def test_a_call_may_try_its_target_again_when_the_name_didnt_resolve(gate, resolver, web):
    resolver.answers["late.example"], outcomes = None, []

    def server(received):
        if received.target != "/mcp":
            return 200, {}, b""
        if b"tools/call" in received.body:
            for _ in range(2):
                with Raw(gate, source="127.0.0.2") as raw:
                    outcomes.append(raw.ask(request("http://late.example/", host="late.example")).refused)
                resolver.answers.clear()
        return over_http(received)

    web.reply = server
    call(gate, gate.session(), "fetcher", "send", {"value": "http://late.example/"})
    assert outcomes == ["upstream_failed", None]


@pytest.mark.parametrize(
    ("path", "tainted", "deliveries"), [("/", True, 1), ("/", False, 1), ("/write", False, 1), ("/read", False, 2)]
)
def test_only_a_read_is_sent_again_when_a_reused_connection_drops(gate, web, path, tainted, deliveries):
    session = gate.session(tainted=tainted)
    approval = approve(gate, session, "drops.example") if tainted else None
    with gate.client(session) as client:
        assert client.get("http://drops.example/read").ok
        web.received.clear()
        web.reply = writes(b"", close=True)
        assert reason(client.get(f"http://drops.example{path}")) == "upstream_failed"
    assert len(web.received) == deliveries
    assert approval is None or state_of(gate, approval) == "spent"
