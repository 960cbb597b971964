"""`sluicegate status`."""

from pathlib import Path
from typing import Any

import click

from sluicegate.cli.client import Client
from sluicegate.cli.options import json_option, state_option
from sluicegate.cli.output import print_fields, print_json, print_line
from sluicegate.display import timestamp


@click.command("status")
@state_option
@json_option
def command(state: Path, as_json: bool) -> None:
    """Show how the running instance is, and whether the rules on disk are the ones in force.

    Exits with 1 if no instance runs or it can't serve. Refused rules don't do that, since the last good ones serve.
    """
    status = Client(state).get("/v1/status")
    (print_json if as_json else _print_status)(status)
    if not status["ready"]:
        raise SystemExit(1)


def _print_status(status: dict[str, Any]) -> None:
    rules, store = status["rules"], status["store"]
    mode = status["mode"] + (f" (only observed: {', '.join(status['observed'])})" if status["observed"] else "")
    pending = status["pending_approvals"]
    print_fields(
        [
            ("sluicegate", f"{status['version']}, {'ready' if status['ready'] else 'not ready'}"),
            ("rules", f"{rules['path']}{' (refused: see below)' if rules['error'] else ''}"),
            ("in force", f"{rules['digest']}, since {timestamp(rules['loaded'])}"),
            ("mode", mode),
            ("gate", status["gate"]),
            ("store", f"down, so everything is refused: {store['error']}" if store["error"] else "up"),
            ("ca", status["ca"]["warning"] or f"valid until {timestamp(status['ca']['expires'])}"),
            ("approvals", None if pending is None else f"{pending} waiting"),
            *status["listeners"].items(),
        ]
    )
    if rules["error"]:
        print_line()
        print_line("The rules on disk were refused, and the last good ones stay in force:")
        for line in rules["error"].split("\n"):
            print_line(f"  {line}")
