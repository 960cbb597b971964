"""`sluicegate init`."""

import asyncio
import os
import shlex
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from sluicegate.cli.options import folder_option
from sluicegate.cli.output import print_line, print_table
from sluicegate.display import visible
from sluicegate.errors import OperatorError
from sluicegate.files import write_whole
from sluicegate.settings import StateFolder

if TYPE_CHECKING:
    from sluicegate.onboarding.approval_choices import Choice
    from sluicegate.onboarding.first_rules import FirstRules

_NEW_FILE = click.Path(path_type=Path)


@click.command("init")
@click.argument("config", type=click.Path(path_type=Path), required=False)
@click.option("--rules", type=_NEW_FILE, default="sluicegate.yaml", help="The rule file to write.")
@click.option(
    "--new-config",
    type=_NEW_FILE,
    default="sluicegate.mcp.json",
    help="The host's config to write. The default ends in .toml for Codex, and has the server's name with --add.",
)
@click.option("--add", multiple=True, metavar="SERVER", help="Add this server of CONFIG to rules that exist.")
@folder_option
@click.option(
    "--allow",
    multiple=True,
    metavar="[SERVER=]RECIPIENT",
    help="A domain, address, phone number or channel ID that may be sent to, by each server that takes its kind.",
)
@click.option(
    "--approvals",
    type=click.Choice(["strict", "careful", "permissive"], case_sensitive=False),
    help="How often a person is asked. strict: for every write after untrusted text. careful: trusted authors' text "
    "doesn't count, and others' is hidden. permissive: nor for allowed recipients, search results or the ticket at "
    "hand, though planted text can then choose what is said. Left out, strict.",
)
@click.option(
    "--trust",
    multiple=True,
    metavar="SERVER=AUTHOR",
    help="With --approvals: whose text doesn't taint. A domain for Jira, a member ID for Slack, a GitHub organization.",
)
@click.option("--unconfined", is_flag=True, help="Start servers with no sandbox, where bubblewrap can't run.")
@click.option("--upstream-ca", type=click.Path(exists=True, path_type=Path), help="A further CA to trust, as PEM.")
def command(
    config: Path | None,
    rules: Path,
    new_config: Path,
    add: tuple[str, ...],
    state: Path,
    allow: tuple[str, ...],
    approvals: str | None,
    trust: tuple[str, ...],
    unconfined: bool,
    upstream_ca: Path | None,
) -> None:
    """Write first rules from an agent host's MCP config, and a config that points at the gateway.

    It reads those of Claude, Cursor, VS Code, Codex, Gemini CLI and opencode.
    It starts each server in a sandbox to list its tools. What npx or uvx would download is installed once. At a
    terminal, it asks for what --allow, --approvals and --trust don't give. It overwrites nothing, and copies no key.
    With no CONFIG, it looks in the usual places.
    """
    from sluicegate.onboarding.approval_choices import CHOICES  # The SDK is slow to load.
    from sluicegate.onboarding.drafts import plain_name
    from sluicegate.onboarding.first_rules import first_rules
    from sluicegate.onboarding.host_config import read_config, usual_config
    from sluicegate.onboarding.host_dialects import Dialect

    if not add and os.path.lexists(rules):
        raise OperatorError(
            f"{rules} exists, and init overwrites nothing; move it, give --rules a new file, or add to it: --add SERVER"
        )
    host = read_config(config or usual_config())
    if click.get_current_context().get_parameter_source("new_config") is ParameterSource.DEFAULT:
        stem = f"sluicegate.{plain_name(add[0])}" if add else "sluicegate"
        new_config = Path(f"{stem}.mcp{'.toml' if host.dialect is Dialect.CODEX else '.json'}")
    _check_free(new_config, rules)
    ask = _ask if sys.stdin.isatty() else None
    choice = CHOICES.get(approvals or (_ask_approvals(CHOICES) if ask and not add else "strict"))
    work = first_rules(
        host,
        rules,
        StateFolder(state),
        allow,
        upstream_ca,
        _progress,
        unconfined=unconfined,
        ask=ask,
        add=add,
        choice=choice,
        trust=trust,
    )
    made = asyncio.run(work)
    _write({new_config: host.through_gateway(made.names, state), made.path: made.text}, rules if add else None)
    print_table(("SERVER", "PRESET", "TOOLS"), made.rows())
    print_line()
    print_line(f"Added to {made.path}, and wrote {new_config}." if add else f"Wrote {rules} and {new_config}.")
    if choice:
        _print_list(f"What {choice.name} rules give up:", _wrapped(choice.gives_up))
    _print_list("Left out of both:", [f"- {name}: {why}" for name, why in made.left_out.items()])
    _print_list("To look at:", [f"- {note}" for note in made.notes()])
    _print_list("Next:", list(_next_steps(made, host.path, rules, new_config, add=bool(add))))


def _progress(text: str) -> None:
    click.echo(visible(text), err=True)


def _ask(question: str) -> str:
    return str(click.prompt(f"{visible(question)} (or nothing, for no one)", "", show_default=False, err=True))


def _ask_approvals(choices: Mapping[str, "Choice"]) -> str:
    said = {"strict": "Once the agent has read untrusted text, you approve each write and send."}
    said |= {name: f"{each.does} What that gives up: {each.gives_up}" for name, each in choices.items()}
    for name, text in said.items():
        click.echo("\n  ".join([f"{name}:", *_wrapped(text)]), err=True)
    names = click.Choice(list(said), case_sensitive=False)
    return str(click.prompt("Which rules do you want?", "strict", type=names, err=True))


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, 100)


def _check_free(new_config: Path, rules: Path) -> None:
    if new_config.resolve() == rules.resolve():
        raise OperatorError("--rules and --new-config name one file; give each its own")
    if os.path.lexists(new_config):
        raise OperatorError(
            f"{new_config} exists, and init overwrites nothing; move it, or give --new-config a new file"
        )


def _write(files: Mapping[Path, str], replaced: Path | None) -> None:
    """All of them or none. The one that is `replaced` comes last."""
    written = []
    try:
        for path, text in files.items():
            if path == replaced:
                write_whole(path.resolve(), text.encode(), path.stat().st_mode & 0o777)
                continue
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


def _next_steps(made: "FirstRules", config: Path, rules: Path, new_config: Path, *, add: bool) -> Iterator[str]:
    yield f"1. Read {rules}, and see what guards each way out:"
    yield f"     sluicegate trifecta{_typed('rules')}"
    yield "2. Give Sluicegate the real keys, and start it:" if made.variables else "2. Start Sluicegate:"
    for variable, origin in made.variables.items():
        yield f"     export {variable}=...    # {origin}"
    yield f"     sluicegate serve --mcp 127.0.0.1:8082{_typed('rules', 'state', 'upstream_ca')}"
    replaced = "those with the same names" if add else "those"
    yield f"3. Put the servers of {new_config} in place of {replaced} in {config}, and restart the host."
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
