"""A 1 KB mail sent direct, and through a stock mitmdump, keys-on-the-wire, a bare relay and Sluicegate.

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
LOADS = {
    "1 connection": {"requests": 512},
    "64 connections": {"requests": 1024, "at_once": 64},
    "new connections": {"requests": 50, "reconnect": True},
    "HTTP/1.1, host offers 2": {"requests": 256, "http2_host": True},
    "HTTP/2, 1 stream": {"requests": 256, "http2": True},
    "HTTP/2, 64 streams": {"requests": 512, "at_once": 64, "http2": True},
}


@contextmanager
def mitmdump(name, folder, site, program, does=()):
    port, home = free_port(), folder / name
    settings = [f"confdir={home}", f"ssl_verify_upstream_trusted_ca={site.ca}"]
    command = [*program, "-q", "--listen-host", "127.0.0.1", "-p", port, *(f"--set={each}" for each in settings)]
    with running(command, port, stderr=subprocess.DEVNULL) as process:
        yield Way(name, site, home / "mitmproxy-ca-cert.pem", port, process.pid, does)


@contextmanager
def bare_relay(folder, site):
    port = free_port()
    command = [sys.executable, "-m", "bench.relay", port, site.pem, site.ca, folder / "relay.db", PLACEHOLDER, SECRET]
    with running(command, port) as process:
        yield Way("bare relay", site, site.ca, port, process.pid, ("swap", "strip"))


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


def figures(own, stock):
    cpu = statistics.median(each.cpu for each in own)
    ratio = statistics.median(each.cpu / same_round.cpu for each, same_round in zip(own, stock, strict=True))
    cost = f"{cpu * 1e6:,.0f} | {ratio:.2f}" if cpu else " | "
    rate = statistics.median(each.rate for each in own)
    cuts = statistics.quantiles([took * 1000 for each in own for took in each.latencies], n=100)
    return f"{cost} | {rate:,.0f} | {cuts[49]:.2f} | {cuts[98]:.2f}"


@click.command(help=__doc__)
@click.option("--rounds", default=9, type=click.IntRange(1))
@click.option(
    "--load", "loads", multiple=True, type=click.Choice(list(LOADS)), help="Only this one. It may be repeated."
)
def main(rounds, loads):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = stack.enter_context(nginx(folder))
        every = [
            Way("direct", site, site.ca),
            stack.enter_context(mitmdump("mitmdump", folder, site, [TOOLS / "mitmdump"])),
            stack.enter_context(mitmdump("keys-on-the-wire", folder, site, peer_program(folder), ("swap",))),
            Way.through("Sluicegate", site, stack.enter_context(enforcer(folder / "gate", site))),
        ]
        floor = stack.enter_context(bare_relay(folder, site))
        print("| Load | Way | CPU µs | Ratio | Requests/s | p50 ms | p99 ms |\n|---|---|--:|--:|--:|--:|--:|")
        for load in loads or LOADS:
            ways = every if LOADS[load].get("http2") else [*every, floor]
            results = interleaved(ways, rounds, **LOADS[load])
            for way, own in zip(ways, results, strict=True):
                print(f"| {load} | {way.name} | {figures(own, results[1])} |", flush=True)


if __name__ == "__main__":
    main()
