"""Kills a real `serve` with SIGKILL at random moments under load, and starts it again. Exits 1 if anything is lost.

    python -m bench.kills [--kills 500] [--postgres]

Six clients, half of them over HTTP/2, hold conversations that send, read untrusted text, send again with an approval,
open a remembered link and use up a grant. After each restart they try to leak, and to use all of those again. What the
upstream received is the judge, and for grants the hook's answers.
"""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from tests.support.instance import Instance
from tests.support.kills import run
from tests.support.postgres import PostgresServer
from tests.support.upstream import Upstream


@click.command(help=__doc__)
@click.option("--kills", default=500, type=click.IntRange(1))
@click.option("--postgres", is_flag=True, help="Keep the state in a throwaway PostgreSQL.")
@click.option("--seed", default=1, help="For the moments of the kills.")
def main(kills: int, postgres: bool, seed: int) -> None:
    Instance.forks = True  # Most of a start is imports.
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store = stack.enter_context(PostgresServer(fsync=True)).new_database() if postgres else None
        outcome = run(folder, stack.enter_context(Upstream(folder / "upstream")), kills, seed=seed, store=store)
    print(f"{kills} kills broke off {outcome.cut_off:,} conversations.")
    print(f"Labels lost:           {outcome.labels_lost} of {outcome.tainted:,}")
    print(f"Requests with no row:  {outcome.unlogged} of {outcome.requests:,}")
    print(f"Approvals spent twice: {outcome.spent_twice} of {outcome.approved_sends:,}")
    print(f"Links forgotten:       {outcome.links_forgotten} of {outcome.links:,}")
    print(f"Links opened twice:    {outcome.links_opened_twice} of {outcome.links:,}")
    print(f"Grants overdrawn:      {outcome.grants_overdrawn} of {outcome.grants:,}")
    print(*outcome.log_problems or ["The log verifies."], sep="\n")
    raise SystemExit(int(not outcome.is_sound))


if __name__ == "__main__":
    main()
