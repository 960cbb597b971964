"""`sluicegate revoke`."""

from pathlib import Path

import click

from sluicegate.cli.client import Client, segment
from sluicegate.cli.deciding import by_option
from sluicegate.cli.options import json_option, state_option
from sluicegate.cli.output import print_json, print_line


@click.command("revoke")
@click.argument("grant_id", metavar="ID")
@by_option
@state_option
@json_option
def command(grant_id: str, by: str, state: Path, as_json: bool) -> None:
    """Take back a grant. `sluicegate grants` lists them."""
    grant = Client(state).post(f"/v1/grants/{segment(grant_id)}/revoke", {"by": by})
    if as_json:
        print_json(grant)
    else:
        print_line(f"{grant['id']}: {grant['covers']}")
        print_line(f"Revoked, after {grant['used']} of {grant['uses']} uses.")
