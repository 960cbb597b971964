"""`sluicegate helm`."""

import json
from pathlib import Path

import click

from sluicegate.cli.options import rules_option


@click.command("helm")
@rules_option
def command(rules: Path) -> None:
    """Check the rules, and print them as values for the Helm chart. It reads no secret.

    \b
    sluicegate helm --rules rules/ >rules.json
    helm upgrade --install sluicegate charts/sluicegate -f values.yaml -f rules.json
    """
    from sluicegate.deploy.helm_values import values

    # Helm reads JSON as YAML, which has no surrogate pairs.
    click.echo(json.dumps(values(rules), indent=2, ensure_ascii=False).encode())
