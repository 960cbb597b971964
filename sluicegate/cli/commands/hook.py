"""sluicegate hook"""

import json
from pathlib import Path

import click

from sluicegate import instance_file
from sluicegate.actors import person
from sluicegate.cli import remote
from sluicegate.cli.client import Client
from sluicegate.cli.options import state_option
from sluicegate.endpoints import Endpoint
from sluicegate.errors import OperatorError
from sluicegate.hooks import claude_code, elsewhere
from sluicegate.hooks.command import BLOCK, run
from sluicegate.hooks.folder import HookFolder, Published

_owner_option = click.option("--owner", type=person, metavar="NAME", help="The owner of each conversation's session.")


@click.group("hook", invoke_without_command=True)
@_owner_option
@state_option
@click.pass_context
def command(context: click.Context, owner: str | None, state: Path) -> None:
    """Judge an agent host's built-in tool, from the event on stdin.

    Claude Code runs this before and after each tool. `sluicegate hook settings` prints what makes it do so.
    """
    if context.invoked_subcommand is not None:
        context.default_map = {"settings": {"state": state, "owner": owner}}
        return
    try:
        if admin := remote.instance():
            state = remote.own_folder(state, admin)
            elsewhere.join(state, admin, Client(state).token)
    except (OperatorError, OSError) as error:
        click.echo(f"Sluicegate's hook can't start, so this is refused: {error}", err=True)
        context.exit(BLOCK)
    context.exit(run(state, owner))


@command.command("settings")
@click.option("--gateway", metavar="URL", help="With --url: the gateway, if it isn't at its own port of that host.")
@_owner_option
@state_option
def settings(gateway: str | None, owner: str | None, state: Path) -> None:
    """Print Claude Code's settings and MCP config, as one JSON file.

    \b
    sluicegate hook settings > ~/sluicegate.json
    claude --setting-sources user --settings ~/sluicegate.json --mcp-config ~/sluicegate.json

    Keep the file outside the project. Without --setting-sources user, a project's own files can switch the hook off.
    With --url, the token is the instance's hook.token.
    """
    if admin := remote.instance():
        state = remote.own_folder(state, admin)
        _join(state, admin, gateway)
    else:
        _require_instance(state)
    click.echo(json.dumps(claude_code.settings(state, owner), indent=2))
    why = "Without the first flag, a project's own files can switch the hook off."
    click.echo(f"Start Claude Code as `{claude_code.START_COMMAND}`. {why}", err=True)
    if (HookFolder(state).published().gateway or "").startswith("https:"):
        click.echo("If the gateway's CA is a private one, name its file in NODE_EXTRA_CA_CERTS too.", err=True)


def _join(state: Path, admin: Endpoint, gateway: str | None) -> None:
    client = Client(state)
    told = client.get("/v1/hooks")
    if gateway := gateway or (told["gateway"] and admin.on_port(**told["gateway"]).url):
        gateway = remote.endpoint(gateway).url
    elsewhere.join(state, admin, client.token, Published(hold=told["hold"], gateway=gateway, servers=told["servers"]))


def _require_instance(state: Path) -> None:
    if not HookFolder(state).settings.exists():
        fix = "start one with `sluicegate serve`, or give its folder with --state"
        raise OperatorError(f"No instance has run with the state folder {state}; {fix}")
    try:
        instance_file.find(state)
    except instance_file.OtherFolder:
        raise  # The gateway's address in a copy is that of the other folder's instance.
    except instance_file.NotRunning:
        pass
