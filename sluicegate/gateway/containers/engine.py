"""The local Docker or Podman, through its own command."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from sluicegate.gateway.transports.links import Unreachable
from sluicegate.policy.models.images import Image

LIMITS = frozenset({"memory", "cpu", "pids"})

_CHOICE = "SLUICEGATE_ENGINE"
_ITS_VARIABLES = ("PATH", "HOME", "USER", "TMPDIR", "XDG_", "DBUS_", "DOCKER_", "CONTAINERS_")
_DOCKER_LIMITS = {"memory": "MemoryLimit", "cpu": "CpuCfsQuota", "pids": "PidsLimit"}
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class LocalImage:
    id: str
    pinned: str
    """Its name with a digest. One that never met a registry may have only its ID for that."""
    env: dict[str, str]
    volumes: tuple[str, ...]


@dataclass(frozen=True)
class Engine:
    program: str
    is_podman: bool
    rootless: bool
    limits: frozenset[str]
    """Those of LIMITS that it can enforce."""
    cpus: int
    own_paths: frozenset[Path]
    """Whoever reaches one of these commands the engine, or reads its other containers."""

    @property
    def name(self) -> str:
        return Path(self.program).name

    def ask(self, *arguments: str, given: bytes = b"") -> str:
        """It blocks, and raises Unreachable with the engine's own words."""
        return _ask(self.program, *arguments, given=given)

    def image(self, text: str) -> LocalImage:
        """Nothing is pulled: that would be traffic which no rule allows, in the middle of a call."""
        image = Image.parse(text)
        for name in (f"{image.name}@{image.digest}", image.digest) if image.digest else (text,):
            try:
                return _local(image, json.loads(self.ask("image", "inspect", name))[0])
            except Unreachable:
                continue
        _described(self.program)  # It may be the engine that has gone.
        whole = image._replace(name=image.repository) if self.is_podman else image
        raise Unreachable(f"{text} isn't on this machine; run {self.name} pull {whole}")

    def folder_behind(self, volume: str) -> Path | None:
        """The machine's folder or device that a volume was made to stand for, if any."""
        if volume not in self.ask("volume", "ls", "--quiet").split():
            return None
        options = json.loads(self.ask("volume", "inspect", volume))[0].get("Options") or {}
        is_local = options.get("device", "").startswith("/") and options.get("type") not in ("cifs", "smb3")
        return Path(options["device"]) if is_local else None


def variables() -> dict[str, str]:
    """For the engine's command, which has no use for the secrets among Sluicegate's own."""
    return {name: value for name, value in os.environ.items() if name.startswith(_ITS_VARIABLES)}


@cache
def local_engine() -> Engine:
    """The first that answers. It blocks, and raises Unreachable."""
    chosen = os.environ.get(_CHOICE)
    faults = []
    for program in filter(None, map(shutil.which, [chosen] if chosen else ["docker", "podman"])):
        try:
            return _described(program)
        except Unreachable as fault:
            faults.append(fault)
    if faults:
        raise faults[0]
    if chosen:
        raise Unreachable(f"{_CHOICE} names {chosen}, which isn't installed; set it to docker or podman")
    raise Unreachable("neither Docker nor Podman is installed; install one (apt install podman)")


def _described(program: str) -> Engine:
    try:
        info = json.loads(_ask(program, "info", "--format", "{{json .}}"))
        if errors := info.get("ServerErrors"):
            raise Unreachable(errors[0])
    except (Unreachable, ValueError) as fault:
        denied = "permission denied" in str(fault).lower()
        fix = "add this user to the group docker, or use rootless Podman" if denied else "start it"
        raise Unreachable(f"{Path(program).name} doesn't answer ({fault}); {fix}") from None
    if host := info.get("host"):
        rootless = host["security"]["rootless"]
        limits = () if rootless and host["cgroupVersion"] == "v1" else host["cgroupControllers"] or ()
        paths = [info["store"]["graphRoot"], info["store"]["runRoot"]]
        return Engine(program, True, rootless, LIMITS.intersection(limits), host["cpus"], frozenset(map(Path, paths)))
    paths = [info["DockerRootDir"], os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker"]
    paths.append(_ask(program, "context", "inspect", "--format", "{{.Endpoints.docker.Host}}").removeprefix("unix://"))
    rootless = "name=rootless" in (info["SecurityOptions"] or ())
    limits = frozenset(limit for limit, key in _DOCKER_LIMITS.items() if info.get(key))
    return Engine(program, False, rootless, limits, info["NCPU"], frozenset(map(Path, paths)))


def _ask(program: str, *arguments: str, given: bytes = b"") -> str:
    try:
        done = subprocess.run(
            [program, *arguments], input=given, capture_output=True, env=variables(), timeout=_PATIENCE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unreachable(str(error)) from None
    if done.returncode:
        raise Unreachable(" ".join(done.stderr.decode(errors="replace").split()))
    return done.stdout.decode(errors="replace").strip()


def _local(image: Image, found: dict[str, Any]) -> LocalImage:
    identity = "sha256:" + found["Id"].removeprefix("sha256:")
    known = map(Image.parse, found.get("RepoDigests") or ())
    digest = image.digest or next((each.digest for each in known if each.repository == image.repository), identity)
    config = found.get("Config") or {}
    env = dict(each.partition("=")[::2] for each in config.get("Env") or ())
    return LocalImage(identity, str(image._replace(digest=digest)), env, tuple(config.get("Volumes") or ()))
