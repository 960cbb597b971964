"""`sluicegate diff`."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from sluicegate.cli.options import json_option
from sluicegate.cli.output import print_json, print_line
from sluicegate.display import visible
from sluicegate.policy.changes.comparison import Change, changes
from sluicegate.policy.load.loading import build_policy, read_files
from sluicegate.policy.load.problems import BadRules

_TITLES = {"weaker": "Became possible, or may have", "stricter": "Stopped being possible", "neutral": "Other changes"}


@click.command("diff")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@json_option
@click.option("--markdown", is_flag=True, help="Print Markdown, as for a comment on a pull request.")
def command(old: Path, new: Path, as_json: bool, markdown: bool) -> None:
    """Say what a change of the rules makes possible. Exits 1 if a guard got weaker, and 2 if the rules don't load."""
    # The old rules are often a copy in another folder, whose relative paths still mean the same files.
    folder = new if new.is_dir() else new.parent
    try:
        found = changes(*(build_policy(read_files(each), folder).rules for each in (old, new)))
    except BadRules as bad:
        click.echo(visible(str(bad), keep="\n"), err=True)
        raise SystemExit(2) from None
    is_weaker = any(each.kind == "weaker" for each in found)
    if as_json:
        print_json({"weaker": is_weaker, "changes": list(map(asdict, found))})
    else:
        _print(found, markdown)
        print_line("A guard got weaker." if is_weaker else "No guard got weaker." if found else "Nothing changed.")
    raise SystemExit(int(is_weaker))


def _print(found: Sequence[Change], markdown: bool) -> None:
    for kind, title in _TITLES.items():
        if not (own := [each for each in found if each.kind == kind]):
            continue
        click.echo(f"### {title}\n" if markdown else f"{title}:")
        for each in own:
            line = visible(f"{each.where}: {each.subject} {each.text}")
            click.echo("- " + re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", line) if markdown else f"  {line}")
        print_line()
