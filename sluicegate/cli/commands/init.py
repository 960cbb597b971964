"""`sluicegate init`."""

import asyncio
import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from sluicegate.cli.options import state_option
from sluicegate.cli.output import print_line, print_table
from sluicegate.display import visible
from sluicegate.errors import OperatorError
from sluicegate.settings import StateFolder

if TYPE_CHECKING:
    from sluicegate.onboarding.first_rules import FirstRules

_NEW_FILE = click.Path(path_type=Path)


@click.command("init")
@click.argument("config", type=click.Path(path_type=Path), required=False)
@click.option("--rules", type=_NEW_FILE, default="sluicegate.yaml", help="The rule file to write.")
@click.option("--new-config", type=_NEW_FILE, default="sluicegate.mcp.json", help="The host's config to write.")
@state_option
@click.option(
    "--allow",
    multiple=True,
    metavar="[SERVER=]RECIPIENT",
    help="A domain, address, phone number or channel ID that may be sent to, by each server that takes its kind.",
)
@click.option("--unconfined", is_flag=True, help="Start servers with no sandbox, where bubblewrap can't run.")
@click.option("--upstream-ca", type=click.Path(exists=True, path_type=Path), help="A further CA to trust, as PEM.")
def command(
    config: Path | None,
    rules: Path,
    new_config: Path,
    state: Path,
    allow: tuple[str, ...],
    unconfined: bool,
    upstream_ca: Path | None,
) -> None:
    """Write first rules from the MCP config of Claude, Cursor or VS Code, and a config that points at the gateway.

    It starts each server in a sandbox to list its tools. What npx or uvx would download is installed once. At a
    terminal, it asks for the recipients that --allow doesn't give. It overwrites nothing, and copies no key.
    With no CONFIG, it looks in the usual places.
    """
    from sluicegate.onboarding.first_rules import first_rules  # The SDK is slow to load.
    from sluicegate.onboarding.host_config import read_config, usual_config

    _check_free({"--rules": rules, "--new-config": new_config})
    host = read_config(config or usual_config())
    ask = _ask if sys.stdin.isatty() else None
    work = first_rules(host, rules, StateFolder(state), allow, upstream_ca, _progress, unconfined=unconfined, ask=ask)
    made = asyncio.run(work)
    _write({rules: made.text, new_config: host.through_gateway(made.names, state)})
    print_table(("SERVER", "PRESET", "TOOLS"), made.rows())
    print_line()
    print_line(f"Wrote {rules} and {new_config}.")
    _print_list("Left out of both:", [f"- {name}: {why}" for name, why in made.left_out.items()])
    _print_list("To look at:", [f"- {note}" for note in made.notes()])
    _print_list("Next:", list(_next_steps(made, host.path, rules, new_config)))


def _progress(text: str) -> None:
    click.echo(visible(text), err=True)


def _ask(question: str) -> str:
    return str(click.prompt(f"{visible(question)} (or nothing, for no one)", "", show_default=False, err=True))


def _check_free(paths: Mapping[str, Path]) -> None:
    for flag, path in paths.items():
        if os.path.lexists(path):
            raise OperatorError(f"{path} exists, and init overwrites nothing; move it, or give {flag} a new file")
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise OperatorError(f"{' and '.join(paths)} name one file; give each its own")


def _write(files: Mapping[Path, str]) -> None:
    """All of them or none."""
    written = []
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                written.append(path)
                file.write(text)
    except OSError as error:
        for each in written:
            each.unlink()
        raise OperatorError(f"{path} can't be written ({error.strerror}); name another file") from None


def _print_list(title: str, lines: Sequence[str]) -> None:
    if lines:
        click.secho(f"\n{title}", bold=True)
    for line in lines:
        print_line(f"  {line}")


def _next_steps(made: "FirstRules", config: Path, rules: Path, new_config: Path) -> Iterator[str]:
    yield f"1. Read {rules}, and see what guards each way out:"
    yield f"     sluicegate trifecta{_typed('rules')}"
    yield "2. Give Sluicegate the real keys, and start it:" if made.variables else "2. Start Sluicegate:"
    for variable, origin in made.variables.items():
        yield f"     export {variable}=...    # {origin}"
    yield f"     sluicegate serve --mcp 127.0.0.1:8082{_typed('rules', 'state', 'upstream_ca')}"
    yield f"3. Put the servers of {new_config} in place of those in {config}, and restart the host."
    yield "4. When a call waits for you, or is refused:"
    yield f"     sluicegate approvals{_typed('state')}"
    yield f"     sluicegate log{_typed('state')}"
    yield "5. A session stays tainted until you replace it. Before a new conversation, run this and restart the host:"
    yield f"     sluicegate stdio --new{_typed('state')}"


def _typed(*names: str) -> str:
    """These flags as they were given here, for the next command."""
    context = click.get_current_context()
    given = [name for name in names if context.get_parameter_source(name) is ParameterSource.COMMANDLINE]
    return "".join(f" --{name.replace('_', '-')} {shlex.quote(str(context.params[name]))}" for name in given)
