"""Sluicegate in a pod of the Helm chart: beside one server, or as the console of them all.

compose/bin/sluicegate-pod-fence sends all that the pod's other users dial to the sockets here. So a connection is the
server's by where it arrives, whatever address it has.
"""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from functools import partial
from pathlib import Path

from sluicegate.deploy import bridge_files
from sluicegate.deploy.pod_rules import ADMIN_TOKEN, KEYS, LOGINS_KEY, for_console, for_sidecar
from sluicegate.enforcer import Enforcer, LiveRules
from sluicegate.errors import OperatorError
from sluicegate.files import write_whole
from sluicegate.gateway.interception import PROXY, intercepted
from sluicegate.gateway.interception.namespace import Namespace
from sluicegate.gateway.sandbox import provided
from sluicegate.instance import Instance
from sluicegate.runtime.instance import adapter, adapters_for, running
from sluicegate.settings import Address, Settings

_RESOLVER = Address("127.0.0.1", 15053)
_SHARED = Path(bridge_files.MOUNTED)


def console(settings: Settings) -> AbstractAsyncContextManager[Enforcer]:
    """It carries no traffic, and so reads none of the rules' secrets."""
    _require_store(settings)
    if not _copy_key(ADMIN_TOKEN, settings.state.admin_token):
        raise OperatorError(f"The console has no token; add the key {ADMIN_TOKEN} to the chart's Secret")
    rules = LiveRules(settings.rules, partial(for_console, folder=settings.rules), reads_secrets=False)
    return running(settings, [adapter("admin")], rules, watch=True)


def sidecar(settings: Settings, server: str) -> AbstractAsyncContextManager[Enforcer]:
    _require_store(settings)
    _copy_key(LOGINS_KEY, settings.state.logins_key)
    rules = LiveRules(settings.rules, partial(for_sidecar, name=server, folder=settings.rules))
    *adapters, gateway = adapters_for(settings)
    # The gateway stops first, so that a call which is draining still has its way out.
    return running(settings, [*adapters, partial(_intercepting, server=server), gateway], rules, watch=True)


def _copy_key(name: str, target: Path) -> bool:
    """Whether the pod has that key."""
    if not (KEYS / name).is_file() or not (value := (KEYS / name).read_bytes().strip()):
        return False
    write_whole(target, value + b"\n")
    return True


def _require_store(settings: Settings) -> None:
    """With SQLite, a session that is tainted at one pod would be clean at the next."""
    if not (settings.store or "").strip():
        raise OperatorError("There is no database; add the key postgres-url to the chart's Secret, and delete this pod")


@asynccontextmanager
async def _intercepting(instance: Instance, server: str) -> AsyncIterator[Mapping[str, Address]]:
    enforcer = instance.enforcer
    if _SHARED.is_dir():  # A hosted server's pod has no other container.
        await asyncio.to_thread(_share_files, instance.settings)
    workload = enforcer.workloads.admit(server, None)
    workload.starting = False  # All sessions share the container, so no moment is known to be a start.
    with closing(_PodNetwork()) as network:
        async with intercepted(enforcer, workload, network):
            yield {}


def _share_files(settings: Settings) -> None:
    files = provided.files(settings)
    for path in map(Path, files):
        if path.parent == _SHARED or path == Path("/etc/resolv.conf"):
            write_whole(_SHARED / path.name, files[str(path)], 0o644)
    bridge_files.install(_SHARED)


class _PodNetwork(Namespace):
    """The fence has set the redirects, and nothing in the pod can change them."""

    def __init__(self) -> None:
        try:
            self.listeners = [socket.create_server(PROXY, backlog=1024)]
            self.resolver = socket.socket(type=socket.SOCK_DGRAM)
            self.resolver.bind(_RESOLVER)
        except OSError as error:
            cause = f"The server has taken port {PROXY.port} or {_RESOLVER.port} ({error.strerror})"
            raise OperatorError(f"{cause}; give it another, and delete this pod") from None
        self._sockets = [*self.listeners, self.resolver]

    def redirect(self, on_loopback: Collection[Address]) -> None:
        if on_loopback:
            raise OSError(errno.EPERM, "in a pod that is the pod itself; name the destination by its Service")
