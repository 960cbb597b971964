"""Rows of the decision log, printed one at a time so that a long export needs no memory."""

import csv
import json
import re
import sys
from collections.abc import AsyncIterator
from dataclasses import asdict
from datetime import UTC, datetime

import click

from sluicegate.cli.output import cell, print_json, print_table
from sluicegate.display import timestamp, visible
from sluicegate.explain.story import entry_json
from sluicegate.explain.summary import Group
from sluicegate.store.records import Entry

type Rows = AsyncIterator[tuple[int, Entry]]

_LINE = "{:20}  {:18}  {:11}  {:12}  {:23}  {}"
_CSV_COLUMNS = (
    *("n", "id", "time", "kind", "verdict", "observed", "reasons", "server", "client", "sessions", "destination"),
    *("action", "targets", "removed", "effect", "tainted", "private", "gate", "rule", "call", "approval", "digest"),
    *("policy", "outcome", "event", "actor", "actor_proof", "details"),
)
# Where a spreadsheet would see a formula begin. In much of the world, it also starts a cell at a semicolon.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


async def as_table(rows: Rows) -> None:
    empty = True
    async for _, entry in rows:
        if empty:
            click.secho(_LINE.format("TIME", "DECISION", "VERDICT", "SERVER", "REASON", "ACTION"), bold=True)
        empty = False
        values = (timestamp(entry.at), entry.id, entry.outcome, entry.server, entry.reason)
        click.echo(_LINE.format(*map(cell, values), visible(_action(entry))))
    if empty:
        click.echo("No decision fits.", err=True)


def _action(entry: Entry) -> str:
    named = list(dict.fromkeys(value for role, _, value in entry.targets if role in ("visible", "argument")))
    by = f" [{entry.by}]" if entry.by and entry.by not in entry.action else ""
    return entry.action + _few(" to ", named) + _few(", blind copy to ", list(entry.removed)) + by


def _few(lead: str, values: list[str]) -> str:
    more = f" and {len(values) - 3} more" if len(values) > 3 else ""
    return lead + ", ".join(values[:3]) + more if values else ""


async def as_json(rows: Rows) -> None:
    opening = "["
    async for number, entry in rows:
        click.echo(opening, nl=False)
        print_json(entry_json(entry, number), one_line=True)
        opening = ","
    click.echo("[]" if opening == "[" else "]")


async def as_json_lines(rows: Rows) -> None:
    async for number, entry in rows:
        print_json(entry_json(entry, number), one_line=True)


async def as_csv(rows: Rows) -> None:
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS)
    async for number, entry in rows:
        data = entry_json(entry, number) | {
            "time": datetime.fromtimestamp(entry.at, UTC).isoformat(timespec="milliseconds"),
            "reasons": [finding.reason for finding in entry.findings],
            "details": entry.details and json.dumps(entry.details),
            "targets": [value for _, _, value in entry.targets],
        }
        writer.writerow(_csv_cell(data[column]) for column in _CSV_COLUMNS)
        sys.stdout.flush()


def _csv_cell(value: object) -> str:
    return "" if value in (None, (), []) else _FORMULA.sub(r"\1'", cell(value))


def print_summary(groups: list[Group], *, as_json: bool) -> None:
    if as_json:
        print_json([asdict(group) for group in groups])
        return
    if not groups:
        click.echo("Nothing that fits was refused or edited, or would have been.")
        return
    rows = (
        (
            group.count,
            group.outcome,
            group.reasons,
            group.server,
            group.decision,
            group.action + _few(": ", group.details),
        )
        for group in groups
    )
    print_table(("COUNT", "VERDICT", "REASONS", "SERVER", "LATEST", "ACTION"), rows)
