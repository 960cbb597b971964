"""`sluicegate schema`."""

import click

from sluicegate.cli.output import print_json
from sluicegate.policy.models.rules import Rules


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of a rule file, for editors."""
    print_json(Rules.model_json_schema())
