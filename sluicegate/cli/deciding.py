"""What `approve`, `reject` and `console` share: a person's name goes on record."""

import getpass
import os
from pathlib import Path

import click

from sluicegate.cli.client import Client, segment
from sluicegate.cli.output import print_json, print_line


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # A container's user may have no name.
        return f"uid {os.getuid()}"


by_option = click.option(
    "--by",
    metavar="NAME",
    default=_user,
    show_default="your user name",
    help="With admin.token, who decides. The record marks it as typed.",
)


def decide(state: Path, approval_id: str, verb: str, by: str, *, as_json: bool, then: str) -> None:
    approval = Client(state).post(f"/v1/approvals/{segment(approval_id)}/{verb}", {"by": by})
    if as_json:
        print_json(approval)
    else:
        print_line(f"{approval['id']}: {approval['action']}")
        print_line(then)
        print_line(f"On record as {approval['actor']}.")
