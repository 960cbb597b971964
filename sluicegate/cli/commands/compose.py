"""`sluicegate compose`."""

import os
from ipaddress import IPv4Network
from pathlib import Path

import click

from sluicegate.cli.options import rules_option
from sluicegate.cli.output import print_line
from sluicegate.errors import OperatorError


def _addresses(text: str) -> IPv4Network:
    if (network := IPv4Network(text)).prefixlen != 16 or not network.is_private:
        raise ValueError(f"{text} isn't a private /16; give one such as 10.77.0.0/16")
    return network


@click.command("compose")
@rules_option
@click.option("--out", type=click.Path(path_type=Path, file_okay=False), required=True, help="The stack's folder.")
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if the files there are stale.")
@click.option("--image", default="sluicegate:local", help="Sluicegate's own image. A name with no slash isn't pulled.")
@click.option(
    "--build",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    help="In place of --image: a checkout of Sluicegate, from which the stack builds it.",
)
@click.option("--addresses", type=_addresses, default="172.30.0.0/16", metavar="NETWORK", help="The stack's own /16.")
def command(rules: Path, out: Path, check: bool, image: str, build: Path | None, addresses: IPv4Network) -> None:
    """Write a Docker Compose stack that runs each `image` of the rules behind Sluicegate.

    It needs no engine, and writes no secret's value. A server keeps its address when others come or go.
    """
    from sluicegate.deploy.compose import NOTICE, STACK, Options, stack_files
    from sluicegate.policy.load.loading import load_policy

    options = Options(_whole(rules), _whole(out), addresses, image, build and _whole(build))
    files = stack_files(load_policy(rules).rules, options)
    try:
        there = {name: (out / name).read_text(encoding="utf-8-sig") for name in files if (out / name).exists()}
        stale = [name for name, text in files.items() if there.get(name) != text]
        if check and stale:
            raise OperatorError(f"{out / stale[0]} doesn't match the rules; run this again without --check")
        if not there.get(STACK, NOTICE).startswith(NOTICE):
            raise OperatorError(f"{out / STACK} was written by hand; move it away, or give --out another folder")
        for name in stale:
            out.mkdir(parents=True, exist_ok=True)
            (out / name).write_text(files[name], encoding="utf-8")  # In place, since a container may have it mounted.
    except (OSError, UnicodeError) as error:
        raise OperatorError(
            f"The stack in {out} can't be read or written ({error}); give --out another folder"
        ) from None
    print_line(
        f"Wrote {out / STACK}. Start it there with: docker compose up --wait" if stale else "The stack is current."
    )
    if stale and not build and "/" not in image:
        print_line(f"It needs the image {image}. In a checkout: docker build -f compose/Dockerfile -t {image} .")


def _whole(path: Path) -> Path:
    return Path(os.path.abspath(path))
