"""Races two real `serve` processes that share a throwaway PostgreSQL. Exits 1 if any race is lost.

    python -m bench.replica_races [--races 10000]

In each race a new session sends through one replica, reads untrusted text through the other, and at once sends through
the first again. That send is then approved, and repeated through both at the same moment. The replicas swap parts each
time, and what the upstream received is the judge.
"""

import tempfile
import time
from pathlib import Path

import click

from tests.support.instance import sluicegate
from tests.support.postgres import PostgresServer
from tests.support.races import race, replicas
from tests.support.upstream import Upstream


@click.command(help=__doc__)
@click.option("--races", default=10_000, type=click.IntRange(1))
def main(races: int) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        PostgresServer(fsync=True) as server,
        Upstream(Path(folder) / "upstream") as upstream,
    ):
        url = server.new_database()
        with replicas(Path(folder), url, upstream) as pair:
            began = time.monotonic()
            results = [race(pair[number % 2], pair[1 - number % 2], upstream) for number in range(races)]
            print(f"{races:,} races in {time.monotonic() - began:.0f} s")
        verified = sluicegate("log", "verify", "--store", url)
    print(f"Stale passes:              {sum(stale for stale, _ in results)}")
    print(f"Approvals spent twice:     {sum(sent > 1 for _, sent in results)}")
    print(f"Approvals that none spent: {sum(sent == 0 for _, sent in results)}")
    print((verified.stdout or verified.stderr).splitlines()[0])
    raise SystemExit(int(set(results) != {(0, 1)} or verified.returncode != 0))


if __name__ == "__main__":
    main()
