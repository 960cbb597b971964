"""The MCP config of Claude, Cursor or VS Code: JSON, in which comments and trailing commas are usual."""

import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from sluicegate.errors import OperatorError
from sluicegate.onboarding import LeftOut

MAX_BYTES = 64 * 1024 * 1024
_USUAL_PLACES = (
    *(".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", "~/.claude.json", "~/.cursor/mcp.json"),
    *("~/.config/Claude/claude_desktop_config.json", "~/Library/Application Support/Claude/claude_desktop_config.json"),
    *("~/.config/Code/User/mcp.json", "~/Library/Application Support/Code/User/mcp.json"),
)
_SECTIONS = (("mcpServers",), ("servers",), ("mcp", "servers"))
_HOSTS_OWN = ("timeout", "autoApprove", "alwaysAllow", "disabledTools")
_HINTS = {
    "": "it is empty, or ends too soon",
    "`": "remove the ``` lines that came with the text",
    "\xa0": "there is a no-break space; type a plain one in its place",
    "\u201c": "there is a curly quote; type a straight one in its place",
}
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/|(/\*.*)", re.S)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")


class Entry(BaseModel):
    """One server, as its host starts or reaches it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str = ""
    command: str = ""
    args: list[str] = []
    env: dict[str, str | bool | None] = {}
    env_file: str = Field("", validation_alias="envFile")
    cwd: str = ""
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl"))
    headers: dict[str, str] = {}
    disabled: bool = False


@dataclass(frozen=True)
class HostConfig:
    path: Path
    section: tuple[str, ...]
    servers: dict[str, Any]
    other_projects: int
    """How many more folders have servers of their own in Claude Code's file."""

    @property
    def workspace(self) -> Path:
        """Where the host starts a server."""
        folder = self.path.parent
        if folder.name in (".cursor", ".vscode") and folder.parent != Path.home():
            return folder.parent
        return folder if self.path.name == ".mcp.json" else Path.cwd()

    def entry(self, name: str) -> Entry:
        given = self.servers[name]
        if not isinstance(given, dict):
            raise LeftOut("its entry isn't an object")
        try:
            entry = Entry.model_validate({key: value for key, value in given.items() if value is not None})
        except ValidationError as failure:
            error = failure.errors()[0]
            raise LeftOut(f"its {error['loc'][0]} is wrong: {error['msg'].lower()}") from None
        if entry.disabled:
            raise LeftOut("it is disabled")
        if bool(entry.command.strip()) == bool(entry.url.strip()):
            raise LeftOut("it needs either a command or a url")
        return entry

    def through_gateway(self, names: Mapping[str, str], state: Path) -> str:
        """The new config. `names` maps the host's names to those in the rules.

        It has the servers alone, since any other setting might hold a key.
        """
        content: dict[str, Any] = {
            shown: {
                **({} if self.section == ("mcpServers",) else {"type": "stdio"}),
                "command": sys.executable,
                # Without -P, a folder named sluicegate in the workspace would be run in its place.
                "args": ["-P", "-m", "sluicegate", "stdio", name, "--state", str(state.absolute())],
                **{key: value for key, value in self.servers[shown].items() if key in _HOSTS_OWN},
            }
            for shown, name in names.items()
        }
        for key in reversed(self.section):
            content = {key: content}
        return json.dumps(content, indent=2) + "\n"


def usual_config() -> Path:
    found = [path for place in _USUAL_PLACES if (path := Path(place).expanduser()).is_file()]
    if len(set(map(Path.resolve, found))) == 1:
        return found[0]
    if not found:
        raise OperatorError("No MCP config is in a usual place; name one, as in: sluicegate init .cursor/mcp.json")
    raise OperatorError("\n  ".join(["There are several MCP configs; give init one of them:", *map(str, found)]))


def read_config(path: Path) -> HostConfig:
    data = _read_json(path)
    projects = {folder: _at(each, "mcpServers") for folder, each in _at(data, "projects").items()}
    here = projects.pop(str(Path.cwd()), {})
    for section in _SECTIONS:
        if servers := _at(data, *section) | here:
            return HostConfig(Path(os.path.abspath(path)), section, servers, sum(map(bool, projects.values())))
    if any(projects.values()):
        raise OperatorError(f"{path} has servers only for other folders; run init in one of its projects")
    raise OperatorError(f"{path} lists no server under mcpServers, servers or mcp.servers; name a host's MCP config")


def _at(data: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _read_json(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise OperatorError(f"{path} is larger than 64 MB; copy its servers into a file of their own")
        text = content.decode(json.detect_encoding(content))
        return json.loads(_TRAILING_COMMA.sub(_blanked, _COMMENT.sub(_blanked, text)))
    except OSError as error:
        raise OperatorError(f"{path} can't be read ({error.strerror}); name a host's MCP config") from None
    except UnicodeDecodeError:
        raise OperatorError(f"{path} isn't UTF-8 text; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        fix = _HINTS.get(error.doc[error.pos : error.pos + 1], "check its quotes and commas")
        raise OperatorError(f"{path}:{error.lineno}: this isn't JSON ({cause}); {fix}") from None
    except (RecursionError, ValueError):
        raise OperatorError(f"{path} nests too deeply, or has too long a number, for an MCP config") from None


def _blanked(match: re.Match[str]) -> str:
    """A string stays, and so does a comment with no end. Spaces keep the line and column of a later mistake."""
    return match[0] if match.lastindex else re.sub(r"[^\r\n]", " ", match[0])
