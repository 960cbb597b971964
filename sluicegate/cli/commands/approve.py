"""`sluicegate approve`."""

from pathlib import Path

import click

from sluicegate.cli.deciding import by_option, decide
from sluicegate.cli.options import json_option, state_option


@click.command("approve")
@click.argument("approval_id", metavar="ID")
@by_option
@state_option
@json_option
def command(approval_id: str, by: str, state: Path, as_json: bool) -> None:
    """Let one identical retry of an action past the gate. Read it first with `sluicegate approvals ID`."""
    decide(state, approval_id, "approve", by, as_json=as_json, then="Approved. The agent may now repeat it, once.")
