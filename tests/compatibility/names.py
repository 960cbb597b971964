"""Prints the public names of whichever Sluicegate it imports, as JSON: a list of facts for each kind."""

import inspect
import json
from pathlib import Path

import click

import sluicegate
from sluicegate import client
from sluicegate.cli import main
from sluicegate.reasons import Reason


def commands(command, path):
    yield path
    context = click.Context(command)
    for position, argument in enumerate(each for each in command.params if isinstance(each, click.Argument)):
        yield f"{path} takes argument {position}"
        if not argument.required:
            yield f"{path} can do without argument {position}"
    for option in (each for each in command.params if isinstance(each, click.Option)):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"{path} {flag} {'stands alone' if option.is_flag else 'takes a value'}"
            yield f"{path} {flag} is also {option.envvar}"
            yield from (f"{path} {flag} {choice}" for choice in getattr(option.type, "choices", ()))
            if not option.required:
                yield f"{path} can do without {flag}"
            if option.multiple:
                yield f"{path} {flag} can be repeated"
            if isinstance(option.default, str | int | float | Path):
                yield f"{path} {flag} defaults to {option.default}"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def python_client():
    for name in client.__all__:
        kind = getattr(client, name)
        yield from (f"{name} is a {base.__name__}" for base in kind.__mro__)
        for member in (each for each in vars(kind) if each == "__init__" or not each.startswith("_")):
            yield f"{name}.{member}"
            if callable(method := getattr(kind, member)):
                for position, each in enumerate(inspect.signature(method).parameters.values()):
                    yield f"{name}.{member} takes {each.name}"
                    if each.kind is not each.KEYWORD_ONLY:
                        yield f"{name}.{member} takes {each.name} at {position}"
                    if each.default is not each.empty:
                        yield f"{name}.{member} can do without {each.name}"


if __name__ == "__main__":
    presets = Path(sluicegate.__file__).parent / "policy/presets"
    facts = {
        "commands": commands(main, "sluicegate"),
        "client": python_client(),
        "reasons": Reason,
        "presets": (str(path.relative_to(presets)) for path in presets.rglob("*.yaml")),
    }
    print(json.dumps({kind: list(each) for kind, each in facts.items()}))
