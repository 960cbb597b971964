"""Lists the tools of a server that needs the network for that, through an instance that lasts only so long."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sluicegate.enforcer import LiveRules
from sluicegate.enforcer.pins import Surface
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.survey import survey
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.policy import Policy
from sluicegate.runtime.instance import adapter, running
from sluicegate.settings import Settings, StateFolder
from sluicegate.store.records import Entry


async def survey_online(
    name: str, settings: Settings, off_limits: OffLimits, watcher: Callable[[Entry], None]
) -> Surface:
    """The rules hold as under `serve`. The log is thrown away, so `watcher` gets each entry. Raises OperatorError."""
    live = LiveRules(settings.rules)
    live.policy = Policy(_for_one_server(live.policy.rules, name), live.policy.digest)
    mcp = live.policy.rules.servers[name].mcp
    assert mcp is not None
    with tempfile.TemporaryDirectory() as scratch:
        async with running(replace(settings, state=StateFolder(Path(scratch))), [adapter("proxy")], live) as enforcer:
            enforcer.journal.watchers.append(watcher)
            return await survey(name, mcp, off_limits, enforcer=enforcer)


def _for_one_server(rules: Rules, name: str) -> Rules:
    """So that the secrets of the others needn't be at hand."""
    server = rules.servers[name]
    reached = [rules.destinations[each] for each in server.may_reach]
    users = [*reached, *(route for each in reached for route in each.routes), rules.upstream_proxy]
    used = {user.secret for user in users if user} | (server.mcp.real_secrets if server.mcp else set())
    secrets = {key: secret for key, secret in rules.secrets.items() if key in used}
    return rules.model_copy(update={"servers": {name: server}, "secrets": secrets})
