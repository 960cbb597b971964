"""What Streamable HTTP asks of the gateway as a client: resuming, redirects, cookies, and a session's start and end."""

import asyncio
import json
import threading
from pathlib import Path

import pytest

from tests.support.agents import PUPPET_TOOLS, call, gateway, listening, post, reason_of, text_of, told, using
from tests.support.instance import free_port, wait_for
from tests.support.scripted_server import method_of, over_http

RESUMING_SERVER = Path(__file__).with_name("resuming_server.py")
KEY = "the-hosted-key-0123456789"
EVENTS = {"Content-Type": "text/event-stream"}
SESSION = {"Mcp-Session-Id": "one"}


@pytest.fixture(scope="module")
def port():
    with listening(RESUMING_SERVER, port := free_port()):
        yield port


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream, port):
    rules = f"""
    version: 1
    servers:
      resuming: {{mcp: {{url: "http://127.0.0.1:{port}/mcp", legacy: true, tools: {PUPPET_TOOLS}}}}}
      hosted: {{mcp: {{url: "https://hosted.test/mcp", secret: key, tools: {PUPPET_TOOLS}}}}}
      hasty: {{mcp: {{url: "https://hasty.test/mcp", deadline: 2, tools: {PUPPET_TOOLS}}}}}
      minted: {{mcp: {{url: "https://minted.test/mcp", secret: login, tools: {PUPPET_TOOLS}}}}}
      modern: {{mcp: {{url: "https://modern.test/mcp", tools: {PUPPET_TOOLS}}}}}
    secrets:
      key: {{placeholder: key-placeholder, value: {{env: HOSTED_KEY}}}}
      login:
        placeholder: login-placeholder
        oauth: {{token_url: "https://auth.test/token", client_id: me, client_secret: {{env: CLIENT_SECRET}}}}
    """
    env = {"HOSTED_KEY": KEY, "CLIENT_SECRET": "the-client-secret-0123456789"}
    with gateway(tmp_path_factory.mktemp("gate"), rules, upstream=shared_upstream, env=env) as gate:
        yield gate
    assert "Traceback" not in gate.output


def with_session(replies):
    """A server of the older era that keeps a session. `replies` answer in its place, by method."""

    def reply(received):
        if other := replies.get(method_of(received)):
            return other(received)
        status, headers, body = over_http(received)
        return status, headers | SESSION, body

    return reply


def sent(upstream, method):
    return [each for each in upstream.received if method_of(each) == method]


def events(*messages):
    return "".join(f"data: {json.dumps(each)}\n\n" for each in messages).encode()


def silence(handler):
    """Until the gateway hangs up."""
    handler.rfile.read(1)
    handler.close_connection = True


def test_a_call_outlasts_its_streams_and_runs_once(gate):
    steps = []

    async def progress(done, total, message):
        steps.append(done)

    result = using(gate, gate.session(), "resuming", lambda client: client.call_tool("trusted", {}, None, progress))
    assert (text_of(result), steps) == ("call 1", [1, 2, 3])


def test_a_request_on_the_sessions_own_stream_is_answered(gate):
    assert text_of(call(gate, gate.session(), "resuming", "echo")) == "pinged"


@pytest.mark.parametrize("status", [404, 405, 500, 200])
def test_a_call_whose_stream_cannot_be_resumed_is_not_repeated(gate, upstream, status):
    broken_off = b"id: 7\nretry: 1\ndata:\n\n"
    upstream.reply = with_session(
        {"tools/call": lambda _: (200, EVENTS, broken_off), "GET": lambda _: (status, {}, b"")}
    )
    result = call(gate, gate.session(), "hosted", "trusted")
    assert reason_of(result) == "upstream_failed" and "may have acted" in text_of(result)
    assert len(sent(upstream, "tools/call")) == 1
    assert "7" in [each.headers["Last-Event-ID"] for each in sent(upstream, "GET")]


@pytest.mark.parametrize("own_id", [str, lambda _: 999])
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"event: other\ndata: {}\n\n:\r\r"])
def test_an_answer_is_found_however_its_event_is_written(gate, upstream, own_id, start):
    def answer(received):
        lines = json.dumps(over_http(received)[2] | {"id": own_id(received.json["id"])}, indent=1).splitlines()
        return 200, EVENTS, start + "".join(f"data:{line}\r\n" for line in lines).encode() + b"\r\n"

    upstream.reply = with_session({"tools/call": answer})
    assert told(gate, gate.session(), "hosted", "echo", "Zoë") == "Zoë"


