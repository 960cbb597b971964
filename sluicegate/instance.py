"""The parts of a running instance, as each adapter is handed them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sluicegate.access.service import Access
from sluicegate.certificates import Authority
from sluicegate.enforcer import Enforcer
from sluicegate.enforcer.pins import Surface
from sluicegate.handoff.service import Handoffs
from sluicegate.hooks.service import HookService
from sluicegate.listener_tls import ListenerTls
from sluicegate.settings import Settings


@dataclass(frozen=True, slots=True)
class Instance:
    settings: Settings
    authority: Authority
    enforcer: Enforcer
    hooks: HookService
    handoffs: Handoffs
    survey: Callable[[str], Awaitable[Surface]]
    """Asks a hosted server for its lists."""
    access: Access
    tls: ListenerTls | None = None
    """For the admin port and the gateway."""
