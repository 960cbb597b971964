"""What shortens the review of an unknown server's tools. None of it changes a label."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

_READ = re.compile(r"((?:[A-Za-z0-9]+[_-])??(?:get|list|search|read|find)[_-])[\w-]+", re.ASCII)
_DOES_MORE = re.compile(r"[_-](and|or)[_-]")
_FEWEST = 3


def hinted_effect(tool: Mapping[str, Any]) -> str | None:
    hints = tool.get("annotations") or {}
    if hints.get("readOnlyHint") is True:
        # A fetch calls itself read-only, and its URL carries data out.
        takes_url = any(re.search("ur[li]", name, re.I) for name in tool.get("inputSchema", {}).get("properties") or ())
        return None if takes_url else "read_only"
    return "internal_write" if hints.get("openWorldHint") is False else None


def read_patterns(tools: Mapping[str, Mapping[str, Any]]) -> dict[str, list[str]]:
    """Patterns such as jira_get_*, each with its tools. One that may do more than read keeps a line of its own."""
    groups = defaultdict(list)
    for name, tool in tools.items():
        says_it_writes = (tool.get("annotations") or {}).get("readOnlyHint") is False
        if (match := _READ.fullmatch(name)) and len(name) <= 128 and not (says_it_writes or _DOES_MORE.search(name)):
            groups[f"{match[1]}*"].append(name)
    return {pattern: names for pattern, names in groups.items() if len(names) >= _FEWEST}
