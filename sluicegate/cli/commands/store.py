"""`sluicegate store`."""

import asyncio
from pathlib import Path

import click

from sluicegate.cli.options import json_option, local_state_option
from sluicegate.cli.output import print_fields, print_json, print_line
from sluicegate.cli.remote import require_local
from sluicegate.errors import OperatorError
from sluicegate.store import StoreError
from sluicegate.store.sqlite import MOVED_FILE


@click.group("store")
def command() -> None:
    """Look after the database."""


@command.command()
@local_state_option
@click.option("--store", metavar="URL", required=True, help="The postgresql:// URL of an empty database.")
@json_option
def move(state: Path, store: str, as_json: bool) -> None:
    """Move a stopped instance's SQLite store into PostgreSQL, whole."""
    require_local("it reads the stopped instance's files")
    try:
        from sluicegate.store.move import move as move_state  # asyncpg is an extra

        counts = asyncio.run(move_state(state, store))
    except StoreError as error:
        raise OperatorError(str(error)) from None
    if as_json:
        print_json(counts)
        return
    print_fields(counts.items())
    print_line(f"Moved. From now on, give that --store to every command. The old file is {state / MOVED_FILE}.")
