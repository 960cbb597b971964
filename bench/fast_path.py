"""What gateway/fast_path saves on a tool call. Run: python -m bench.fast_path [--calls N]

Two gateways, one with it and one without, are called by turns, so that both meet the same noise.
"""

import argparse
import asyncio
import os
import statistics
import sys
import tempfile
from pathlib import Path

from bench.gateway import ERAS, WARM_UP, rules, timed
from tests.support.agents import SPECIMEN, agent, gateway, listening
from tests.support.instance import Instance, free_port

WITHOUT = """
from sluicegate.cli import main
from sluicegate.gateway import listener
listener.FastPath = lambda server, inner: inner
main()
"""


def cpu_ms(gate: Instance) -> float:
    user, system = Path(f"/proc/{gate.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) * 1000 / os.sysconf("SC_CLK_TCK")


async def compare(gates: list[Instance], mode: str, calls: int) -> list[float]:
    """The CPU of each gateway for a call, then the median time of a call through each."""
    server = f"command-send-{mode}"
    first, second = (agent(gate, gate.session(), server, mode) for gate in gates)
    async with first as one, second as other:
        for _ in range(WARM_UP):
            await timed(one), await timed(other)
        before = [cpu_ms(gate) for gate in gates]
        times = [(await timed(one), await timed(other)) for _ in range(calls)]
        spent = [(cpu_ms(gate) - start) / calls for gate, start in zip(gates, before, strict=True)]
    return [*spent, *map(statistics.median, zip(*times, strict=True))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=400, help="for each row, each way")
    calls, port = parser.parse_args().calls, free_port()
    text = rules(f"http://127.0.0.1:{port}/mcp")
    with (
        tempfile.TemporaryDirectory() as folder,
        listening(SPECIMEN, port),
        gateway(Path(folder, "with"), text) as fast,
        gateway(Path(folder, "without"), text, program=[sys.executable, "-c", WITHOUT]) as plain,
    ):
        print(f"{'protocol':<12}{'CPU with':>12}{'without':>12}{'time with':>12}{'without':>12}  (ms a call)")
        for era, mode in ERAS.items():
            print(f"{era:<12}" + "".join(f"{each:12.2f}" for each in asyncio.run(compare([fast, plain], mode, calls))))


if __name__ == "__main__":
    main()
