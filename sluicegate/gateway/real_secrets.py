"""Fills in ${secret:NAME} for a process that has to hold a real password, as for IMAP or a database."""

import re
from urllib.parse import quote

from sluicegate.enforcer import OwnTraffic
from sluicegate.policy.models.mcp import REAL_SECRET, Mcp

_COMMAND_LINES = ("command", "unsafe_command", "entrypoint", "args")
_BEFORE_A_URLS_PASSWORD = re.compile(r"://[^/:@]*:$")


async def with_real_secrets(mcp: Mcp, traffic: OwnTraffic | None) -> Mcp:
    """With no `traffic` the process is only asked for its tools, and gets no real value."""
    values = {name: (await traffic.login(name))[1] if traffic else "placeholder" for name in mcp.real_secrets}

    def value(match: re.Match[str]) -> str:
        in_url = _BEFORE_A_URLS_PASSWORD.search(match.string[: match.start()])
        return quote(values[match[1]], safe="") if in_url else values[match[1]]

    return mcp.model_copy(
        update={
            **{key: tuple(REAL_SECRET.sub(value, word) for word in getattr(mcp, key)) for key in _COMMAND_LINES},
            "env": {name: REAL_SECRET.sub(value, word) for name, word in mcp.env.items()},
        }
    )
