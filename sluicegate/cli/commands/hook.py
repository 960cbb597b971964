"""sluicegate hook"""

import json
from pathlib import Path

import click

from sluicegate import instance_file
from sluicegate.cli.options import state_option
from sluicegate.errors import OperatorError
from sluicegate.hooks import claude_code
from sluicegate.hooks.command import run
from sluicegate.hooks.folder import HookFolder


@click.group("hook", invoke_without_command=True)
@state_option
@click.pass_context
def command(context: click.Context, state: Path) -> None:
    """Judge an agent host's built-in tool, from the event on stdin.

    Claude Code runs this before and after each tool. `sluicegate hook settings` prints what makes it do so.
    """
    if context.invoked_subcommand is None:
        context.exit(run(state))
    context.default_map = {"settings": {"state": state}}


@command.command("settings")
@state_option
def settings(state: Path) -> None:
    """Print Claude Code's settings and MCP config, as one JSON file.

    \b
    sluicegate hook settings > ~/sluicegate.json
    claude --setting-sources user --settings ~/sluicegate.json --mcp-config ~/sluicegate.json

    Keep the file outside the project. Without --setting-sources user, a project's own files can switch the hook off.
    """
    if not HookFolder(state).settings.exists():
        fix = "start one with `sluicegate serve`, or give its folder with --state"
        raise OperatorError(f"No instance has run with the state folder {state}; {fix}")
    try:
        instance_file.find(state)
    except instance_file.OtherFolder:
        raise  # The gateway's address in a copy is that of the other folder's instance.
    except instance_file.NotRunning:
        pass
    click.echo(json.dumps(claude_code.settings(state), indent=2))
    why = "Without the first flag, a project's own files can switch the hook off."
    click.echo(f"Start Claude Code as `{claude_code.START_COMMAND}`. {why}", err=True)
