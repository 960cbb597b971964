"""`sluicegate stdio`, launched as a host would launch it."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters

from tests.support.agents import ERAS, PUPPET, PUPPET_TOOLS, PYTHON, gateway, reason_of, text_of
from tests.support.instance import SLUICEGATE, sluicegate

pytestmark = pytest.mark.system

RUN = f"{{mcp: {{command: [{PYTHON}, {PUPPET}], share: [{PUPPET}], tools: {PUPPET_TOOLS}}}}}"


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with gateway(tmp_path_factory.mktemp("gate"), f"{{version: 1, servers: {{reader: {RUN}, writer: {RUN}}}}}") as gate:
        yield gate


def launched(gate, server, mode):
    arguments = [*SLUICEGATE[1:], "stdio", server, "--state", str(gate.state.path)]
    return Client(StdioServerParameters(command=SLUICEGATE[0], args=arguments), mode=mode, cache=None)


def test_a_hosts_processes_share_one_session_across_a_restart_until_a_new_one_is_asked_for(gate):
    steps = []

    async def progress(done, total, message):
        steps.append(message)

    async def conversation():
        async with launched(gate, "reader", ERAS[0]) as reader, launched(gate, "writer", ERAS[1]) as writer:
            assert (reader.protocol_version, writer.protocol_version) == ("2026-07-28", "2025-11-25")
            listed = await reader.list_tools()
            assert not (await writer.call_tool("write", {})).is_error
            assert (
                text_of(await reader.call_tool("echo", {"do": "progress", "value": None}, None, progress)) == '"done"'
            )
            assert reason_of(await writer.call_tool("write", {})) == "session_tainted"

            gate.kill()
            for client in (reader, writer):
                down = await client.call_tool("trusted", {})
                assert down.is_error and "can't be reached" in text_of(down)
            gate.start()
            assert reason_of(await writer.call_tool("write", {})) == "session_tainted"
            assert await reader.list_tools() == listed

            assert gate.cli("stdio", "--new").returncode == 0
            ended = await reader.call_tool("echo", {})
            assert (ended.is_error, reason_of(ended)) == (True, "bad_token")
        async with launched(gate, "writer", ERAS[0]) as writer:
            assert not (await writer.call_tool("write", {})).is_error

    asyncio.run(conversation())
    assert steps == ["step 1", "step 2", "step 3"]


def test_a_given_token_names_the_session_and_a_bad_line_costs_only_itself(gate, tmp_path):
    request = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "write", "arguments": {}}}
    done = sluicegate(
        *("stdio", "writer", "--gateway", f"http://{gate.listeners['mcp']}/"),
        env={"SLUICEGATE_AGENT_TOKEN": f" {gate.session(tainted=True)['agent_token']}\n"},
        input=f"not JSON\n{json.dumps(request)}\r\n",
        cwd=tmp_path,
    )
    error, answer = map(json.loads, done.stdout.splitlines())
    assert error["error"]["code"] == -32700
    assert answer["result"]["_meta"]["sluicegate/refusal"]["reason"] == "session_tainted"


def test_a_kept_session_that_is_over_is_not_quietly_replaced(gate):
    session = gate.session(tainted=True)
    gate.admin("POST", f"/v1/sessions/{session['id']}/end")
    (gate.state.path / "stdio").mkdir(exist_ok=True)
    (gate.state.path / "stdio/desk.json").write_text(json.dumps(session))
    done = gate.cli("stdio", "writer", "--name", "Desk")
    assert (done.returncode, done.stdout) == (1, "") and "stdio --new --name desk" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "token", "said"),
    [
        (["writer", "--new"], None, "either SERVER or --new"),
        (["writer"], "${TOKEN}", "set, but to no token"),
        (["writer", "--gateway", "http://{closed}"], None, "SLUICEGATE_AGENT_TOKEN"),
        (["writer"], None, "sluicegate serve"),
    ],
)
def test_a_wrong_start_says_why_and_keeps_stdout_clean(tmp_path, closed, arguments, token, said):
    arguments = [each.format(closed=closed) for each in arguments]
    done = sluicegate("stdio", *arguments, "--state", tmp_path, env={"SLUICEGATE_AGENT_TOKEN": token} if token else {})
    assert done.returncode and done.stdout == "" and said in done.stderr
