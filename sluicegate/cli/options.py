"""Flags that several commands share."""

from pathlib import Path

import click

rules_option = click.option(
    "--rules", type=click.Path(path_type=Path), default="sluicegate.yaml", help="A rule file, or a folder of them."
)
state_option = click.option(
    "--state",
    type=click.Path(path_type=Path),
    default=".sluicegate",
    help="The folder with an instance's CA, admin token and database.",
)
store_option = click.option(
    "--store", metavar="URL", help="A postgresql:// URL, in place of SQLite in the state folder."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
