"""Runs the MCP conformance suite on one server, direct and through the gateway. Run: python -m bench.conformance

It exits with 1 unless docs/design/measurements.md names exactly the scenarios that the gateway loses.
"""

import json
import re
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ruamel.yaml import YAML

from tests.support import sdk_server
from tests.support.agents import NODE, SPECIMEN, TOOLS, gateway, listening
from tests.support.instance import free_port

ROOT = Path(__file__).resolve().parents[1]
SUITE = TOOLS / "node" / "node_modules" / "@modelcontextprotocol" / "conformance"
REVISIONS = ("2025-11-25", "2026-07-28")
REQUEST_LINE = re.compile(rb"\A[A-Z]+ \S+ HTTP/1\.1\r\n")


@contextmanager
def logging_in(address: tuple[str, int], agent_token: str) -> Iterator[int]:
    """The suite can't be given a header, so this relay adds the agent's token to each request, and nothing else."""
    header = f"Authorization: Bearer {agent_token}\r\n".encode()

    def pour(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while chunk := source.recv(65536):
                sink.sendall(REQUEST_LINE.sub(lambda line: line[0] + header, chunk))
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(address) as onward:
                threading.Thread(target=pour, args=(onward, self.request), daemon=True).start()
                pour(self.request, onward)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield relay.server_address[1]
        finally:
            relay.shutdown()


def failures(url: str, revision: str) -> dict[str, list[str]]:
    """For each scenario that the revision requires of a server, the checks that failed."""
    required = YAML(typ="safe").load(SUITE / "requirements" / f"{revision}.yaml")["server"]
    with tempfile.TemporaryDirectory() as folder:
        command = [NODE / "bin" / "node", SUITE / "dist" / "index.js", "server", "--url", url]
        subprocess.run([*command, "--requirements", revision, "-o", folder], capture_output=True, check=False)
        found = {}
        for scenario in required:
            [report] = Path(folder).glob(f"server-{scenario}-20??-*/checks.json")
            checks = [check for check in json.loads(report.read_text()) if check["status"] == "FAILURE"]
            found[scenario] = [f"{check['id']}: {check.get('errorMessage', '')[:200]}" for check in checks]
    return found


def main() -> None:
    port, lost = free_port(), set()
    url, read = f"http://127.0.0.1:{port}/mcp", {"effect": "read_only"}
    mcp = {"url": url, "tools": dict.fromkeys(sdk_server.TOOLS, read), "prompts": {"*": read}, "resources": read}
    rules = json.dumps({"version": 1, "servers": {"specimen": {"mcp": mcp}}})
    with (
        tempfile.TemporaryDirectory() as folder,
        listening(SPECIMEN, port),
        gateway(Path(folder), rules) as gate,
        logging_in(gate.address("mcp"), gate.session()["agent_token"]) as front,
    ):
        for revision in REVISIONS:
            direct, gated = failures(url, revision), failures(f"http://127.0.0.1:{front}/mcp/specimen", revision)
            passed = [sum(not failed for failed in each.values()) for each in (direct, gated)]
            print(f"{revision}: of {len(direct)} scenarios, {passed[0]} pass direct and {passed[1]} at the gateway")
            for way, results in (("direct", direct), ("gateway", gated)):
                for scenario, checks in results.items():
                    print("".join(f"  {way:<8}{scenario}  {check}\n" for check in checks), end="")
            lost |= {scenario for scenario in direct if gated[scenario] and not direct[scenario]}
    page = (ROOT / "docs/design/measurements.md").read_text()
    section = page.split("### Scenarios that fail through the gateway")[1].split("\n#")[0]
    cells = re.findall(r"^\| (`[^|]+)\|", section, re.M)
    if differing := lost ^ set(re.findall(r"`([\w-]+)`", "".join(cells))):
        sys.exit(f"docs/design/measurements.md is wrong about: {', '.join(sorted(differing))}")


if __name__ == "__main__":
    main()
