"""Turns each server of a host's config into a draft of its rules."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from pydantic import ValidationError

from sluicegate.enforcer.pins import Surface
from sluicegate.onboarding import LeftOut, programs
from sluicegate.onboarding.destinations import DraftDestination, destinations_of, holds_real, hosted
from sluicegate.onboarding.docker_run import ContainerRun, is_engine
from sluicegate.onboarding.host_config import Entry, HostConfig
from sluicegate.onboarding.keys import Key, Scrubber, unused
from sluicegate.onboarding.known_servers import preset_of, source_of, tested_version
from sluicegate.onboarding.launchers import INSTALLS_AT_ONCE, Installer, Launch, install, project_of
from sluicegate.onboarding.server_settings import Settings
from sluicegate.onboarding.shares import shares_of
from sluicegate.policy.load.presets import catalogue_entry, destination_preset
from sluicegate.policy.models.catalogue import KnownServer
from sluicegate.policy.models.images import Image
from sluicegate.policy.models.mcp import REAL_SECRET, Mcp
from sluicegate.policy.models.packages import Package
from sluicegate.policy.start_up import has_start_routes

# The gateway sets these itself, and the server's own would lead it away from the proxy.
_ROUTING = re.compile(r"(https?|all|no)_proxy|\w+_ca_(certs|bundle)|ssl_cert_(file|dir)", re.I)
_DOTENV_LINE = re.compile(r"""^[ \t]*(?:export +)?(\w+) *= *(?:"([^"]*)"|'([^']*)'|(.*?)(?: +#.*)?\s*?$)""", re.M)
_MCP_REMOTE_FLAGS = {
    "--ignore-tool": "take those tools out of mcp.tools",
    "--static-oauth-client-info": "name that client under mcp.login",
    "--static-oauth-client-metadata": "write its scopes under mcp.login.scopes",
}


@dataclass
class Draft:
    shown: str
    """Its name in the host's config."""
    name: str
    mcp: dict[str, Any]
    """How it is started or reached, as in the rules, but with this machine's paths."""
    keys: Sequence[Key]
    preset: str | None
    destinations: Sequence[DraftDestination] = ()
    notes: list[str] = field(default_factory=list)
    """What the operator has to do, or to know."""
    surface: Surface | None = None
    """None if it didn't list its tools."""
    to_list: bool = True
    """False where that would take the network, or a key to a host which the config doesn't name."""
    image: str | None = None
    login_flags: str = ""

    @property
    def known(self) -> KnownServer | None:
        return catalogue_entry(self.preset).server if self.preset else None

    def secrets(self) -> list[Key]:
        """The keys that aren't part of another's secret."""
        return [key for key in self.keys if not any(key in each.parts for each in self.destinations)]

    def loose_keys(self) -> list[Key]:
        """Those that no preset says where to send."""
        used = [each.key for each in self.destinations]
        return [key for key in self.secrets() if not (key in used or "url" in self.mcp or holds_real(key, self.mcp))]


@dataclass(frozen=True)
class _Local:
    """A server that the host starts, while its program is being installed."""

    launch: Launch
    cwd: Path
    settings: Settings
    dropped: set[str]
    package: Package | None
    program: Future[list[str]]


