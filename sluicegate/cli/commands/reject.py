"""`sluicegate reject`."""

from pathlib import Path

import click

from sluicegate.cli.deciding import by_option, decide
from sluicegate.cli.options import json_option, state_option


@click.command("reject")
@click.argument("approval_id", metavar="ID")
@by_option
@state_option
@json_option
def command(approval_id: str, by: str, state: Path, as_json: bool) -> None:
    """Refuse an action that waits for a person, and its retries."""
    decide(state, approval_id, "reject", by, as_json=as_json, then="Rejected. Its retries will be refused.")
