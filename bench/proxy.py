"""A 1 KB mail sent direct, through a stock mitmdump, through keys-on-the-wire and through Sluicegate.

    python -m bench.proxy

It needs nginx. It installs keys-on-the-wire in .tools/peer, with the same Python and the same mitmproxy.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path

import click

from bench.load import PLACEHOLDER, SECRET, Way, enforcer, interleaved, nginx, running
from tests.support.instance import free_port

PEER = "keys-on-the-wire==1.1.1"
TOOLS = Path(sys.executable).parent
LOADS = {"1 connection": (1024, 1, False), "64 connections": (1024, 64, False), "new connections": (100, 1, True)}


@contextmanager
def mitmdump(name, folder, site, program, does=()):
    port, home = free_port(), folder / name
    settings = [f"confdir={home}", f"ssl_verify_upstream_trusted_ca={site.ca}"]
    command = [*program, "-q", "--listen-host", "127.0.0.1", "-p", port, *(f"--set={each}" for each in settings)]
    with running(command, port, stderr=subprocess.DEVNULL) as process:
        yield Way(name, site, home / "mitmproxy-ca-cert.pem", port, process.pid, does)


def peer_program(folder):
    python = Path(".tools/peer/bin/python").absolute()
    subprocess.run(
        [TOOLS / "uv", "venv", "-q", "--allow-existing", "-p", sys.executable, python.parents[1]], check=True
    )
    install = ["pip", "install", "-q", "--compile-bytecode", "-p", python, PEER, f"mitmproxy=={version('mitmproxy')}"]
    subprocess.run([TOOLS / "uv", *install], check=True)
    secrets, bindings = folder / "peer-secrets.yaml", folder / "peer-bindings.yaml"
    secrets.write_text(json.dumps({"secrets": {"TOKEN": SECRET}}))
    secrets.chmod(0o600)
    inject = {"header": "X-Postmark-Server-Token", "format": "{TOKEN}"}
    config = {
        "secrets": {"TOKEN": {"placeholder": PLACEHOLDER, "inject": inject, "bindings": [{"host": "localhost"}]}},
        "binding_source": "file",
        "audit": {"path": str(folder / "peer-audit.jsonl")},
        "backend": {"type": "static", "config": {"path": str(secrets)}},
    }
    bindings.write_text(json.dumps(config))
    return [python, "-m", "kow", f"--set=kow_config={bindings}"]


@click.command(help=__doc__)
@click.option("--rounds", default=9, type=click.IntRange(1))
def main(rounds):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = stack.enter_context(nginx(folder))
        ways = [
            Way("direct", site, site.ca),
            stack.enter_context(mitmdump("mitmdump", folder, site, [TOOLS / "mitmdump"])),
            stack.enter_context(mitmdump("keys-on-the-wire", folder, site, peer_program(folder), ("swap",))),
            Way.through("Sluicegate", site, stack.enter_context(enforcer(folder / "gate", site))),
        ]
        print("| Load | Way | CPU µs | Ratio | Requests/s | p50 ms | p99 ms |\n|---|---|--:|--:|--:|--:|--:|")
        for load, (requests, connections, reconnect) in LOADS.items():
            results = interleaved(ways, rounds, requests, connections, reconnect=reconnect)
            for way, own in zip(ways, results, strict=True):
                cpu = statistics.median(each.cpu for each in own)
                ratio = statistics.median(each.cpu / stock.cpu for each, stock in zip(own, results[1], strict=True))
                cost = f"{cpu * 1e6:,.0f} | {ratio:.2f}" if cpu else " | "
                rate = statistics.median(each.rate for each in own)
                cuts = statistics.quantiles([took * 1000 for each in own for took in each.latencies], n=100)
                print(f"| {load} | {way.name} | {cost} | {rate:,.0f} | {cuts[49]:.2f} | {cuts[98]:.2f} |")


if __name__ == "__main__":
    main()