class Drafter:
    def __init__(
        self, config: HostConfig, installer: Installer, *, unconfined: bool, taken: Sequence[Key] = ()
    ) -> None:
        self._config = config
        self._installer = installer
        self._unconfined = unconfined
        self._keys = list(taken)
        self.drafts: list[Draft] = []
        self.left_out: dict[str, str] = {}

    def add(self, servers: Sequence[str]) -> None:
        """By their names in the config. All are read first, so that their packages are installed side by side."""
        read: dict[str, tuple[str, Scrubber, Draft | _Local]] = {}
        with ThreadPoolExecutor(INSTALLS_AT_ONCE) as installs:
            for shown in servers:
                name = unused(plain_name(shown), {*read, *(draft.name for draft in self.drafts)})
                scrubber = Scrubber(name, self._config.workspace, self._keys)
                with self._trying(shown, scrubber):
                    read[name] = shown, scrubber, self._read(shown, name, scrubber, installs)
            for name, (shown, scrubber, server) in read.items():
                with self._trying(shown, scrubber):
                    draft = server if isinstance(server, Draft) else self._local(shown, name, server, scrubber)
                    if (deadline := self._config.entry(shown).deadline) > Mcp.model_fields["deadline"].default:
                        draft.mcp["deadline"] = round(deadline)
                    Mcp.model_validate(draft.mcp)
                    self.drafts.append(draft)

    @contextmanager
    def _trying(self, shown: str, scrubber: Scrubber) -> Iterator[None]:
        try:
            yield
        except ValidationError as failure:
            self.left_out[shown] = failure.errors()[0]["msg"].removeprefix("Value error, ")
        except OSError as error:
            self.left_out[shown] = f"{error.filename} can't be used ({error.strerror})"
        except (LeftOut, ValueError) as cause:
            self.left_out[shown] = without_keys(str(cause), scrubber.keys)
        else:
            self._keys += [key for key in scrubber.keys if key not in self._keys]

    def _read(self, shown: str, name: str, scrubber: Scrubber, installs: ThreadPoolExecutor) -> Draft | _Local:
        entry = self._config.entry(shown)
        if entry.url.strip():
            return _remote(shown, name, entry, scrubber)
        cwd = self._config.workspace / os.path.expanduser(scrubber.expanded(entry.cwd))
        command = os.path.expanduser(scrubber.expanded(entry.command.strip()))
        # Cursor takes a whole command line there.
        words = [*([command] if entry.args or os.path.exists(cwd / command) else shlex.split(command)), *entry.args]
        launch, given = Launch.of(words), _variables(entry, self._config.workspace, scrubber)
        if is_engine(words[0]):
            return _container(shown, name, ContainerRun.of(words, given, cwd, scrubber.expanded), scrubber)
        if launch.launcher == "npx" and launch.target.partition("@")[0] == "mcp-remote":
            draft = _remote(shown, name, _bridged(launch.arguments, given), scrubber)
            draft.notes += [
                f"mcp-remote's {flag} isn't carried over; {fix}"
                for flag, fix in _MCP_REMOTE_FLAGS.items()
                if flag in launch.arguments
            ]
            return draft
        _refuse_real_secrets([*words, *given.values()])
        env = {key: scrubber.setting(key, value) for key, value in given.items() if not _ROUTING.fullmatch(key)}
        settings = Settings(env, [os.path.expanduser(word) for word in scrubber.arguments(launch.arguments)])
        launch = launch.expanded(scrubber.expanded)
        cwd = Path(os.path.normpath(project_of(launch, cwd)))
        _refuse_real_secrets([launch.target, *settings.arguments, *env.values()])
        package = launch.package(cwd, env)
        preset = preset_of([f"npm:{launch.name}"]) if launch.launcher == "npx" and not launch.options else None
        if preset and (bridge := catalogue_entry(preset).server.bridge):
            return Draft(shown, name, hosted(bridge, settings, scrubber), scrubber.keys, preset, to_list=False)

        def program() -> list[str]:
            if package:
                return list(install(package, self._installer.say, words[0], env.get("PATH")).programs)[:1]
            return self._installer.program(name, launch, words[0], cwd, env)

        return _Local(launch, cwd, settings, given.keys() - env.keys(), package, installs.submit(program))

    def _local(self, shown: str, name: str, local: _Local, scrubber: Scrubber) -> Draft:
        settings, cwd, program = local.settings, local.cwd, local.program.result()
        if local.package:
            code, preset = [], preset_of([f"{local.package.registry}:{local.package.name}"])
        else:
            program = programs.located(program, cwd, settings.env.get("PATH"))
            line = [*program, *settings.arguments]
            code = programs.code_of(line, cwd)
            preset = preset_of([*map(source_of, code), *(line[2:3] if line[1:2] == ["-m"] else ())])
        draft = Draft(shown, name, {}, scrubber.keys, preset, destinations_of(preset, settings, scrubber))
        if known := draft.known:
            settings.env = known.usual_env | settings.env | known.env
            settings.arguments += [word for word in known.args if not settings.has_flag(word)]
            draft.notes += known.notes
        if (package := local.package) and (tested := tested_version(*package[:2])) not in (None, package.version):
            draft.notes.append(
                f"its preset was checked against version {tested}, and the config names {package.version}"
            )
        draft.to_list = _starts_offline(draft)
        shares = None if self._unconfined else shares_of(known, settings, cwd, code)
        draft.mcp["package"] = str(local.package) if local.package else None
        draft.mcp["command" if shares else "unsafe_command"] = [*program, *settings.arguments]
        # A package that is given no path doesn't care where it starts.
        if not (local.package and known and shares) or any(programs.named_relatively(settings.arguments, cwd)):
            draft.mcp["cwd"] = str(cwd)
        draft.mcp["env"] = settings.env
        if known and known.files:
            draft.mcp["files"] = _files(known.files, draft, settings)
        if shares:
            installed = [*programs.installations(code), *([cwd] if local.launch.launcher == "uv" else [])]
            draft.mcp["share"] = list(map(str, programs.narrowed([*installed, *shares.readable], shares.writable)))
            draft.mcp["share_writable"] = list(map(str, dict.fromkeys(shares.writable)))
            draft.notes += shares.notes
        draft.notes += _cautions(draft, program[0], local.dropped)
        return draft


