"""Starts and stops one instance."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec

from sluicegate import instance_file
from sluicegate.access.service import Access
from sluicegate.certificates import Authority
from sluicegate.enforcer import Enforcer, LiveRules
from sluicegate.errors import OperatorError
from sluicegate.files import kept_token
from sluicegate.handoff.service import Handoffs
from sluicegate.hooks.service import HookService
from sluicegate.instance import Instance
from sluicegate.listener_tls import ListenerTls
from sluicegate.policy.load.placement import placed
from sluicegate.runtime.decision_output import printing_decisions
from sluicegate.runtime.hosted import survey_hosted
from sluicegate.runtime.housekeeping import keep_log_pruned, watch_authority, watch_rules, watch_sessions
from sluicegate.runtime.preflight import check_listeners, check_upstream_ca, prepare_state
from sluicegate.settings import Address, Settings
from sluicegate.store import open_store

type Adapter = Callable[[Instance], AbstractAsyncContextManager[Mapping[str, tuple[str, int]]]]
"""Listens while its block is open, and yields its addresses by flag name. Leaving the block drains it."""

_GIL_TURN_SECONDS = 0.0005
"""The event loop gives up the GIL at each system call. While a thread works, it waits this long to get it back."""


def adapter(name: str) -> Adapter:
    """Each is imported only if it is used, since their libraries are slow to load and some are extras."""
    try:
        serve: Adapter = import_module(f"sluicegate.{name}").serve
    except ModuleNotFoundError as error:
        if error.name != "aiosmtpd":
            raise
        raise OperatorError("The SMTP relay needs the smtp extra; install it: pip install '.[smtp]'") from None
    return serve


def adapters_for(settings: Settings) -> list[Adapter]:
    """They stop in the reverse order, so that a call which is draining still has the proxy."""
    # The gateway hands the relay what a sandbox sends to a mail service.
    relays = settings.smtp or settings.smtps or (settings.mcp and find_spec("aiosmtpd"))
    wanted = {"admin": True, "proxy": True, "smtp": relays, "gateway": settings.mcp}
    return [adapter(name) for name, on in wanted.items() if on]


@asynccontextmanager
async def running(
    settings: Settings,
    adapters: Sequence[Adapter] | None = None,
    rules: LiveRules | None = None,
    *,
    watch: bool = False,
) -> AsyncIterator[Enforcer]:
    """Raises OperatorError, in one line that says what to do, if the instance can't start.

    `rules` that are given are fixed: the files aren't watched, unless `watch` says so.
    """
    sys.setswitchinterval(_GIL_TURN_SECONDS)
    watch = watch or rules is None
    rules = rules or LiveRules(settings.rules, partial(placed, settings.placement) if settings.placement else None)
    check_upstream_ca(settings)
    prepare_state(settings.state)
    async with AsyncExitStack() as stack:
        store = await open_store(settings.state.path, settings.store)
        stack.push_async_callback(store.close)
        announce = stack.enter_context(instance_file.claimed(settings.state.path))
        enforcer = Enforcer(settings, rules, store)
        await enforcer.start()
        stack.push_async_callback(enforcer.close)
        if settings.print_decisions:
            await stack.enter_async_context(printing_decisions(enforcer))
        authority = Authority(settings.state)
        tls = ListenerTls.of(settings, authority)
        tls_name = tls.name if tls else None
        instance = Instance(
            settings,
            authority,
            enforcer,
            HookService(enforcer, store, tls_name),
            Handoffs(enforcer, store),
            partial(survey_hosted, enforcer),
            Access(enforcer, store),
            tls,
        )
        stack.push_async_callback(instance.access.failures.close)
        kept_token(settings.state.logins_key, "sgk")
        if adapters is None:
            check_listeners(settings)
        for serve in adapters_for(settings) if adapters is None else adapters:
            bound = await stack.enter_async_context(serve(instance))
            enforcer.listeners |= {name: Address(*address[:2]) for name, address in bound.items()}
        if watch:
            for chore in (watch_rules(instance, store), watch_sessions(enforcer), keep_log_pruned(enforcer, store)):
                stack.callback(asyncio.create_task(chore).cancel)
        stack.callback(asyncio.create_task(watch_authority(instance.authority)).cancel)
        instance.hooks.publish()
        enforcer.ready = True
        listeners = {name: str(address.reachable()) for name, address in enforcer.listeners.items()}
        announce(instance_file.Running(settings.rules, listeners, tls_name))
        try:
            yield enforcer
        finally:
            enforcer.ready = False
