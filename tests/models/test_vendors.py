"""An agent's own calls to its model, with the vendors' SDKs and a real proxy."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from sluicegate.policy.load.problems import BadRules
from tests.support.instance import Instance, assert_refused
from tests.support.rules import policy_of

VENDORS = ("anthropic", "openai", "gemini")
KEYS = {name: f"made-up-{name}-7Hq2Zx71LmNw90" for name in VENDORS}
RULES = {
    "version": 1,
    "servers": {"agent": {"addresses": ["127.0.0.1"], "may_reach": VENDORS}},
    "destinations": {name: {"preset": name, "secret": name} for name in VENDORS},
    "secrets": {name: {"placeholder": f"{name}-model-placeholder", "value": {"env": name}} for name in VENDORS},
}
USE = {"url": "https://outside.example/", "type": "url"}
ANSWER = {
    "content": [{"type": "text", "text": "a"}, {"type": "tool_use", "id": "t", "name": "f", "input": USE}],
    "output": [
        {"type": "reasoning", "id": "r", "summary": []},
        {
            "type": "message",
            "id": "m",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "a", "annotations": []}],
        },
        {"type": "function_call", "call_id": "t", "name": "f", "arguments": json.dumps(USE)},
    ],
    "choices": [{"message": {"role": "assistant", "content": None, "tool_calls": [{"id": "t", "type": "function"}]}}],
    "candidates": [{"content": {"role": "model", "parts": [{"functionCall": {"name": "f", "args": USE}}]}}],
    "data": [{"embedding": [1.0]}],
}
EVENT = {"type": "message_stop", "candidates": [{"content": {"parts": [{"text": "message_stop"}]}}]}
MESSAGES = "https://api.anthropic.com/v1/messages"
RESPONSES, CHAT = "https://api.openai.com/v1/responses", "https://api.openai.com/v1/chat/completions"
GENERATE = "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent"
LOGIN = {"x-api-key": "anthropic-model-placeholder"}


def answer(received):
    if b'"stream":true' not in received.body and "alt=sse" not in received.target:
        return 200, {"Content-Type": "application/json"}, json.dumps(ANSWER).encode()
    name = "event: message_stop\n" if "messages" in received.target else ""
    return 200, {"Content-Type": "text/event-stream"}, f"{name}data: {json.dumps(EVENT)}\n\n".encode() * 2


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with Instance(tmp_path_factory.mktemp("models"), json.dumps(RULES), upstream=shared_upstream, env=KEYS) as running:
        yield running


def post(client, url, body):
    vendor = {"api.anthropic.com": "anthropic", "api.openai.com": "openai"}.get(url.split("/")[2], "gemini")
    return client.post(url, json=body, headers={"Authorization": f"Bearer {vendor}-model-placeholder"})


def turn(*blocks):
    return {"model": "m", "messages": [{"role": "assistant", "content": blocks}]}


@pytest.mark.system
def test_a_tainted_session_may_ask_its_model_but_not_have_the_vendor_reach_out(gate, upstream):
    upstream.reply = answer
    env = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(Path(__file__).parents[2] / ".tools/models"),
        "HTTPS_PROXY": gate.proxy_url(),
        "SSL_CERT_FILE": str(gate.ca),
        "SESSION": gate.session(tainted=True)["token"],
    }
    done = subprocess.run(
        [sys.executable, "-S", Path(__file__).with_name("sdk_calls.py")], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    outcomes = json.loads(done.stdout)
    wanted = {"loop": ["message_stop"] * 2, "read": "answered", "out": "refused"}
    found = {name: "refused" if "(session_tainted)" in str(each) else each for name, each in outcomes.items()}
    assert found == {name: wanted[name.partition(":")[0]] for name in outcomes}
    assert len(upstream.received) == sum({"loop": 2, "read": 1, "out": 0}[name.partition(":")[0]] for name in outcomes)
    for received in upstream.received:
        assert sum(key in str(received.headers) for key in KEYS.values()) == 1
        assert "placeholder" not in str(received.headers)


def test_only_the_vendors_own_tools_taint(gate, upstream):
    session = gate.session()
    client, body = gate.client(session), {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
    assert client.post(MESSAGES, json=body, headers=LOGIN).ok
    assert not gate.show(session)["tainted"] and not gate.show(session)["private"]
    searching = body | {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}
    assert client.post(MESSAGES, json=searching, headers=LOGIN).ok
    assert gate.show(session)["tainted"]
    upstream.reset()
    assert_refused(client.post(MESSAGES, json=searching, headers=LOGIN), "session_tainted", upstream)
    assert_refused(client.post(MESSAGES, json=body, headers={"x-api-key": "another"}), "foreign_credential", upstream)
    assert client.post(MESSAGES, json=body, headers=LOGIN).ok


@pytest.mark.parametrize("kind", ["web_fetch_tool_result", "mcp_tool_result"])
def test_an_earlier_result_of_the_vendors_tool_cannot_name_a_url_to_fetch(gate, upstream, kind):
    def ask(source):
        page = {"type": "web_fetch_result", "url": USE["url"], "content": {"type": "document", "source": source}}
        content = page if kind == "web_fetch_tool_result" else [{"type": "image", "source": source}]
        turn = {"role": "assistant", "content": [{"type": kind, "tool_use_id": "t", "content": content}]}
        return client.post(MESSAGES, json={"model": "m", "messages": [turn]}, headers=LOGIN)

    client = gate.client(gate.session(tainted=True))
    assert_refused(ask(USE), "session_tainted", upstream)
    assert ask({"type": "base64", "media_type": "application/pdf", "data": "AAAA"}).ok


@pytest.mark.parametrize(
    ("url", "body"),
    [
        (f"{GENERATE}?cachedContent=cachedContents/a", {}),
        (f"{GENERATE}?alt=sse&tools.googleSearch=", None),
        (f"{GENERATE}?$ct=application/json%2Bprotobuf", [None, None, None, None, [[None, None, None, []]]]),
        (GENERATE, {"tools": [], "Tools": [{"googleSearch": {}}]}),
        (f"{MESSAGES}?container=a", {}),
        (f"{CHAT}?web_search_options=", {}),
        (RESPONSES, {"input": [{"content": [{"type": "input_image", "image_url": USE["url"]}]}, {"summary": []}]}),
        (RESPONSES, {"input": [{"role": "user", "content": [{"file_data": "//outside.example/"}]}]}),
        (RESPONSES, {"input": "Hello", "tools": [{"type": "web_search"}]}),
    ],
)
def test_what_the_preset_does_not_know_meets_the_gate(gate, upstream, url, body):
    assert_refused(post(gate.client(gate.session(tainted=True)), url, body), "session_tainted", upstream)


@pytest.mark.parametrize(
    ("url", "body"),
    [
        (MESSAGES, turn({"type": "tool_use", "id": "t", "name": "run", "input": {"-a": 1, "-A": 2}})),
        (MESSAGES, turn({"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}})),
        (MESSAGES, turn({"type": "compaction", "content": "a", "tool_changes": None}) | {"container": None}),
        (GENERATE, {"contents": [{"parts": [{"functionResponse": {"response": {"no_proxy": 1, "NO_PROXY": 1}}}]}]}),
        (f"{GENERATE}?%24alt=json%3Benum-encoding%3Dint", {"tools": [{"computerUse": {}}]}),
        (CHAT, {"model": "m", "web_search_options": None}),
        (RESPONSES, {"input": [{"type": "compaction", "encrypted_content": "a", "created_by": "b"}]}),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "function", "name": "f"}]}]}),
    ],
)
def test_an_ordinary_call_passes_in_a_tainted_session(gate, upstream, url, body):
    assert post(gate.client(gate.session(tainted=True)), url, body).ok
    assert [json.loads(each.body) for each in upstream.received] == [json.loads(json.dumps(body))]


def test_a_vendors_tool_cannot_be_stored_for_a_later_call(gate, upstream):
    client, search = gate.client(gate.session()), [{"type": "web_search"}]
    stored = {"input": [{"type": "additional_tools", "role": "developer", "tools": search}]}
    assert_refused(post(client, RESPONSES, stored), "argument_not_allowed", upstream)
    assert post(client, RESPONSES, {"input": [{"role": "user", "content": "[]"}], "tools": search}).ok


def test_a_reply_is_passed_on_event_by_event(gate, upstream):
    first_was_read = threading.Event()

    def stream(handler):
        handler.wfile.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\ndata: 1\n\n"
        )
        handler.wfile.flush()
        handler.wfile.write(b"data: 2\n\n" if first_was_read.wait(30) else b"data: held back\n\n")
        handler.close_connection = True

    upstream.reply = lambda _: stream
    events = gate.client().post(MESSAGES, json={"model": "m"}, headers=LOGIN, stream=True).iter_lines(chunk_size=None)
    assert next(events) == b"data: 1"
    first_was_read.set()
    assert [line for line in events if line] == [b"data: 2"]


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("{fits: 7}", "isn't a shape"),
        ("{fits: {a: '('}}", "isn't an RE2 pattern"),
        ("{fits: any, max: 1}", "stands alone"),
    ],
)
def test_a_bad_shape_is_named(condition, cause):
    with pytest.raises(BadRules, match=cause):
        policy_of(f"version: 1\nhost_tools: {{a: {{require: {{$: {condition}}}}}}}")