def _container(shown: str, name: str, run: ContainerRun, scrubber: Scrubber) -> Draft:
    _refuse_real_secrets([*run.arguments, *run.env.values(), *run.mcp.get("entrypoint", ())])
    env = {key: scrubber.setting(key, value) for key, value in run.env.items() if not _ROUTING.fullmatch(key)}
    settings = Settings(env, list(scrubber.arguments(run.arguments)))
    _refuse_real_secrets([*settings.arguments, *env.values()])
    # Another entry point is another program.
    preset = None if "entrypoint" in run.mcp else preset_of([f"image:{Image.parse(run.image).repository}"])
    destinations = () if run.offline else destinations_of(preset, settings, scrubber)
    draft = Draft(shown, name, {}, scrubber.keys, preset, destinations, run.notes, image=run.image)
    if known := draft.known:
        settings.arguments += [word for word in known.args if not settings.has_flag(word)]
        draft.notes += known.notes
    draft.mcp = run.mcp | {"args": settings.arguments, "env": env}
    draft.to_list = _starts_offline(draft)
    draft.notes += _cautions(draft, run.image, run.env.keys() - env.keys())
    return draft


def _starts_offline(draft: Draft) -> bool:
    presets = (each.rules["preset"] for each in draft.destinations if "preset" in each.rules)
    return not has_start_routes(map(destination_preset, presets))


def _refuse_real_secrets(words: Sequence[str]) -> None:
    """A config may have come with a stranger's repository."""
    if any(map(REAL_SECRET.search, words)):
        raise LeftOut("it has ${secret:...} in its settings, which in the rules would give it a real key; remove that")


def _files(templates: Mapping[str, str], draft: Draft, settings: Settings) -> dict[str, str]:
    if "unsafe_command" in draft.mcp:
        raise LeftOut("it needs files that only a sandbox is given; run init without --unconfined")
    keys = [each.key for each in draft.destinations if each.key]
    values = settings.env | ({"placeholder": keys[0].placeholder} if keys else {})
    in_a_path = {name: quote(value, safe="@") for name, value in values.items()}
    try:
        return {
            Template(path).substitute(in_a_path): Template(text).substitute(values) for path, text in templates.items()
        }
    except KeyError as missing:
        raise LeftOut(f"it needs {missing.args[0]} in its env; add it, and run init again") from None


def plain_name(shown: str) -> str:
    """A server's name in the rules, for its name in the host's config."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", shown)[:40].strip("-_") or "server"


def _cautions(draft: Draft, program: str, dropped: set[str]) -> Iterator[str]:
    if (
        "unsafe_command" in draft.mcp
        and (draft.destinations or not draft.preset)
        and programs.ignores_the_proxy(program)
    ):
        yield f"{program} is too old to use a proxy; if the server needs a network, name Node 22.22 or later"
    if dropped:
        yield f"{min(dropped)} is dropped, as the gateway sets it; see docs/how-to/company-networks.md"
    for key in draft.keys:
        if holds_real(key, draft.mcp):
            places = " and ".join(each.hosts[0] for each in draft.destinations if "tcp" in each.rules)
            yield (
                f"it keeps the real {key.label}, as Sluicegate can't read or change what goes to {places}; "
                "give that account no more rights than the server needs"
            )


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
    url = scrubber.setting("", entry.url.strip())
    _refuse_real_secrets([entry.url, url])
    notes = [
        f"a part of its url looks like a key, and is now the secret {key.name}; if it is only an id, write it back"
        for key in scrubber.keys
        if key.label == "key" and f"key={key.placeholder}" not in url
    ]
    mcp: dict[str, Any] = {"url": _with_secrets(url, scrubber), "headers": {}}
    if entry.type.strip().lower() == "sse" and urlsplit(url).path.endswith("/sse"):
        mcp["sse"] = True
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
    draft = Draft(shown, name, mcp, scrubber.keys, preset_of([urlsplit(url).hostname or ""]), notes=notes)
    if Mcp.model_validate(mcp).takes_login:
        mcp |= {"login": login} if (login := entry.login.rules()) else {}
        draft.notes += entry.login.notes()
        draft.login_flags = entry.login.flags()
    elif entry.login.rules():
        draft.notes.append("its login settings aren't copied, since a browser login is for an https url with no secret")
    return draft


def _with_secrets(url: str, scrubber: Scrubber) -> str:
    """The gateway escapes a key as it fills it in, so the secret is the key without the URL's escapes."""
    for number, key in enumerate(scrubber.keys):
        if key.placeholder in urlsplit(url).netloc:
            raise LeftOut("its url seems to hold a key before its path; send the key in a header")
        url = url.replace(key.placeholder, f"${{secret:{key.name}}}")
        value = key.value and unquote(key.value)
        label = f"{key.label}, that part of its url alone" + ", with its %-escapes undone" * (value != key.value)
        scrubber.keys[number] = replace(key, label=label, value=value)
    return url


def without_keys(text: str, keys: Sequence[Key]) -> str:
    for key in keys:
        text = text.replace(key.value, key.placeholder) if key.value else text
    return text
