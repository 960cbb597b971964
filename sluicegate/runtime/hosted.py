"""What commands do with a hosted server's stored tokens, whether or not an instance runs."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from sluicegate.enforcer import Enforcer, LiveRules
from sluicegate.enforcer.pins import Surface, mcp_of
from sluicegate.errors import OperatorError
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.policy import Policy
from sluicegate.runtime.preflight import check_upstream_ca, prepare_state
from sluicegate.settings import Settings
from sluicegate.store import open_store


async def survey_hosted(enforcer: Enforcer, server: str) -> Surface:
    """What the server lists now. Its pin isn't touched. Raises OperatorError."""
    from sluicegate.gateway.sandbox.mounts import OffLimits  # The gateway is slow to load.
    from sluicegate.gateway.survey import survey

    rules, settings, mcp = enforcer.policy.rules, enforcer.settings, mcp_of(enforcer.policy, server)
    if mcp is None or not mcp.speaks_http:
        raise OperatorError(f"The gateway fronts no server {server!r} at an HTTP url")
    return await survey(server, mcp, OffLimits.of(rules, settings.rules, settings.state), enforcer=enforcer)


@asynccontextmanager
async def enforcer_for(server: str, settings: Settings) -> AsyncIterator[Enforcer]:
    """For when no instance runs. It has the instance's store, and listens nowhere."""
    live = LiveRules(settings.rules)
    live.policy = Policy(_for_hosted_server(live.policy.rules, server), live.policy.digest)
    check_upstream_ca(settings)
    prepare_state(settings.state)
    async with AsyncExitStack() as stack:
        store = await open_store(settings.state.path, settings.store)
        stack.push_async_callback(store.close)
        enforcer = Enforcer(settings, live, store)
        await enforcer.start()
        stack.push_async_callback(enforcer.close)
        yield enforcer


def _for_hosted_server(rules: Rules, name: str) -> Rules:
    """So that no other secret need be at hand."""
    servers = {key: each.model_copy(update={"may_reach": ()}) for key, each in rules.servers.items() if key == name}
    used = {key for each in servers.values() if each.mcp for key in each.mcp.own_secrets}
    proxy_login = rules.upstream_proxy and rules.upstream_proxy.secret
    secrets = {key: secret for key, secret in rules.secrets.items() if key in used or key == proxy_login}
    return rules.model_copy(update={"servers": servers, "secrets": secrets})
