"""`sluicegate pins`."""

import asyncio
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sluicegate.cli.client import Client, segment
from sluicegate.cli.hosted import hosted
from sluicegate.cli.options import json_option, rules_option, state_option, store_option
from sluicegate.cli.output import print_json, print_line, print_table
from sluicegate.errors import OperatorError
from sluicegate.files import write_whole
from sluicegate.settings import Address, ConnectTo, Settings, StateFolder

if TYPE_CHECKING:
    from sluicegate.store.records import Entry

_only_option = click.option("--only", is_flag=True, help="Drop the states that were accepted before.")


@click.group("pins")
def command() -> None:
    """Review the tools, schemas and instructions to which the gateway holds each server."""


@command.command("list")
@state_option
@json_option
def list_(state: Path, as_json: bool) -> None:
    """List the servers, and say which have changed."""
    pins = Client(state).get("/v1/pins")
    if as_json:
        print_json(pins)
    else:
        rows = ((pin["server"], pin["state"], pin["pinned"] and pin["pinned"][:12], pin["lock"]) for pin in pins)
        print_table(("SERVER", "STATE", "PIN", "LOCK FILE"), rows)


@command.command()
@click.argument("server")
@state_option
@json_option
def show(server: str, state: Path, as_json: bool) -> None:
    """Show how a server differs from its pin."""
    (print_json if as_json else _print_pin)(Client(state).get(f"/v1/pins/{segment(server)}"))


@command.command()
@click.argument("server")
@click.argument("digest")
@_only_option
@state_option
@json_option
def accept(server: str, digest: str, only: bool, state: Path, as_json: bool) -> None:
    """Pin the change whose DIGEST `pins show` printed, and let the server's calls through again."""
    (print_json if as_json else _print_pin)(
        Client(state).post(f"/v1/pins/{segment(server)}/accept", {"digest": digest, "only": only})
    )


@command.command()
@click.argument("server")
@state_option
@json_option
def reject(server: str, state: Path, as_json: bool) -> None:
    """Keep the pin, once the server has been put back as it was."""
    (print_json if as_json else _print_pin)(Client(state).post(f"/v1/pins/{segment(server)}/reject"))


@command.command()
@click.argument("server")
@_only_option
@state_option
def export(server: str, only: bool, state: Path) -> None:
    """Print a lock file that accepts what the running instance last saw of a server."""
    print_json(Client(state).get(f"/v1/pins/{segment(server)}/export", only=only))


@command.command()
@click.argument("servers", metavar="[SERVER]...", nargs=-1)
@rules_option
@state_option
@store_option
@click.option("--upstream-ca", type=click.Path(exists=True, path_type=Path), help="A further CA to trust, as PEM.")
@click.option(
    "--connect-to",
    type=ConnectTo.parse,
    multiple=True,
    metavar="HOST:PORT:ADDRESS:PORT",
    help="As for serve, for what a server asks at its start.",
)
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a server differs from its lock file.")
def lock(
    servers: tuple[str, ...],
    rules: Path,
    state: Path,
    store: str | None,
    upstream_ca: Path | None,
    connect_to: tuple[ConnectTo, ...],
    check: bool,
) -> None:
    """Start or contact each server that has a lock key, and write its lock file. It needs no running instance."""
    # These are slow to load, and the other subcommands need none of them.
    from sluicegate.enforcer.pins import Surface, diff, read_lock
    from sluicegate.gateway.containers.readiness import pinned_image
    from sluicegate.gateway.sandbox.mounts import OffLimits
    from sluicegate.gateway.survey import NotSignedIn, survey
    from sluicegate.policy.load.loading import load_policy
    from sluicegate.policy.start_up import starts_online
    from sluicegate.runtime.listing import survey_online

    loaded = load_policy(rules).rules
    locked = {name: (each.mcp, each.mcp.lock) for name, each in loaded.servers.items() if each.mcp and each.mcp.lock}
    if (unlocked := [name for name in servers if name not in locked]) or not locked:
        cause = f"{unlocked[0]} lacks" if unlocked else "No server has"
        raise OperatorError(f"{cause} a lock file in the rules; add lock: NAME.lock.json under its mcp")
    off_limits, outdated = OffLimits.of(loaded, rules, StateFolder(state)), False
    any_port = Address("127.0.0.1", 0)
    settings = Settings(
        rules, StateFolder(state), any_port, any_port, connect_to=connect_to, upstream_ca=upstream_ca, drain=0
    )

    def stored(name: str) -> Surface:
        with hosted(
            name, rules=rules, state=state, store=store, connect_to=connect_to, upstream_ca=upstream_ca
        ) as login:
            return Surface(login.schemas())

    for name in servers or locked:
        mcp, path = locked[name]
        image = pinned_image(name, loaded.servers[name])
        if starts_online(loaded, name):
            seen = asyncio.run(survey_online(name, settings, off_limits, _print_request, image))
        else:
            # A refresh token may be good for one use, so only whoever keeps its successor may use it.
            oauth = mcp.secret and loaded.secrets[mcp.secret].oauth
            try:
                refreshes = oauth and oauth.refresh_token
                seen = (
                    stored(name)
                    if refreshes
                    else asyncio.run(survey(name, mcp, off_limits, loaded.secrets, upstream_ca, image=image))
                )
            except NotSignedIn:
                seen = stored(name)
        try:
            old = read_lock(path)
        except OperatorError:
            old = None
        same_tools = old is not None and old.accepts(seen)
        if old and same_tools and old.image == image:
            print_line(f"{name} matches {path}")
        elif check:
            outdated = True
            images = [f"-image {old.image}", f"+image {image}"] if old and old.image != image else []
            for line in (*images, *(() if same_tools else diff(old, seen)), f"{name} differs from {path}"):
                print_line(line)
        elif old and same_tools:
            _write(path, replace(old, image=image).text)
            print_line(f"Wrote {path}, with the same tools and the image {image}; commit it")
        else:
            _write(path, replace(seen, image=image).text)
            print_line(f"Wrote {path}, with {len(seen.content['tools'])} tools of {name}; review it, and commit it")
            if old and old.others:
                print_line("Its other accepted states are gone. If it adds tools as it runs, export those again.")
    if outdated:
        raise SystemExit(1)


def _print_request(entry: "Entry") -> None:
    print_line(f"{entry.server} at its start: {entry.action}: {entry.reason or entry.verdict}")


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text.encode(), 0o644)
    except OSError as error:
        raise OperatorError(f"{path} can't be written ({error.strerror}); name another file as lock") from None


def _print_pin(pin: dict[str, Any]) -> None:
    server = pin["server"]
    if pin["state"] == "damaged":
        print_line(pin["problem"])
    elif pin["state"] == "unseen":
        print_line(f"{server} hasn't been seen yet.")
    elif pin["state"] == "pinned":
        print_line(f"{server} is pinned as {pin['pinned'][:12]}, and no change waits.")
    else:
        for line in (*pin["diff"], ""):
            print_line(line)
        accept = f"export {server} > {shlex.quote(pin['lock'])}" if pin["lock"] else f"accept {server} {pin['changed']}"
        print_line(f"To accept this:  sluicegate pins {accept}")
        print_line(f"Or put the server back, and then:  sluicegate pins reject {server}")
