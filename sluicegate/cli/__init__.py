"""The `sluicegate` command. Each subcommand is imported only when it runs, so that client commands start quickly."""

import os
import pkgutil
from importlib import import_module
from typing import Any

import click

from sluicegate.errors import OperatorError

_COMMANDS = os.path.join(os.path.dirname(__file__), "commands")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules([_COMMANDS]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"sluicegate.cli.commands.{cmd_name}").command
        _give_variables(command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OperatorError as error:
            from sluicegate.display import visible  # A hook call has no time for it.

            click.echo(visible(str(error), keep="\n"), err=True)
            ctx.exit(1)


def _give_variables(command: click.Command) -> None:
    """Every flag can be set as SLUICEGATE_ and its name, whichever command it belongs to."""
    for option in command.params:
        if isinstance(option, click.Option) and option.envvar is None:
            option.envvar = "SLUICEGATE_" + max(option.opts, key=len).lstrip("-").replace("-", "_").upper()
    for inner in getattr(command, "commands", {}).values():
        _give_variables(inner)


@click.group(
    "sluicegate", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="sluicegate")
def main() -> None:
    """Enforces what containerized MCP servers may send.

    Try `sluicegate demo` first. Every flag can also be set in the environment, such as --state in SLUICEGATE_STATE.
    """
