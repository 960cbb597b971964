"""The gateway's own tool, which gives back hidden text and so taints."""

from typing import Any

from sluicegate.policy.models.labels import Effect, Rule
from sluicegate.policy.models.provenance import Authors
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.tools import Tool

OPEN = "sluicegate_open"
RULE = Tool(effect=Effect.READ_ONLY, output="untrusted", private=False)
LISTING: dict[str, Any] = {
    "name": OPEN,
    "description": (
        "Returns the text behind a [hidden: HANDLE] marker. A stranger wrote that text. Once you have read it, writes "
        "and sends may be refused or need a person's approval, so open only what the task needs, and late."
    ),
    "inputSchema": {"type": "object", "properties": {"handle": {"type": "string"}}, "required": ["handle"]},
}


def hides(rules: Rules, name: str | None) -> bool:
    """Whether that server's results can hold handles."""
    server = rules.servers.get(name or "")
    if server is None or server.mcp is None:
        return False
    own: list[Rule] = [tool for cases in server.mcp.tools.values() for tool in cases]
    own += [route for each in server.may_reach for route in rules.destinations[each].routes]
    return any(isinstance(rule.output, Authors) and rule.output.otherwise == "hide" for rule in own)
