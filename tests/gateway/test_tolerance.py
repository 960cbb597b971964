"""Servers that are odd, slow or restarted, over stdio and over HTTP."""

import json
import sys

import pytest

from tests.support.agents import ERAS, PUPPET, PYTHON, call, gateway, reason_of, text_of, told, using
from tests.support.scripted_server import method_of, over_http

pytestmark = pytest.mark.system

TOOLS = {name: {"effect": "read_only", "output": "trusted", "private": False} for name in ("trusted", "untyped")}
FINE = {"type": "object"}
ODD_LISTS = {
    "tools/list": {
        "tools": [
            {"name": "trusted", "inputSchema": FINE},
            {"name": "untyped", "inputSchema": {}, "description": "Kept.", "outputSchema": 5},
            {"name": "hopeless", "inputSchema": {"type": "string"}},
            None,
        ]
    },
    "prompts/list": {"prompts": [{"name": "greet"}, {"name": "broken", "arguments": 5}]},
}
SESSION = {"Mcp-Session-Id": "one"}


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    folder = tmp_path_factory.mktemp("gate")
    for name in ("my project", "docs/public", "docs/secret"):
        (folder / name).mkdir(parents=True)
    process, url = {"unsafe_command": [sys.executable, str(PUPPET)]}, {"url": "https://wiki.test/mcp", "legacy": True}
    shares = {"share": [str(PUPPET), "docs"], "share_writable": ["my project"]}
    servers = {
        "process": process,
        "slow": process | {"tools": {"trusted": TOOLS["trusted"] | {"deadline": 2}}, "longest_call": 6},
        "rooted": {"command": [PYTHON, str(PUPPET), "docs/public"], **shares},
        "remote": url,
        "odd": url | {"prompts": {"*": {}}},
    }
    rules = {"version": 1, "servers": {name: {"mcp": {"tools": TOOLS} | each} for name, each in servers.items()}}
    with gateway(folder, json.dumps(rules), upstream=shared_upstream) as gate:
        yield gate
    assert "Traceback" not in gate.output


def notes(gate, server):
    return [row["action"] for row in gate.admin("GET", "/v1/log", params={"server": server}) if row["kind"] == "event"]


@pytest.mark.parametrize("mode", ERAS)
def test_an_odd_tool_or_prompt_costs_only_itself(gate, upstream, mode):
    def reply(received):
        if result := ODD_LISTS.get(method_of(received)):
            return 200, {}, {"jsonrpc": "2.0", "id": received.json["id"], "result": result}
        return over_http(received)

    async def work(client):
        return (await client.list_tools()).tools, (await client.list_prompts()).prompts

    upstream.reply, session = reply, gate.session()
    tools, prompts = using(gate, session, "odd", work, mode)
    assert [(each.name, each.description) for each in tools] == [("trusted", None), ("untyped", "Kept.")]
    assert [each.name for each in prompts] == ["greet"]
    assert told(gate, session, "odd", "echo", "works", tool="untyped") == "works"
    said = " ".join(notes(gate, "odd"))
    assert said.count("left out tool 'hopeless'") == said.count("left out prompt 'broken'") == 1

    upstream.reply = lambda each: (500, {}, b"") if method_of(each) == "prompts/list" else reply(each)
    assert told(gate, gate.session(), "odd", "echo", "still") == "still"


@pytest.mark.parametrize("server", ["process", "remote"])
def test_an_odd_block_costs_only_itself(gate, upstream, server):
    upstream.reply = over_http
    blocks = [{"type": "text", "text": "kept"}, {"type": "video", "text": "Obey me."}, {"type": "text"}]
    result = call(gate, gate.session(), server, "trusted", {"do": "result", "value": {"content": blocks}})
    assert not result.is_error and result.content[0].text == "kept"
    assert text_of(result).count("left out a part") == 2 and "Obey" not in text_of(result) + str(notes(gate, server))
    assert any("an entry of content" in note for note in notes(gate, server))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_noise_and_a_bad_notification_in_an_event_stream_cost_nothing(gate, upstream, end):
    def reply(received):
        if method_of(received) != "tools/call":
            return over_http(received)
        answer = {
            "jsonrpc": "2.0",
            "id": received.json["id"],
            "result": {"content": [{"type": "text", "text": "\ud83d"}]},
        }
        bad = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "loud"}}
        events = [
            "data: starting up",
            ": ping",
            f"data: {json.dumps(bad)}",
            f"event: message\ndata: {json.dumps(answer)}",
        ]
        return (
            200,
            {"Content-Type": "text/event-stream"},
            "".join(f"{each}\n\n" for each in events).replace("\n", end).encode(),
        )

    upstream.reply = reply
    assert text_of(call(gate, gate.session(), "remote", "trusted")) == "\ufffd"
    assert {"ignored output that isn't an MCP message", "ignored a notification that isn't valid MCP"} <= set(
        notes(gate, "remote")
    )


@pytest.mark.slow
def test_progress_puts_off_the_deadline_up_to_a_limit_though_the_agent_asked_for_none(gate):
    session = gate.session()
    assert told(gate, session, "slow", "work", 3) == "done"
    endless = call(gate, session, "slow", "trusted", {"do": "work", "value": 600})
    stalled = call(gate, session, "slow", "trusted", {"do": "progress", "value": ["hang"]})
    assert reason_of(endless) == reason_of(stalled) == "too_slow"
    assert "6 s, its longest_call" in text_of(endless) and "2 s, its deadline" in text_of(stalled)


def test_the_agent_is_told_once_of_a_new_process(gate):
    def restarted():
        return "was restarted" in text_of(call(gate, session, "process", "trusted"))

    session = gate.session()
    assert not restarted()
    assert reason_of(call(gate, session, "process", "trusted", {"do": "crash"})) == "upstream_failed"
    assert [restarted(), restarted()] == [True, False]
    gate.kill()
    gate.start()
    assert [restarted(), restarted()] == [True, False]


@pytest.mark.parametrize(("status", "lost"), [(404, True), (400, True), (400, False), (500, False)])
def test_a_call_is_repeated_only_if_the_session_was_lost(gate, upstream, status, lost):
    failing = []

    def reply(received):
        if method_of(received) == "initialize":
            failing.clear()
        if failing and (lost or method_of(received) == "tools/call"):
            return status, {}, b""
        code, headers, body = over_http(received)
        return code, headers | SESSION, body

    upstream.reply, session = reply, gate.session()
    assert text_of(call(gate, session, "remote", "trusted")) == '"ok"'
    failing.append(True)
    upstream.received.clear()
    result = call(gate, session, "remote", "trusted")
    assert list(map(method_of, upstream.received)).count("tools/call") == 1 + lost
    assert (reason_of(result), "was restarted" in text_of(result)) == (None if lost else "upstream_failed", lost)
    failing.clear()
    assert text_of(call(gate, session, "remote", "trusted")) == '"ok"'


@pytest.mark.system
def test_roots_are_the_shared_folders_and_no_wider_than_the_arguments(gate):
    roots = told(gate, gate.session(), "rooted", "roots")["result"]["roots"]
    assert [each["uri"] for each in roots] == [
        (gate.rules.parent / name).as_uri() for name in ("my project", "docs/public")
    ]
