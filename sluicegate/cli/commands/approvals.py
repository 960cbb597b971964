"""`sluicegate approvals`."""

import time
from pathlib import Path
from typing import Any

import click

from sluicegate.cli.client import Client, segment
from sluicegate.cli.options import json_option, state_option
from sluicegate.cli.output import print_fields, print_json, print_line, print_sources, print_table
from sluicegate.display import plain_lines, span, timestamp, visible
from sluicegate.preview.characters import readable
from sluicegate.preview.decoding import decoded_url
from sluicegate.preview.rows import Row, envelope_of, rows_of
from sluicegate.preview.summary import with_queries


@click.command("approvals")
@click.argument("approval_id", metavar="[ID]", required=False)
@click.option("--all", "everything", is_flag=True, help="Those that are decided or have expired, too.")
@click.option("--limit", type=click.IntRange(1, 999), default=100, metavar="N", help="How many to list.")
@state_option
@json_option
def command(approval_id: str | None, everything: bool, limit: int, state: Path, as_json: bool) -> None:
    """List the actions that wait for a person, newest first, or show one in full."""
    client = Client(state)
    if approval_id is not None:
        (print_json if as_json else _print_one)(client.get(f"/v1/approvals/{segment(approval_id)}"))
        return
    approvals = client.get("/v1/approvals", state="all" if everything else "pending", limit=limit + 1)
    (print_json if as_json else _print_list)(approvals[:limit])
    if len(approvals) > limit:
        click.echo(f"Only the newest {limit} are shown; raise --limit for more.", err=True)


def _print_list(approvals: list[dict[str, Any]]) -> None:
    if not approvals:
        print_line("Nothing waits for a person.")
        return
    print_table(("ID", "STATE", "AGE", "SERVER", "BY", "ACTION"), map(_row, approvals))
    print_line()
    print_line("Read one with `sluicegate approvals ID`, then `sluicegate approve ID` or `sluicegate reject ID`.")


def _row(approval: dict[str, Any]) -> list[object]:
    action, urls = approval["action"], approval.get("urls", [])
    method, _, place = action.partition(" ")
    if "://" in place and urls:
        action, urls = f"{method} {urls[0]}", []
    if targets := with_queries(approval["targets"], urls):
        action += f" -> {', '.join(targets)}"
    age = span(time.time() - approval["created"])
    return [approval["id"], approval["state"], age, approval["server"], approval["actor"], action]


def _print_one(approval: dict[str, Any]) -> None:
    subject = approval["subject"]
    head = [(name, approval[name]) for name in ("id", "state", "action", "server", "sessions", "decision")]
    head += [("reaches", approval["targets"]), ("bcc removed", subject["removed"])]
    head += [("expires", timestamp(approval["expires"]))]
    if approval.get("grant") and approval["state"] == "pending":
        head.append(("may grant", f"{approval['grant']} (`sluicegate grant {approval['id']}`)"))
    if approval["actor"]:
        head.append(("decided", f"{timestamp(approval['decided_at'])} by {approval['actor']}"))
    if approval.get("delivery"):
        head.append(("retry", f"{approval['delivery'].replace('_', ' ')}. {approval['delivery_detail']}"))
    print_fields(head)
    print_line()
    for row in envelope_of(subject):
        _print_value(row.path, row.text)
    if "url" in subject:
        _print_value("url", subject["url"])
    if decoded := decoded_url(subject.get("url", "")):
        _print_value("url (decoded)", decoded)
    for row in rows_of(subject):
        _print_row("arguments" if "arguments" in subject else "body", row)
    for name, value in subject.get("headers", ()):
        _print_value(f"header {name}", value)
    for name, value in subject.get("varying", ()):
        _print_value(f"header {name} (a retry may change it)", value)
    print_sources([source for session in approval["context"] for source in session["sources"]])


def _print_row(within: str, row: Row) -> None:
    name = f"{within}.{row.path}".replace(".[", "[", row.path.startswith("[")).removesuffix(".")
    notes = {"contents": " (only its start, as text)" if row.cut else " (as text)", "encoded": " (as it is sent)"}
    _print_value(name + notes.get(row.place, ""), row.text)
    if row.html:
        for text, hidden in row.html.passages:
            _print_value(f"{name} ({'hidden text' if hidden else 'text'})", text)
        for kind, urls in (("link", row.html.links), ("loads", row.html.loaded), ("other URL", row.html.other_urls)):
            for url in urls:
                _print_value(f"{name} ({kind})", decoded_url(url) or url)
    for url in row.decoded:
        _print_value(f"{name} (decoded)", url)


def _print_value(name: str, value: str) -> None:
    """Each line of a long text is marked, so that it can't pass for another field."""
    if "\n" in value:
        print_line(f"{name}:")
        for line in plain_lines(value).split("\n"):
            click.echo(f"  | {readable(line)}")
    else:
        click.echo(f"{visible(name)}: {readable(value)}")
