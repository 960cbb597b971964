"""The part of the rules that an instance needs in order to serve one server."""

from sluicegate.policy.models.rules import Rules


def for_one_server(rules: Rules, name: str, *, announces: bool = False) -> Rules:
    """The other servers' secrets needn't be at hand. Their destinations stay, since `*` opens no host that is named.

    An instance that `announces` approvals keeps the webhook's secret.
    """
    server = rules.servers[name]
    reached = [rules.destinations[each] for each in server.may_reach]
    routes = [route for each in reached for route in each.routes]
    webhook = rules.approvals.webhook if announces else None
    used = {user.secret for user in (*reached, *routes, rules.upstream_proxy, webhook) if user}
    used |= server.mcp.own_secrets if server.mcp else server.runs.real_secrets
    secrets = {key: secret for key, secret in rules.secrets.items() if key in used}
    return rules.model_copy(update={"servers": {name: server}, "secrets": secrets})
