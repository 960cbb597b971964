"""`sluicegate login`."""

import threading
import webbrowser
from pathlib import Path
from typing import Any

import click

from sluicegate.cli.callback import Callback
from sluicegate.cli.hosted import hosted, hosted_options
from sluicegate.cli.options import state_option
from sluicegate.cli.output import print_line
from sluicegate.errors import OperatorError
from sluicegate.files import write_whole

_MINUTES = 10


@click.command("login")
@click.argument("server")
@click.option("--no-browser", is_flag=True, help="Only print the page's address, to open on any machine.")
@click.option(
    "--callback",
    default="http://127.0.0.1:0/callback",
    metavar="URL",
    help="Where the browser comes back to, for a client that is registered with one address. Port 0 is any free one.",
)
@click.option("--add-tools", is_flag=True, help="Add its unlisted tools to the rule file, with the strictest labels.")
@hosted_options
@state_option
def command(server: str, no_browser: bool, callback: str, add_tools: bool, **flags: Any) -> None:
    """Sign in to a hosted MCP server through a browser. A running instance uses the login at once."""
    with Callback(callback) as listener, hosted(server, **flags) as login:
        url, state = login.begin(listener.url)
        print_line(f"Open this page, and sign in to {server}:")
        print_line(url)
        print_line("A browser on another machine ends at a page that doesn't load. Paste that page's address here.")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        if (answer := listener.wait(state, _MINUTES * 60)) is None:
            raise OperatorError(f"Nobody signed in within {_MINUTES} minutes; run `sluicegate login {server}` again")
        login.finish(answer)
        print_line(f"Signed in to {server}.")
        if login.rules.exists():
            _label_tools(server, login.schemas(), login.rules, add=add_tools)
        else:
            print_line("To see or add the tools that the rules lack, give a copy of the rules with --rules.")


def _label_tools(server: str, schemas: dict[str, Any], rules: Path, *, add: bool) -> None:
    from sluicegate.policy.load.loading import build_policy, load_policy
    from sluicegate.review.new_tools import STRICTEST, unlisted_tools, with_tools

    if not (names := unlisted_tools(load_policy(rules), server, schemas)):
        return
    if add and rules.is_file():
        try:
            text = with_tools(rules.read_bytes(), server, names)
            build_policy({rules.name: text}, rules.parent)
            write_whole(rules.resolve(), text, rules.stat().st_mode & 0o777)
        except OSError as error:
            print_line(f"{rules} can't be written ({error.strerror}).")
        else:
            print_line(f"Added {len(names)} of its tools to {rules}. Relax the labels that you can vouch for.")
            return
    print_line(f"These tools are refused until they are under servers.{server}.mcp.tools. With the strictest labels:")
    for name in names:
        print_line(f'  "{name}": {STRICTEST}')
