"""`sluicegate session`."""

from pathlib import Path
from typing import Any

import click

from sluicegate.cli.client import Client, segment
from sluicegate.cli.options import json_option, state_option
from sluicegate.cli.output import print_fields, print_json, print_line, print_sources, print_table
from sluicegate.display import timestamp


@click.group("session")
def command() -> None:
    """Start, show, end and list sessions. A session is one agent conversation."""


def _values(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for pair in pairs:
        key, _, value = (part.strip() for part in pair.partition("="))
        if not key or not value:
            raise click.BadParameter(f"{pair!r} isn't KEY=VALUE; write customer=ann@client.example")
        values.setdefault(key, []).append(value)
    return values


@command.command("new")
@click.option("--tainted", is_flag=True, help="It starts tainted, as when a stranger wrote the first message.")
@click.option("--private", is_flag=True, help="It starts with private data.")
@click.option(
    "--set",
    "values",
    multiple=True,
    callback=_values,
    metavar="KEY=VALUE",
    help="A value that rules can name as {session: KEY}. Repeat a key to give it several.",
)
@click.option("--bind", multiple=True, metavar="SERVER", help="That server's traffic is this session's, until it ends.")
@click.option("--profile", metavar="NAME", help="A profile in the rules, which limits its tools and destinations.")
@click.option("--owner", metavar="NAME", help="Whose agent it is. Left out, the name of your token.")
@state_option
@json_option
def new(state: Path, as_json: bool, **fields: Any) -> None:
    """Start a session, and print its id and its two tokens. They aren't shown again."""
    session = Client(state).post("/v1/sessions", {name: each for name, each in fields.items() if each is not None})
    if as_json:
        print_json(session)
    else:
        print_fields((name, session[name]) for name in ("id", "token", "agent_token"))


@command.command("show")
@click.argument("session_id", metavar="ID")
@state_option
@json_option
def show(session_id: str, state: Path, as_json: bool) -> None:
    """Show a session's labels, and where each came from."""
    _print_session(Client(state).get(f"/v1/sessions/{segment(session_id)}"), as_json)


@command.command("end")
@click.argument("session_id", metavar="ID")
@state_option
@json_option
def end(session_id: str, state: Path, as_json: bool) -> None:
    """End a session. Its tokens stop working and its bindings go; its labels stay on record."""
    _print_session(Client(state).post(f"/v1/sessions/{segment(session_id)}/end"), as_json)


@command.command("list")
@click.option("--limit", type=click.IntRange(1), default=100, metavar="N", help="How many to show.")
@click.option("--owner", type=str.strip, metavar="NAME", help="Only this owner's.")
@click.option("--search", metavar="WORDS", help="Only those with these words in their id, owner, values or sources.")
@state_option
@json_option
def list_sessions(limit: int, owner: str | None, search: str | None, state: Path, as_json: bool) -> None:
    """List sessions, newest first."""
    sessions = _newest(Client(state), limit + 1, owner=owner, q=search)
    if as_json:
        print_json(sessions[:limit])
    elif sessions:
        print_table(
            ("ID", "STATE", "TAINTED", "PRIVATE", "STARTED", "OWNER", "BOUND", "SOURCES"), map(_row, sessions[:limit])
        )
    elif owner or search:
        print_line("No session fits.")
    else:
        print_line("There are no sessions yet. Start one with `sluicegate session new`.")
    if len(sessions) > limit:
        click.echo(f"Only the newest {limit} are shown; raise --limit for more.", err=True)


def _newest(client: Client, count: int, **filters: str | None) -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for offset in range(0, count, 1000):
        page = client.get("/v1/sessions", limit=min(1000, count - offset), offset=offset, **filters)
        found |= {session["id"]: session for session in page}
        if len(page) < 1000:
            break
    return list(found.values())


def _row(session: dict[str, Any]) -> list[object]:
    sources = list(dict.fromkeys(source["what"] for source in session["sources"]))
    first = [*sources[:1], f"and {len(sources) - 1} more"] if len(sources) > 1 else sources
    named = [session[name] for name in ("id", "state", "tainted", "private")]
    return [*named, timestamp(session["created"]), session.get("owner"), session["bind"], first]


def _print_session(session: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(session)
        return
    fields = [(name, session[name]) for name in ("id", "state", "tainted", "private")]
    fields += [(name, timestamp(session[name])) for name in ("created", "expires", "ended") if session[name]]
    fields += [(name, session[name]) for name in ("owner", "made_by", "profile", "bind") if session.get(name)]
    print_fields([*fields, *(("value", f"{key}={each}") for key, kept in session["values"].items() for each in kept)])
    print_sources(session["sources"])
