"""Turns each server of a host's config into a draft of its rules."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from sluicegate.enforcer.pins import Surface
from sluicegate.onboarding import LeftOut, programs
from sluicegate.onboarding.host_config import Entry, HostConfig
from sluicegate.onboarding.keys import Key, Scrubber, names_a_key, unused
from sluicegate.onboarding.known_servers import Known, known_as, provider_of, source_of
from sluicegate.onboarding.launchers import Installer, Launch, project_of
from sluicegate.policy.models.mcp import Mcp

# The gateway sets these itself, and the server's own would lead it away from the proxy.
_ROUTING = re.compile(r"(https?|all|no)_proxy|\w+_ca_(certs|bundle)|ssl_cert_(file|dir)", re.I)
_DOTENV_LINE = re.compile(r"""^[ \t]*(?:export +)?(\w+) *= *(?:"([^"]*)"|'([^']*)'|(.*?)(?: +#.*)?\s*?$)""", re.M)


@dataclass
class Draft:
    shown: str
    """Its name in the host's config."""
    name: str
    mcp: dict[str, Any]
    """How it is started or reached, as in the rules."""
    keys: Sequence[Key]
    known: Known | None
    notes: list[str] = field(default_factory=list)
    """What is left for the operator to do."""
    surface: Surface | None = None
    """None if it didn't list its tools."""

    def providers(self) -> dict[str, Key | None]:
        """The destination presets that it needs, each with its key."""
        if "url" in self.mcp:
            return {}
        found: dict[str, Key | None] = {}
        for key in self.keys:
            if provider := provider_of(key.label):
                found.setdefault(provider, key)
        if self.known and self.known.destination:
            found.setdefault(self.known.destination, self.keys[0] if len(self.keys) == 1 and not found else None)
        return found

    def loose_keys(self) -> list[Key]:
        """Those that no preset says where to send."""
        return [key for key in self.keys if key not in self.providers().values() and "url" not in self.mcp]


class Drafter:
    def __init__(self, config: HostConfig, installer: Installer, *, unconfined: bool) -> None:
        self._config = config
        self._installer = installer
        self._unconfined = unconfined
        self.drafts: list[Draft] = []
        self.left_out: dict[str, str] = {}

    def add(self, shown: str) -> None:
        plain = re.sub(r"[^A-Za-z0-9_-]+", "-", shown)[:40].strip("-_") or "server"
        name = unused(plain, {draft.name for draft in self.drafts})
        scrubber = Scrubber(name, self._config.workspace, [key for draft in self.drafts for key in draft.keys])
        try:
            entry = self._config.entry(shown)
            draft = (_remote if entry.url.strip() else self._local)(shown, name, entry, scrubber)
            Mcp.model_validate(draft.mcp)
        except ValidationError as failure:
            self.left_out[shown] = failure.errors()[0]["msg"].removeprefix("Value error, ")
        except OSError as error:
            self.left_out[shown] = f"{error.filename} can't be used ({error.strerror})"
        except (LeftOut, ValueError) as cause:
            self.left_out[shown] = without_keys(str(cause), scrubber.keys)
        else:
            self.drafts.append(draft)

    def _local(self, shown: str, name: str, entry: Entry, scrubber: Scrubber) -> Draft:
        cwd = self._config.workspace / os.path.expanduser(scrubber.expanded(entry.cwd))
        command = os.path.expanduser(scrubber.expanded(entry.command.strip()))
        # Cursor takes a whole command line there.
        words = [*([command] if entry.args or os.path.exists(cwd / command) else shlex.split(command)), *entry.args]
        launch, given = Launch.of(words), _variables(entry, self._config.workspace, scrubber)
        if launch.launcher == "npx" and launch.target.partition("@")[0] == "mcp-remote":
            return _remote(shown, name, _bridged(launch.arguments, given), scrubber)
        env = {key: scrubber.setting(key, value) for key, value in given.items() if not _ROUTING.fullmatch(key)}
        arguments = [os.path.expanduser(word) for word in scrubber.arguments(launch.arguments)]
        launch = launch.expanded(scrubber.expanded)
        cwd = Path(os.path.normpath(project_of(launch, cwd)))
        program = self._installer.program(name, launch, words[0], cwd, env)
        line = programs.located([*program, *arguments], cwd, env.get("PATH"))
        code = programs.code_of(line, cwd)
        known = known_as([*map(source_of, code), *(line[2:3] if line[1:2] == ["-m"] else ())])
        mcp: dict[str, Any] = {"unsafe_command" if self._unconfined else "command": line, "cwd": str(cwd)}
        draft = Draft(shown, name, mcp, scrubber.keys, known)
        mcp["env"] = {**env, **(known.env if known else {})}
        if not (known and known.writes_folders) and programs.ignores_the_proxy(line[0]):
            draft.notes.append(
                f"{line[0]} is too old to use a proxy; if the server needs a network, name Node 22.22 or later"
            )
        if dropped := given.keys() - env.keys():
            draft.notes.append(
                f"{min(dropped)} is dropped, as the gateway sets it; see docs/how-to/company-networks.md"
            )
        if not self._unconfined:
            _share(draft, [*programs.installations(code), *([cwd] if launch.launcher == "uv" else [])], arguments, code)
        return draft


