"""`sluicegate trifecta`."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import click

from sluicegate.cli.options import json_option, rules_option
from sluicegate.cli.output import print_json, print_line, print_table
from sluicegate.explain.trifecta import Capability, Guard, Trifecta, trifecta
from sluicegate.policy.load.loading import load_policy

_NAMES_SHOWN = 3


@click.command("trifecta")
@rules_option
@json_option
@click.option("--all", "every", is_flag=True, help="List every tool and route on a line of its own.")
@click.option(
    "--fail-on",
    type=click.Choice([Guard.NOTHING.value, Guard.UNGATED.value, Guard.GRANT.value, Guard.APPROVAL.value]),
    default=Guard.NOTHING.value,
    help="Exit with 1 if a way out has this guard or a weaker one.",
)
def command(rules: Path, as_json: bool, every: bool, fail_on: str) -> None:
    """Show what lets untrusted text in, what reads private data, and what guards each way out."""
    found = trifecta(load_policy(rules), time.time())
    exposed = found.exposed(Guard(fail_on))
    if as_json:
        sections = {"untrusted": found.untrusted, "private": found.private, "ways_out": found.ways_out}
        print_json({name: list(map(asdict, each)) for name, each in (sections | {"exposed": exposed}).items()})
    else:
        _print(found, exposed, every)
    raise SystemExit(int(bool(exposed)))


def _print(found: Trifecta, exposed: Sequence[Capability], every: bool) -> None:
    for title, sources in (
        ("Untrusted text comes in by", found.untrusted),
        ("Private data comes in by", found.private),
    ):
        _section(title, ("SERVER", "VIA", "WHAT"), list(_rows(sources, every, lambda _: ())))
    rows = list(_rows(found.ways_out, every, lambda each: (f"{each.guard}{f': {each.note}' * bool(each.note)}",)))
    _section("Once a session has read both, it can write or send by", ("SERVER", "VIA", "GUARD", "WHAT"), rows)
    if not (found.untrusted and found.private and found.ways_out):
        print_line("No trifecta: these rules lack one of the three.")
    elif exposed:
        print_line(f"EXPOSED: {len(exposed)} of {len(found.ways_out)} ways out. The first is at {exposed[0].rule}.")
    else:
        print_line(f"All three are present, and each of the {len(found.ways_out)} ways out is guarded.")


def _section(title: str, heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print_line(f"{title}:" if rows else f"{title}: nothing")
    if rows:
        print_table(heading, rows)
    print_line()


def _rows(
    capabilities: Sequence[Capability], every: bool, more: Callable[[Capability], tuple[str, ...]]
) -> Iterator[tuple[str, ...]]:
    groups: dict[tuple[str, ...], list[str]] = {}
    for each in capabilities:
        via = each.destination or f"{each.kind.replace('_', ' ')}s"
        groups.setdefault((each.server or "(agent host)", via, *more(each)), []).append(each.name)
    for key, names in groups.items():
        if every:
            yield from ((*key, name) for name in names)
        else:
            rest = len(names) - _NAMES_SHOWN
            yield (*key, ", ".join(names[:_NAMES_SHOWN]) + f" (+{rest})" * (rest > 0))
