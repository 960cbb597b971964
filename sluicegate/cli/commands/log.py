"""`sluicegate log`."""

import asyncio
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from sluicegate.cli import log_formats
from sluicegate.cli.options import json_option, since_option, state_option, store_option
from sluicegate.cli.output import print_json, print_line
from sluicegate.cli.reading import read_store
from sluicegate.explain.summary import summarize
from sluicegate.moments import moment
from sluicegate.reasons import Reason
from sluicegate.store import Store
from sluicegate.store.records import Link, LogFilter, Verdict

_SHOWN = 100
_POLL_SECONDS = 0.25


def _reason(text: str) -> str:
    try:
        return Reason(text.strip().lower()).value
    except ValueError:
        raise ValueError(f"{text!r} isn't a reason; these are: {', '.join(sorted(Reason))}") from None


@click.group("log", invoke_without_command=True)
@state_option
@store_option
@click.option("--session", type=str.strip, metavar="ID", help="Only this session's.")
@click.option("--server", type=str.strip, metavar="NAME", help="Only this server's.")
@click.option("--destination", type=str.strip, metavar="NAME", help="Only those to this destination.")
@click.option("--verdict", type=click.Choice(Verdict, case_sensitive=False), help="Only those with this verdict.")
@click.option("--reason", type=_reason, metavar="CODE", help="Only those where this check failed.")
@click.option("--observed", is_flag=True, help="Only those that observe mode recorded and let pass.")
@since_option
@click.option("--until", type=moment, metavar="TIME", help="Before this time.")
@click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    metavar="N",
    help=f"The newest N, or 0 for all. Left out, {_SHOWN}, but an export has all.",
)
@click.option("--follow", "-f", is_flag=True, help="Go on printing decisions as they are made.")
@click.option("--summary", is_flag=True, help="Group what was refused or edited, or would have been.")
@json_option
@click.option("--jsonl", is_flag=True, help="Export JSON lines.")
@click.option("--csv", is_flag=True, help="Export CSV.")
def command(
    state: Path,
    store: str | None,
    limit: int | None,
    follow: bool,
    summary: bool,
    as_json: bool,
    jsonl: bool,
    csv: bool,
    observed: bool,
    **filters: Any,
) -> None:
    """Show the decision log, oldest first. The instance needn't be running."""
    if click.get_current_context().invoked_subcommand:
        return
    if as_json + jsonl + csv > 1:
        raise click.UsageError("Give only one of --json, --jsonl and --csv.")
    if summary and (follow or jsonl or csv):
        raise click.UsageError("--summary doesn't go with --follow, --jsonl or --csv.")
    where = LogFilter(observed=observed or None, **filters)
    if summary:
        groups = read_store(state, store, lambda opened: summarize(opened, where))[: limit or None]
        log_formats.print_summary(groups, as_json=as_json)
        return
    if jsonl or (as_json and follow):
        write = log_formats.as_json_lines
    else:
        write = log_formats.as_csv if csv else log_formats.as_json if as_json else log_formats.as_table
    if limit is None and (jsonl or csv):
        limit = 0
    try:
        read_store(state, store, lambda opened: write(_rows(opened, where, limit, follow)))
    except KeyboardInterrupt:
        if not follow:
            raise


async def _rows(store: Store, where: LogFilter, limit: int | None, follow: bool) -> log_formats.Rows:
    seen = 0
    if limit != 0:
        seen = (await store.head()).number
        shown = limit or _SHOWN
        rows = await store.entries(where, limit=shown + 1, before=seen + 1)
        if limit is None and len(rows) > shown:
            click.echo(f"These are the newest {shown}. For all, add --limit 0.", err=True)
        for row in rows[-shown:]:
            yield row
        if not follow:
            return
    while True:
        # Rows up to the head are committed, so a filter that fits few of them needn't look at them again.
        newest = (await store.head()).number
        async for row in store.walk(where, after=seen):
            newest = max(newest, row[0])
            yield row
        if not follow:
            return
        seen = newest
        await asyncio.sleep(_POLL_SECONDS)


def _flag(name: str) -> Any:
    """A flag that `log` has too counts on either side of the subcommand's name."""
    inner = click.get_current_context()
    assert inner.parent is not None
    typed_here = inner.get_parameter_source(name) is ParameterSource.COMMANDLINE
    return (inner if typed_here else inner.parent).params[name]


@command.command()
@state_option
@store_option
@json_option
def head(**_: Any) -> None:
    """Print the newest link of the log's hash chain, to keep somewhere else."""
    link = str(read_store(_flag("state"), _flag("store"), lambda store: store.head()))
    if _flag("as_json"):
        print_json({"head": link})
    else:
        print_line(link)


@command.command()
@state_option
@store_option
@click.option("--head", "kept", type=Link.parse, metavar="HEAD", help="What `log head` printed at some earlier time.")
@json_option
def verify(kept: Link | None, **_: Any) -> None:
    """Check that no row of the log was altered or removed. Exits 1 if one was."""
    result = read_store(_flag("state"), _flag("store"), lambda store: store.verify(kept))
    if _flag("as_json"):
        print_json(result.as_json())
    elif result.problems:
        for line in (*result.problems, "The log does not verify."):
            print_line(line)
    else:
        pruned = f", after {result.pruned} that retention removed" if result.pruned else ""
        print_line(f"The log verifies: {result.rows} rows{pruned}.")
        print_line(f"Its head is {result.head}")
        if kept is None:
            print_line("A cut-off end or a rewritten chain only shows against a head kept elsewhere: give --head.")
    if result.problems:
        raise SystemExit(1)