def _share(draft: Draft, installed: Sequence[Path], arguments: Sequence[str], code: Sequence[Path]) -> None:
    """What its settings name is shared, but no file of credentials: a server that read one would hold the key."""
    cwd = Path(draft.mcp["cwd"])
    writable: list[Path] = []
    if draft.known and draft.known.writes_folders:
        writable = [path for word in arguments if word and (path := Path(os.path.normpath(cwd / word))).is_dir()]
        if not writable:
            draft.notes.append("it is given no folder; name one in its command, and under share_writable")
    settings = [*pairwise(["", *arguments]), *draft.mcp["env"].items()]
    data: list[Path] = []
    for label, word in settings:
        for path in programs.named_paths([word], cwd):
            if path.is_file() and (names_a_key(label) or names_a_key(word.rpartition("/")[2])):
                draft.notes.append(f"{path} seems to hold a key, so it isn't shared; see docs/how-to/secrets.md")
            elif label in ("PATH", "HOME") or path in code or path in writable:
                continue
            elif programs.is_safe_to_share(path):
                data.append(path)
            else:
                draft.notes.append(f"{path} would open too much, so it isn't shared; share just what the server needs")
    draft.mcp["share"] = list(map(str, programs.narrowed([*installed, *data], writable)))
    draft.mcp["share_writable"] = list(map(str, dict.fromkeys(writable)))


def _variables(entry: Entry, workspace: Path, scrubber: Scrubber) -> dict[str, str]:
    found = {}
    if entry.env_file:
        text = (workspace / os.path.expanduser(scrubber.expanded(entry.env_file))).read_text(encoding="utf-8-sig")
        found = {name: "".join(forms) for name, *forms in _DOTENV_LINE.findall(text)}
    given = {name.strip(): value for name, value in entry.env.items() if value is not None}
    return found | {name: value if isinstance(value, str) else str(value).lower() for name, value in given.items()}


def _bridged(arguments: Sequence[str], env: Mapping[str, str]) -> Entry:
    """mcp-remote only carries stdio to a URL, which the gateway does itself."""
    words = [re.sub(r"\$\{(\w+)\}", lambda match: env.get(match[1], match[0]), word) for word in arguments]
    headers = (word.partition(":") for flag, word in pairwise(words) if flag == "--header")
    url = next((word for word in words if "://" in word), "")
    return Entry.model_validate({"url": url, "headers": {name: value for name, _, value in headers}})


def _remote(shown: str, name: str, entry: Entry, scrubber: Scrubber) -> Draft:
    url = scrubber.setting("url", entry.url.strip())
    if scrubber.keys:
        raise LeftOut("its url seems to hold a key, which would stand in the rules; send the key in a header")
    if entry.type.strip().lower() == "sse" or urlsplit(url).path.endswith("/sse"):
        raise LeftOut("it speaks the old HTTP+SSE transport; give the url of its Streamable HTTP, which is often /mcp")
    mcp: dict[str, Any] = {"url": url, "headers": {}}
    for header, text in entry.headers.items():
        header, value = header.strip(), scrubber.setting(header, text).strip()
        key = next((key for key in scrubber.keys if key.placeholder in value), None)
        bearer = header.lower() == "authorization" and value.lower().startswith("bearer ")
        if key is None:
            mcp["headers"][header] = value
        elif "secret" in mcp:
            raise LeftOut("it sends keys in two headers, and the gateway logs in with one")
        elif value.split()[bearer:] == [key.placeholder]:
            mcp |= {"secret": key.name} | ({} if bearer else {"secret_header": header})
        else:
            scrubber.widen(key, value)
            mcp |= {"secret": key.name, "secret_header": header}
    return Draft(shown, name, mcp, scrubber.keys, known_as([urlsplit(url).hostname or ""]))


def without_keys(text: str, keys: Sequence[Key]) -> str:
    for key in keys:
        text = text.replace(key.value, key.placeholder) if key.value else text
    return text


def exposures(draft: Draft, config: Path, own: Sequence[Path]) -> Iterator[str]:
    """What its shares put within its reach. `own` is where the rules and the state will be."""
    writable = [Path(each) for each in draft.mcp.get("share_writable", ())]
    for folder in (*writable, *map(Path, draft.mcp.get("share", ()))):
        if config.resolve().is_relative_to(folder.resolve()):
            power = (
                "read any key in it, and put in a server that avoids the gateway" if folder in writable else "read it"
            )
            yield f"{config} is in its share {folder}, so it can {power}; share less, or move the config"
        if os.path.isfile(folder / ".env"):
            yield f"it can read {folder / '.env'}; move any key out of there"
        if folder in writable and any(path.resolve().is_relative_to(folder.resolve()) for path in own):
            yield f"it can't add files at the top of {folder} while Sluicegate's are in there; run init elsewhere"
