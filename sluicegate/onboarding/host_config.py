"""An agent host's MCP config: Codex's TOML, or JSON, in which comments and trailing commas are usual."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from sluicegate.errors import OperatorError
from sluicegate.onboarding import LeftOut
from sluicegate.onboarding.host_dialects import Dialect, config_text, in_usual_words, starting
from sluicegate.onboarding.host_logins import HostLogin

MAX_BYTES = 64 * 1024 * 1024
_USUAL_PLACES = (
    *(".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", "~/.claude.json", "~/.cursor/mcp.json"),
    *("~/.config/Claude/claude_desktop_config.json", "~/Library/Application Support/Claude/claude_desktop_config.json"),
    *("~/.config/Code/User/mcp.json", "~/Library/Application Support/Code/User/mcp.json"),
    *(".codex/config.toml", "~/.codex/config.toml", ".gemini/settings.json", "~/.gemini/settings.json"),
    *("opencode.json", "opencode.jsonc", "~/.config/opencode/opencode.json", "~/.config/opencode/opencode.jsonc"),
)
_PROJECT_FOLDERS = (".cursor", ".vscode", ".codex", ".gemini", ".opencode")
_SECTIONS = (("mcpServers",), ("servers",), ("mcp", "servers"), ("mcp_servers",), ("mcp",))
_HINTS = {
    "": "it is empty, or ends too soon",
    "`": "remove the ``` lines that came with the text",
    "\xa0": "there is a no-break space; type a plain one in its place",
    "\u201c": "there is a curly quote; type a straight one in its place",
}
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/|(/\*.*)", re.S)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")


class _NoServers(OperatorError):
    pass


class Entry(BaseModel):
    """One server, as its host starts or reaches it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str = ""
    command: str = ""
    args: list[str] = []
    env: dict[str, str | bool | None] = {}
    env_file: str = Field("", validation_alias="envFile")
    cwd: str = ""
    url: str = Field("", validation_alias=AliasChoices("httpUrl", "url", "serverUrl"))
    headers: dict[str, str] = {}
    login: HostLogin = HostLogin()
    disabled: bool = False
    enabled: bool = True
    deadline: float = Field(0, validation_alias="tool_timeout_sec", allow_inf_nan=False)


@dataclass(frozen=True)
class HostConfig:
    path: Path
    section: tuple[str, ...]
    servers: dict[str, Any]
    other_projects: int
    """How many more folders have servers of their own in Claude Code's file."""
    dialect: Dialect = Dialect.CLAUDE
    switched_off: frozenset[str] = frozenset()
    """Those that the host disables outside their entries."""

    @property
    def workspace(self) -> Path:
        """Where the host starts a server."""
        folder = self.path.parent
        if folder.name in _PROJECT_FOLDERS and folder.parent != Path.home():
            return folder.parent
        in_project = self.path.name == ".mcp.json" or (self.path.stem == "opencode" and folder.name != "opencode")
        return folder if in_project else Path.cwd()

    def entry(self, name: str) -> Entry:
        given = self.servers[name]
        if not isinstance(given, dict):
            raise LeftOut("its entry isn't an object")
        given = in_usual_words(self.dialect, given)
        given = given | {"login": HostLogin.within(given)}
        try:
            entry = Entry.model_validate({key: value for key, value in given.items() if value is not None})
        except ValidationError as failure:
            error = failure.errors()[0]
            raise LeftOut(f"its {error['loc'][0]} is wrong: {error['msg'].lower()}") from None
        if entry.disabled or not entry.enabled or name in self.switched_off:
            raise LeftOut("it is disabled")
        if ("sluicegate", "stdio") in pairwise([Path(entry.command).name, *entry.args]):
            raise LeftOut("it already points at the gateway")
        if bool(entry.command.strip()) == bool(entry.url.strip()):
            raise LeftOut("it needs either a command or a url")
        return entry

    def through_gateway(self, names: Mapping[str, str], state: Path) -> str:
        """The new config. `names` maps the host's names to those in the rules.

        It has the servers alone, since any other setting might hold a key.
        """
        # Without -P, a folder named sluicegate in the workspace would be run in its place.
        program, flags = [sys.executable, "-P", "-m", "sluicegate", "stdio"], ["--state", str(state.absolute())]
        servers = {
            shown: starting(self.dialect, [*program, name, *flags], self.servers[shown])
            for shown, name in names.items()
        }
        return config_text(self.dialect, self.section, servers)


def usual_config() -> Path:
    found = [path for place in _USUAL_PLACES if (path := Path(place).expanduser()).is_file()]
    # Many of these files hold a host's other settings, and exist whether or not it has servers.
    found = list(filter(_has_servers, found)) or found
    if len(set(map(Path.resolve, found))) == 1:
        return found[0]
    if not found:
        raise OperatorError("No MCP config is in a usual place; name one, as in: sluicegate init .cursor/mcp.json")
    raise OperatorError("\n  ".join(["There are several MCP configs; give init one of them:", *map(str, found)]))


