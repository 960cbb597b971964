"""The tools that a server lists and the rules don't."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML

from sluicegate.enforcer.pins import mcp_of
from sluicegate.policy.patterns.names import fits_any
from sluicegate.policy.policy import Policy
from sluicegate.review.rewriting import with_additions
from sluicegate.review.suggestions import Addition

STRICTEST = "{effect: external_egress, output: untrusted, private: true}"
_PLAIN = re.compile(r"\w[\w./:-]{0,127}", re.ASCII)


def unlisted_tools(policy: Policy, server: str, schemas: dict[str, Any]) -> list[str]:
    """What a preset leaves out, it leaves out on purpose. A name that could be a pattern is never offered."""
    mcp = mcp_of(policy, server)
    if mcp is None or mcp.preset:
        return []
    names = (tool["name"] for tool in schemas["tools"])
    return [name for name in names if _PLAIN.fullmatch(name) and not fits_any(name, mcp.tools)]


def with_tools(rules: bytes, server: str, names: Sequence[str]) -> bytes:
    labels = YAML(typ="safe").load(STRICTEST)
    additions = Counter({Addition(("servers", server, "mcp", "tools"), labels, name): 0 for name in names})
    return with_additions([rules], additions).encode()
