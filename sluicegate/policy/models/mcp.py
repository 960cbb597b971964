"""How the gateway fronts a server."""

import os
import re
from functools import cached_property
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from sluicegate.policy.models.base import Duration, Keyword, Name
from sluicegate.policy.models.lists import Entries
from sluicegate.policy.models.packages import PackageText
from sluicegate.policy.models.repositories import Repositories
from sluicegate.policy.models.tools import Cases
from sluicegate.policy.patterns.allowlist import Allowlist
from sluicegate.settings import Address

HOME_FOLDER = "${userHome}"
REAL_SECRET = re.compile(r"\$\{secret:([^{}]*)\}")
_ONLY_FOR = {
    "a url that speaks HTTP": ("secret", "secret_header", "headers"),
    "command and unsafe_command": ("package", "env", "cwd", "max_processes", "startup"),
    "command": ("files", "memory", "share", "share_writable"),
    "unsafe_command": ("proxy",),
}


def _from_rules_folder(path: Path, info: ValidationInfo) -> Path:
    return Path(os.path.normpath(Path((info.context or {}).get("folder", Path.cwd()), os.path.expanduser(path))))


def _as_text(value: Any) -> Any:
    """YAML reads 8080 and true as a number and a boolean, where a program wants the words."""
    return str(value).lower() if isinstance(value, int) else value


def _bytes(value: Any) -> int:
    match = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) *([mg])i?b?", str(value).strip().lower())
    if not match or (size := int(float(match[1]) * (1 << 20 if match[2] == "m" else 1 << 30))) < 32 << 20:
        raise ValueError(f"{value!r} isn't a size of 32MB or more; write one such as 512MB or 2GB")
    return size


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("a program can't be given a NUL character; remove it")
    return text


def _with_home(text: str) -> str:
    return text.replace(HOME_FOLDER, os.path.expanduser("~"))


def _variable(name: str) -> str:
    if not name or "=" in name:
        raise ValueError(f"{name!r} can't name a variable; write NAME: value")
    return _no_nul(name)


def _in_home(path: str) -> str:
    if not {"", ".", ".."}.isdisjoint(path.split("/")):
        raise ValueError(f"{path!r} isn't a file below the sandbox's home; write it as in .config/login.json")
    return _no_nul(path)


def _header_text(text: str) -> str:
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("write a header in ASCII, on one line")
    return text


def _server_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https", "tcp") or not parts.hostname or "@" in parts.netloc or parts.port == 0:
        raise ValueError("write a whole URL with no user name, such as http://mailer:8000/mcp or tcp://mailer:8000")
    if parts.scheme == "tcp" and parts.port is None:
        raise ValueError("a tcp URL needs a port, as in tcp://mailer:8000")
    return url


def _keeps_a_secret(url: str) -> bool:
    parts = urlsplit(url)
    try:
        return parts.scheme == "https" or ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False


LocalPath = Annotated[Path, AfterValidator(_from_rules_folder)]
Word = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | int | bool), AfterValidator(_no_nul)]
Setting = Annotated[Word, AfterValidator(_with_home)]
HeaderText = Annotated[Word, AfterValidator(_header_text)]
Seconds = Annotated[Duration, Field(gt=0)]


