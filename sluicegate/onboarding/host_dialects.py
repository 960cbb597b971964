"""How Codex, Gemini CLI and opencode write a server, in the words that Claude, Cursor and VS Code use."""

import json
import os
import re
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import PurePath
from typing import Any

from sluicegate.onboarding import LeftOut
from sluicegate.onboarding.keys import names_a_key

_HOSTS_OWN = (
    *("timeout", "autoApprove", "alwaysAllow", "disabledTools", "includeTools", "excludeTools"),
    *("enabled_tools", "disabled_tools", "startup_timeout_sec", "tool_timeout_sec"),
)
_LONGEST_IN_SECONDS = 3600
"""Cline's timeout is in seconds, up to this. Claude Code's has the same name, and is in milliseconds."""


class Dialect(Enum):
    CLAUDE = auto()
    VS_CODE = auto()
    CODEX = auto()
    GEMINI = auto()
    OPENCODE = auto()


def in_usual_words(dialect: Dialect, given: dict[str, Any]) -> dict[str, Any]:
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text := str(given.get("timeout")).strip()):
        timeout = float(text)
        in_seconds = dialect is Dialect.CLAUDE and timeout <= _LONGEST_IN_SECONDS
        given = {"tool_timeout_sec": timeout if in_seconds else timeout / 1000} | given
    match dialect:
        case Dialect.CODEX:
            return _from_codex(given)
        case Dialect.GEMINI:
            return dict(_rewritten(given, r"\$([A-Za-z_]\w*)", r"${\1}"))
        case Dialect.OPENCODE:
            return _from_opencode(given)
    return given


def _from_codex(given: dict[str, Any]) -> dict[str, Any]:
    try:
        passed = [each["name"] if isinstance(each, dict) else each for each in given.get("env_vars", ())]
        # Codex passes on only those that are set, but a key has to get its placeholder either way.
        env = {name: f"${{{name}}}" for name in passed if name in os.environ or names_a_key(name)}
        headers = {name: f"${{{variable}}}" for name, variable in given.get("env_http_headers", {}).items()}
        if variable := given.get("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{variable}}}"
        return given | {"env": env | given.get("env", {}), "headers": given.get("http_headers", {}) | headers}
    except (AttributeError, KeyError, TypeError):
        raise LeftOut("its env, http_headers and env_http_headers have to be tables, and its env_vars names") from None


def _from_opencode(given: dict[str, Any]) -> dict[str, Any]:
    given = _rewritten(given, r"\{env:([^{}]+)\}", r"${\1}")
    # The file isn't read, since it may hold a key. A variable with its name stands for it.
    given = _rewritten(given, r"\{file:([^{}]+)\}", lambda match: f"${{input:{PurePath(match[1]).stem.strip('.')}}}")
    if isinstance(words := given.get("command"), list) and words:
        given |= {"command": words[0], "args": words[1:]}
    return {"env": given.get("environment"), **given}


def _rewritten(value: Any, pattern: str, replacement: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rewritten(item, pattern, replacement) for key, item in value.items()}
    if isinstance(value, list):
        return [_rewritten(item, pattern, replacement) for item in value]
    return re.sub(pattern, replacement, value) if isinstance(value, str) else value


def starting(dialect: Dialect, words: list[str], before: Mapping[str, Any]) -> dict[str, Any]:
    """An entry that runs `words`, with what the host itself made of the entry `before`."""
    kept = {key: value for key, value in before.items() if key in _HOSTS_OWN}
    if dialect is Dialect.OPENCODE:
        return {"type": "local", "command": words, **kept}
    return {**({"type": "stdio"} if dialect is Dialect.VS_CODE else {}), "command": words[0], "args": words[1:], **kept}


def config_text(dialect: Dialect, section: tuple[str, ...], servers: dict[str, Any]) -> str:
    if dialect is Dialect.CODEX:
        return "\n".join(
            f"[{section[0]}.{_toml(name)}]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in entry.items())
            for name, entry in servers.items()
        )
    for key in reversed(section):
        servers = {key: servers}
    return json.dumps(servers, indent=2) + "\n"


def _toml(value: Any) -> str:
    """Strings, numbers and lists of them are written as in JSON."""
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
