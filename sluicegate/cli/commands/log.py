"""`sluicegate log`."""

import asyncio
import signal
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from sluicegate.cli import log_formats
from sluicegate.cli.following import Cursor, cursor_in, onward
from sluicegate.cli.options import json_option, since_option, state_option, store_option
from sluicegate.cli.output import print_json, print_line
from sluicegate.cli.reading import read_log
from sluicegate.explain.summary import summarize
from sluicegate.moments import moment
from sluicegate.reasons import Reason
from sluicegate.store import LogReader
from sluicegate.store.records import Link, LogFilter, Verdict

_SHOWN = 100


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
@click.option("--owner", type=str.strip, metavar="NAME", help="Only those of this owner's sessions.")
@click.option("--target", metavar="TEXT", help="Only those with this in a recipient or another target.")
@click.option("--actor", type=str.strip, metavar="NAME", help="Only what this person or token did.")
@click.option("--event", type=str.strip, metavar="NAME", help="Only this kind of event, such as session_made.")
@click.option("--search", "text", metavar="WORDS", help="Only those with all these words in them.")
@since_option
@click.option("--until", type=moment, metavar="TIME", help="Before this time.")
@click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    metavar="N",
    help=f"The newest N, or 0 for all. Left out, {_SHOWN}, but an export has all.",
)
@click.option("--follow", "-f", is_flag=True, help="Go on printing decisions as they are made.")
@click.option("--after", type=click.IntRange(0, 10**18), metavar="N", help="Every row past the one whose n is N.")
@click.option("--cursor-file", type=click.Path(path_type=Path), help="Go on from where this file says, and keep it up.")
@click.option("--summary", is_flag=True, help="Group what was refused or edited, or would have been.")
@json_option
@click.option("--jsonl", is_flag=True, help="Export JSON lines.")
@click.option("--csv", is_flag=True, help="Export CSV.")
def command(
    state: Path,
    store: str | None,
    limit: int | None,
    follow: bool,
    after: int | None,
    cursor_file: Path | None,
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
    if (after is not None and limit) or (summary and (after is not None or cursor_file)):
        raise click.UsageError("A cursor reads every row past it, so it doesn't go with --limit or --summary.")
    where = LogFilter(observed=observed or None, **filters)
    if summary:
        groups = read_log(state, store, lambda opened: summarize(opened, where))[: limit or None]
        log_formats.print_summary(groups, as_json=as_json)
        return
    if jsonl or (as_json and follow):
        write = log_formats.as_json_lines
    else:
        write = log_formats.as_csv if csv else log_formats.as_json if as_json else log_formats.as_table
    if limit is None and (jsonl or csv):
        limit = 0

    async def show(log: LogReader, cursor: Cursor) -> None:
        if cursor_file and (task := asyncio.current_task()):
            # As for Ctrl-C, this stops it between rows, and never between a row and its cursor.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        await write(_rows(log, where, limit, follow, cursor))

    try:
        with cursor_in(cursor_file, after) as cursor:
            read_log(state, store, lambda log: show(log, cursor))
    except (KeyboardInterrupt, asyncio.CancelledError):
        if not follow:
            raise click.Abort from None


async def _rows(log: LogReader, where: LogFilter, limit: int | None, follow: bool, cursor: Cursor) -> log_formats.Rows:
    if cursor.after is None and limit != 0:
        head = (await log.head()).number
        shown = limit or _SHOWN
        rows = await log.entries(where, limit=shown + 1, before=head + 1)
        if limit is None and len(rows) > shown:
            click.echo(f"These are the newest {shown}. For all, add --limit 0.", err=True)
        for number, entry in rows[-shown:]:
            yield number, entry
            cursor.move(number, entry.id)
        cursor.move(head)
        if not follow:
            return
    async for row in onward(log, where, cursor, follow=follow):
        yield row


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
    link = str(read_log(_flag("state"), _flag("store"), lambda store: store.head()))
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
    result = read_log(_flag("state"), _flag("store"), lambda store: store.verify(kept))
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
