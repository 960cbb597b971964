"""Reads a `docker run` or `podman run` command line. A flag that isn't known might open a way out, and is refused."""

import csv
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sluicegate.gateway.containers.mounts import holds_temporary_folder, machine_paths
from sluicegate.onboarding import LeftOut
from sluicegate.onboarding.keys import names_a_key
from sluicegate.policy.models.images import Image

_SHORT = {"-i": "--interactive", "-t": "--tty", "-q": "--quiet", "-l": "--label", "-e": "--env", "-v": "--volume"}
_SHORT |= {"-u": "--user", "-w": "--workdir", "-m": "--memory", "-p": "--publish", "-P": "--publish-all"}
_SWITCHES = ("--interactive", "--tty", "--quiet", "--rm", "--init", "--read-only", "--no-healthcheck")
_WITHOUT_EFFECT = ("--name", "--label", "--pull", "--platform", "--cap-drop", "--log-driver", "--log-opt")
_KEYS = {"--user": "user", "--workdir": "workdir", "--memory": "memory", "--cpus": "cpus", "--pids-limit": "pids"}
_READ = (
    *("--env", "--env-file", "--volume", "--mount", "--tmpfs"),
    *("--entrypoint", "--network", "--net", "--security-opt", "--add-host"),
)
_WHY_NOT = {
    "--privileged": "gives it the whole machine, and so a way around Sluicegate",
    "--cap-add": "gives it a capability, with which it could leave its network",
    "--device": "gives it a device of the machine's",
    "--volumes-from": "gives it another container's files",
    **dict.fromkeys(("--pid", "--ipc", "--uts", "--userns", "--cgroupns"), "may share a namespace with the machine"),
    **dict.fromkeys(("--publish", "--publish-all"), "lets others reach it around the gateway"),
}
_MOUNT_FIELDS = {"src": "source", "dst": "target", "destination": "target", "ro": "readonly"}
_MOUNT_OPTIONS = {"ro", "rw", "z", "Z", "cached", "delegated", "consistent"}
_LOGIN_FOLDERS = {".aws", ".azure", ".gnupg", ".kube", ".netrc", ".ssh", "gcloud"}
_THIS_MACHINE = re.compile(r"\bhost\.(docker|containers)\.internal\b")


def is_engine(program: str) -> bool:
    return Path(program).name in ("docker", "podman")


@dataclass
class ContainerRun:
    image: str = ""
    arguments: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    """As the config spells them, keys and all."""
    mcp: dict[str, Any] = field(default_factory=dict)
    """Its other keys in the rules."""
    offline: bool = False
    """It had no network, and so is given no destination."""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, words: Sequence[str], given: Mapping[str, str], cwd: Path, expand: Callable[[str], str]
    ) -> "ContainerRun":
        """`given` are the variables of the engine's command, and `expand` fills in the host's references."""
        rest = [_THIS_MACHINE.sub("localhost", word) for word in words[1 + (words[1:2] == ["container"]) :]]
        if rest[:1] != ["run"]:
            engine = Path(words[0]).name
            raise LeftOut(f"only a container that Sluicegate starts can be confined; write it as {engine} run IMAGE")
        run, rest, files, named, env_files = cls(), rest[1:], list[str](), list[str](), list[Path]()
        for flag, value in _flags(rest):
            if flag == "--env":
                named.append(value)
            elif flag == "--env-file":
                env_files.append((cwd / os.path.expanduser(expand(value))).resolve())
                lines = env_files[-1].read_text(encoding="utf-8-sig").splitlines()
                files += [line for line in map(str.lstrip, lines) if line and not line.startswith("#")]
            elif flag not in _WITHOUT_EFFECT:
                run._take(flag, expand(value), cwd)
        for name, equals, value in (each.partition("=") for each in (*files, *named)):
            if equals or name in given or name in os.environ:
                run.env[name] = _THIS_MACHINE.sub("localhost", value if equals else given.get(name, f"${{{name}}}"))
            else:
                run.notes.append(f"its variable {name} has no value here, so it is left out")
        try:
            run.image, run.arguments = str(Image.parse(expand(rest[0]))), rest[1:]
        except (IndexError, ValueError):
            raise LeftOut("no image follows its flags; write it as run FLAGS NAME:TAG") from None
        run.notes += _readable_keys(run.mcp.get("mounts", ()), env_files)
        return run

    def _take(self, flag: str, value: str, cwd: Path) -> None:
        if flag in _KEYS:
            self.mcp[_KEYS[flag]] = value
        elif flag == "--entrypoint":
            if not value or value.startswith("["):
                raise LeftOut("its --entrypoint isn't one program; name one, and put its arguments after the image")
            self.mcp["entrypoint"] = [value]
        elif flag in ("--network", "--net"):
            if value not in ("none", "bridge", "default"):
                raise LeftOut(
                    f"{flag} {value} would let it go around Sluicegate; remove the flag, "
                    "and name what it needs there as a destination"
                )
            self.offline = value == "none"
        elif flag == "--add-host":
            # By now host.docker.internal reads localhost.
            if not re.fullmatch(r"localhost[:=]host-gateway", value):
                raise LeftOut("its --add-host can't be kept; remove the flag, and name that host as a destination")
        elif flag == "--security-opt":
            if not re.fullmatch(r"no-new-privileges([:=]true)?", value):
                raise LeftOut("its --security-opt may loosen its confinement; remove the flag")
        else:
            source, target, writable = {"--volume": _volume, "--mount": _mount, "--tmpfs": _tmpfs}[flag](value)
            self.mcp.setdefault("mounts", []).append(_in_the_rules(source, target, writable, cwd))


