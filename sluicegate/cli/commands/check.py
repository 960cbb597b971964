"""`sluicegate check`."""

import time
from pathlib import Path

import click

from sluicegate.cli.options import rules_option


@click.command("check")
@rules_option
def command(rules: Path) -> None:
    """Check rule files and run their tests. Exits with 0 when all is well."""
    from sluicegate.policy.cautions import cautions
    from sluicegate.policy.loading import load_policy

    loaded = load_policy(rules).rules
    for caution in cautions(loaded, time.time()):
        click.echo(f"{caution.where}: warning: {caution.text}", err=True)
    counts = {"server": len(loaded.servers), "destination": len(loaded.destinations), "test": len(loaded.tests)}
    servers, destinations, tests = (f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    click.echo(f"The rules are valid: {servers}, {destinations}, {tests} passed.")
