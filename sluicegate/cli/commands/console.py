"""`sluicegate console`."""

from pathlib import Path

import click

from sluicegate.cli.client import Client
from sluicegate.cli.deciding import by_option
from sluicegate.cli.options import json_option, state_option
from sluicegate.cli.output import print_json, print_line


@click.command("console")
@by_option
@click.option("--sign-out", metavar="NAME", help="Print no link, and end every console login with this name.")
@state_option
@json_option
def command(by: str, sign_out: str | None, state: Path, as_json: bool) -> None:
    """Print a link that signs you in to the console. It works once, within five minutes."""
    client = Client(state)
    if sign_out is not None:
        answer = client.post("/v1/console/sign-out", {"name": sign_out})
        text = f"Ended {answer['ended']} login{'s' * (answer['ended'] != 1)}."
    else:
        text = f"{client.url}{client.post('/v1/console/links', {'by': by})['path']}"
        answer = {"url": text}
    if as_json:
        print_json(answer)
    else:
        print_line(text)
