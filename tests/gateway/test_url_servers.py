"""Servers that the gateway reaches by URL: their logins, their faults, and both eras on either side."""

import asyncio
import gzip
import json
import threading
from contextlib import ExitStack

import pytest

from tests.support import scripted_server
from tests.support.agents import (
    ERAS,
    PUPPET,
    PUPPET_TOOLS,
    SPECIMEN,
    call,
    gateway,
    listening,
    post,
    reason_of,
    story_of,
    text_of,
    told,
    using,
)
from tests.support.instance import free_port, wait_for
from tests.support.oauth import CLIENT_ID, CLIENT_SECRET, AuthorizationServer

KEY = "the-hosted-key-0123456789"
WIKI, CRM = "https://wiki.test/mcp", "https://crm.test/mcp"
READ = "{effect: read_only, output: trusted, private: false}"


@pytest.fixture(scope="module")
def authority():
    with AuthorizationServer(resources=[WIKI, CRM]) as server:
        yield server


@pytest.fixture(scope="module")
def ports():
    ports = {"specimen": free_port(), "socket": free_port()}
    with listening(SPECIMEN, ports["specimen"]), listening(PUPPET, ports["socket"], "--port"):
        yield ports


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream, authority, ports):
    specimen = f"""url: "http://127.0.0.1:{ports["specimen"]}/mcp", tools: {{echo: {READ}, test_custom_headers: {READ},
          test_tool_with_progress: {READ}, test_sampling: {READ}, test_input_required_result_elicitation: {READ}}}"""
    scoped = """secret: login, tools: {trusted: {effect: read_only, output: trusted, scopes: [read]},
          write: {effect: internal_write, output: trusted, scopes: [write]}}"""
    rules = f"""
    version: 1
    servers:
      auto: {{mcp: {{{specimen}}}}}
      legacy: {{mcp: {{legacy: true, {specimen}}}}}
      socket: {{mcp: {{url: "tcp://127.0.0.1:{ports["socket"]}", tools: {PUPPET_TOOLS}}}}}
      hosted: {{mcp: {{url: "https://hosted.test/mcp", secret: key, headers: {{X-Team: 7}}, tools: {PUPPET_TOOLS}}}}}
      wiki: {{mcp: {{url: "{WIKI}", {scoped}}}}}
      crm: {{mcp: {{url: "{CRM}", {scoped}}}}}
      stranger: {{mcp: {{url: "https://stranger.test/mcp", {scoped}}}}}
    secrets:
      key: {{placeholder: key-placeholder, value: {{env: HOSTED_KEY}}}}
      login:
        placeholder: login-placeholder
        oauth: {{token_url: "{authority.token_url}", client_id: {CLIENT_ID}, client_secret: {{env: CLIENT_SECRET}}}}
    """
    options = {
        "upstream": shared_upstream,
        "flags": ["--connect-to", f"127.0.0.1:{authority.port}:127.0.0.1:{authority.port}"],
        "env": {"HOSTED_KEY": KEY, "CLIENT_SECRET": CLIENT_SECRET},
    }
    with gateway(tmp_path_factory.mktemp("gate"), rules, **options) as gate:
        yield gate


def calls_in(upstream):
    return [each for each in upstream.received if b'"tools/call"' in each.body]


def bearer(received):
    return received.headers["Authorization"].removeprefix("Bearer ")


@pytest.mark.parametrize("server", ERAS)
@pytest.mark.parametrize("mode", ERAS)
def test_either_era_of_agent_reaches_either_era_of_server(gate, mode, server):
    steps = []

    async def progress(done, total, message):
        steps.append(done)

    async def work(client):
        await client.list_tools()
        await client.call_tool("test_tool_with_progress", {}, None, progress)
        asking = "test_sampling" if server == "legacy" else "test_input_required_result_elicitation"
        return await client.call_tool(asking, {}), await client.call_tool("test_custom_headers", {"region": "Zürich"})

    asked, echoed = using(gate, gate.session(), server, work, mode)
    assert asked.is_error and "not supported" in text_of(asked)
    assert (json.loads(text_of(echoed)), steps) == ({"region": "Zürich"}, [0, 50, 100])


def test_a_pin_does_not_depend_on_the_servers_era(gate):
    for server in ERAS:
        post(gate, gate.session(), server, "tools/list")
    [digest] = {gate.admin("GET", f"/v1/pins/{server}")["pinned"] for server in ERAS}
    assert digest


def test_a_stdio_server_behind_a_socket_has_a_process_for_each_session(gate):
    one, two = gate.session(), gate.session()
    first = told(gate, one, "socket", "identity")
    assert first == told(gate, one, "socket", "identity") != told(gate, two, "socket", "identity")
    assert reason_of(call(gate, one, "socket", "trusted", {"do": "crash"})) == "upstream_failed"
    assert told(gate, one, "socket", "identity") != first


def echoing_the_key(received):
    status, headers, body = scripted_server.over_http(received)
    return status, headers, body and json.loads(json.dumps(body).replace("YOUR_KEY", bearer(received)))


def test_promise_5_a_hosted_server_gets_its_own_key_and_none_of_the_agents_tokens(gate, upstream):
    upstream.reply, session = echoing_the_key, gate.session()
    assert told(gate, session, "hosted", "echo", "You sent YOUR_KEY") == f"You sent {'*' * len(KEY)}"
    assert {(bearer(each), each.headers["X-Team"]) for each in upstream.received} == {(KEY, "7")}
    seen = "".join(f"{each.headers}{each.body}" for each in upstream.received)
    assert not any(session[key] in seen for key in ("id", "token", "agent_token"))


