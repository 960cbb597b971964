"""`sluicegate serve`."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sluicegate.cli.options import rules_option, store_option, unchecked_state_option
from sluicegate.settings import Address, ConnectTo, Settings, StateFolder

if TYPE_CHECKING:
    from sluicegate.enforcer import Enforcer

    type Running = AbstractAsyncContextManager[Enforcer]

logger = logging.getLogger(__name__)


def _listener[F: Callable[..., Any]](flag: str, text: str, default: str | None = None) -> Callable[[F], F]:
    return click.option(flag, type=Address.parse, metavar="HOST:PORT", default=default, help=text)


@click.command("serve")
@rules_option
@unchecked_state_option
@_listener("--listen", "The regular proxy, for HTTPS_PROXY.", "127.0.0.1:8080")
@_listener("--admin", "The admin API and the console. Keep servers away from it.", "127.0.0.1:8081")
@_listener("--mcp", "The MCP gateway, at /mcp/SERVER.")
@_listener("--transparent", "The transparent proxy, for traffic that the firewall redirects.")
@_listener("--dns", "A resolver that answers allowed names and forwards nothing.")
@_listener("--smtp", "The SMTP relay, with STARTTLS.")
@_listener("--smtps", "The SMTP relay, with implicit TLS.")
@_listener("--web", "mitmweb, read-only and behind a login.")
@click.option(
    "--connect-to",
    type=ConnectTo.parse,
    multiple=True,
    metavar="HOST:PORT:ADDRESS:PORT",
    help="Dial this address for that host, as curl does. The private-address rule doesn't apply to it.",
)
@click.option("--upstream-ca", type=click.Path(path_type=Path), help="More CAs to trust in upstreams, as a PEM file.")
@click.option(
    "--oidc", type=click.Path(path_type=Path), help="A YAML file that names the console's OpenID Connect provider."
)
@click.option(
    "--tls-cert", type=click.Path(path_type=Path), help="Serve TLS on --admin and --mcp, with this PEM chain."
)
@click.option("--tls-key", type=click.Path(path_type=Path), help="Its key, unless that is in the same file.")
@click.option("--print-decisions", is_flag=True, help="Print each new row of the log to stdout, as a line of JSON.")
@store_option
@click.option("--placement", type=click.Path(path_type=Path), help="The placement.json that `compose` wrote.")
@click.option(
    "--drain", type=click.FloatRange(0), default=20, metavar="SECONDS", help="How long a stop waits for open requests."
)
def command(state: Path, **flags: Any) -> None:
    """Run the enforcer. Clients trust STATE/public/ca.pem."""

    def instance() -> "Running":
        from sluicegate.runtime.instance import running

        return running(Settings(state=StateFolder(state.absolute()), **flags))

    run(instance)


def run(instance: Callable[[], "Running"]) -> None:
    """Until a signal says to stop."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", level=logging.WARNING)
    logging.getLogger("sluicegate").setLevel(logging.INFO)
    gc.disable()  # Until it is ready: a start makes many objects and little garbage.
    asyncio.run(_serve(instance))


async def _serve(instance: Callable[[], "Running"]) -> None:
    from sluicegate.runtime.log_output import scrub_log_output

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with instance() as enforcer:
        scrub_log_output(enforcer.masked)
        gc.freeze()  # What is loaded by now stays, so collections needn't walk it again and again.
        gc.enable()
        for name, address in enforcer.listeners.items():
            logger.info("%-12s %s", name, address)
        logger.info("Sluicegate is ready. Clients trust %s", enforcer.settings.state.public_ca)
        await stop.wait()
        logger.info("Stopping, once open requests are done")
