"""Resident memory over 200,000 mails, with and without mitmweb, and over a 1 GB download.

python -m bench.memory
"""

import asyncio
import tempfile
import time
from pathlib import Path

import click

from bench.load import DOWNLOAD_BYTES, Way, enforcer, measure, nginx
from tests.support.proxy import Raw, forget_peak, memory, request

STEPS = 10


def download(gate, site):
    before, began, size = forget_peak(gate), time.perf_counter(), 0
    with Raw(gate, "127.0.0.2") as raw:
        token = f"X-Sluicegate-Session: {gate.session()['token']}"
        raw.tunnel("localhost", site.port).send(request("/download", token, host=f"localhost:{site.port}"))
        response = raw.head()
        while piece := response.read(1 << 20):
            size += len(piece)
    assert size == DOWNLOAD_BYTES
    return f"{memory(gate) - before:.1f} MB, at {(size >> 20) / (time.perf_counter() - began):.0f} MB/s"


@click.command(help=__doc__)
@click.option("--requests", default=200_000, type=click.IntRange(100))
def main(requests):
    with tempfile.TemporaryDirectory() as name, nginx(Path(name)) as site:
        for label, flags in {"serve": [], "serve --web": ["--web", "127.0.0.1:0"]}.items():
            with enforcer(Path(name) / label, site, flags=flags) as gate:
                way, sizes = Way.through(label, site, gate), []
                print(f"{label}: a 1 GB download adds {download(gate, site)}")
                for _ in range(STEPS):
                    cpu = asyncio.run(measure(way, requests // STEPS, 4)).cpu
                    sizes.append(f"{memory(gate, 'VmRSS'):.0f}")
                print(
                    f"{label}: MB after each {requests // STEPS:,} mails: {', '.join(sizes)} ({cpu * 1e6:.0f} µs each)"
                )


if __name__ == "__main__":
    main()
