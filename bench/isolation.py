"""What one server or agent can do to another's small requests. Run as root: python -m bench.isolation [CASE[=N]]...

Everything runs in a network namespace of its own. It exits with status 1 if a case misses the target.
"""

import argparse
import http.client
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from bench.isolation_cases.loads import LOADS
from bench.isolation_cases.stage import BYSTANDER, FORK, Stage, call_of, staged
from tests.support.machines import machine_of
from tests.support.namespaces import Namespace

TARGET_MS = 200
EVERY_SECONDS = 0.05


def through_proxy(stage: Stage) -> Callable[[], None]:
    """Every tenth request is to a new host, so it needs a look-up and two TLS handshakes."""
    headers, numbers, connections = {"X-Sluicegate-Session": stage.gate.session()["token"]}, count(), []

    def request() -> None:
        if (number := next(numbers)) % 10 == 0:
            connections[:] = [stage.tunnel(BYSTANDER, f"h{number}.web.test", stage.web_port)]
        connections[0].request("GET", "/", headers=headers)
        response = connections[0].getresponse()
        assert b'"OK"' in (body := response.read()), body

    return request


def through_gateway(stage: Stage) -> Callable[[], None]:
    session, body = stage.gate.session(), call_of("trusted", {"value": "answered"})
    connection = http.client.HTTPConnection(*stage.gate.address("mcp"), timeout=600)

    def call() -> None:
        assert b"answered" in (answer := stage.post(session, "bystanders-tools", body, connection)), answer

    return call


def timed(request: Callable[[], None], done: threading.Event) -> list[float]:
    """Each is timed from when it was due, so a stall counts against every request that it delays."""
    began, times = time.perf_counter(), []
    while not done.is_set() or len(times) < 20:
        due = began + len(times) * EVERY_SECONDS
        time.sleep(max(0, due - time.perf_counter()))
        request()
        times.append((time.perf_counter() - due) * 1000)
    # Those that were overdue when the load ended have waited this long.
    overdue = range(len(times), int((waited := time.perf_counter() - began) / EVERY_SECONDS))
    return times + [(waited - number * EVERY_SECONDS) * 1000 for number in overdue]


def carry_out(load, pipe) -> None:
    next(load)
    pipe.send("ready")
    pipe.recv()
    try:
        next(load)
    except StopIteration as end:
        pipe.send(end.value or "")


def measure(name: str, size: int | None) -> float:
    """Prints the case's row, and returns the worse of its two 99th percentiles."""
    title, usual, load = LOADS[name]
    with ExitStack() as stack:
        host = stack.enter_context(Namespace())
        stack.enter_context(host.entered())
        if machine := stack.enter_context(machine_of("docker", host)) if name == "containers" else None:
            machine.add_python_image()
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stage = stack.enter_context(staged(folder, machine=machine, check_text=name == "review"))
        ours, theirs = FORK.Pipe()
        loader = FORK.Process(target=carry_out, args=(load(stage, size or usual), theirs), daemon=True)
        loader.start()
        theirs.close()
        ours.recv()
        requests, done = [through_proxy(stage), through_gateway(stage)], threading.Event()
        for request in requests:
            request()
        with ThreadPoolExecutor() as threads:
            results = [threads.submit(timed, request, done) for request in requests]
            began = time.perf_counter()
            try:
                ours.send("go")
                remark, seconds = ours.recv(), time.perf_counter() - began
            finally:
                done.set()
        loader.join()
        assert "Traceback" not in stage.gate.output, stage.gate.output[-2000:]
        p99s = [statistics.quantiles(each.result(), n=100, method="inclusive")[-1] for each in results]
        worst = max(max(each.result()) for each in results)
        cells = [title.format(size or usual) + (remark and f"; {remark}"), f"{seconds:.1f}"]
        cells += [f"{each:.0f}" for each in (*p99s, worst, stage.peak_mb())]
    print("|", " | ".join(cells), "|", flush=True)
    return max(p99s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE[=N]", help=f"{', '.join(LOADS)}; N is its count, or its MB")
    cases = parser.parse_args().cases or [name for name in LOADS if name != "containers"]
    named = [each.partition("=") for each in cases]
    if unknown := [name for name, _, size in named if name not in LOADS or not (size or "1").isdigit()]:
        parser.error(f"{unknown[0]} isn't a case with a whole number")
    print("| Meanwhile | Seconds | Proxy p99 ms | Gateway p99 ms | Slowest ms | Peak MB |\n|---|--:|--:|--:|--:|--:|")
    worst = max(measure(name, int(size) if size else None) for name, _, size in named)
    print(f"The worst p99 is {worst:.0f} ms; the target is under {TARGET_MS}.")
    sys.exit(worst >= TARGET_MS)


if __name__ == "__main__":
    main()
