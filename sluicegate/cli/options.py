"""Flags that several commands share."""

from functools import partial
from pathlib import Path

import click

from sluicegate.moments import moment

rules_option = click.option(
    "--rules", type=click.Path(path_type=Path), default="sluicegate.yaml", help="A rule file, or a folder of them."
)
_state = partial(
    click.option, "--state", default=".sluicegate", help="The folder with an instance's CA, admin token and database."
)
state_option = _state(type=click.Path(path_type=Path))
unchecked_state_option = _state(type=click.Path(path_type=Path, readable=False))
"""For a command that tries the folder itself, and says what to do about it."""
store_option = click.option(
    "--store", metavar="URL", help="A postgresql:// URL, in place of SQLite in the state folder."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
since_option = click.option(
    "--since", type=moment, metavar="TIME", help="From this long ago (15m), or from this time (UTC)."
)
