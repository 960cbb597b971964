"""npx and uvx download a server at each start, which a sandbox can't. So it is installed once, running none of it."""

import fcntl
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock

from sluicegate.errors import OperatorError
from sluicegate.files import write_whole
from sluicegate.gateway.packages import Installed, installed, packages_folder, record_of
from sluicegate.onboarding import LeftOut, programs
from sluicegate.onboarding.keys import unused
from sluicegate.onboarding.known_servers import tested_version
from sluicegate.policy.models.packages import Package

INSTALLS_AT_ONCE = 4
_INSTALL_SECONDS = 600
_NPM_PACKAGE = re.compile(r"((?:@[\w.-]+/)?\w[\w.-]*)(@[\w^~<>=*][\w.^~<>=*+-]*)?", re.ASCII)
_PYTHON_PACKAGE = re.compile(r"(\w[\w.-]*)(\[[\w,-]+\])?((?:@|[=<>~!]=?)[\w.*+,<>=!~-]+)?", re.ASCII)
_SWITCHES = ("-y", "--yes", "-q", "--quiet", "--silent", "--refresh", "--isolated", "--frozen", "--locked", "--no-sync")
_UV_INDEXES = ("--index", "--default-index", "--index-url", "--extra-index-url", "--find-links")
_REGISTRY_SETTING = re.compile("npm_config_|uv_", re.I)
_BY_HAND = "install it yourself, and name its program as the command"


@dataclass(frozen=True)
class Launch:
    """A command line, cut where the server's own arguments begin."""

    launcher: str
    options: list[tuple[str, str]]
    target: str
    arguments: list[str]

    @classmethod
    def of(cls, words: Sequence[str]) -> "Launch":
        launcher, rest = Path(words[0]).name, list(words[1:])
        if launcher not in ("npx", "uvx", "uv"):
            return cls("", [], words[0], rest)
        options, verbs = [], {"uv": ["tool", "run"]}.get(launcher, [])
        while rest and (rest[0].startswith("-") or rest[0] in verbs):
            flag, equals, value = rest.pop(0).partition("=")
            if flag == "tool":
                launcher = "uvx"
            elif flag not in (*_SWITCHES, "run", "--"):
                options.append((flag, value if equals or not rest else rest.pop(0)))
        if not rest:
            raise LeftOut(f"its {launcher} command names no program; {_BY_HAND}")
        return cls(launcher, options, rest[0], rest[1:])

    def expanded(self, expand: Callable[[str], str]) -> "Launch":
        return replace(self, options=[(flag, expand(text)) for flag, text in self.options], target=expand(self.target))

    def values(self, *flags: str) -> list[str]:
        return [value for flag, value in self.options if flag in flags]

    def passed_on(self, *flags: str, handled: Sequence[str]) -> list[str]:
        if unknown := [flag for flag, _ in self.options if flag not in (*flags, *handled)]:
            raise LeftOut(f"init doesn't know {self.launcher}'s {unknown[0]}; {_BY_HAND}")
        return [f"{flag}={value}" for flag, value in self.options if flag in flags]

    def package(self, cwd: Path, env: Mapping[str, str]) -> Package | None:
        """What the rules can name in place of paths: one version of a package, from the machine's usual registry."""
        registry = {"npx": "npm", "uvx": "pypi"}.get(self.launcher)
        if not registry or self.options or any(map(_REGISTRY_SETTING.match, env)) or self.in_workspace(cwd):
            return None
        name, version = self.name, self.target.removeprefix(self.name).lstrip("@=")
        if version in ("", "latest"):
            version = tested_version(registry, name) or ""
        with suppress(ValueError):
            return Package.parse(f"{registry}:{name}@{version}")
        return None

    @property
    def name(self) -> str:
        """Of its package, with no version."""
        return re.split("(?<=.)(?:@|==)", self.target)[0]

    def in_workspace(self, cwd: Path) -> bool:
        return self.launcher == "npx" and not self.options and (cwd / "node_modules" / self.target).is_dir()


