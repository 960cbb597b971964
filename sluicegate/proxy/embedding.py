"""Runs a mitmproxy master inside this process."""

import resource
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from mitmproxy.addons.next_layer import NextLayer
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.addons.tlsconfig import TlsConfig
from mitmproxy.master import Master
from mitmproxy.options import Options

from sluicegate.enforcer import Enforcer
from sluicegate.errors import OperatorError
from sluicegate.proxy import internals, limits
from sluicegate.proxy.addon import SluicegateAddon
from sluicegate.proxy.dns import resolving
from sluicegate.proxy.logged_flows import showing_decisions
from sluicegate.proxy.options import trust_options
from sluicegate.settings import Settings


def bare_master(settings: Settings) -> Master:
    master = Master(Options(confdir=str(settings.state.private_ca.parent)))
    master.addons.add(Proxyserver(), NextLayer(), TlsConfig())  # type: ignore[no-untyped-call]
    return master


@asynccontextmanager
async def listening(
    master: Master, enforcer: Enforcer, settings: Settings, *, watched: bool = False
) -> AsyncIterator[dict[str, tuple[str, int]]]:
    """Guards a master that isn't running yet, and listens as the flags say. Leaving the block drains it.

    It stands in for `Master.run`, which would change how every task in the process starts.
    """
    _allow_enough_sockets()
    guard = SluicegateAddon(master, enforcer, watched=watched)
    master.addons.add(guard)  # type: ignore[no-untyped-call]
    enforcer.workloads.adapters["proxy"] = guard.take
    modes = {"listen": ("regular", settings.listen), "transparent": ("transparent", settings.transparent)}
    wanted = {flag: (mode, address) for flag, (mode, address) in modes.items() if address}
    specs = [f"{mode}@{address.host}:{address.port}" for mode, address in wanted.values()]
    master.options.update(**trust_options(settings))  # type: ignore[no-untyped-call]
    async with AsyncExitStack() as stack:
        bound = {"dns": await stack.enter_async_context(resolving(enforcer, settings.dns))} if settings.dns else {}
        stack.push_async_callback(master.done)
        if watched:
            stack.enter_context(showing_decisions(master, enforcer))
        stack.push_async_callback(guard.drain, settings.drain)
        stack.push_async_callback(internals.stop_listening, master)
        await master.running()
        for flag, where in zip(wanted, await internals.start_listening(master, specs), strict=True):
            if isinstance(where, Exception):
                raise OperatorError(f"--{flag} can't listen on {wanted[flag][1]}; choose another address or port")
            bound[flag] = where
        yield bound


def _allow_enough_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 8 * limits.CONNECTIONS
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
