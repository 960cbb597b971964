"""One instance with two parties: the bystander, whose small requests are timed, and the one who makes the load."""

import http.client
import json
import multiprocessing
import re
import socket
import ssl
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import dns.message
import dns.rrset

from sluicegate.stand_in import StandIn
from tests.support.agents import PUPPET, PYTHON, gateway
from tests.support.instance import Instance
from tests.support.scripted_server import over_http

BYSTANDER, LOADER = "127.0.0.1", "127.0.0.2"
PLACEHOLDER = "POSTMARK_PLACEHOLDER_FOR_THE_BENCH"
FORK = multiprocessing.get_context("fork")

_AUTHORS = {"items": "$.rows[*]", "trusted_when": {"$.name": {"in": ["abc"]}}}
_TOOLS = {
    "trusted": {"effect": "read_only", "output": "trusted"},
    "echo": {"effect": "read_only", "output": _AUTHORS},
    "send": {"effect": "external_egress", "targets": ["$.to[*]"], "ungated": ["corp.example"]},
}


@dataclass
class Stage:
    gate: Instance
    folder: Path
    web_port: int

    def post(self, session: dict, server: str, body: bytes, connection=None) -> bytes:
        """One request to the gateway, and the body of its answer."""
        connection = connection or http.client.HTTPConnection(*self.gate.address("mcp"), timeout=600)
        headers = {
            "Authorization": f"Bearer {session['agent_token']}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": "2025-11-25",
        }
        connection.request("POST", f"/mcp/{server}", body, headers)
        return connection.getresponse().read()

    def tunnel(self, source: str, host: str, port: int = 443) -> http.client.HTTPSConnection:
        tls = ssl.create_default_context(cafile=self.gate.ca)
        connection = http.client.HTTPSConnection(
            *self.gate.address(), source_address=(source, 0), timeout=600, context=tls
        )
        connection.set_tunnel(host, port)
        return connection

    def peak_mb(self) -> int:
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.gate.process.pid}/status").read_text())[1]) >> 10


def call_of(tool: str, arguments: dict) -> bytes:
    params = {"name": tool, "arguments": arguments}
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()


def rules(folder: Path, web_port: int, mcp_port: int, *, image: bool = False, check_text: bool = False) -> dict:
    sandboxed = {"command": [PYTHON, str(PUPPET)], "share": [str(PUPPET), str(folder / "files")], "legacy": True}
    servers = {
        "bystander": {"addresses": [BYSTANDER], "may_reach": ["web"]},
        "loader": {"addresses": [LOADER], "may_reach": ["web", "postmark"]},
        "bystanders-tools": {"mcp": sandboxed | {"tools": _TOOLS}},
        "sandboxed": {"mcp": sandboxed | {"tools": _TOOLS, "max_processes": 10_000}},
        "listing": {"mcp": sandboxed | {"env": {"PUPPET_MORE": str(folder / "files/tools")}}},
        "hosted": {"mcp": {"url": f"http://127.0.0.1:{mcp_port}/mcp", "legacy": True, "tools": _TOOLS}},
    }
    if image:
        servers["image"] = {"image": "puppet:1", "mcp": {"legacy": True, "tools": _TOOLS, "max_processes": 10_000}}
    web = {"hosts": [f"*.web.test:{web_port}"], "networks": ["127.0.0.1/32"], "routes": [{"effect": "read_only"}]}
    recipients = {"allow": ["corp.example"], "ungated": ["corp.example"]}
    return {
        "version": 1,
        "sessions": {"check_text": check_text},
        "servers": servers,
        "destinations": {"web": web, "postmark": {"preset": "postmark", "secret": "key", "recipients": recipients}},
        "secrets": {"key": {"placeholder": PLACEHOLDER, "value": {"env": "KEY"}}},
    }


@contextmanager
def _forked(work):
    """Each party has a process of its own, so that none waits for another's GIL."""
    process = FORK.Process(target=work, daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def _resolve(resolver: socket.socket) -> None:
    """It never answers for a name with "silent" in it. Every other name is at 127.0.0.1."""
    while True:
        data, client = resolver.recvfrom(512)
        answer = dns.message.make_response(query := dns.message.from_wire(data))
        question = query.question[0]
        if question.rdtype == dns.rdatatype.A:
            answer.answer.append(dns.rrset.from_text(question.name, 1, "IN", "A", "127.0.0.1"))
        if "silent" not in str(question.name):
            resolver.sendto(answer.to_wire(), client)


def _as_server(received):
    """The puppet over HTTP. It writes a line that it is told to print as it is."""
    status, headers, content = over_http(received)
    if isinstance(content, str):
        return status, {"Content-Type": "text/event-stream"}, b"data: %b\n\n" % content.encode("latin-1")
    return status, headers, content


@contextmanager
def staged(folder: Path, *, machine=None, check_text: bool = False):
    """It has to be entered in a network namespace of the benchmark's own, whose port 53 it takes."""
    (folder / "files").mkdir()
    (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    with_resolver = 'mount --bind "$0" /etc/resolv.conf && exec "$@"'
    with ExitStack() as stack:
        resolver = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        resolver.bind(("127.0.0.1", 53))
        web, mail, hosted = StandIn(folder / "ca"), StandIn(folder / "ca"), StandIn(folder / "ca", tls=False)
        hosted.reply = _as_server
        stack.enter_context(_forked(lambda: _resolve(resolver)))
        for server in (web, mail, hosted):
            stack.callback(server.server_close)
            stack.enter_context(_forked(server.serve_forever))
        text = json.dumps(rules(folder, web.port, hosted.port, image=bool(machine), check_text=check_text))
        gate = gateway(
            folder / "gate",
            text,
            flags=["--upstream-ca", web.ca, "--connect-to", f"api.postmarkapp.com:443:127.0.0.1:{mail.port}"],
            env={"KEY": "7f0c1d9e-real-token-5b2a", **(machine.env if machine else {})},
            prefix=["unshare", "--mount", "sh", "-c", with_resolver, folder / "resolv.conf"],
        )
        yield Stage(stack.enter_context(gate), folder, web.port)