def _flags(words: list[str]) -> Iterator[tuple[str, str]]:
    """Those with a value. It takes them off the front of `words`."""
    while words and words[0].startswith("-"):
        word = words.pop(0)
        if word == "--":
            return
        flag, equals, value = word.partition("=")
        if not word.startswith("--"):
            flag, value = _SHORT.get(word[:2], word[:2]), word[2:].removeprefix("=")
            equals = "=" if value else ""
            if flag in _SWITCHES and word[2:3].isalpha():
                words.insert(0, f"-{value}")
        if flag in _SWITCHES:
            continue
        if flag not in (*_WITHOUT_EFFECT, *_KEYS, *_READ):
            why = _WHY_NOT.get(flag, "isn't a flag that Sluicegate knows to be harmless")
            raise LeftOut(f"{flag.split()[0]} {why}; remove the flag if the server works without it")
        yield flag, value if equals or not words else words.pop(0)


def _readable_keys(mounts: Sequence[Mapping[str, Any]], env_files: Sequence[Path]) -> Iterator[str]:
    """A placeholder is no use if the real key is in a mount."""
    for source in (Path(each["source"]) for each in mounts if "source" in each):
        within = [path for path in env_files if path.is_relative_to(source.resolve()) and path != source / ".env"]
        yield from (f"it can read {path}; move any key out of there" for path in within)
        if names_a_key(source.name) or not _LOGIN_FOLDERS.isdisjoint(source.parts):
            yield f"its mount {source} seems to hold a key, which it can read; see docs/how-to/secrets.md"


def _volume(text: str) -> tuple[str, str, bool]:
    source, target, *options = text.split(":", 2) if ":" in text else ("", text)
    given = set(options[0].split(",")) if options else set()
    if unknown := given - _MOUNT_OPTIONS:
        raise LeftOut(f"its volume has the option {min(unknown)}, which Sluicegate doesn't know; remove that")
    return source, target, "ro" not in given


def _mount(text: str) -> tuple[str, str, bool]:
    pairs = (each.partition("=") for each in next(csv.reader([text]), []))
    fields = {_MOUNT_FIELDS.get(key.lower(), key.lower()): value if equals else "true" for key, equals, value in pairs}
    kind, source = fields.pop("type", "volume"), fields.get("source", "")
    unknown = fields.keys() - {"source", "target", "readonly", "consistency"}
    if unknown or kind not in ("bind", "volume", "tmpfs"):
        raise LeftOut(f"its --mount has {min(unknown, default=kind)}, which Sluicegate doesn't know; remove that")
    if kind == "bind" and not source.startswith(("/", "~")):
        source = f"./{source}"
    return source, fields.get("target", ""), fields.get("readonly", "false").lower() in ("false", "0")


def _tmpfs(text: str) -> tuple[str, str, bool]:
    return "", text.partition(":")[0], True


def _in_the_rules(source: str, target: str, writable: bool, cwd: Path) -> dict[str, Any]:
    if not source:
        return {"target": target}
    origin = {"volume": source}
    if source.startswith(("/", "~", ".")):
        path = Path(os.path.normpath(cwd / os.path.expanduser(source)))
        real = Path(os.path.realpath(path))
        if ".sock" in (path.suffix, Path(target).suffix) or real.is_socket():
            raise LeftOut(f"it mounts the socket {path}, and an engine's gives it the whole machine; remove the mount")
        if any(real.is_relative_to(each) or each.is_relative_to(real) for each in machine_paths()):
            raise LeftOut(
                f"it mounts {path}, which may lead to a device or an engine's socket; mount a narrower folder"
            )
        if holds_temporary_folder(real):
            raise LeftOut(f"it mounts {path}, where the gateway keeps other containers' files; mount a folder below it")
        origin = {"source": str(path)}
    return origin | {"target": target} | ({"writable": True} if writable else {})
