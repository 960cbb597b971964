"""Flags that several commands share."""

import re
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def moment(text: str) -> float:
    if ago := re.fullmatch(r"(\d+(?:\.\d+)?) *([smhd])", text.strip().lower()):
        return time.time() - float(ago[1]) * _UNITS[ago[2]]
    try:
        given = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        forms = "15m or 7d for so long ago, or 2030-01-31, or 2030-01-31T17:00Z"
        raise ValueError(f"{text!r} isn't a time; write {forms}") from None
    return given.replace(tzinfo=given.tzinfo or UTC).timestamp()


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
