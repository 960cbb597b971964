"""`sluicegate check`."""

import time
from pathlib import Path

import click

from sluicegate.cli.options import json_option, rules_option, since_option, state_option, store_option
from sluicegate.cli.output import print_json, print_line, print_table
from sluicegate.cli.reading import read_log
from sluicegate.display import visible
from sluicegate.policy.load.loading import load_policy
from sluicegate.policy.load.warnings import cautions
from sluicegate.review.replay import Replay, replay


@click.command("check")
@rules_option
@click.option("--replay", "replaying", is_flag=True, help="Also show which past decisions these rules would flip.")
@since_option
@state_option
@store_option
@json_option
def command(rules: Path, replaying: bool, since: float | None, state: Path, store: str | None, as_json: bool) -> None:
    """Check rule files and run their tests. Exits with 0 when all is well."""
    policy = load_policy(rules)
    warnings = [f"{each.where}: warning: {each.text}" for each in cautions(policy.rules, time.time())]
    replayed = read_log(state, store, lambda opened: replay(policy, opened, since)) if replaying else None
    counts = {name: len(getattr(policy.rules, name)) for name in ("servers", "destinations", "tests")}
    if as_json:
        print_json({**counts, "digest": policy.digest, "warnings": warnings, "replay": replayed and replayed.as_json()})
        return
    for warning in warnings:
        click.echo(visible(warning), err=True)
    print_line(
        "The rules are valid: {}, {}, {} passed.".format(
            *(f"{n} {name[:-1] if n == 1 else name}" for name, n in counts.items())
        )
    )
    if replayed:
        _print_replay(replayed)


def _print_replay(replayed: Replay) -> None:
    flipped, unjudged = (sum(group.count for group in each.values()) for each in (replayed.flips, replayed.unjudged))
    print_line()
    print_line(f"Of the past decisions, {replayed.same} stay, {flipped} flip, and {unjudged} can't be judged.")
    if replayed.flips:
        print_line()
        print_line("These flip:")
        rows = [
            (each.count, was, now, server, each.latest, action)
            for (server, action, was, now), each in replayed.flips.items()
        ]
        print_table(("COUNT", "WAS", "WOULD BE", "SERVER", "LATEST", "ACTION"), rows)
    if replayed.unjudged:
        print_line()
        print_line("These can't be judged:")
        rest = [
            (each.count, server, each.latest, action, why) for (server, action, why), each in replayed.unjudged.items()
        ]
        print_table(("COUNT", "SERVER", "LATEST", "ACTION", "WHY"), rest)
    print_line()
    print_line("Credentials, rate limits and what a host resolves to aren't replayed.")
