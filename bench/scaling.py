"""The CPU for an enforced 1 KB mail as the rules and the number of sessions grow. Run: python -m bench.scaling

Each request names the next of the sessions, so with 100,000 of them no cache helps.
"""

import asyncio
import random
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import click

from bench.load import Way, enforcer, interleaved, nginx
from session_tagging import Session, new_id, new_token
from sluicegate.store import open_store

SIZES = [(10, 10), (10_000, 10), (10, 100_000)]


async def add_sessions(state, count):
    store, now = await open_store(state, None), time.time()
    sessions = [Session(new_id("s"), new_token("sgs"), now, now + 86_400) for _ in range(count)]
    for session in sessions:
        await store.add_session(session, session.id)
    await store.close()
    return random.Random(0).sample([session.token for session in sessions], count)


@click.command(help=__doc__)
@click.option("--rounds", default=41, type=click.IntRange(1))
def main(rounds):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site, ways = stack.enter_context(nginx(folder)), []
        for entries, sessions in SIZES:
            gate = enforcer(folder / f"{entries}-{sessions}", site, entries=entries)
            tokens = asyncio.run(add_sessions(gate.state.path, sessions))
            ways.append(Way.through(f"{entries:,} | {sessions:,}", site, stack.enter_context(gate), tokens))
        results = interleaved(ways, rounds, 1024)
    print("| Destinations, and allowlist entries | Sessions | CPU µs | Ratio |\n|--:|--:|--:|--:|")
    for way, own in zip(ways, results, strict=True):
        ratio = statistics.median(each.cpu / first.cpu for each, first in zip(own, results[0], strict=True))
        print(f"| {way.name} | {statistics.median(each.cpu for each in own) * 1e6:,.0f} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
