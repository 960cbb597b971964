"""`sluicegate stdio`."""

import asyncio
import fcntl
import json
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from sluicegate.cli import remote
from sluicegate.cli.client import ApiError, Client, segment, untrusted
from sluicegate.cli.options import state_option
from sluicegate.endpoints import Endpoint
from sluicegate.errors import OperatorError
from sluicegate.files import write_whole

_TOKEN_VARIABLE = "SLUICEGATE_AGENT_TOKEN"


@click.command("stdio")
@click.argument("server", required=False)
@click.option("--name", default="default", metavar="NAME", help="Processes with one name share one kept session.")
@click.option(
    "--new", is_flag=True, help="With no SERVER: end the kept session, so that the next start gets a new one."
)
@click.option(
    "--gateway", metavar="URL", help=f"A gateway elsewhere, as https://HOST:PORT. Needs --url or {_TOKEN_VARIABLE}."
)
@click.option("--owner", metavar="NAME", help="Whose agent it is, when the kept session is made.")
@state_option
def command(server: str | None, name: str, new: bool, gateway: str | None, owner: str | None, state: Path) -> None:
    """Stand in for SERVER over stdio, for a host that only launches processes.

    The session is that of SLUICEGATE_AGENT_TOKEN. Without one, every such process shares a session that is kept in
    the state folder, so that what one server's tool reads closes the gate for the others. Only --new replaces it.
    """
    if new == (server is not None):
        raise click.UsageError("Give either SERVER or --new. On every start, --new would split one conversation.")
    if server is None:
        _forget(state, name)
        click.echo("The next start gets a new session. Restart the agent's host, and begin a new conversation.")
        return
    token = os.environ.get(_TOKEN_VARIABLE)
    if token is not None and not re.fullmatch(r"\w+", token := token.strip(), re.ASCII):
        raise OperatorError(f"{_TOKEN_VARIABLE} is set, but to no token; give it a session's agent_token, or unset it")
    if gateway and not ((token or remote.instance()) and re.match("https?://", gateway)):
        needs = f"and either --url or an agent_token in {_TOKEN_VARIABLE}"
        raise OperatorError(f"--gateway needs a URL such as https://HOST:PORT, {needs}")
    if elsewhere := _gateway_elsewhere(state, gateway):
        _check_certificate(elsewhere)

    def locate() -> Endpoint:
        found = elsewhere or Endpoint.of_state(state, "mcp")
        return found._replace(url=f"{found.url}/mcp/{segment(server)}")

    locate()
    from sluicegate.gateway.stdio import relay  # The SDK is slow to load.

    asyncio.run(relay(locate, token or _kept_token(state, name, owner)))


def _gateway_elsewhere(state: Path, gateway: str | None) -> Endpoint | None:
    admin = remote.instance()
    if gateway:
        return remote.endpoint(gateway, http_is_meant=admin is None)
    return admin and remote.endpoint(admin.on_port(**Client(state).get("/v1/gateway")).url)


def _check_certificate(gateway: Endpoint) -> None:
    """Later, the host would only hear that the gateway can't be reached. One that is down may still come up."""
    if gateway.url.startswith("https:"):
        try:
            gateway.send("GET", "/", "none", None, timeout=5).close()
        except ssl.SSLCertVerificationError as error:
            raise untrusted(gateway, error) from None
        except OSError:
            pass


@contextmanager
def _kept(state: Path, name: str) -> Iterator[Path]:
    """A host starts its servers all at once, and they mustn't each make a session."""
    if not re.fullmatch(r"[\w-]{1,64}", name := name.strip().lower(), re.ASCII):
        raise OperatorError("--name takes up to 64 letters, digits, hyphens and underscores")
    folder = (remote.own_folder(state, admin) if (admin := remote.instance()) else state) / "stdio"
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder / f"{name}.json"


def _kept_token(state: Path, name: str, owner: str | None) -> str:
    client = Client(state)
    with _kept(state, name) as path:
        if not path.exists():
            made = client.post("/v1/sessions", {"owner": owner} if owner else {})
            write_whole(path, json.dumps({key: made[key] for key in ("id", "agent_token")}).encode())
        try:
            kept = json.loads(path.read_bytes())
            session, token = client.get(f"/v1/sessions/{segment(kept['id'])}"), str(kept["agent_token"])
        except (ValueError, LookupError, TypeError, ApiError) as error:
            if isinstance(error, ApiError) and error.status != 404:
                raise
            session = None
    if not (session and session["state"] == "live"):
        url = f" --url {client.url}" if client.elsewhere else ""
        fix = f"run `sluicegate stdio --new --name {path.stem} --state {path.parents[1].absolute()}{url}`"
        raise OperatorError(f"The kept session is over, and a clean one is only for a new conversation; {fix}")
    return token


def _forget(state: Path, name: str) -> None:
    """A process that still held the old session could read while one with the new session sent."""
    client = Client(state)
    with _kept(state, name) as path:
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            _end(client, json.loads(path.read_bytes())["id"])
        path.unlink(missing_ok=True)


def _end(client: Client, session: str) -> None:
    try:
        client.post(f"/v1/sessions/{segment(session)}/end")
    except ApiError as error:
        if error.status != 404:
            raise
