"""What the engine is told, as flags of `docker run` and `podman run`."""

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping
from collections.abc import Set as AbstractSet
from pathlib import Path

from sluicegate.gateway.containers.engine import Engine, LocalImage
from sluicegate.gateway.containers.leftovers import OWNER_LABEL
from sluicegate.gateway.transports.links import Unreachable
from sluicegate.policy.models.containers import Container

_CONFINED = (
    *("--rm", "--pull=never", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--read-only"),
    *("--ipc=private", "--cgroupns=private", "--no-healthcheck", "--log-driver=none"),
)
_FOR_PODMAN = (
    *("--read-only-tmpfs=false", "--systemd=false", "--uts=private", "--no-hosts"),
    *("--env-host=false", "--http-proxy=false", "--image-volume=ignore", "--log-level=error"),
)
PROXIES = [case(f"{each}_proxy") for each in ("http", "https", "ftp", "all", "no") for case in (str.upper, str.lower)]
"""Docker gives a container these from ~/.docker/config.json, with the proxy's login."""


def confined(engine: Engine, name: str, owner: str) -> list[str]:
    """With no log, since a server's output is its calls' results."""
    named = (f"--name={name}", f"--label={OWNER_LABEL}={owner}")
    return [engine.program, "run", *named, *_CONFINED, *(_FOR_PODMAN if engine.is_podman else ())]


def mount(kind: str, source: Path | str, target: str, *, writable: bool = False) -> str:
    fields = [f"type={kind}", f"source={source}", f"target={target}", *(() if writable else ("readonly",))]
    csv.writer(line := io.StringIO(), lineterminator="").writerow(fields)
    return f"--mount={line.getvalue()}"


def running(engine: Engine, runs: Container, image: LocalImage) -> Iterator[str]:
    """The server's limits, mounts, user and program. It comes last."""
    limits = {
        "memory": (f"--memory={runs.memory}", f"--memory-swap={runs.memory}"),
        "cpu": (f"--cpus={min(runs.cpus, engine.cpus):.2f}",),
        "pids": (f"--pids-limit={runs.pids}",),
    }
    yield from (flag for limit in sorted(engine.limits) for flag in limits[limit])
    # The engine would keep what the image calls a volume on disk, where nothing limits it.
    in_memory = {"/tmp", *map(os.path.normpath, image.volumes)}
    for each in runs.all_mounts:
        in_memory.discard(each.target)
        if each.source:
            yield mount("bind", each.source.resolve(), each.target, writable=each.writable)
        elif each.volume:
            yield mount("volume", each.volume, each.target, writable=each.writable)
        else:
            in_memory.add(each.target)
    yield from (f"--tmpfs={path}:rw,exec,nosuid,nodev,mode=1777,size={runs.memory}" for path in sorted(in_memory))
    if user := runs.user or _owner_of_the_files(engine, runs):
        yield f"--user={user}"
    if runs.workdir:
        yield f"--workdir={runs.workdir}"
    if runs.entrypoint:
        yield f"--entrypoint={runs.entrypoint[0]}"
    yield from (image.id, *runs.entrypoint[1:], *runs.args)


def _owner_of_the_files(engine: Engine, runs: Container) -> str | None:
    """With no capability, even root can't write to another user's folder. A rootless engine calls its user root."""
    if os.getuid() == 0 or not any(each.source and each.writable for each in runs.all_mounts):
        return None
    return "0:0" if engine.rootless else f"{os.getuid()}:{os.getgid()}"


def environment(variables: Mapping[str, str], secret: AbstractSet[str]) -> tuple[bytes, list[str]]:
    """An --env-file, which `ps` doesn't show, and flags for what can't stand in one.

    A name with no value is unset, which keeps Docker from adding the proxy, and its login, from ~/.docker/config.json.
    """
    if odd := [name for name in variables if not re.fullmatch(r"[\w.-]+", name, re.ASCII)]:
        raise Unreachable(f"a container can't be given the variable {odd[0]!r}; use letters, digits and _ in its name")
    shown = {name: value for name, value in variables.items() if name in PROXIES or re.search(r"[\r\n]", value)}
    if exposed := secret & shown.keys():
        raise Unreachable(f"every user could read the secret in {min(exposed)}; use one line, and no proxy variable")
    lines = "".join(f"{name}={value}\n" for name, value in variables.items() if name not in shown)
    unset = [f"--env={name}" for name in PROXIES if name not in shown]
    return lines.encode(), [*unset, *(f"--env={name}={value}" for name, value in shown.items())]
