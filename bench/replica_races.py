"""Races two real `serve` processes that share a throwaway PostgreSQL. Exits 1 if any race is lost.

    python -m bench.replica_races [--races 10000]

In each race a new session sends through one replica, reads untrusted text through the other, and at once sends through
the first again. That send is then approved, and repeated through both at the same moment. The replicas swap parts each
time, and what the upstream received is the judge. Every tenth race is followed by three more: for the last use of a
remembered link, for the last use of a grant, and between an open HTTP/2 upload and its session's taint.
"""

import tempfile
import time
from pathlib import Path

import click

from tests.support.instance import sluicegate
from tests.support.postgres import PostgresServer
from tests.support.races import race, race_for_allowances, race_with_an_open_stream, replicas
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
            results, allowances, uploads = [], [], 0
            for number in range(races):
                order = pair[number % 2], pair[1 - number % 2]
                results.append(race(*order, upstream))
                if number % 20 in (0, 11):
                    allowances.append(race_for_allowances(*order, upstream))
                    uploads += race_with_an_open_stream(*order, upstream)
            print(f"{races:,} races in {time.monotonic() - began:.0f} s")
        verified = sluicegate("log", "verify", "--store", url)
    print(f"Stale passes:              {sum(stale for stale, _ in results)}")
    print(f"Approvals spent twice:     {sum(sent > 1 for _, sent in results)}")
    print(f"Approvals that none spent: {sum(sent == 0 for _, sent in results)}")
    print(f"Links not opened once:     {sum(opened != 1 for opened, _ in allowances)} of {len(allowances):,}")
    print(f"Grants not used twice:     {sum(edits != 2 for _, edits in allowances)} of {len(allowances):,}")
    print(f"Uploads past the taint:    {uploads} of {len(allowances):,}")
    print((verified.stdout or verified.stderr).splitlines()[0])
    raise SystemExit(
        int(set(results) != {(0, 1)} or set(allowances) != {(1, 2)} or uploads > 0 or verified.returncode != 0)
    )


if __name__ == "__main__":
    main()
