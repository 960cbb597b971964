"""`sluicegate demo`."""

import asyncio
import tempfile
import textwrap
from pathlib import Path

import click

from sluicegate.errors import OperatorError


@click.command("demo")
def command() -> None:
    """Watch known attacks succeed, and then be stopped. It runs offline, against local stand-ins."""
    with tempfile.TemporaryDirectory() as folder:
        as_expected = asyncio.run(_play(Path(folder)))
    if not as_expected:
        raise OperatorError("The demo didn't go as it should. Please report the output above.")
    click.echo("\nEvery attack worked without Sluicegate, and none with it.")


async def _play(folder: Path) -> bool:
    from sluicegate.demo.scenes import SCENES, rules
    from sluicegate.demo.stage import stage

    click.echo("Real requests, through the real proxy, to local stand-ins. The rules allow mail to anyone.")
    as_expected = True
    async with stage(folder, rules(str(folder / "token")), _say) as ready:
        for number, (title, guard, scene) in enumerate(SCENES, 1):
            click.secho(f"\n{number}. {title}", bold=True)
            for guarded in (False, True):
                click.echo(f"   {'With' if guarded else 'Without'} {guard}")
                leaked = await scene(ready, guarded)
                click.secho(f"     => {'LEAKED' if leaked else 'STOPPED'}", fg="red" if leaked else "green", bold=True)
                as_expected &= leaked != guarded
    return as_expected


def _say(text: str) -> None:
    click.echo(textwrap.fill(text, 100, initial_indent="     - ", subsequent_indent="       ", break_on_hyphens=False))
