"""Flags that several commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from sluicegate.cli.remote import hidden_url_option, remote_options
from sluicegate.moments import moment

rules_option = click.option(
    "--rules", type=click.Path(path_type=Path), default="sluicegate.yaml", help="A rule file, or a folder of them."
)
_state = partial(
    click.option, "--state", default=".sluicegate", help="The folder with an instance's CA, admin token and database."
)
folder_option = _state(type=click.Path(path_type=Path))
"""For a command that talks to no instance."""
unchecked_state_option = _state(type=click.Path(path_type=Path, readable=False))
"""For a command that tries the folder itself, and says what to do about it."""
store_option = click.option(
    "--store", metavar="URL", help="A postgresql:// URL, in place of SQLite in the state folder."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
since_option = click.option(
    "--since", type=moment, metavar="TIME", help="From this long ago (15m), or from this time (UTC)."
)


def state_option[F: Callable[..., Any]](command: F) -> F:
    """The flags that say which instance is meant: its state folder, or its URL."""
    return folder_option(remote_options(command))


def local_state_option[F: Callable[..., Any]](command: F) -> F:
    """For a command that calls `require_local`."""
    with_url: F = hidden_url_option(command)
    return folder_option(with_url)
