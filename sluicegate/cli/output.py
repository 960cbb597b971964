"""How client commands print. Any text may have come from traffic, so all of it goes through `visible`."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import click

from sluicegate.display import timestamp, visible


def print_json(value: Any, *, one_line: bool = False) -> None:
    """In ASCII, so that it is as safe on a terminal as in a pipe."""
    click.echo(json.dumps(value, indent=None if one_line else 2).replace("\x7f", r"\u007f"))


def print_line(text: str = "") -> None:
    click.echo(visible(text))


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns as wide as their content. Nothing is cut, so put the one that may be long last."""
    lines = [[cell(value) for value in row] for row in (*([heading] if heading else []), *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        text = "  ".join(value.ljust(width) for value, width in zip(line, widths, strict=True)).rstrip()
        click.secho(text, bold=True if heading and number == 0 else None)


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """A name and a value on each line."""
    print_table((), fields)


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value)) or "-"
    return "-" if value is None else visible(str(value))


def print_sources(sources: Sequence[dict[str, Any]]) -> None:
    """Why a session has its labels."""
    if sources:
        print_line()
        rows = ((source["label"], timestamp(source["at"]), source["decision"], source["what"]) for source in sources)
        print_table(("LABEL", "SINCE", "DECISION", "SOURCE"), rows)
