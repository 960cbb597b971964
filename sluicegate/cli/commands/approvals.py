"""`sluicegate approvals`."""

import json
import time
from pathlib import Path
from typing import Any

import click

from sluicegate.cli.client import Client, segment
from sluicegate.cli.options import json_option, state_option
from sluicegate.cli.output import print_fields, print_json, print_line, print_sources, print_table
from sluicegate.display import leaves, path_name, plain_lines, span, timestamp

_IN_THE_HEAD = ("kind", "action", "targets", "removed", "headers", "varying", "grant")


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
    action = approval["action"] + (f" -> {', '.join(approval['targets'])}" if approval["targets"] else "")
    age = span(time.time() - approval["created"])
    return [approval["id"], approval["state"], age, approval["server"], approval["decided_by"], action]


def _print_one(approval: dict[str, Any]) -> None:
    subject = approval["subject"]
    head = [(name, approval[name]) for name in ("id", "state", "action", "server", "sessions", "decision")]
    head += [("reaches", approval["targets"]), ("bcc removed", subject["removed"])]
    head += [("expires", timestamp(approval["expires"]))]
    if approval.get("grant") and approval["state"] == "pending":
        head.append(("may grant", f"{approval['grant']} (`sluicegate grant {approval['id']}`)"))
    if approval["decided_by"]:
        head.append(("decided", f"{timestamp(approval['decided_at'])} by {approval['decided_by']}"))
    print_fields(head)
    print_line()
    for path, value in leaves({name: value for name, value in subject.items() if name not in _IN_THE_HEAD}):
        _print_value(path_name(path), value)
    for name, value in subject.get("headers", ()):
        _print_value(f"header {name}", value)
    for name, value in subject.get("varying", ()):
        _print_value(f"header {name} (a retry may change it)", value)
    print_sources([source for session in approval["context"] for source in session["sources"]])


def _print_value(name: str, value: Any) -> None:
    """Each line of a long text is marked, so that it can't pass for another field."""
    if isinstance(value, str) and "\n" in value:
        print_line(f"{name}:")
        for line in plain_lines(value).split("\n"):
            print_line(f"  | {line}")
    else:
        print_line(f"{name}: {value if isinstance(value, str) and value else json.dumps(value)}")