@pytest.mark.parametrize(
    ("status", "location", "followed"),
    [
        (307, "/mcp/", True),
        (308, "https://HOSTED.test:443/mcp/", True),
        (302, "/mcp/", False),
        (307, "/mcp", False),
        (307, "http://hosted.test/mcp/", False),
        (307, "https://hosted.test:8443/mcp/", False),
        (307, "//modern.test/mcp/", False),
        (307, "https://hosted.test@modern.test/mcp/", False),
        (307, "https://[", False),
    ],
)
def test_promise_5_a_redirect_is_followed_only_on_the_servers_own_origin(gate, upstream, status, location, followed):
    def redirect(received):
        return (status, {"Location": location}, b"") if received.target == "/mcp" else over_http(received)

    upstream.reply = lambda received: (redirect if method_of(received) == "tools/call" else over_http)(received)
    assert reason_of(call(gate, gate.session(), "hosted", "trusted")) == (None if followed else "upstream_failed")
    assert [each.target for each in upstream.received].count("/mcp/") == followed
    assert {(each.host, each.headers["Authorization"]) for each in upstream.received} == {
        ("hosted.test", f"Bearer {KEY}")
    }


def test_a_cookie_goes_back_in_its_own_session_alone(gate, upstream):
    def first(received):
        cookie = f"replica={len(sent(upstream, 'initialize'))}; Domain=hosted.test; Secure"
        return 200, {"Set-Cookie": cookie}, over_http(received)[2]

    upstream.reply = with_session({"initialize": first})
    for _ in range(2):
        assert told(gate, gate.session(), "hosted", "echo", "fine") == "fine"
    assert [each.headers["Cookie"] for each in sent(upstream, "initialize")] == [None, None]
    assert [each.headers["Cookie"] for each in sent(upstream, "tools/call")] == ["replica=1", "replica=2"]


@pytest.mark.parametrize(
    "answer", [(400, {}, b""), (401, {}, b""), (500, {}, b""), (202, {}, b""), (200, {}, {}), (200, EVENTS, b"")]
)
def test_a_server_that_stumbles_over_the_newer_handshake_gets_the_older(gate, upstream, answer):
    upstream.reply = with_session({"server/discover": lambda _: answer})
    assert told(gate, gate.session(), "hosted", "echo", "fine") == "fine"
    [start], [called] = sent(upstream, "initialize"), sent(upstream, "tools/call")
    assert (start.headers["MCP-Protocol-Version"], called.headers["MCP-Protocol-Version"]) == (None, "2025-06-18")


@pytest.mark.slow
def test_the_servers_session_ends_with_the_agents(gate, upstream):
    def ended():
        return [each for each in sent(upstream, "DELETE") if each.headers["Mcp-Session-Id"] == "mine"]

    upstream.reply = with_session({"initialize": lambda it: (200, {"Mcp-Session-Id": "mine"}, over_http(it)[2])})
    told(gate, session := gate.session(), "hosted", "echo", "fine")
    gate.admin("POST", f"/v1/sessions/{session['id']}/end")
    wait_for(ended, what="the end of the session")
    assert [each.headers["Authorization"] for each in ended()] == [f"Bearer {KEY}"]


@pytest.mark.slow
def test_a_call_that_is_still_dialling_is_not_sent_once_its_session_has_ended(gate, upstream, monkeypatch):
    session, answered, over = gate.session(), threading.Event(), threading.Event()
    upstream.reply = lambda received: (over_http(received)[0], {"Connection": "close"}, over_http(received)[2])
    told(gate, session, "hosted", "echo", "fine")
    shake_hands = upstream.finish_request

    def slowly(*connection):
        gate.admin("POST", f"/v1/sessions/{session['id']}/end")
        answered.wait(30)
        shake_hands(*connection)
        over.set()

    monkeypatch.setattr(upstream, "finish_request", slowly)
    answer = post(gate, session, "hosted", "tools/call", {"name": "write", "arguments": {}})
    answered.set()
    assert over.wait(30) and "upstream_failed" in answer.text
    assert [each.json["params"]["name"] for each in sent(upstream, "tools/call")] == ["trusted"]


@pytest.mark.slow
def test_a_call_past_its_deadline_is_cancelled(gate, upstream):
    upstream.reply = with_session({"tools/call": lambda _: silence})
    assert reason_of(call(gate, gate.session(), "hasty", "trusted")) == "too_slow"
    wait_for(lambda: sent(upstream, "notifications/cancelled"), what="the cancellation")
    [called], [cancelled] = sent(upstream, "tools/call"), sent(upstream, "notifications/cancelled")
    assert cancelled.json["params"]["requestId"] == called.json["id"]


