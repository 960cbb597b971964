"""`sluicegate pod`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sluicegate.cli.commands import serve
from sluicegate.settings import Address, Settings, StateFolder

if TYPE_CHECKING:
    from sluicegate.cli.commands.serve import Running

_AS_FOR_SERVE = (
    "rules",
    "state",
    "connect_to",
    "upstream_ca",
    "oidc",
    "store",
    "drain",
    "tls_cert",
    "tls_key",
    "print_decisions",
)
# The fence knows these ports, so they aren't flags.
_LISTEN, _ADMIN, _MCP = Address("127.0.0.1", 15080), Address("0.0.0.0", 15081), Address("0.0.0.0", 15082)


@click.command("pod", params=[each for each in serve.command.params if each.name in _AS_FOR_SERVE])
@click.argument("server", required=False)
def command(server: str | None, state: Path, **flags: Any) -> None:
    """What the Helm chart runs: the sidecar of SERVER, or with no SERVER the console."""
    settings = Settings(state=StateFolder(state), listen=_LISTEN, admin=_ADMIN, mcp=_MCP if server else None, **flags)

    def instance() -> "Running":
        from sluicegate.deploy import pod

        return pod.sidecar(settings, server) if server else pod.console(settings)

    serve.run(instance)
