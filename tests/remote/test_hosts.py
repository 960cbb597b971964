"""An agent's host on another machine: `stdio` and `hook`."""

import asyncio
import json
import os
import ssl
import subprocess

import httpx2
import pytest
from mcp import Client, StdioServerParameters

from tests.remote.site import printed, run
from tests.support.agents import reason_of
from tests.support.instance import SLUICEGATE

pytestmark = pytest.mark.system


def test_stdio_shares_one_session_between_working_folders(site, laptop):
    host = site.tokens["host"]

    def launched(folder, *flags):
        arguments = [*SLUICEGATE[1:], "stdio", "puppet", *map(str, flags)]
        env = os.environ | ({} if "--state" in flags else {"SLUICEGATE_TOKEN": host})
        return Client(StdioServerParameters(command=SLUICEGATE[0], args=arguments, env=env, cwd=folder), cache=None)

    async def conversation():
        async with (
            launched(laptop / "project", "--owner", "Cy") as reader,
            launched(laptop / "home") as writer,
            launched(laptop / "project", *site.here) as beside_the_instance,
        ):
            assert not (await writer.call_tool("write", {})).is_error
            assert not (await reader.call_tool("echo", {})).is_error
            assert reason_of(await writer.call_tool("write", {})) == "approval_required"
            assert not (await beside_the_instance.call_tool("write", {})).is_error

    asyncio.run(conversation())
    wrong_name = ["--gateway", f"https://{site.gate.listeners['mcp']}"]
    assert "isn't trusted" in run("stdio", "puppet", *wrong_name, token=host, code=1).stderr
    run("stdio", "--new", token=host)
    (session,) = printed("session", "list", "--owner", "Cy", *site.here)
    assert (session["made_by"], session["state"]) == ("the-host (token)", "ended")


def test_the_hook_asks_the_instance_and_hands_in_what_it_saw_during_an_outage(site, laptop):
    token = ["--token-file", site.gate.state.path / "hook.token"]
    settings = json.loads(run("hook", "settings", "--owner", "Di é&", *token).stdout)
    server = settings["mcpServers"]["sluicegate-puppet"]
    assert server["url"] == f"{site.url('mcp')}/mcp/puppet"
    assert (
        json.loads(run("hook", "settings", *site.here).stdout)["mcpServers"]["sluicegate-puppet"]["url"]
        == server["url"]
    )
    assert "sgh_" in subprocess.check_output(server["headersHelper"], shell=True, text=True)

    def hook(name, command=settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"], **fields):
        event = {"hook_event_name": name, "session_id": "far-1", "tool_name": "Bash", **fields}
        return subprocess.run(
            command, shell=True, input=json.dumps(event), capture_output=True, text=True, check=True
        ).stdout

    assert hook("SessionStart", source="startup") == hook("PreToolUse") == "{}\n"
    local = json.loads(run("hook", "settings", *site.here).stdout)["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    assert hook("PreToolUse", local) == "{}\n"

    # An idle TLS connection doesn't hold the stop up.
    with httpx2.Client(verify=ssl.create_default_context(cafile=site.ca), trust_env=False) as idle:
        assert idle.get(f"{site.url()}/healthz").is_success
        assert site.gate.stop() == 0 and "timeout graceful shutdown" not in site.gate.output
    assert "isn't running" in hook("PreToolUse")
    hook("PostToolUse", tool_name="WebFetch")
    site.gate.start()
    assert "session_tainted" in hook("PreToolUse")
    (session,) = printed("session", "list", "--owner", "Di é&", *site.here)
    assert session["tainted"] and "another machine" in session["sources"][0]["what"]

    assert "--url needs a token" in run("hook", code=2).stderr
    assert "own folder" in run("hook", "settings", "--url", site.url(), *token, *site.here, code=1).stderr
