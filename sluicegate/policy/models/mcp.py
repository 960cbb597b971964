"""How the gateway fronts a server."""

from functools import cached_property, lru_cache
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from sluicegate.policy.models.base import Duration, Keyword, Name
from sluicegate.policy.models.containers import Container, Mount, UrlPath
from sluicegate.policy.models.lists import Entries
from sluicegate.policy.models.logins import Login
from sluicegate.policy.models.packages import PackageText
from sluicegate.policy.models.processes import HOME_FOLDER, REAL_SECRET, LocalPath, Setting, Word, no_nul
from sluicegate.policy.models.provenance import TrustsAuthors
from sluicegate.policy.models.repositories import Repositories
from sluicegate.policy.models.tools import Cases
from sluicegate.policy.patterns.allowlist import Allowlist
from sluicegate.settings import Address

__all__ = ["HOME_FOLDER", "REAL_SECRET", "Mcp"]

_ONLY_FOR = {
    "a url that speaks HTTP": ("secret", "secret_header", "headers", "login", "sse"),
    "an image, command and unsafe_command": ("env", "max_processes", "startup"),
    "command and unsafe_command": ("package", "cwd"),
    "an image and command": ("memory", "share", "share_writable"),
    "command": ("files",),
    "unsafe_command": ("proxy",),
    "an image": ("entrypoint", "args", "workdir", "user", "mounts", "cpus", "pids", "port"),
    "an image with a port": ("path",),
}


def _in_home(path: str) -> str:
    if not {"", ".", ".."}.isdisjoint(path.split("/")):
        raise ValueError(f"{path!r} isn't a file below the sandbox's home; write it as in .config/login.json")
    return no_nul(path)


def _header_text(text: str) -> str:
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("write a header in ASCII, on one line")
    return text


def _server_url(url: str) -> str:
    parts = urlsplit(url)
    if REAL_SECRET.search(parts.netloc + parts.fragment) or (REAL_SECRET.search(url) and not _keeps_a_secret(url)):
        raise ValueError("a secret may stand only in the path or the query of an https url (or http://127.0.0.1)")
    if parts.scheme not in ("http", "https", "tcp") or not parts.hostname or "@" in parts.netloc or parts.port == 0:
        raise ValueError("write a whole URL with no user name, such as http://mailer:8000/mcp or tcp://mailer:8000")
    if parts.scheme == "tcp" and parts.port is None:
        raise ValueError("a tcp URL needs a port, as in tcp://mailer:8000")
    return url


@lru_cache(maxsize=1024)
def _keeps_a_secret(url: str) -> bool:
    parts = urlsplit(url)
    try:
        return parts.scheme == "https" or (parts.scheme == "http" and ip_address(parts.hostname or "").is_loopback)
    except ValueError:
        return False


HeaderText = Annotated[Word, AfterValidator(_header_text)]
Seconds = Annotated[Duration, Field(gt=0)]


class Mcp(Container, Repositories, TrustsAuthors):
    url: Annotated[str, AfterValidator(_server_url)] | None = None
    """Where the server speaks HTTP, or tcp://HOST:PORT where its stdio is joined to a socket.

    In its path or query, ${secret:NAME} stands for a key.
    """
    package: PackageText | None = None
    """npm:NAME@VERSION or pypi:NAME@VERSION, which `sluicegate install` fetches. The command is one of its programs."""
    command: tuple[Setting, ...] = ()
    """Starts it over stdio, one sandboxed process for each session."""
    unsafe_command: tuple[Setting, ...] = ()
    """Starts it over stdio with no sandbox."""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """For an image: where it listens for Streamable HTTP. Left out, it speaks stdio."""
    path: UrlPath = "/mcp"
    """For an image with a port: the path of its URL."""
    cwd: LocalPath = Field(Path(), validate_default=True)
    """Where the process starts. Like every path here, it is relative to the rules' folder."""
    share: tuple[LocalPath, ...] = ()
    """The files and folders that the sandbox or container may read, each at its own path."""
    share_writable: tuple[LocalPath, ...] = ()
    """Those that it may also change."""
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
    login: Login = Login()
    """How `sluicegate login` signs in to a url that has no secret."""
    sse: bool = False
    """The url speaks the older HTTP+SSE. Left out, that is tried once Streamable HTTP has been turned down."""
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
    log_input: bool = False
    """As on a tool, for every call to it."""
    strangers: Annotated[Literal["taint", "hide"], Keyword] = "taint"
    """For a preset that knows where the author is: whether anyone else's text taints, or is replaced by a handle."""
    remember: tuple[Name, ...] = ()
    """Which of the names that its preset can remember, or can let through the gate, are switched on."""
    calls: Annotated[Literal["turns", "concurrent"], Keyword] = "turns"
    """Whether calls take turns at one process, which makes attribution exact."""
    deadline: Seconds = 60
    """How long a call may go with neither a result nor a report of progress."""
    longest_call: Seconds = 3600
    """How long reports of progress can keep a call open."""
    startup: Seconds = 60
    """How long a process may take to start."""
    idle: Seconds = 600
    """How long a session's process or connection is kept with no call."""
    max_processes: Annotated[int, Field(ge=1)] = 32
    """How many sessions may have a process at once. At the limit, the one that has been idle longest is ended."""

    @model_validator(mode="after")
    def _one_upstream(self) -> Self:
        if sum(map(bool, (self.url, self.command, self.unsafe_command))) > 1:
            raise ValueError("mcp needs exactly one of url, command and unsafe_command")
        if any(set(name) == {"*"} for name in self.tools):
            raise ValueError('"*" can\'t stand for tools; list each one, or patterns such as "get_*"')
        image, command, unsafe = self.runs_image, self.command, self.unsafe_command
        applies = (
            self.speaks_http,
            not self.url,
            command or unsafe,
            image or command,
            command,
            unsafe,
            image,
            self.port,
        )
        for (kind, keys), fits in zip(_ONLY_FOR.items(), applies, strict=True):
            if not fits and (given := self.model_fields_set.intersection(keys)):
                raise ValueError(f"{min(given)} is only for {kind}; remove it")
        if self.secret and not _keeps_a_secret(self.url or ""):
            raise ValueError("a secret travels to this url, so it has to start with https:// (or http://127.0.0.1)")
        if "login" in self.model_fields_set and not self.takes_login:
            raise ValueError("login is for an https url (or http://127.0.0.1) with no secret; remove one of them")
        return self

    @property
    def takes_login(self) -> bool:
        return _keeps_a_secret(self.url or "") and not (self.secret or self.real_secrets)

    @property
    def own_secrets(self) -> set[str]:
        """Every secret that these settings name."""
        return {name for name in (self.secret, self.login.client_secret) if name} | self.real_secrets

    @property
    def speaks_http(self) -> bool:
        return urlsplit(self.url or "").scheme in ("http", "https")

    @property
    def runs_image(self) -> bool:
        return not (self.url or self.command or self.unsafe_command)

    @property
    def all_mounts(self) -> tuple[Mount, ...]:
        """With the shares, as an image gets them."""
        shares = dict.fromkeys(self.share, False) | dict.fromkeys(self.share_writable, True) if self.runs_image else {}
        return (*self.mounts, *(Mount(target=str(path), source=path, writable=may) for path, may in shares.items()))

    @property
    def keeps_data(self) -> bool:
        return bool(self.share_writable) or super().keeps_data

    @property
    def words(self) -> tuple[str, ...]:
        return (self.url or "", *self.command, *self.unsafe_command, *super().words)

    @cached_property
    def ungated_list(self) -> Allowlist:
        return Allowlist(self.ungated)
