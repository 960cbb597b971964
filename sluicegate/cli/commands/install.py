"""`sluicegate install`."""

from pathlib import Path

import click

from sluicegate.cli.options import rules_option
from sluicegate.cli.output import print_line


@click.command("install")
@rules_option
def command(rules: Path) -> None:
    """Install each package that the rules name and this machine lacks, running none of its code.

    They go to ~/.local/share/sluicegate/packages, or to the folder in SLUICEGATE_PACKAGES, where `serve` looks too.
    """
    from sluicegate.onboarding.launchers import install_all  # These are slow to load.
    from sluicegate.policy.load.loading import load_policy

    servers = load_policy(rules).rules.servers.values()
    packages = sorted({server.mcp.package for server in servers if server.mcp and server.mcp.package})
    install_all(packages, print_line)
    print_line(f"This machine has every package that {rules} names.")
