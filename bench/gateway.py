"""What the gateway adds to a tool call. Run: python -m bench.gateway [--calls N]

The official client calls one echo tool, direct and through the gateway by turns, so that both meet the same noise.
"""

import argparse
import asyncio
import itertools
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from tests.support.agents import SPECIMEN, agent, gateway, listening
from tests.support.instance import Instance, free_port

TARGET_MS = 5
WARM_UP = 30
ARGUMENTS = {"to": "ann@corp.example", "text": "The figures are attached. " * 8}
ERAS = {"2026-07-28": "auto", "2025-11-25": "legacy"}
KINDS = {
    "read": {"effect": "read_only", "output": "untrusted"},
    "send": {"effect": "external_egress", "output": "trusted", "targets": ["$.to"]},
}


def rules(url: str) -> str:
    """Each server may reach a destination, so that its calls take turns and are bound to its traffic."""
    sandboxed = {
        "command": [sys.executable, "-Wignore", str(SPECIMEN)],
        "share": [str(SPECIMEN), sys.prefix, sys.base_prefix],
    }
    ways, servers = {"url": {"url": url}, "command": sandboxed}, {}
    for number, (way, kind, mode) in enumerate(itertools.product(ways, KINDS, ERAS.values()), 2):
        mcp = ways[way] | {"legacy": mode == "legacy", "tools": {"echo": KINDS[kind]}}
        addresses = [f"127.0.0.{number}"] if way == "url" else []
        servers[f"{way}-{kind}-{mode}"] = {"addresses": addresses, "may_reach": ["mail"], "mcp": mcp}
    mail = {"preset": "postmark", "recipients": {"allow": ["*"]}}
    return json.dumps({"version": 1, "servers": servers, "destinations": {"mail": mail}})


async def timed(client: Client) -> float:
    started = time.perf_counter()
    result = await client.call_tool("echo", ARGUMENTS)
    elapsed = time.perf_counter() - started
    assert not result.is_error and ARGUMENTS["to"] in result.content[0].text, result
    return elapsed * 1000


async def compare(
    gate: Instance, server: str, target: str | StdioServerParameters, mode: str, calls: int
) -> list[float]:
    """The medians direct and through the gateway, and the latter's 99th percentile."""
    async with Client(target, mode=mode, cache=None) as direct, agent(gate, gate.session(), server, mode) as gated:
        for client in (direct, gated):
            await client.list_tools()
        plain, checked = zip(*[(await timed(direct), await timed(gated)) for _ in range(WARM_UP + calls)], strict=True)
    plain, checked = plain[WARM_UP:], checked[WARM_UP:]
    return [statistics.median(plain), statistics.median(checked), statistics.quantiles(checked, n=100)[-1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1000, help="for each row, each way")
    calls, port, worst = parser.parse_args().calls, free_port(), 0.0
    url = f"http://127.0.0.1:{port}/mcp"
    targets = {"url": url, "command": StdioServerParameters(command=sys.executable, args=["-Wignore", str(SPECIMEN)])}
    with tempfile.TemporaryDirectory() as folder, listening(SPECIMEN, port), gateway(Path(folder), rules(url)) as gate:
        print(f"{'upstream':<10}{'protocol':<12}{'tool':<6}{'direct':>8}{'gateway':>9}{'p99':>8}{'added':>8}  (ms)")
        for way, target in targets.items():
            for era, mode in ERAS.items():
                for kind in KINDS:
                    direct, gated, p99 = asyncio.run(compare(gate, f"{way}-{kind}-{mode}", target, mode, calls))
                    worst = max(worst, gated - direct)
                    print(f"{way:<10}{era:<12}{kind:<6}{direct:8.2f}{gated:9.2f}{p99:8.2f}{gated - direct:8.2f}")
    print(f"The most added at the median is {worst:.2f} ms; the target is under {TARGET_MS}.")


if __name__ == "__main__":
    main()
