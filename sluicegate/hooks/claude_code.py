"""The settings that put Claude Code behind an instance."""

import shlex
import sys
from pathlib import Path
from typing import Any

from sluicegate.hooks.command import BLOCK, HOST_TIMEOUT
from sluicegate.hooks.events import AFTER, BEFORE, START, gateway_name
from sluicegate.hooks.folder import HookFolder

START_COMMAND = "claude --setting-sources user --settings FILE --mcp-config FILE"
"""The first flag keeps Claude Code from loading a project's settings, hooks, skills, agents, plugins and MCP servers.

Each of those can run a program that the hook never sees, and no setting can take the flag's place.
"""

_ENVIRONMENT = {
    # Either mode skips hooks, and a prefix runs in their place.
    "CLAUDE_CODE_SIMPLE": "0",
    "CLAUDE_CODE_SAFE_MODE": "0",
    "CLAUDE_CODE_SHELL_PREFIX": "",
    # The rules judge a command by its text. After a `cd`, `git status` could obey a git config from the project.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
}


def settings(state: Path, owner: str | None = None) -> dict[str, Any]:
    """One document that serves as both a settings file and an MCP config. It holds no token."""
    state = state.resolve()
    # Neither the host's environment nor, with -P, a json.py in the project has a say in what Python runs.
    python = ["/usr/bin/env", "-i", sys.executable, "-P"]
    program = shlex.join(
        [*python, "-m", "sluicegate", "hook", "--state", str(state), *(("--owner", owner) if owner else ())]
    )
    # A program that is gone, or that crashes as it starts, has to block too. onFailure covers the shell around it.
    hook = {"type": "command", "command": f"{program} || exit {BLOCK}", "timeout": HOST_TIMEOUT, "onFailure": "block"}
    return {
        "disableAllHooks": False,
        "disableSkillShellExecution": True,
        "env": _ENVIRONMENT,
        "hooks": {event: [{"hooks": [hook]}] for event in (START, BEFORE, *AFTER)},
        "permissions": {"deny": [f"{tool}(/{state}/**)" for tool in ("Read", "Edit")]},
        "mcpServers": _servers(HookFolder(state)),
    }


def _servers(folder: HookFolder) -> dict[str, Any]:
    published = folder.published()
    gateway = published.gateway if "://" in (published.gateway or "") else f"http://{published.gateway}"
    headers = f"""printf '{{"Authorization": "Bearer %s"}}' "$(cat {shlex.quote(str(folder.token))})\""""
    return {
        gateway_name(name): {"type": "http", "url": f"{gateway}/mcp/{name}", "headersHelper": headers}
        for name in published.servers
    }