def install(package: Package, say: Callable[[str], None], command: str = "", search: str | None = None) -> Installed:
    """Into this machine's folder of packages, unless it is there. `command` is the npx or uvx to find on `search`."""
    if found := installed(package):
        return found
    launcher, record = "npx" if package.registry == "npm" else "uvx", record_of(package)
    tool = _Tool.beside(command or launcher, launcher, packages_folder(), {"PATH": search} if search else {})
    record.parents[1].mkdir(parents=True, exist_ok=True)
    with open(f"{record.parent}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if found := installed(package):
            return found
        say(f"Installing {package}")
        shutil.rmtree(record.parent, ignore_errors=True)
        launch = Launch(launcher, [], f"{package.name}@{package.version}", [])
        program = (_from_npm if launcher == "npx" else _from_pypi)(launch, tool, record.parent)
        lines = {
            name: programs.located([str(path)], tool.cwd, tool.search)
            for name, path in _programs(package, record.parent, program).items()
        }
        code = [path for line in lines.values() for path in programs.code_of(line, tool.cwd)]
        found = Installed(programs=lines, share=programs.narrowed(programs.installations(code)))
        write_whole(record, found.model_dump_json().encode(), 0o644)
        say(f"Installed {package}")
        return found


def install_all(packages: Iterable[str], say: Callable[[str], None]) -> None:
    """Side by side. Raises OperatorError, once the others are done."""
    with ThreadPoolExecutor(INSTALLS_AT_ONCE) as pool:
        installs = {text: pool.submit(install, Package.parse(text), say) for text in packages}
    faults = []
    for text, each in installs.items():
        try:
            each.result()
        except (LeftOut, OSError) as cause:
            faults.append(f"{text} wasn't installed: {cause}")
    if faults:
        raise OperatorError("\n".join(faults))


def _programs(package: Package, folder: Path, usual: Path) -> dict[str, Path]:
    """By name, with the one that the launcher would start first."""
    if package.registry == "pypi":
        return {usual.name: usual}
    scripts = _scripts(folder / "node_modules" / package.name)
    return dict(sorted(scripts.items(), key=lambda each: each[1] != usual))


@dataclass
class Installer:
    folder: Path
    """Each server that no `package` can name gets a new folder in this one."""
    say: Callable[[str], None]
    _choosing: Lock = field(default_factory=Lock)

    def program(self, server: str, launch: Launch, command: str, cwd: Path, env: Mapping[str, str]) -> list[str]:
        """What starts the server without its launcher, `command`. `env` is the server's own."""
        if not launch.launcher:
            return [launch.target]
        if launch.launcher == "uv":
            return _in_project(launch, cwd)
        if launch.in_workspace(cwd):
            return [str(_script_of(cwd / "node_modules" / launch.target))]
        # Without its registry settings, a private package's name would be looked up in public.
        settings = {name: value for name, value in env.items() if name == "PATH" or _REGISTRY_SETTING.match(name)}
        tool = _Tool.beside(command, launch.launcher, cwd, settings)
        with self._choosing:
            self.folder.mkdir(parents=True, exist_ok=True)
            (folder := self.folder / unused(server, os.listdir(self.folder))).mkdir()
        self.say(f"Installing {server} in {folder}")
        try:
            return [str((_from_npm if launch.launcher == "npx" else _from_pypi)(launch, tool, folder))]
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            with self._choosing, suppress(OSError):
                self.folder.rmdir()
            raise


@dataclass(frozen=True)
class _Tool:
    path: Path
    cwd: Path
    env: Mapping[str, str]

    @classmethod
    def beside(cls, command: str, launcher: str, cwd: Path, env: Mapping[str, str]) -> "_Tool":
        """The npm or uv that came with the launcher."""
        found = shutil.which(command, path=env.get("PATH"))
        if found is None:
            raise LeftOut(f"{launcher} isn't installed; install it, and run this again")
        return cls(Path(found).with_name("npm" if launcher == "npx" else "uv"), cwd, env)

    @property
    def search(self) -> str:
        return os.pathsep.join([str(self.path.parent), *os.get_exec_path({**os.environ, **self.env})])

    def run(self, *arguments: str | Path) -> None:
        try:
            subprocess.run(
                [self.path, *arguments],
                cwd=self.cwd,
                env={**os.environ, **self.env, "PATH": self.search},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_INSTALL_SECONDS,
                check=True,
            )
        except subprocess.CalledProcessError as error:
            raise LeftOut(f"{self.path.name} couldn't install it: {' '.join(error.stderr.split())[:300]}") from None
        except subprocess.TimeoutExpired:
            raise LeftOut(f"{self.path.name} didn't install it within {_INSTALL_SECONDS} s; {_BY_HAND}") from None


def _package(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    """A repository or a folder has to be built, which would run its code outside the sandbox."""
    if match := pattern.fullmatch(text):
        return match
    raise LeftOut(f"it doesn't come from a package registry; {_BY_HAND}")


def _from_npm(launch: Launch, npm: _Tool, folder: Path) -> Path:
    named = launch.values("-p", "--package")
    packages = [_package(_NPM_PACKAGE, each) for each in named or [launch.target]]
    flags = launch.passed_on("--registry", handled=("-p", "--package"))
    flags += ["--ignore-scripts", "--save-exact", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
    npm.run("install", "--prefix", folder, *flags, *(each[0] for each in packages))
    modules = folder / "node_modules"
    return modules / ".bin" / launch.target if named else _script_of(modules / packages[0][1])


def _scripts(package: Path) -> dict[str, Path]:
    scripts = json.loads((package / "package.json").read_bytes()).get("bin", {})
    scripts = {package.name: scripts} if isinstance(scripts, str) else scripts
    return {name: Path(os.path.normpath(package / script)) for name, script in scripts.items()}


def _script_of(package: Path) -> Path:
    """As npx chooses: the only one, or the one that is named after the package."""
    scripts = _scripts(package)
    script = next(iter(scripts.values())) if len(set(scripts.values())) == 1 else scripts.get(package.name)
    if script is None:
        raise LeftOut(f"{package.name} has no program of its own name; {_BY_HAND}")
    return script


def _from_pypi(launch: Launch, uv: _Tool, folder: Path) -> Path:
    named = launch.values("--from")
    packages = [_package(_PYTHON_PACKAGE, each) for each in (*(named or [launch.target]), *launch.values("--with"))]
    indexes = launch.passed_on(*_UV_INDEXES, handled=("--from", "--with", "--python", "-p"))
    uv.run("venv", "--quiet", "--no-project", *(f"--python={each}" for each in launch.values("--python", "-p")), folder)
    wanted = [each[0].removesuffix("@latest").replace("@", "==") for each in packages]
    # A sandbox can't write bytecode, so without it every start would compile the server again.
    flags = ["--quiet", "--no-build", "--compile-bytecode", *indexes]
    uv.run("pip", "install", "--python", folder / "bin" / "python", *flags, *wanted)
    return folder / "bin" / (launch.target if named else packages[0][1])


def project_of(launch: Launch, cwd: Path) -> Path:
    return cwd.joinpath(*map(os.path.expanduser, launch.values("--directory")))


def _in_project(launch: Launch, project: Path) -> list[str]:
    launch.passed_on(handled=("--directory",))
    programs = project / ".venv" / "bin"
    if not programs.is_dir():
        raise LeftOut(f"{project} has no .venv; run uv sync there, and then init again")
    if launch.target.endswith(".py"):
        return [str(programs / "python"), launch.target]
    return [str(programs / launch.target)]