class Mcp(Repositories):
    url: Annotated[str, AfterValidator(_server_url)] | None = None
    """Where the server speaks Streamable HTTP, or tcp://HOST:PORT where its stdio is joined to a socket."""
    package: PackageText | None = None
    """npm:NAME@VERSION or pypi:NAME@VERSION, which `sluicegate install` fetches. The command is one of its programs."""
    command: tuple[Setting, ...] = ()
    """Starts it over stdio, one sandboxed process for each session."""
    unsafe_command: tuple[Setting, ...] = ()
    """Starts it over stdio with no sandbox."""
    env: dict[Annotated[str, AfterValidator(_variable)], Setting] = Field(default_factory=dict)
    """The process's variables, beside PATH, HOME and those for the CA. Give it placeholders, never real keys.

    Here and in a command, ${userHome} is your home folder, and ${secret:NAME} is a secret's real value, for a password
    that can't be swapped.
    """
    cwd: LocalPath = Field(Path(), validate_default=True)
    """Where the process starts. Like every path here, it is relative to the rules' folder."""
    share: tuple[LocalPath, ...] = ()
    """The files and folders that the sandbox may read, beside the system's programs and libraries."""
    share_writable: tuple[LocalPath, ...] = ()
    """Those that it may also change."""
    memory: Annotated[int, BeforeValidator(_bytes, json_schema_input_type=str)] = Field("4GB", validate_default=True)
    """The most that a sandbox's processes and temporary files may hold together, in MB or GB. Past it, it is ended."""
    files: dict[Annotated[str, AfterValidator(_in_home)], str] = Field(default_factory=dict)
    """Read-only files in the sandbox's home, each with its text, such as a login that holds a placeholder."""
    proxy: Annotated[str, AfterValidator(lambda text: str(Address.parse(text)))] | None = None
    """Where an unsafe_command finds the proxy, as HOST:PORT. Left out, at the address of --listen."""
    secret: Name | None = None
    """The secret with which the gateway logs in to a url. One with oauth gets tokens for that URL alone."""
    secret_header: HeaderText | None = None
    """The header that carries the bare secret, in place of Authorization."""
    headers: dict[HeaderText, HeaderText] = Field(default_factory=dict)
    """Further headers for a url."""
    legacy: bool = False
    """Opens with initialize at once, for a server that can't bear being asked for the newer protocol."""
    lock: LocalPath | None = None
    """The file that pins its schemas, which `sluicegate pins lock` writes. Left out, the first sight does."""
    preset: Annotated[str, Keyword] | None = None
    """Brings labels for a known server's tools. A tool named here replaces the preset's."""
    tools: dict[str, Cases] = Field(default_factory=dict)
    """By name, or by a pattern such as "jira_get_*". A tool that none of them fits is refused."""
    prompts: dict[str, Cases] = Field(default_factory=dict)
    """Labelled like tools. "*" stands for every other prompt."""
    resources: Cases | None = None
    """Labelled like one tool, whose argument is $.uri. Listing them is a call with no argument."""
    ungated: Entries = ()
    """Targets that any of its tools may still reach once the gate has closed."""
    calls: Annotated[Literal["turns", "concurrent"], Keyword] = "turns"
    """Whether calls take turns at one process, which makes attribution exact."""
    deadline: Seconds = 60
    """How long a call may take."""
    startup: Seconds = 60
    """How long a process may take to start."""
    idle: Seconds = 600
    """How long a session's process or connection is kept with no call."""
    max_processes: Annotated[int, Field(ge=1)] = 32
    """How many sessions may have a process at once. At the limit, the one that has been idle longest is ended."""

    @model_validator(mode="after")
    def _one_upstream(self) -> Self:
        if sum(map(bool, (self.url, self.command, self.unsafe_command))) != 1:
            raise ValueError("mcp needs exactly one of url, command and unsafe_command")
        if any(set(name) == {"*"} for name in self.tools):
            raise ValueError('"*" can\'t stand for tools; list each one, or patterns such as "get_*"')
        applies = (self.speaks_http, not self.url, self.command, self.unsafe_command)
        for (kind, keys), fits in zip(_ONLY_FOR.items(), applies, strict=True):
            if not fits and (given := self.model_fields_set.intersection(keys)):
                raise ValueError(f"{min(given)} is only for {kind}; remove it")
        if self.secret and not _keeps_a_secret(self.url or ""):
            raise ValueError("a secret travels to this url, so it has to start with https:// (or http://127.0.0.1)")
        return self

    @property
    def speaks_http(self) -> bool:
        return urlsplit(self.url or "").scheme in ("http", "https")

    @property
    def real_secrets(self) -> set[str]:
        """The secrets whose real values its process is given."""
        words = (*self.command, *self.unsafe_command, *self.env.values())
        return {name for word in words for name in REAL_SECRET.findall(word)}

    @cached_property
    def ungated_list(self) -> Allowlist:
        return Allowlist(self.ungated)
