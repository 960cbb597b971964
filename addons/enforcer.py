"""Sluicegate for a stock mitmproxy: mitmdump -s addons/enforcer.py --set sluicegate_rules=rules.yaml

docs/how-to/addon.md has the options.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sluicegate.enforcer import Enforcer
from sluicegate.proxy.script import install
from sluicegate.runtime import instance  # mitmproxy would take a name such as `running` for a hook
from sluicegate.runtime.log_output import scrub_log_output
from sluicegate.settings import Settings


@asynccontextmanager
async def _start(settings: Settings, proxy: instance.Adapter) -> AsyncIterator[Enforcer]:
    adapters = [proxy if each is instance.adapter("proxy") else each for each in instance.adapters_for(settings)]
    async with instance.running(settings, adapters) as enforcer:
        scrub_log_output(enforcer.masked)
        yield enforcer


install(_start)
