"""`sluicegate grant`."""

from pathlib import Path

import click

from sluicegate.cli.client import Client, segment
from sluicegate.cli.deciding import by_option
from sluicegate.cli.options import json_option, state_option
from sluicegate.cli.output import print_json, print_line
from sluicegate.display import timestamp


@click.command("grant")
@click.argument("approval_id", metavar="ID")
@click.option("--folder", metavar="PATH", help="Only this folder, of the one that the rules allow.")
@click.option("--uses", type=click.IntRange(1), metavar="N", help="Fewer calls than the rules allow.")
@click.option("--expires", metavar="DURATION", help="Less time than the rules allow, such as 15m.")
@by_option
@state_option
@json_option
def command(
    approval_id: str, folder: str | None, uses: int | None, expires: str | None, by: str, state: Path, as_json: bool
) -> None:
    """Approve a call, and more like it in its session. `sluicegate approvals ID` shows what that would cover."""
    body = {"by": by, "folder": folder, "uses": uses, "expires": expires}
    grant = Client(state).post(f"/v1/approvals/{segment(approval_id)}/grant", body)
    if as_json:
        print_json(grant)
        return
    print_line(f"{grant['id']}: {grant['covers']}")
    calls = f"{grant['uses']} more call{'s' * (grant['uses'] != 1)}"
    print_line(f"Approved, and granted for {calls} until {timestamp(grant['expires'])}.")
    print_line(f"Take it back with `sluicegate revoke {grant['id']}`.")
