"""Confines a server's process with bubblewrap. It has a network of its own, with no way out but interception."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from sluicegate.gateway.interception import opened
from sluicegate.gateway.sandbox.mounts import Mounts, OffLimits, place_of
from sluicegate.gateway.transports.links import Unreachable

HOME = "/run/sluicegate/home"
IN_MEMORY = ("/tmp", HOME, "/dev")

_ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
_SCRATCH = ("--size", str(1 << 30), "--tmpfs")

# Runs inside. It opens the sandbox's network and folders for the gateway, waits for its word, and becomes the server.
_ENTRY = f"""
import _signal, _socket, os, sys
out = _socket.socket(fileno=int(sys.argv[1]))
opened = [os.open(path, os.O_RDONLY) for path in {("/proc/self/ns/net", "/proc", *IN_MEMORY)}]
out.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, b"".join(n.to_bytes(4, sys.byteorder) for n in opened))])
if not out.recv(1):
    sys.exit()
out.close()
_signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
try:
    os.execvp(sys.argv[2], sys.argv[2:])
except OSError as error:
    sys.exit(f"{{sys.argv[2]}} can't be run in the sandbox ({{error.strerror}}); "
             "list its folder, and its interpreter's, under share")
"""


def _bubblewrap() -> str:
    if found := shutil.which("bwrap"):
        return found
    raise Unreachable("bubblewrap isn't installed; install it (apt install bubblewrap), or use unsafe_command")


def confined(mounts: Mounts, cwd: Path, files: Mapping[str, int], program: Sequence[str]) -> list[str]:
    """`files` has a descriptor with the content of each file that is provided."""
    return [
        _bubblewrap(),
        *_ISOLATION,
        *(*_SCRATCH, "/tmp"),
        *mounts.arguments,
        *("--proc", "/proc", "--dev", "/dev", *_SCRATCH, HOME),
        *(word for path, each in files.items() for word in _providing(path, each)),
        *(() if mounts.shows(cwd) else ("--dir", str(cwd))),
        *mounts.sealing,
        *("--chdir", str(cwd), "--", *program),
    ]


def _providing(path: str, descriptor: int) -> tuple[str, ...]:
    """What is in the home is the server's to change."""
    return "--file" if path.startswith(HOME) else "--ro-bind-data", str(descriptor), str(place_of(path))


def entering(descriptor: int, command: Sequence[str]) -> list[str]:
    """The program to confine. Over `descriptor` it sends its network, its /proc and IN_MEMORY, and waits for a byte."""
    return [os.path.realpath(sys.executable), "-I", "-S", "-c", _ENTRY, str(descriptor), *command]


def try_out(off_limits: OffLimits) -> None:
    """Raises Unreachable if no sandbox can be made on this machine."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        command = confined(Mounts(off_limits, (), ()), Path("/"), {}, entering(theirs.fileno(), ["true"]))
        ours.shutdown(socket.SHUT_WR)
        done = subprocess.run(
            command, env={}, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            cause = " ".join(done.stderr.split())
            raise Unreachable(
                f"bubblewrap can't make a sandbox ({cause}); allow user namespaces, or use unsafe_command"
            )
        [network] = socket.recv_fds(ours, 1, 1)[1]
    try:
        opened(network).close()
    finally:
        os.close(network)
