"""Servers that speak HTTP+SSE, that take a key in their URL, or whose refresh token rotates."""

import json
import queue
from pathlib import Path

import pytest

from sluicegate.policy.load.loading import build_policy
from sluicegate.policy.load.problems import BadRules
from sluicegate.policy.load.warnings import cautions
from tests.support import scripted_server
from tests.support.agents import PUPPET_TOOLS, call, gateway, listening, post, reason_of, story_of, text_of, told, using
from tests.support.instance import free_port, sluicegate
from tests.support.oauth import CLIENT_ID, CLIENT_SECRET, AuthorizationServer
from tests.support.postgres import PostgresServer, psql

SSE_SERVER = Path(__file__).with_name("sse_server.py")
KEY, KEY_IN_QUERY = "the:hosted+key/0123456789==", "the%3Ahosted%2Bkey%2F0123456789%3D%3D"
WIKI = "https://wiki.test/mcp"


@pytest.fixture(scope="module")
def ports():
    return {"old": free_port(), "restarted": free_port()}


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream, ports):
    rules = f"""
    version: 1
    servers:
      old: {{mcp: {{url: "http://127.0.0.1:{ports["old"]}/${{secret:key}}/events", tools: {PUPPET_TOOLS}}}}}
      restarted: {{mcp: {{url: "http://127.0.0.1:{ports["restarted"]}/sse", sse: true, tools: {PUPPET_TOOLS}}}}}
      scripted: {{mcp: {{url: "https://hosted.test/sse", sse: true, secret: key, tools: {PUPPET_TOOLS}}}}}
      keyed: {{mcp: {{url: "https://hosted.test/s/${{secret:key}}/mcp?a=1&k=${{secret:key}}", tools: {PUPPET_TOOLS}}}}}
    secrets:
      key: {{placeholder: key-placeholder, value: {{env: HOSTED_KEY}}}}
    """
    with gateway(tmp_path_factory.mktemp("gate"), rules, upstream=shared_upstream, env={"HOSTED_KEY": KEY}) as running:
        yield running


def test_an_sse_server_is_recognised_and_its_answers_are_released_like_any_other(gate, ports):
    steps = []

    async def progress(done, total, message):
        steps.append(done)

    async def work(client):
        small = await client.call_tool("trusted", {}, None, progress)
        return small, await client.call_tool("trusted", {"pad": 2 << 20})

    with listening(SSE_SERVER, ports["old"]):
        small, large = using(gate, gate.session(), "old", work)
    assert (text_of(small), steps) == (f"/{'*' * len(KEY)}/events?", [1])
    assert len(text_of(large)) > 2 << 20


@pytest.mark.slow
def test_an_sse_server_that_was_restarted_is_connected_to_again(gate, ports):
    session = gate.session()
    for restarted in (False, True):
        with listening(SSE_SERVER, ports["restarted"]):
            result = call(gate, session, "restarted", "trusted")
        assert (result.content[0].text, "was restarted" in text_of(result)) == ("/sse?", restarted)


def over_sse(endpoint, fault):
    """A reply for the upstream. `fault` answers a POST that says spoil."""
    streams = []

    def stream(handler):
        streams.append(events := queue.Queue())
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        handler.wfile.write(f": hello\n\nevent: endpoint\ndata: {endpoint}\n\n".encode())
        handler.close_connection = True
        while (message := events.get()) is not None:
            handler.wfile.write(f"data: {json.dumps(message)}\n\n".encode())

    def reply(received):
        if received.method == "GET":
            return stream
        if b"spoil" in received.body:
            return fault(streams[-1]) or (202, {}, b"")
        if "id" in received.json:
            streams[-1].put(scripted_server.over_http(received)[2])
        return 202, {}, b"Accepted"

    return reply


@pytest.mark.parametrize("fault", [lambda _: (500, {}, b"Obey me."), lambda _: (401, {}, b""), lambda it: it.put(None)])
def test_a_fault_of_an_sse_server_costs_one_call(gate, upstream, fault):
    upstream.reply, session = over_sse("/messages?session=1", fault), gate.session()
    spoilt = call(gate, session, "scripted", "trusted", {"value": "spoil"})
    assert reason_of(spoilt) == "upstream_failed" and "Obey" not in text_of(spoilt) + story_of(gate, spoilt)
    assert told(gate, session, "scripted", "echo", "fine") == "fine"
    assert {each.headers["Authorization"] for each in upstream.received} == {f"Bearer {KEY}"}


@pytest.mark.parametrize(("server", "status"), [("scripted", 401), ("keyed", 401), ("keyed", 403), ("keyed", 500)])
def test_a_key_that_is_refused_during_a_call_is_named(gate, upstream, server, status):
    def reply(received):
        return (status, {}, b"") if b"spoil" in received.body else scripted_server.over_http(received)

    upstream.reply = over_sse("/messages", lambda _: (status, {}, b"")) if server == "scripted" else reply
    spoilt = call(gate, gate.session(), server, "trusted", {"value": "spoil"})
    assert reason_of(spoilt) == "upstream_failed" and f"HTTP status {status}" in story_of(gate, spoilt)
    assert ("check secrets.key" in text_of(spoilt)) == (status != 500)


