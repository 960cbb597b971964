"""Which of this machine's paths a container may be given. An engine mounts a folder whole, so it is all or nothing."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from sluicegate.gateway.sandbox.mounts import MACHINE, OffLimits, links_on_the_way, with_links
from sluicegate.gateway.transports.links import Unreachable
from sluicegate.policy.models.containers import Mount

# Of every engine, since one that Sluicegate doesn't use gives the machine away just as well.
_ENGINES = (
    *("/var/run", "/etc/docker", "/etc/containers", "/var/lib/docker", "/var/lib/containers", "/var/lib/containerd"),
    *("~/.docker", "~/.config/containers", "~/.local/share/containers", "~/.local/share/docker"),
    *("~/.colima", "~/.lima", "~/.orbstack", "~/.rd", "~/Library/Containers/com.docker.docker"),
)


def machine_paths() -> list[Path]:
    """Where devices are, and the engines' sockets, settings and storage."""
    return [Path(os.path.realpath(os.path.expanduser(path))) for path in (*MACHINE, *_ENGINES)]


def holds_temporary_folder(real: Path) -> bool:
    """The gateway keeps each fence's socket there, and the files that other containers are given."""
    return Path(os.path.realpath(tempfile.gettempdir())).is_relative_to(real)


def require_harmless(mounts: Iterable[Mount], off_limits: OffLimits, engine_paths: Iterable[Path]) -> None:
    """For a container that starts now, on this machine. Raises Unreachable."""
    for mount in mounts:
        if mount.source and (fault := _fault(mount.source, mount.writable, off_limits, engine_paths)):
            raise Unreachable(f"{mount.source} can't be mounted, as {fault}")


def way_around(source: Path, writable: bool, off_limits: OffLimits, engine_paths: Iterable[Path] = ()) -> str | None:
    """What is wrong with a source wherever it is mounted. It needn't exist yet."""
    real = Path(os.path.realpath(source))
    if not (os.path.isdir(real) or os.path.isfile(real)) and (os.path.exists(real) or real.suffix == ".sock"):
        return "it is a socket or a device, which would be a way out; remove the mount"
    kept_out = {
        "the state folder or a secret's file": off_limits.hidden,
        "the rules": off_limits.rule_files,
        "the engine's or the machine's own files": [*engine_paths, *machine_paths()],
        "what Sluicegate runs or obeys, and is writable": off_limits.read_only if writable else (),
    }
    for what, paths in kept_out.items():
        resolved = [Path(os.path.realpath(path)) for path in paths]
        if any(map(real.is_relative_to, resolved)) or any(
            path.is_relative_to(real) for path in (with_links(paths) if writable else resolved)
        ):
            return f"it overlaps {what}; mount a folder that holds only the server's own files"
    # The engine follows the path later, and perhaps as root.
    for changing in (Path(os.path.realpath(path)) for path in off_limits.writable):
        if any(changing in path.parents for path in (real, *links_on_the_way(source))):
            return f"a server that may change {changing} could put a link in its place; mount {changing} itself"
    return None


def _fault(source: Path, writable: bool, off_limits: OffLimits, engine_paths: Iterable[Path]) -> str | None:
    real = Path(os.path.realpath(source))
    if not os.path.exists(real):
        return "it doesn't exist; make it, or remove the mount"
    if fault := way_around(source, writable, off_limits, engine_paths):
        return fault
    if holds_temporary_folder(real):
        return "the gateway keeps other containers' sockets and files there; mount a folder below it"
    if not writable and (inner := next((path for path in _mount_points() if real in path.parents), None)):
        return f"{inner} is another file system, which would stay writable; mount a narrower folder"
    return None


def _mount_points() -> list[Path]:
    escaped = (line.split()[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    return [Path(os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), each))) for each in escaped]