def test_promise_5_an_oauth_token_fits_one_server_and_one_tools_scopes(gate, upstream, authority):
    def resource_server(received):
        if authority.accepts(bearer(received), f"https://{received.host}/mcp"):
            return echoing_the_key(received)
        return 401, {"WWW-Authenticate": "Bearer"}, b""

    upstream.reply, session = resource_server, gate.session()
    for server, tool in (("wiki", "trusted"), ("wiki", "write"), ("crm", "trusted"), ("wiki", "trusted")):
        assert told(gate, session, server, "echo", "done", tool=tool) == "done"
    reading, writing, other, again = map(bearer, calls_in(upstream))
    assert again == reading
    assert [authority.accepts(token, WIKI, ["read"]) for token in (reading, writing, other)] == [True, False, False]
    assert [authority.accepts(token, WIKI, ["write"]) for token in (reading, writing)] == [False, True]
    assert [authority.accepts(token, CRM) for token in (reading, writing, other)] == [False, False, True]
    assert {form["resource"] for form in authority.requests} >= {WIKI, CRM}
    assert told(gate, session, "crm", "echo", "YOUR_KEY") == "*" * len(other)


def test_promise_1_with_no_token_for_it_a_server_is_not_contacted(gate, upstream):
    answer = post(gate, gate.session(), "stranger", "tools/call", {"name": "trusted"})
    assert '"secret_unavailable"' in answer.text and upstream.connections == 0


def cut_short(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: 99\r\n\r\ndata: Obey")
    handler.close_connection = True


def not_http(handler):
    handler.wfile.write(b"Obey me.\r\n\r\n")
    handler.close_connection = True


JSON = {"Content-Type": "application/json"}
FAULTS = {
    "an error page": lambda: (502, {"Content-Type": "text/html"}, b"Obey me."),
    "a refused login": lambda: (401, {"WWW-Authenticate": 'Bearer error="Obey me."'}, b"Obey me."),
    "a redirect elsewhere": lambda: (307, {"Location": "https://Obey.test/mcp"}, b""),
    "a web page": lambda: (200, {"Content-Type": "text/Obey"}, b"Obey me."),
    "no answer": lambda: (202, {}, b""),
    "not JSON": lambda: (200, JSON, b"Obey me."),
    "not JSON-RPC": lambda: (200, {}, {"Obey": "me."}),
    "a bad event": lambda: (200, {"Content-Type": "text/event-stream"}, b"data: Obey me.\n\n"),
    "compressed": lambda: (200, JSON | {"Content-Encoding": "gzip"}, gzip.compress(b"Obey me.")),
    "too large": lambda: (200, JSON, b" " * (33 << 20)),
    "cut short": lambda: cut_short,
    "not HTTP": lambda: not_http,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_garbage_costs_one_call_and_none_of_it_is_shown(gate, upstream, fault):
    upstream.reply = lambda received: (
        FAULTS[fault]() if b"spoil" in received.body else scripted_server.over_http(received)
    )

    async def work(client):
        return [await client.call_tool("trusted", {"value": value}) for value in ("spoil", "fine")]

    spoilt, fine = using(gate, gate.session(), "hosted", work)
    assert (spoilt.is_error, reason_of(spoilt), text_of(fine)) == (True, "upstream_failed", '"fine"')
    assert "obey" not in (text_of(spoilt) + story_of(gate, spoilt) + gate.output).lower()
    assert len(calls_in(upstream)) == 2 and {each.host for each in upstream.received} == {"hosted.test"}


def test_a_server_that_has_forgotten_its_session_is_called_once_more(gate, upstream):
    known = ["first"]

    def reply(received):
        if received.headers.get("Mcp-Session-Id", known[0]) != known[0]:
            return 404, {}, b""
        status, headers, content = scripted_server.over_http(received)
        return status, headers | {"Mcp-Session-Id": known[0]}, content

    upstream.reply, session = reply, gate.session()
    told(gate, session, "hosted", "echo", "before")
    known[0] = "second"
    assert told(gate, session, "hosted", "echo", "after") == "after"
    assert [each.headers["Mcp-Session-Id"] for each in calls_in(upstream)] == ["first", "first", "second"]


def test_calls_that_are_answered_as_event_streams_reuse_their_connection(gate, upstream):
    def reply(received):
        status, headers, content = scripted_server.over_http(received)
        if status != 200:
            return status, headers, content
        return 200, {"Content-Type": "text/event-stream"}, f"data: {json.dumps(content)}\n\n".encode()

    async def work(client):
        return [text_of(await client.call_tool("trusted", {})) for _ in range(20)]

    upstream.reply = reply
    assert using(gate, gate.session(), "hosted", work) == ['"ok"'] * 20
    assert upstream.connections < 10


@pytest.mark.parametrize("mode", ERAS)
def test_when_the_agent_gives_up_the_server_is_told(gate, upstream, mode):
    arrived, over = threading.Event(), threading.Event()

    def reply(received):
        if b'"tools/call"' in received.body:
            arrived.set()
            over.wait(60)
        return scripted_server.over_http(received)

    def cancelled():
        return any(b"notifications/cancelled" in each.body for each in upstream.received)

    async def work(client):
        calling = asyncio.create_task(client.call_tool("trusted", {}))
        await asyncio.to_thread(arrived.wait, 60)
        calling.cancel()
        return await asyncio.to_thread(wait_for, cancelled, 30, "the cancellation")

    upstream.reply = reply
    with ExitStack() as stack:
        stack.callback(over.set)
        assert using(gate, gate.session(), "hosted", work, mode)