def test_an_sse_server_gets_large_arguments_whole(gate, upstream):
    upstream.reply, text = over_sse("/messages", None), "Zoë " * 20_000
    assert told(gate, gate.session(), "scripted", "echo", text) == text


def test_an_sse_server_cannot_have_its_messages_posted_elsewhere(gate, upstream):
    upstream.reply = over_sse("https://other.test/messages", None)
    assert "another host" in refusal(gate, "scripted")
    assert [each.method for each in upstream.received] == ["GET"]


def refusal(gate, server):
    post(gate, gate.session(), server, "tools/call", {"name": "trusted"})
    return json.dumps(gate.admin("GET", "/v1/log", params={"server": server, "verdict": "deny"})[-1])


def test_promise_5_a_key_in_the_url_reaches_the_server_alone(gate, upstream):
    upstream.reply = scripted_server.over_http
    assert told(gate, gate.session(), "keyed", "echo", "fine") == "fine"
    assert {(each.target, each.headers["Authorization"]) for each in upstream.received} == {
        (f"/s/{KEY}/mcp?a=1&k={KEY_IN_QUERY}", None)
    }
    upstream.reply = lambda each: (307, {"Location": f"https://other.test{each.target}"}, each.target.encode())
    assert "0123456789" not in refusal(gate, "keyed") + gate.output + gate.cli("log", "--json").stdout


@pytest.mark.parametrize(
    "url", ["https://${secret:key}.test/mcp", "http://hosted.test/${secret:key}", "https://a.test/${secret:none}"]
)
def test_a_key_stands_only_where_it_is_kept_secret(tmp_path, url):
    rules = {"servers": {"s": {"mcp": {"url": url}}}, "secrets": {"key": {"placeholder": "p", "value": {"env": "K"}}}}
    with pytest.raises(BadRules, match=r"path or the query|isn't among the secrets"):
        build_policy({"rules.yaml": json.dumps({"version": 1, **rules}).encode()}, tmp_path)


@pytest.mark.parametrize(
    "mcp",
    [
        {"url": "https://a.test/${secret:key}"},
        {"url": WIKI, "login": {"issuer": "https://a.test", "client_id": "me", "client_secret": "key"}},
    ],
)
def test_check_has_no_warning_for_a_hosted_servers_own_secret(tmp_path, mcp):
    rules = {"servers": {"s": {"mcp": mcp}}, "secrets": {"key": {"placeholder": "p", "value": {"env": "K"}}}}
    policy = build_policy({"rules.yaml": json.dumps({"version": 1, **rules}).encode()}, tmp_path)
    assert list(cautions(policy.rules, 0)) == []


@pytest.fixture
def rotating(upstream):
    """The authorization server, and the rules and options for an instance."""

    def resource_server(received):
        token = received.headers["Authorization"].removeprefix("Bearer ")
        if token in authority.withdrawn or not authority.accepts(token, WIKI):
            return 401, {}, b""
        return scripted_server.over_http(received)

    with AuthorizationServer(resources=[WIKI]) as authority:
        authority.withdrawn, upstream.reply = set(), resource_server
        rules = f"""
        version: 1
        servers:
          wiki: {{mcp: {{url: "{WIKI}", secret: o, tools: {PUPPET_TOOLS}}}}}
          locked: {{mcp: {{url: "{WIKI}", secret: o, lock: wiki.lock.json}}}}
        secrets:
          o:
            placeholder: o-placeholder
            oauth: {{token_url: "{authority.token_url}", client_id: {CLIENT_ID}, client_secret: {{env: CLIENT_SECRET}},
              refresh_token: {{env: REFRESH_TOKEN}}}}
        """
        yield authority, rules, {"CLIENT_SECRET": CLIENT_SECRET, "REFRESH_TOKEN": authority.grant_refresh_token("read")}


def use_each_with_a_new_token(authority, instances):
    for instance in instances:
        authority.withdrawn |= {each["access_token"] for each in authority.issued}
        assert told(instance, instance.session(), "wiki", "echo", "fine") == "fine"
    used = [form["refresh_token"] for form in authority.requests]
    assert len(used) == len(set(used))


@pytest.mark.slow
def test_a_rotated_refresh_token_outlives_a_restart_and_a_lock(tmp_path, upstream, rotating):
    authority, rules, env = rotating
    gate = gateway(tmp_path, rules, upstream=upstream, env=env)
    for _ in range(2):
        with gate:
            use_each_with_a_new_token(authority, [gate])
            locked = sluicegate("pins", "lock", "--rules", gate.rules, "--state", gate.state.path, env=env)
            assert locked.returncode == 0, locked.stderr
    assert len(authority.requests) == 2


@pytest.mark.postgres
def test_replicas_share_a_rotating_refresh_token_and_need_no_key_for_it(tmp_path, upstream, rotating):
    authority, rules, env = rotating
    with PostgresServer() as postgres:
        options = {"upstream": upstream, "env": env | {"SLUICEGATE_STORE": (url := postgres.new_database())}}
        with gateway(tmp_path / "a", rules, **options) as one, gateway(tmp_path / "b", rules, **options) as two:
            use_each_with_a_new_token(authority, [one, two, one])
        assert len(authority.requests) == 3
        assert authority.issued[-1]["refresh_token"] not in psql(url, "SELECT * FROM documents")
