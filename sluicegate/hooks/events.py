"""Claude Code's side of a hook: the events that it sends, the answers that it reads, and how it names MCP tools."""

import re
from typing import Any, NamedTuple

START = "SessionStart"
BEFORE = "PreToolUse"
AFTER = ("PostToolUse", "PostToolUseFailure")
TOOL_USE_KEY = "claudecode/toolUseId"
"""Where a call's `_meta` has the id that the hook was told."""

_GATEWAY_PREFIX = "sluicegate-"
_EMPTY_HISTORY = ("startup", "clear")
_PROMPTING_MODES = ("default", "acceptEdits")
"""The permission modes in which a hook's "ask" reaches the user. In any other, the host may answer by itself."""
_MAX_NAME = 300


class BadEvent(ValueError):
    """The text names the fault, and quotes nothing."""


class Event(NamedTuple):
    name: str
    conversation: str
    fresh: bool = False
    """The conversation starts here, with no history."""
    tool: str = ""
    arguments: dict[str, Any] = {}  # noqa: RUF012
    use: str = ""
    """The host's id for this one use of the tool, if it gave one."""
    output: Any = None
    can_prompt: bool = False


def read_event(data: Any) -> Event:
    if not isinstance(data, dict):
        raise BadEvent("the event isn't a JSON object")
    name, conversation = _name(data, "hook_event_name"), _name(data, "session_id")
    if name == START:
        return Event(name, conversation, fresh=data.get("source") in _EMPTY_HISTORY)
    if name != BEFORE and name not in AFTER:
        raise BadEvent(f"hook_event_name isn't one of {', '.join((START, BEFORE, *AFTER))}")
    arguments = data.get("tool_input", {})
    if not isinstance(arguments, dict):
        raise BadEvent("tool_input isn't a JSON object")
    use = _name(data, "tool_use_id") if "tool_use_id" in data else ""
    output = [data[key] for key in ("tool_response", "error") if key in data]
    can_prompt = bool(use) and data.get("permission_mode") in _PROMPTING_MODES
    return Event(name, conversation, False, _name(data, "tool_name"), arguments, use, output, can_prompt)


def _name(data: dict[str, Any], key: str) -> str:
    value = data.get(key)
    if not (isinstance(value, str) and 0 < len(value) <= _MAX_NAME and value.isprintable()):
        raise BadEvent(f"{key} is missing, or isn't a name of up to {_MAX_NAME} characters")
    return value


def answer(text: str | None, *, ask: bool = False) -> dict[str, Any]:
    """Never "allow", which would skip the host's own permission prompt."""
    if text is None:
        return {}
    verdict = {
        "hookEventName": BEFORE,
        "permissionDecision": "ask" if ask else "deny",
        "permissionDecisionReason": text,
    }
    return {"hookSpecificOutput": verdict}


def gateway_name(server: str) -> str:
    """What the host calls a server behind the gateway. The prefix keeps a direct namesake from passing for it."""
    return _GATEWAY_PREFIX + re.sub(r"[^A-Za-z0-9_-]", "_", server)


def is_at_gateway(tool: str, servers: list[str]) -> bool:
    return any(tool.startswith(f"mcp__{gateway_name(server)}__") for server in servers)
