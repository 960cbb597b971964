"""`sluicegate install`."""

from pathlib import Path

import click

from sluicegate.cli.options import rules_option
from sluicegate.cli.output import print_line
from sluicegate.errors import OperatorError


@click.command("install")
@rules_option
def command(rules: Path) -> None:
    """Install each package that the rules name and this machine lacks, running none of its code.

    They go to ~/.local/share/sluicegate/packages, or to the folder in SLUICEGATE_PACKAGES, where `serve` looks too.
    It also makes the folder in which a server such as memory keeps its file.
    """
    from sluicegate.onboarding.launchers import install_all  # These are slow to load.
    from sluicegate.policy.load.loading import load_policy
    from sluicegate.policy.load.presets import catalogue_entry

    fronted = [server.mcp for server in load_policy(rules).rules.servers.values() if server.mcp]
    install_all(sorted({mcp.package for mcp in fronted if mcp.package}), print_line)
    for mcp in fronted:
        for folder in mcp.share_writable if mcp.preset and catalogue_entry(mcp.preset).server.writes_file else ():
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise OperatorError(f"{folder} can't be made ({error.strerror}); name another in the rules") from None
    print_line(f"This machine has every package that {rules} names.")
