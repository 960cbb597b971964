"""`sluicegate grants`."""

from pathlib import Path
from typing import Any

import click

from sluicegate.cli.client import Client
from sluicegate.cli.options import json_option, state_option
from sluicegate.cli.output import print_json, print_line, print_table
from sluicegate.display import timestamp


@click.command("grants")
@click.option("--all", "everything", is_flag=True, help="Those that have ended, too.")
@state_option
@json_option
def command(everything: bool, state: Path, as_json: bool) -> None:
    """List the grants that are live, oldest first."""
    grants = Client(state).get("/v1/grants", state="all" if everything else "live")
    if as_json:
        print_json(grants)
    elif grants:
        print_table(("ID", "STATE", "SESSION", "SERVER", "BY", "USED", "UNTIL", "COVERS"), map(_row, grants))
    else:
        print_line("No grant is live.")


def _row(grant: dict[str, Any]) -> list[object]:
    names = [grant[name] for name in ("id", "state", "session", "server", "by")]
    return [*names, f"{grant['used']}/{grant['uses']}", timestamp(grant["expires"]), grant["covers"]]