def test_a_reply_that_the_server_never_takes_holds_up_no_result(gate, upstream):
    pings = [{"jsonrpc": "2.0", "id": number, "method": "ping"} for number in range(200)]
    called = {"tools/call": lambda received: (200, EVENTS, events(*pings, over_http(received)[2]))}
    upstream.reply = with_session(called | {None: lambda _: silence})
    assert told(gate, session := gate.session(), "hosted", "echo", "fine") == "fine"
    assert told(gate, session, "hosted", "echo", "again") == "again"


def test_each_of_many_open_calls_gets_its_reply(gate, upstream):
    replied = threading.Barrier(2 * 20, timeout=30)

    def called(received):
        def ping_first(handler):
            handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
            handler.wfile.write(events({"jsonrpc": "2.0", "id": received.json["id"], "method": "ping"}))
            replied.wait()
            handler.wfile.write(events(over_http(received)[2]))
            handler.close_connection = True

        return ping_first

    def take_reply(received):
        replied.wait()
        return 202, {}, b""

    async def work(client):
        return await asyncio.gather(*[client.call_tool("trusted", {}) for _ in range(20)])

    upstream.reply = with_session({"tools/call": called, None: take_reply})
    assert list(map(text_of, using(gate, gate.session(), "hosted", work))) == ['"ok"'] * 20


@pytest.mark.parametrize(
    "garbage",
    [(200, {"Content-Type": "text/html"}, b"<p>"), (200, EVENTS, b"data: junk\n\n"), (202, {}, b""), (200, {}, [])],
)
def test_the_session_outlasts_garbage(gate, upstream, garbage):
    upstream.reply, session = with_session({"tools/call": lambda _: garbage}), gate.session()
    assert reason_of(call(gate, session, "hosted", "trusted")) == "upstream_failed"
    upstream.reply = with_session({})
    assert text_of(call(gate, session, "hosted", "trusted")) == '"ok"'
    assert len(sent(upstream, "initialize")) == 1


@pytest.mark.parametrize("as_event", [False, True])
def test_an_answer_to_an_earlier_request_is_not_taken_for_this_ones(gate, upstream, as_event):
    def answer(received):
        earlier = over_http(received)[2] | {"id": received.json["id"] - 1}
        return (200, EVENTS, events(earlier)) if as_event else (200, {}, earlier)

    upstream.reply = with_session({"tools/call": answer})
    assert reason_of(call(gate, gate.session(), "hosted", "trusted")) == "upstream_failed"


@pytest.mark.parametrize("method", ["prompts/list", "resources/templates/list"])
def test_a_404_for_another_list_leaves_the_tools_working(gate, upstream, method):
    upstream.reply = with_session({})
    told(gate, gate.session(), "hasty", "echo", "pinned")
    upstream.reply = with_session({method: lambda _: (404, {}, b"")})
    assert told(gate, gate.session(), "hasty", "echo", "fine") == "fine"


def test_a_refused_token_is_named_though_the_refusal_breaks_off(gate, upstream):
    def refuse(handler):
        handler.wfile.write(b"HTTP/1.1 401 No\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{")
        handler.close_connection = True

    token = {"access_token": "the-same-token-0123456789", "token_type": "Bearer", "expires_in": 3600}
    server = with_session({"tools/call": lambda _: refuse})
    upstream.reply = lambda received: (200, {}, token) if received.host == "auth.test" else server(received)
    result = call(gate, gate.session(), "minted", "trusted")
    assert reason_of(result) == "upstream_failed" and "refused the gateway's key" in text_of(result)


def test_in_the_newer_era_a_call_is_cancelled_by_hanging_up(gate, upstream):
    arrived, left = threading.Event(), threading.Event()
    results = {
        "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
        "tools/list": {"tools": [{"name": "trusted", "inputSchema": {"type": "object"}}]},
    }

    def never(handler):
        arrived.set()
        silence(handler)
        left.set()

    def reply(received):
        if result := results.get(method_of(received)):
            envelope = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
            return 200, {}, {"jsonrpc": "2.0", "id": received.json["id"], "result": result | envelope}
        return never if received.host == "modern.test" else over_http(received)

    async def work(client):
        calling = asyncio.create_task(client.call_tool("trusted", {}))
        assert await asyncio.to_thread(arrived.wait, 30)
        calling.cancel()
        return await asyncio.to_thread(left.wait, 30)

    upstream.reply = reply
    assert using(gate, gate.session(), "modern", work)
    asked = [method_of(each) for each in upstream.received if each.host == "modern.test"]
    assert asked == ["server/discover", "tools/list", "tools/call"]
