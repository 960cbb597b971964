"""The flags that point a command at an instance on another machine."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from sluicegate.errors import OperatorError

if TYPE_CHECKING:
    from sluicegate.endpoints import Endpoint

TOKEN_VARIABLE = "SLUICEGATE_TOKEN"


def _keep(context: click.Context, option: click.Parameter, value: Any) -> None:
    """A flag counts on either side of a subcommand's name, and a typed one comes before a variable."""
    name = f"{__name__}.{option.name}"
    is_typed = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
    if value and (is_typed or name not in context.meta):
        context.meta[name] = value


def _flag(*names: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(*names, expose_value=False, callback=_keep, **settings)


_FILE = click.Path(path_type=Path, readable=False)
_FLAGS = (
    _flag("--url", metavar="URL", help="The admin port of an instance elsewhere, as https://HOST:PORT."),
    _flag("--token-file", type=_FILE, help=f"A file with the token to use. Or set {TOKEN_VARIABLE}."),
    _flag("--ca-file", type=_FILE, help="The CA of that instance's certificate, in place of the system's."),
    _flag("--allow-http", is_flag=True, help="Send the token over plain HTTP, to an address that isn't loopback."),
)
hidden_url_option = _flag("--url", hidden=True)
"""For a command that calls `require_local`."""


def remote_options[F: Callable[..., Any]](command: F) -> F:
    """The command doesn't get their values. `Client` and `read_store` ask this module for them."""
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command


def _given(name: str) -> Any:
    context = click.get_current_context(silent=True)
    return context.meta.get(f"{__name__}.{name}") if context else None


def _is_typed(name: str, context: click.Context | None) -> bool:
    return context is not None and (
        context.get_parameter_source(name) is ParameterSource.COMMANDLINE or _is_typed(name, context.parent)
    )


def _url() -> str | None:
    context = click.get_current_context(silent=True)
    is_local = (_is_typed("state", context) or _is_typed("store", context)) and not _is_typed("url", context)
    return None if is_local else _given("url")


def instance() -> "Endpoint | None":
    """The admin port that --url names. A typed --state or --store comes before a URL in the environment."""
    return endpoint(url) if (url := _url()) else None


def endpoint(url: str, *, http_is_meant: bool = False) -> "Endpoint":
    """A place to which a token may be sent."""
    from sluicegate.endpoints import Endpoint

    found = Endpoint.of_url(url, _given("ca_file"))
    if found.is_exposed and not _given("allow_http"):
        problem = f"{found.url} is plain HTTP, so the network can read the token; use https://, or give --allow-http"
        if not http_is_meant:
            raise OperatorError(problem)
        click.echo(f"Warning: {problem}", err=True)
    if found.ca_file:
        found.tls()
    return found


def token() -> str | None:
    """That of --token-file, or else of the variable."""
    if path := _given("token_file"):
        try:
            with path.open("rb") as file:
                content = file.read(4096)
        except OSError as error:
            raise OperatorError(f"The token file {path} can't be read ({error.strerror})") from None
        # PowerShell's > writes UTF-16.
        text: str = content.decode("utf-16" if content.startswith(b"\xff\xfe") else "utf-8-sig", errors="replace")
    elif not (text := os.environ.get(TOKEN_VARIABLE, "")):
        if _url():
            raise OperatorError(f"--url needs a token; give --token-file, or set {TOKEN_VARIABLE}")
        return None
    if not re.fullmatch(r"[ -~]+", text.strip()):
        raise OperatorError(f"{path or TOKEN_VARIABLE} has to hold one token and nothing else")
    return text.strip()


def require_local(why: str) -> None:
    if _url():
        fix = "Run it there, with --state and no --url"
        raise OperatorError(f"This only works on the instance's own machine, since {why}. {fix}.")


def own_folder(state: Path, elsewhere: "Endpoint") -> Path:
    """Where a command keeps its own files for an instance elsewhere. Left out, it isn't in an agent's project."""
    context: click.Context | None = click.get_current_context()
    while context and context.get_parameter_source("state") in (ParameterSource.DEFAULT, ParameterSource.DEFAULT_MAP):
        context = context.parent
    if context is None or "state" not in context.params:
        home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        state = home / "sluicegate" / re.sub(r"[^\w.-]+", "_", elsewhere.url.partition("://")[2].lower())
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise OperatorError(f"{state} can't be made ({error.strerror}); name a folder with --state") from None
    return state.absolute()
