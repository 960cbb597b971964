"""Which of this machine's files a sandbox sees, as arguments for bubblewrap.

What is hidden is left out, never covered: a cover over a file comes off when the file is replaced, as a rotated secret
is. So a shared folder with something hidden below it is rebuilt from its other entries, and takes no new ones.
"""

import os
import pwd
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from sluicegate.gateway.packages import packages_folder
from sluicegate.gateway.transports.links import Unreachable
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.secrets import Source
from sluicegate.settings import StateFolder

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
_IN_ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "passwd", "group", "localtime"),
    *("os-release", "mime.types", "protocols", "services", "fonts", "ssl/certs", "ssl/openssl.cnf", "pki/tls/certs"),
    *("chromium.d", "crypto-policies", "java"),
)
MACHINE = ("/proc", "/sys", "/dev", "/run")
_OWN_PACKAGES = ("sluicegate", "session_tagging", "secrets_broker")
_MAX_MOUNTS = 2000


@dataclass(frozen=True)
class OffLimits:
    hidden: frozenset[Path]
    """Never seen, even if a share names it."""
    read_only: frozenset[Path]
    """What Sluicegate obeys or runs, and so no server may change."""
    writable: frozenset[Path]
    """Where some server may have left a link."""
    rule_files: frozenset[Path]
    """The rules' file or folder."""

    @classmethod
    def of(cls, rules: Rules | None, rules_path: Path | None, state: StateFolder) -> "OffLimits":
        fronted = [server.mcp for server in rules.servers.values() if server.mcp] if rules else []
        secrets = [path for secret in rules.secrets.values() for path in _secret_files(secret)] if rules else []
        code = [Path(sys.prefix), *(Path(__file__).parents[3] / name for name in _OWN_PACKAGES)]
        obeyed = [rules_path, packages_folder(), *(mcp.lock for mcp in fronted)]
        mounted = [each.source for mcp in fronted for each in mcp.mounts if each.source and each.writable]
        return cls(
            frozenset([state.path.absolute(), *secrets]),
            frozenset([*code, *(path.absolute() for path in obeyed if path)]),
            frozenset([*mounted, *(path for mcp in fronted for path in mcp.share_writable)]),
            frozenset([rules_path.absolute()] if rules_path else []),
        )


def _secret_files(model: BaseModel) -> Iterator[Path]:
    if isinstance(model, Source) and model.file:
        yield Path(os.path.expanduser(model.file)).absolute()
    for _, value in model:
        if isinstance(value, BaseModel):
            yield from _secret_files(value)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def place_of(file: str) -> Path:
    """Where the file itself is, even if it is a link."""
    return _real(Path(file).parent) / Path(file).name


def links_on_the_way(path: Path, hops: int = 40) -> Iterator[Path]:
    for step in (*reversed(path.parents), path):
        if hops and os.path.islink(step):
            link = _real(step.parent) / step.name
            yield link
            yield from links_on_the_way(link.parent / os.readlink(link), hops - 1)


def with_links(paths: Iterable[Path]) -> set[Path]:
    """Whoever can replace a link on the way to a file can replace the file."""
    return {each for path in paths for each in (_real(path), *links_on_the_way(path))}


def _homes() -> set[Path]:
    homes = [os.environ.get("HOME") or "/"]
    with suppress(KeyError):
        homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    return {_real(Path(home)) for home in homes} - {Path("/")}


def system_paths() -> list[Path]:
    """With the interpreter that runs Sluicegate, which also starts each sandbox."""
    python = [Path(sys.base_prefix, name) for name in ("bin", "lib", sys.platlibdir)]
    java = sorted(Path("/etc").glob("java*-openjdk"))
    paths = [
        *map(Path, _SYSTEM),
        *java,
        *(Path("/etc", name) for name in _IN_ETC),
        *python,
        _real(Path(sys.executable)),
    ]
    return [path for path in dict.fromkeys(paths) if path.exists()]


class Mounts:
    def __init__(
        self, off_limits: OffLimits, share: Iterable[Path], share_writable: Iterable[Path], provided: Iterable[str] = ()
    ) -> None:
        """`provided` are the files that the sandbox gets in place of the machine's."""
        self._hidden = {_real(path) for path in off_limits.hidden}
        self._read_only = with_links(off_limits.read_only | off_limits.hidden)
        self._planted = {_real(path) for path in off_limits.writable}
        self._unless_named = _homes() | set(map(Path, MACHINE))
        # A file can be laid over a plain file. For any other, its folder has to be rebuilt to make room.
        self._unless_named |= {path for path in map(place_of, provided) if path.is_symlink() or not path.exists()}
        self._steps: list[tuple[str | Path, ...]] = []
        self._rebuilt: list[Path] = []
        self._present: set[Path] = set()
        named = dict.fromkeys(map(self._checked, share), False) | dict.fromkeys(
            map(self._checked, share_writable), True
        )
        self._add_all(dict.fromkeys(system_paths(), False) | named, set(named))

    @property
    def arguments(self) -> list[str]:
        return [str(word) for step in self._steps for word in step]

    @property
    def sealing(self) -> list[str]:
        """To come last, once every mount point has been made."""
        return [word for folder in ("/", *self._rebuilt) for word in ("--remount-ro", str(folder))]

    def shows(self, path: Path) -> bool:
        return not self._present.isdisjoint((path, *path.parents))

    def _checked(self, path: Path) -> Path:
        if not path.exists():
            raise Unreachable(f"the shared path {path} doesn't exist")
        if not self._hidden.isdisjoint((real := _real(path), *real.parents)):
            raise Unreachable(f"{path} is a secret's file or in the state folder, and can't be shared")
        for link in links_on_the_way(path):
            if not self._planted.isdisjoint(link.parents):
                raise Unreachable(f"{link} is a link that a server could have made; share what it leads to instead")
        return path

    def _add_all(self, paths: dict[Path, bool], named: set[Path]) -> None:
        real = {_real(path): writable for path, writable in paths.items()}
        shared = set(map(_real, named))
        for path in sorted(real):
            if path in shared or not self.shows(path):
                self._add(path, real[path] and self._read_only.isdisjoint(path.parents))
        for path in sorted(paths):
            if path != _real(path) and not self.shows(path):
                self._step("--symlink", _real(path), path)

    def _add(self, path: Path, writable: bool) -> None:
        writable = writable and path not in self._read_only
        kept_apart = self._hidden | self._unless_named | (self._read_only if writable else set())
        if not (path.is_dir() and any(path in each.parents for each in kept_apart)):
            self._step("--bind" if writable else "--ro-bind", path, path)
            return
        if path != Path("/"):
            self._steps.append(("--tmpfs", path))
            self._rebuilt.append(path)
        for entry in sorted(path.iterdir()):
            if entry.is_symlink():
                self._step("--symlink", os.readlink(entry), entry)
            elif entry not in self._hidden and entry not in self._unless_named:
                self._add(entry, writable)

    def _step(self, option: str, source: str | Path, path: Path) -> None:
        if len(self._steps) == _MAX_MOUNTS:
            cause = "a shared folder holds Sluicegate's own files among too many others"
            raise Unreachable(f"{cause} ({path.parent}); share a narrower one")
        # An entry may have gone by the time that bubblewrap comes to it.
        self._steps.append((option if option == "--symlink" else f"{option}-try", source, path))
        self._present.add(path)
