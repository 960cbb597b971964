"""The time to a container's first call. Run as root: python -m bench.containers [--sessions N] [KIND]...

Each new session calls a small Python server once, which starts its containers, and then once more. A plain `run` of the
same image takes turns with it, so that both meet the same load.
"""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable
from functools import partial

from tests.support.agents import PUPPET_TOOLS, gateway, post
from tests.support.machines import KINDS, machine_of
from tests.support.namespaces import Namespace

RULES = f"version: 1\nservers: {{puppet: {{image: 'puppet:1', mcp: {{tools: {PUPPET_TOOLS}}}}}}}"
CALL = {"name": "trusted", "arguments": {"value": "answered"}}


def timed(action: Callable[[], str]) -> float:
    start = time.perf_counter()
    assert "answered" in action()
    return time.perf_counter() - start


def measure(kind: str, sessions: int) -> str:
    with Namespace() as host, host.entered(), machine_of(kind, host) as machine:
        machine.add_python_image()
        request = json.dumps({"id": 1, "method": "tools/call", "params": CALL})
        plain = partial(machine.engine, "run", "--rm", "-i", "--network=none", "puppet:1", input=request)
        with gateway(machine.own("gate"), RULES, env=machine.env, prefix=machine.prefix) as gate:

            def call(session: dict[str, str]) -> str:
                return str(post(gate, session, "puppet", "tools/call", CALL).text)

            calls = [partial(call, gate.session()) for _ in range(sessions)]
            rounds = [(timed(each), timed(each), timed(plain)) for each in calls]
    first, second, alone = map(statistics.median, zip(*rounds, strict=True))
    return f"| {kind} | {first:.2f} s | {second * 1000:.0f} ms | {alone:.2f} s | {os.getloadavg()[0]:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=5)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    given = parser.parse_args()
    print("| Engine | First call | Second call | A plain `run`, to its end | Load average |\n|---|---|---|---|---|")
    for kind in given.kinds or KINDS:
        print(measure(kind, given.sessions), flush=True)


if __name__ == "__main__":
    main()
