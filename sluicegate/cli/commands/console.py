"""`sluicegate console`."""

from pathlib import Path

import click

from sluicegate.cli.client import Client
from sluicegate.cli.deciding import by_option
from sluicegate.cli.options import json_option, state_option
from sluicegate.cli.output import print_json, print_line


@click.command("console")
@by_option
@state_option
@json_option
def command(by: str, state: Path, as_json: bool) -> None:
    """Print a link that signs you in to the console. It works once, within five minutes."""
    client = Client(state)
    url = f"http://{client.address}{client.post('/v1/console/links', {'by': by})['path']}"
    if as_json:
        print_json({"url": url})
    else:
        print_line(url)
