"""The settings that put Claude Code behind an instance."""

import shlex
import sys
from pathlib import Path
from typing import Any

from sluicegate.hooks.command import BLOCK, HOST_TIMEOUT
from sluicegate.hooks.events import AFTER, BEFORE, START, gateway_name
from sluicegate.hooks.folder import HookFolder


def settings(state: Path) -> dict[str, Any]:
    """One document that serves as both a settings file and an MCP config. It holds no token."""
    state = state.resolve()
    # Without -P, a json.py in the project that the agent works on would run in place of the real one.
    program = shlex.join([sys.executable, "-P", "-m", "sluicegate", "hook", "--state", str(state)])
    # A program that is gone, or that crashes as it starts, has to block too.
    hook = {"type": "command", "command": f"{program} || exit {BLOCK}", "timeout": HOST_TIMEOUT}
    return {
        "hooks": {event: [{"hooks": [hook]}] for event in (START, BEFORE, *AFTER)},
        "permissions": {"deny": [f"{tool}(/{state}/**)" for tool in ("Read", "Edit")]},
        "mcpServers": _servers(HookFolder(state)),
    }


def _servers(folder: HookFolder) -> dict[str, Any]:
    published = folder.published()
    headers = f"""printf '{{"Authorization": "Bearer %s"}}' "$(cat {shlex.quote(str(folder.token))})\""""
    return {
        gateway_name(name): {"type": "http", "url": f"http://{published.gateway}/mcp/{name}", "headersHelper": headers}
        for name in published.servers
    }
