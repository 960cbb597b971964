"""Installs the enforcer in a stock mitmdump or mitmweb.

mitmproxy unloads a script that is edited or deleted, and then forwards everything. So nothing here belongs to the
script: it is added to the master itself, and stays until the process ends.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path

from mitmproxy import ctx, exceptions
from mitmproxy.addonmanager import Loader
from mitmproxy.log import MitmFormatter
from mitmproxy.master import Master
from mitmproxy.tools.web.master import WebMaster

from sluicegate.enforcer import Enforcer
from sluicegate.errors import OperatorError
from sluicegate.instance import Instance
from sluicegate.proxy import Listening
from sluicegate.proxy.addon import SluicegateAddon
from sluicegate.proxy.internals import addon_named, stop_listening
from sluicegate.proxy.logged_flows import showing_decisions
from sluicegate.proxy.options import trust_options, unsafe_options
from sluicegate.proxy.web import internals
from sluicegate.proxy.web.viewer import make_viewer
from sluicegate.settings import Address, ConnectTo, Settings, StateFolder

type Adapter = Callable[[Instance], Listening]
type Start = Callable[[Settings, Adapter], AbstractAsyncContextManager[Enforcer]]
"""Runs an instance whose proxy is the adapter given."""

_OPTIONS = {
    "rules": ("sluicegate.yaml", "Sluicegate's rule file, or a folder of them."),
    "state": (".sluicegate", "The folder with Sluicegate's CA, admin token and database."),
    "admin": ("127.0.0.1:0", "Where Sluicegate's admin API and console listen, as HOST:PORT."),
    "mcp": ("", "Where Sluicegate's MCP gateway listens, as HOST:PORT."),
    "smtp": ("", "Where Sluicegate's SMTP relay listens with STARTTLS, as HOST:PORT."),
    "smtps": ("", "Where Sluicegate's SMTP relay listens with implicit TLS, as HOST:PORT."),
    "tls_cert": ("", "A PEM chain with which Sluicegate's admin port and gateway serve TLS."),
    "tls_key": ("", "Its key, unless that is in the same file."),
    "oidc": ("", "A YAML file that names the console's OpenID Connect provider."),
}
_OPTIONAL_LISTENERS = ("mcp", "smtp", "smtps")
_FLAGS = {"regular": "listen", "transparent": "transparent"}
_WHERE_THE_TOKEN_IS = (
    "Enter the password that mitmweb's option <code>web_password</code> sets. With none set, enter what follows "
    "<code>?token=</code> in the address that mitmweb printed as it started."
)

logger = logging.getLogger(__name__)


def install(start: Start) -> None:
    """A problem is logged as an error, on which a mitmproxy that is starting exits."""
    master = ctx.master
    if addon_named(master, SluicegateAddon.name):
        logger.info("Sluicegate is installed already. A change to its script takes a restart.")
        return
    # After the addons that block clients, and before any script, which could halt the chain.
    guard = SluicegateAddon(master, watched=True)
    resident = _Resident(master, guard, start)
    problems = unsafe_options(master.options)
    try:
        master.addons.add(resident)  # type: ignore[no-untyped-call]
    finally:
        internals.add_before(master, "scriptloader", guard)
    if isinstance(master, WebMaster) and not problems:
        make_viewer(master, _WHERE_THE_TOKEN_IS)
    if internals.has_started(master):
        problems.append("Sluicegate can't join a running mitmproxy, and now refuses all clients; start it with -s.")
    if problems:
        logger.error("%s", " ".join(problems))


class _Resident:
    """Starts the instance when mitmproxy has started, and drains it when mitmproxy stops."""

    name = "sluicegate-instance"

    def __init__(self, master: Master, guard: SluicegateAddon, start: Start) -> None:
        self._master = master
        self._addon = guard
        self._start = start
        self._stack = AsyncExitStack()
        self._fixed: set[str] = set()

    def load(self, loader: Loader) -> None:
        for name, (default, text) in _OPTIONS.items():
            loader.add_option(f"sluicegate_{name}", str, os.environ.get(f"SLUICEGATE_{name.upper()}", default), text)
        dialled = os.environ.get("SLUICEGATE_CONNECT_TO", "").split()
        loader.add_option("sluicegate_connect_to", Sequence[str], dialled, "HOST:PORT:ADDRESS:PORT, as curl's.")

    def configure(self, updated: set[str]) -> None:
        if changed := sorted(updated & self._fixed):
            raise exceptions.OptionsError(f"{', '.join(changed)} can't change while Sluicegate runs; restart it.")  # type: ignore[no-untyped-call]

    async def running(self) -> None:
        # mitmproxy starts tasks eagerly, which the instance's libraries don't expect.
        asyncio.get_running_loop().set_task_factory(None)
        _plain_logs()
        try:
            settings = self._settings()
            enforcer = await self._stack.enter_async_context(self._start(settings, self._serve))
        except OperatorError as error:
            logger.error("%s", error)
            return
        if missing := [
            name for name in _OPTIONAL_LISTENERS if getattr(settings, name) and name not in enforcer.listeners
        ]:
            logger.error("This copy of enforcer.py is too old for sluicegate_%s; use the current one.", missing[0])
            return
        self._addon.enforcer = enforcer
        admin = enforcer.listeners["admin"]
        logger.info("Sluicegate is ready, with its console at %s. Clients trust %s", admin, settings.state.public_ca)

    async def done(self) -> None:
        await self._stack.aclose()

    def _settings(self) -> Settings:
        options = self._master.options
        upstream_ca = options.ssl_verify_upstream_trusted_ca or os.environ.get("SLUICEGATE_UPSTREAM_CA")
        try:
            admin = Address.parse(options.sluicegate_admin)
            given = (getattr(options, f"sluicegate_{name}") for name in _OPTIONAL_LISTENERS)
            mcp, smtp, smtps = (Address.parse(text) if text else None for text in given)
            connect_to = tuple(map(ConnectTo.parse, options.sluicegate_connect_to))
        except ValueError as error:
            raise OperatorError(str(error)) from None
        return Settings(
            rules=Path(options.sluicegate_rules).expanduser(),
            state=StateFolder(Path(options.sluicegate_state).expanduser().absolute()),
            listen=Address(options.listen_host, options.listen_port or 0),
            admin=admin,
            mcp=mcp,
            smtp=smtp,
            smtps=smtps,
            connect_to=connect_to,
            tls_cert=Path(options.sluicegate_tls_cert).expanduser() if options.sluicegate_tls_cert else None,
            oidc=Path(options.sluicegate_oidc).expanduser() if options.sluicegate_oidc else None,
            tls_key=Path(options.sluicegate_tls_key).expanduser() if options.sluicegate_tls_key else None,
            upstream_ca=Path(upstream_ca).expanduser() if upstream_ca else None,
            store=os.environ.get("SLUICEGATE_STORE") or None,  # As an option, mitmweb would show its password.
        )

    @asynccontextmanager
    async def _serve(self, instance: Instance) -> AsyncIterator[dict[str, tuple[str, int]]]:
        enforcer, settings = instance.enforcer, instance.settings
        master, trust = self._master, trust_options(settings)
        master.options.update(**trust)  # type: ignore[no-untyped-call]
        self._fixed = {*trust, *(f"sluicegate_{name}" for name in (*_OPTIONS, "connect_to"))}
        enforcer.workloads.adapters["proxy"] = self._addon.take
        try:
            with showing_decisions(master, enforcer):
                yield {_FLAGS[mode]: address for mode, address in internals.listen_addresses(master).items()}
        finally:
            await stop_listening(master)
            await self._addon.drain(settings.drain)


def _plain_logs() -> None:
    """Libraries tell much at the debug level, and mitmweb keeps it all. Colour would be escaped with traffic's text."""
    root = logging.getLogger()
    root.setLevel(logging.INFO)
    for library in ("httpx2", "mcp"):
        logging.getLogger(library).setLevel(logging.WARNING)
    for handler in root.handlers:
        if isinstance(handler.formatter, MitmFormatter):
            handler.setFormatter(MitmFormatter(colorize=False))