def _has_servers(path: Path) -> bool:
    try:
        read_config(path)
    except _NoServers:
        return False
    except OperatorError:
        pass  # It may have some, and the message about it comes once it is chosen.
    return True


def read_config(path: Path) -> HostConfig:
    data, whole = _read(path), Path(os.path.abspath(path))
    projects = {folder: _at(each, "mcpServers") for folder, each in _at(data, "projects").items()}
    here = projects.pop(str(Path.cwd()), {})
    for section in _SECTIONS:
        servers = _at(data, *section) | here
        if section == ("mcp",):  # Other hosts keep settings there.
            servers = {name: each for name, each in servers.items() if isinstance(each, dict) and each}
        if servers:
            dialect = _dialect(whole, section, servers)
            off = frozenset(_switched_off(whole, dialect, data, servers))
            return HostConfig(whole, section, servers, sum(map(bool, projects.values())), dialect, off)
    if any(projects.values()):
        raise _NoServers(f"{path} has servers only for other folders; run init in one of its projects")
    raise _NoServers(f"{path} lists no server under mcpServers, servers, mcp or mcp_servers; name a host's MCP config")


def _dialect(path: Path, section: tuple[str, ...], servers: dict[str, Any]) -> Dialect:
    entries = [each for each in servers.values() if isinstance(each, dict)]
    if section == ("mcp_servers",) and path.suffix.lower() == ".toml":
        return Dialect.CODEX
    if section == ("mcp",) or (
        section[0] == "mcp" and any(each.get("type") in ("local", "remote") for each in entries)
    ):
        return Dialect.OPENCODE
    if section != ("mcpServers",):
        return Dialect.VS_CODE
    is_gemini = path.name == "settings.json" or path.parent.name == ".gemini" or any("httpUrl" in e for e in entries)
    return Dialect.GEMINI if is_gemini else Dialect.CLAUDE


def _switched_off(path: Path, dialect: Dialect, data: Any, servers: dict[str, Any]) -> Iterator[str]:
    folder, home = path.parent, Path.home()
    if dialect is Dialect.GEMINI:
        settings = (data, _beside(home / ".gemini/settings.json"))
        off = [
            name for each in settings for name in _names(each, "mcp", "excluded") + _names(each, "excludeMCPServers")
        ]
        for file in (folder / "mcp-server-enablement.json", home / ".gemini/mcp-server-enablement.json"):
            states = _at(_beside(file))
            off += [name for name in states if _at(states, name).get("enabled") is False]
        only = _names(data, "mcp", "allowed") or _names(data, "allowMCPServers") or list(servers)
        wanted = {name.strip().lower() for name in only} - {name.strip().lower() for name in off}
        yield from (name for name in servers if name.strip().lower() not in wanted)
    elif path.name == ".mcp.json":
        project = _at(_beside(home / ".claude.json"), "projects", str(folder))
        files = (
            folder / ".claude/settings.json",
            folder / ".claude/settings.local.json",
            home / ".claude/settings.json",
        )
        for each in (project, *map(_beside, files)):
            yield from _names(each, "disabledMcpjsonServers") + _names(each, "disabledMcpServers")
    else:
        yield from _names(data, "projects", str(Path.cwd()), "disabledMcpServers")


def _beside(path: Path) -> Any:
    """Another of the host's files, which needn't exist."""
    return _read(path) if os.path.isfile(path) else None


def _names(data: Any, *keys: str) -> list[str]:
    found = _at(data, *keys[:-1]).get(keys[-1])
    return [name for name in found if isinstance(name, str)] if isinstance(found, list) else []


def _at(data: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise OperatorError(f"{path} is larger than 64 MB; copy its servers into a file of their own")
        text = content.decode(json.detect_encoding(content))
        if path.suffix.lower() == ".toml":
            return tomllib.loads(text := re.sub(r"\r\n?", "\n", text))
        return json.loads(_TRAILING_COMMA.sub(_blanked, _COMMENT.sub(_blanked, text)))
    except OSError as error:
        raise OperatorError(f"{path} can't be read ({error.strerror}); name a host's MCP config") from None
    except UnicodeDecodeError:
        raise OperatorError(f"{path} isn't UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"line (\d+), column (\d+)", str(error))
        fix = _HINTS.get(text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1] or " ") if at else None
        raise OperatorError(f"{path} isn't TOML: {error}; {fix or 'correct that line'}") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        fix = _HINTS.get(error.doc[error.pos : error.pos + 1], "check its quotes and commas")
        raise OperatorError(f"{path}:{error.lineno}: this isn't JSON ({cause}); {fix}") from None
    except (RecursionError, ValueError):
        raise OperatorError(f"{path} nests too deeply, or has too long a number, for an MCP config") from None


def _blanked(match: re.Match[str]) -> str:
    """A string stays, and so does a comment with no end. Spaces keep the line and column of a later mistake."""
    return match[0] if match.lastindex else re.sub(r"[^\r\n]", " ", match[0])
