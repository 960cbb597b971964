"""`sluicegate logout`."""

from typing import Any

import click

from sluicegate.cli.hosted import hosted, hosted_options
from sluicegate.cli.options import state_option
from sluicegate.cli.output import print_line
from sluicegate.errors import OperatorError


@click.command("logout")
@click.argument("server")
@hosted_options
@state_option
def command(server: str, **flags: Any) -> None:
    """Sign out of a hosted MCP server: delete its tokens, and have them revoked."""
    with hosted(server, **flags) as login:
        revoked = login.sign_out()
    if revoked is None:
        raise OperatorError(f"There is no login to {server!r}; check the name, and --state or --store")
    print_line(f"Signed out of {server}.")
    if not revoked:
        print_line("Its authorization server didn't revoke the tokens. Remove Sluicegate in your account's settings.")
