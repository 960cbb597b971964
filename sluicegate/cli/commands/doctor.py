"""`sluicegate doctor`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sluicegate.cli.client import Client
from sluicegate.cli.hosted import hosted, hosted_options
from sluicegate.cli.options import json_option, local_state_option
from sluicegate.cli.output import print_json, print_line
from sluicegate.cli.reading import read_store
from sluicegate.cli.remote import require_local
from sluicegate.errors import OperatorError
from sluicegate.settings import Address, Settings, StateFolder

if TYPE_CHECKING:
    from sluicegate.review.doctor import Report


@click.command("doctor")
@click.argument("servers", metavar="[SERVER]...", nargs=-1)
@hosted_options
@local_state_option
@json_option
def command(servers: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Start each server, and say why it can't work and what to change. Exits with 1 if one can't.

    It needs no running instance, and calls no tool. Run it with the keys that `serve` gets.
    """
    require_local("it starts each server with that machine's programs and keys")
    from sluicegate.enforcer import LiveRules  # These are slow to load.
    from sluicegate.enforcer.pins import Surface
    from sluicegate.review.doctor import Doctor
    from sluicegate.store.sqlite import FILE

    def list_hosted(name: str) -> Surface:
        with hosted(name, **flags) as server:
            return Surface(server.schemas())

    live, state = LiveRules(flags["rules"]), StateFolder(flags["state"].absolute())
    known = live.policy.rules.servers
    if unknown := [name for name in servers if name not in known]:
        raise OperatorError(f"The rules have no server {unknown[0]}; they have {', '.join(known) or 'none'}")
    any_port = Address("127.0.0.1", 0)
    settings = replace(Settings(**flags, listen=any_port, admin=any_port, drain=0), state=state)
    doctor = Doctor(settings, live, list_hosted)
    doctor.instance_has_keys = _rules_in_force(state.path) == live.policy.digest
    if flags["store"] or (state.path / FILE).exists():
        read_store(state.path, flags["store"], doctor.read)
    reports, names = [], list(dict.fromkeys(servers or known))
    for report in doctor.examine(names):
        reports.append(report)
        if not as_json:
            _print(report, max(map(len, names)))
    if as_json:
        rows = [{"ok": not each.faults, **asdict(each)} for each in reports]
        print_json({"ok": all(row["ok"] for row in rows), "servers": rows})
    elif not reports:
        print_line("The rules have no servers.")
    if any(report.faults for report in reports):
        raise SystemExit(1)


def _rules_in_force(state: Path) -> str | None:
    try:
        return str(Client(state).get("/v1/status")["rules"]["digest"])
    except OperatorError:
        return None


def _print(report: "Report", width: int) -> None:
    fine = (
        "its rules are in order" if report.tools is None else f"it starts, and {report.tools} of its tools may be used"
    )
    lines = [("FAIL", fault) for fault in report.faults] or [("ok", fine)]
    for verdict, text in (*lines, *(("note", note) for note in report.notes)):
        print_line(f"{report.server:{width}}  {verdict:4}  {text}")
