"""`sluicegate token`."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from sluicegate.actors import Role
from sluicegate.cli.client import Client
from sluicegate.cli.options import json_option, state_option
from sluicegate.cli.output import print_json, print_line, print_table
from sluicegate.display import timestamp


@click.group("token")
def command() -> None:
    """Make, list and revoke named tokens for the admin API and the console."""


@command.command()
@click.argument("name")
@click.option(
    "--role", type=click.Choice(list(map(str, Role)), case_sensitive=False), required=True, help="What it may do."
)
@click.option("--expires", metavar="DURATION", default="30d", help="How long it lasts, up to 366d.")
@state_option
@json_option
def new(name: str, role: str, expires: str, state: Path, as_json: bool) -> None:
    """Print a new token for a person or a program. It can't be shown again."""
    made = Client(state).post("/v1/tokens", {"name": name, "role": role, "expires": expires})
    if as_json:
        print_json(made)
        return
    print_line(made["token"])
    click.echo(f"That is {made['id']}: {made['name']}, {made['role']}, until {timestamp(made['expires'])}.", err=True)


@command.command("list")
@click.option("--all", "everything", is_flag=True, help="Those that are revoked or have expired, too.")
@state_option
@json_option
def list_tokens(everything: bool, state: Path, as_json: bool) -> None:
    """List the tokens that are live, oldest first."""
    tokens = [token for token in Client(state).get("/v1/tokens") if everything or token["state"] == "live"]
    (print_json if as_json else _print)(tokens)


@command.command()
@click.argument("which", metavar="ID_OR_NAME")
@state_option
@json_option
def revoke(which: str, state: Path, as_json: bool) -> None:
    """Revoke one token, or all with a name. The console logins that were made with them end too."""
    wanted = quote(which.strip().replace("/", "-") or "-", errors="replace")
    (print_json if as_json else _print)(Client(state).post(f"/v1/tokens/{wanted}/revoke"))


def _print(tokens: list[dict[str, Any]]) -> None:
    if not tokens:
        print_line("No token is live. Make one with `sluicegate token new NAME --role ROLE`.")
        return
    rows = (
        [*(each[key] for key in ("id", "name", "role", "state")), timestamp(each["expires"]), each["made_by"]]
        for each in tokens
    )
    print_table(("ID", "NAME", "ROLE", "STATE", "UNTIL", "MADE BY"), rows)
