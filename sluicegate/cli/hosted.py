"""Reaches a hosted server's login through the running instance or, if there is none, in this process."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sluicegate import instance_file
from sluicegate.cli.client import Client, segment
from sluicegate.cli.options import rules_option, store_option
from sluicegate.errors import OperatorError
from sluicegate.settings import Address, ConnectTo, Settings, StateFolder

if TYPE_CHECKING:
    from sluicegate.enforcer import Enforcer

_AS_FOR_SERVE = "As for serve. A running instance uses its own."


def hosted_options[F: Callable[..., Any]](command: F) -> F:
    """The flags that `hosted` takes, but for --state."""
    connect_to = click.option(
        "--connect-to", type=ConnectTo.parse, multiple=True, metavar="HOST:PORT:ADDRESS:PORT", help=_AS_FOR_SERVE
    )
    upstream_ca = click.option("--upstream-ca", type=click.Path(path_type=Path), help=_AS_FOR_SERVE)
    return rules_option(store_option(connect_to(upstream_ca(command))))


class ThroughInstance:
    def __init__(self, server: str, state: Path, rules: Path) -> None:
        self._client = Client(state, timeout=180)
        self.rules = rules if self._client.elsewhere else instance_file.find(state).rules
        self._path = f"/v1/logins/{segment(server)}"

    def begin(self, redirect_uri: str) -> tuple[str, str]:
        begun = self._client.post(self._path, {"redirect_uri": redirect_uri})
        return begun["url"], begun["state"]

    def finish(self, answer: dict[str, str]) -> None:
        self._client.call("PUT", self._path, body={"answer": answer})

    def sign_out(self) -> bool | None:
        revoked: bool | None = self._client.call("DELETE", self._path)["revoked"]
        return revoked

    def schemas(self) -> dict[str, Any]:
        return dict(self._client.get(f"{self._path}/schemas"))


class InThisProcess:
    def __init__(self, server: str, runner: asyncio.Runner, enforcer: "Enforcer") -> None:
        self.rules = enforcer.settings.rules
        self._server = server
        self._run = runner.run
        self._enforcer = enforcer

    def begin(self, redirect_uri: str) -> tuple[str, str]:
        return self._run(self._enforcer.logins.begin(self._server, redirect_uri))

    def finish(self, answer: dict[str, str]) -> None:
        self._run(self._enforcer.logins.finish(self._server, answer))

    def sign_out(self) -> bool | None:
        return self._run(self._enforcer.logins.sign_out(self._server))

    def schemas(self) -> dict[str, Any]:
        from sluicegate.runtime.hosted import survey_hosted

        return self._run(survey_hosted(self._enforcer, self._server)).content


@contextmanager
def hosted(
    server: str,
    *,
    rules: Path,
    state: Path,
    store: str | None,
    connect_to: Sequence[ConnectTo],
    upstream_ca: Path | None,
) -> Iterator[ThroughInstance | InThisProcess]:
    try:
        running = ThroughInstance(server, state, rules)
    except instance_file.NotRunning:
        pass
    else:
        yield running
        return
    from sluicegate.runtime.hosted import enforcer_for
    from sluicegate.store import StoreError

    nowhere, folder = Address("127.0.0.1", 0), StateFolder(state.absolute())
    settings = Settings(
        rules, folder, nowhere, nowhere, connect_to=tuple(connect_to), upstream_ca=upstream_ca, store=store
    )
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        try:
            yield InThisProcess(server, runner, runner.run(stack.enter_async_context(enforcer_for(server, settings))))
        except StoreError as error:
            raise OperatorError(str(error)) from None
        finally:
            runner.run(stack.aclose())
