"""Lists the tools of a server that needs the network for that, through an instance that lasts only so long."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sluicegate.enforcer import LiveRules
from sluicegate.enforcer.pins import Surface
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.survey import survey
from sluicegate.policy.one_server import for_one_server
from sluicegate.runtime.instance import adapter, running
from sluicegate.settings import Settings, StateFolder
from sluicegate.store.records import Entry


async def survey_online(
    name: str, settings: Settings, off_limits: OffLimits, watcher: Callable[[Entry], None], image: str | None = None
) -> Surface:
    """The rules hold as under `serve`. The log is thrown away, so `watcher` gets each entry. Raises OperatorError."""
    live = LiveRules(settings.rules, lambda rules: for_one_server(rules, name))
    mcp = live.policy.rules.servers[name].mcp
    assert mcp is not None
    with tempfile.TemporaryDirectory() as scratch:
        async with running(replace(settings, state=StateFolder(Path(scratch))), [adapter("proxy")], live) as enforcer:
            enforcer.journal.watchers.append(watcher)
            return await survey(name, mcp, off_limits, enforcer=enforcer, image=image)
