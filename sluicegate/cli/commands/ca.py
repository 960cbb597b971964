"""`sluicegate ca`."""

import os
from pathlib import Path

import click

from sluicegate.certificates import Authority
from sluicegate.cli.options import local_state_option
from sluicegate.cli.output import print_line
from sluicegate.cli.remote import require_local
from sluicegate.errors import OperatorError
from sluicegate.settings import StateFolder


@click.group("ca")
def command() -> None:
    """Replace the CA in three steps, with no outage. A running instance follows each within seconds."""


@command.command()
@local_state_option
def rotate(state: Path) -> None:
    """Make a new CA, and add it to public/ca.pem. The old one still signs."""
    _authority(state).rotate()
    print_line(f"{StateFolder(state).public_ca} now holds the new CA too. Copy ca/next.pem to each replica.")
    print_line("Restart every client so that it reads the file again, and then run `sluicegate ca switch`.")


@command.command()
@local_state_option
def switch(state: Path) -> None:
    """Sign with the new CA. public/ca.pem still holds both."""
    _authority(state).switch()
    print_line("The new CA signs from now on. Once every replica has switched, run `sluicegate ca retire`.")


@command.command()
@local_state_option
def retire(state: Path) -> None:
    """Take the old CA out of public/ca.pem."""
    _authority(state).retire()
    print_line("The old CA is no longer published. A client trusts it until it reads the file again.")


def _authority(path: Path) -> Authority:
    require_local("the CA's key never leaves the state folder")
    state = StateFolder(path)
    try:
        if state.private_ca.stat().st_uid != os.geteuid():
            raise OperatorError(f"{state.private_ca} is another user's; run this as the user that runs the instance")
        return Authority(state)
    except OSError as error:
        raise OperatorError(f"{state.private_ca} can't be used ({error.strerror}); check --state") from None
