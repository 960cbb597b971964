"""The official client, as an agent would use it."""

import asyncio
import json
import os
import socket
import ssl
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.instance import Instance, wait_for

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools" / "gateway"
NODE = ROOT / ".tools" / "node"
PYTHON = os.path.realpath(sys.executable)
PUPPET = Path(__file__).with_name("scripted_server.py")
SPECIMEN = Path(__file__).with_name("sdk_server.py")
ERAS = ["auto", "legacy"]
PUPPET_TOOLS = """{
          echo: {effect: read_only, output: untrusted, private: false},
          trusted: {effect: read_only, output: trusted, private: false},
          write: {effect: internal_write, output: trusted, private: false}}"""
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def gateway(folder, rules, *, flags=(), **options):
    return Instance(folder, rules, flags=["--mcp", "127.0.0.1:0", *flags], **options)


@contextmanager
def listening(program, port, *flags):
    """Runs a test server until the block ends."""

    def answers():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, "-W", "ignore", program, *flags, str(port)]) as process:
        try:
            wait_for(answers, what=f"{program.name} to listen")
            yield process
        finally:
            process.kill()


def url_of(gate, server):
    return f"http://{gate.listeners['mcp']}/mcp/{server}"


@asynccontextmanager
async def agent(gate, session, server, mode="auto", **options):
    headers = {"Authorization": f"Bearer {session['agent_token']}"}
    async with httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False, verify=_NO_TLS) as http:
        transport = streamable_http_client(url_of(gate, server), http_client=http, max_sse_event_size=None)
        async with Client(transport, mode=mode, cache=None, **options) as client:
            yield client


def using(gate, session, server, work, mode="auto", **options):
    """Runs `work(client)` on a new connection."""

    async def run():
        async with agent(gate, session, server, mode, **options) as client:
            return await work(client)

    try:
        return asyncio.run(run())
    except ExceptionGroup as group:
        error = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from None


def call(gate, session, server, tool, arguments=None, mode="auto"):
    return using(gate, session, server, lambda client: client.call_tool(tool, arguments or {}), mode)


def told(gate, session, server, do, value=None, tool="trusted"):
    """What the puppet answered."""
    result = call(gate, session, server, tool, {"do": do, "value": value})
    assert not result.is_error, text_of(result)
    return json.loads(result.content[0].text)


def text_of(result):
    return "".join(block.text for block in result.content)


def reason_of(result):
    return (result.meta or {}).get("sluicegate/refusal", {}).get("reason")


def post(gate, session, server, method, params=None, headers=None, content=None, timeout=120):
    """One request of the older era, as bytes on the wire."""
    headers = {
        "Authorization": f"Bearer {session['agent_token']}",
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
        "MCP-Protocol-Version": "2025-11-25",
        **(headers or {}),
    }
    content = content or json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}})
    url = url_of(gate, server)
    return httpx2.post(url, content=content, headers=headers, timeout=timeout, trust_env=False, verify=_NO_TLS)


def message_in(response):
    return json.loads(response.text.rpartition("data: ")[2])


def reasons(gate, server):
    """Those of the server's refusals, oldest first."""
    return [row["reason"] for row in gate.admin("GET", "/v1/log", params={"server": server, "verdict": "deny"})]


def story_of(gate, result):
    decision = result.meta["sluicegate/refusal"]["decision"]
    return json.dumps(gate.admin("GET", f"/v1/log/{decision}"))
