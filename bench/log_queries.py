"""Times whole `sluicegate log` and `explain` commands on a large log.

    python -m bench.log_queries [--rows 1000000] [--postgres]

The rows are synthetic, and written by the store's own `record`. Searches that match only the oldest row, or none, are
the worst case, since they read the whole index.
"""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import click

from session_tagging import Label, Session, Source
from sluicegate.reasons import Finding, Reason
from sluicegate.store import open_store
from sluicegate.store.move import move
from sluicegate.store.records import Entry, Verdict
from tests.support.postgres import PostgresServer

SLUICEGATE = Path(sys.executable).with_name("sluicegate")
START = 1_767_225_600.0  # 2026-01-01
REFUSAL = Finding(Reason.SESSION_TAINTED, "This session has read untrusted content.", "Don't retry.", "rules.yaml:12")

COMMANDS = [
    "explain dec_{oldest:016x}",
    "explain dec_{newest:016x}",
    "log",
    "log --session ses_{oldest:016x}",
    "log --server nobody",
    "log --destination nowhere",
    "log --verdict deny",
    "log --verdict ask",
    "log --reason bad_token",
    "log --observed",
    "log --until 2026-01-01T00:00:01Z",
    "log --since 2099-01-01",
    "log --server server3 --verdict allow --reason session_tainted --session ses_{oldest:016x}",
    "log --owner ann",
    "log --target nobody@",
    "log --event session_made",
    "log --search dec_{oldest:016x}",
    "log --search verdict",
    "log --summary",
    "log head",
]


def row(number: int) -> Entry:
    refused = number % 100 == 0
    return Entry(
        id=f"dec_{number:016x}",
        at=START + number,
        kind="http",
        verdict=Verdict.DENY if refused else Verdict.ALLOW,
        action="POST https://api.postmarkapp.com/email",
        server=f"server{number % 7}",
        client="172.30.1.10",
        sessions=(f"ses_{number // 50:016x}",),
        destination="postmark",
        findings=(REFUSAL,) if refused else (),
        rule="rules.yaml:12",
        targets=(("visible", "mail", f"person{number % 1000}@corp.example"),),
        effect="external_egress",
        tainted=refused,
        digest=f"{number:064x}",
        policy="0123456789abcdef",
    )


async def fill(state: Path, rows: int) -> None:
    store = await open_store(state, None)
    taint = Source(Label.TAINTED, "GET https://web.example/", START)
    await store.add_session(
        Session(f"ses_{0:016x}", "token", START, START + 60, sources=(taint,), owner="ann"), "agent"
    )
    spent = 0.0
    for first in range(0, rows, 1000):
        batch = [row(number) for number in range(first, min(first + 1000, rows))]
        began = time.process_time()
        for entry in batch:
            await store.record(entry)
        spent += time.process_time() - began
    await store.close()
    size = sum(path.stat().st_size for path in state.iterdir())
    print(f"{rows:,} rows, 1% refused: {spent / rows * 1e6:.0f} µs of CPU and {size / rows:.0f} bytes each")


def seconds(arguments: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run([SLUICEGATE, *arguments], check=True, capture_output=True)
    return time.perf_counter() - began


def report(title: str, rows: int, place: list[str]) -> None:
    print(f"\n{title}: seconds for the whole command, median of 3")
    for template in COMMANDS:
        command = template.format(oldest=0, newest=rows - 1)
        print(f"{statistics.median(seconds([*command.split(), *place]) for _ in range(3)):6.2f}  {command}")
    print(f"{seconds(['log', 'verify', *place]):6.2f}  log verify (once)")


@click.command(help=__doc__)
@click.option("--rows", default=1_000_000, type=click.IntRange(1))
@click.option("--postgres", is_flag=True, help="Then move the state into a throwaway PostgreSQL, and repeat.")
def main(rows: int, postgres: bool) -> None:
    with tempfile.TemporaryDirectory() as state, PostgresServer() if postgres else nullcontext() as server:
        asyncio.run(fill(Path(state), rows))
        report("SQLite", rows, ["--state", state])
        if server:
            url = server.new_database()
            asyncio.run(move(Path(state), url))
            report("PostgreSQL", rows, ["--store", url])


if __name__ == "__main__":
    main()
