"""Calls at the gateway share the session of the conversation whose hook announced them."""

import json
import subprocess
import uuid

import pytest

from tests.hooks.host import RULES, Conversation, hook_token
from tests.support.agents import ERAS, PUPPET, PUPPET_TOOLS, PYTHON, gateway, reason_of, using

pytestmark = pytest.mark.system

SERVERS = f"""
hooks: {{on_error: allow}}
servers:
  my.puppet:
    may_reach: [web]
    mcp: {{command: [{PYTHON}, {PUPPET}], share: [{PUPPET}], tools: {PUPPET_TOOLS}}}
destinations:
  web: {{hosts: [news.example], routes: [{{methods: [GET], effect: read_only}}]}}
"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with gateway(tmp_path_factory.mktemp("gate"), RULES + SERVERS, upstream=shared_upstream) as running:
        yield running


def announce(talk, tool):
    use = f"toolu_{uuid.uuid4().hex}"
    assert talk.before(f"mcp__sluicegate-my_puppet__{tool}", tool_use_id=use) is None
    return use


def send(gate, tool, *uses, arguments=None, mode="auto"):
    """One call for each id, on one connection. Returns each refusal's reason, or None."""

    async def work(client):
        metas = [None if use is None else {"claudecode/toolUseId": use} for use in uses]
        return [reason_of(await client.call_tool(tool, arguments or {}, meta=meta)) for meta in metas]

    return using(gate, {"agent_token": hook_token(gate)}, "my.puppet", work, mode)


@pytest.mark.parametrize("mode", ERAS)
def test_one_connection_serves_each_conversation_by_its_own_labels(gate, mode):
    clean, tainted = Conversation(gate), Conversation(gate)
    tainted.fetch()
    uses = announce(tainted, "write"), announce(clean, "write"), "toolu_unknown", None, ["a list"]
    assert send(gate, "write", *uses, mode=mode) == ["session_tainted", None, *["no_session"] * 3]


def test_an_id_ends_with_its_call_and_never_moves_to_another_conversation(gate):
    talk, other = Conversation(gate), Conversation(gate)
    talk.fetch()
    use, tool = announce(talk, "write"), "mcp__sluicegate-my_puppet__write"
    assert "(ambiguous_request)" in other.before(tool, tool_use_id=use)
    other.after(tool, tool_use_id=use)
    assert not other.gated
    assert send(gate, "write", use) == ["session_tainted"]
    talk.after(tool, tool_use_id=use)
    assert send(gate, "write", use) == ["no_session"]


def test_a_direct_namesake_of_a_fronted_server_is_a_host_tool(gate):
    assert "(tool_not_allowed)" in Conversation(gate).before("mcp__my_puppet__write", tool_use_id="toolu_1")
    assert send(gate, "write", "toolu_1") == ["no_session"]


def test_the_printed_mcp_config_opens_the_gateway(gate):
    server = json.loads(gate.cli("hook", "settings").stdout)["mcpServers"]["sluicegate-my_puppet"]
    assert server["url"] == f"http://{gate.listeners['mcp']}/mcp/my.puppet"
    headers = json.loads(subprocess.check_output(server["headersHelper"], shell=True))
    assert headers == {"Authorization": f"Bearer {hook_token(gate)}"}


def test_taint_from_the_gateway_and_the_proxy_reaches_the_hook_even_when_the_instance_dies(gate, upstream):
    by_tool, by_wire, clean = Conversation(gate), Conversation(gate), Conversation(gate)
    assert send(gate, "echo", announce(by_tool, "echo")) == [None]
    fetch = {"do": "get", "value": "https://news.example/"}
    assert send(gate, "trusted", announce(by_wire, "trusted"), arguments=fetch) == [None]
    assert len(upstream.received) == 1
    gate.kill()
    for talk in (by_tool, by_wire, clean):
        talk.program = True
    assert (by_tool.gated, by_wire.gated, clean.gated) == (True, True, False)
    gate.start()
    assert (by_tool.gated, by_wire.gated, clean.gated) == (True, True, False)
