"""Confines a server's process with bubblewrap. It has a network of its own, in which only the proxy's port answers."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from sluicegate.gateway.sandbox.mounts import Mounts, OffLimits
from sluicegate.gateway.transports.links import Unreachable
from sluicegate.settings import Address

PROXY = Address("127.0.0.1", 3128)
CA = "/run/sluicegate/ca.pem"
HOME = "/run/sluicegate/home"

_ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
_SCRATCH = ("--size", str(1 << 30), "--tmpfs")

# Runs inside. It hands the gateway a socket that listens in the sandbox's network, and then becomes the server.
_ENTRY = f"""
import _signal, _socket, os, sys
out = _socket.socket(fileno=int(sys.argv[1]))
port = _socket.socket()
port.bind({tuple(PROXY)})
port.listen(128)
out.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, port.fileno().to_bytes(4, sys.byteorder))])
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


def confined(mounts: Mounts, cwd: Path, ca: Path | None, program: Sequence[str]) -> list[str]:
    return [
        _bubblewrap(),
        *_ISOLATION,
        *(*_SCRATCH, "/tmp"),
        *mounts.arguments,
        *("--proc", "/proc", "--dev", "/dev", *_SCRATCH, HOME),
        *(("--ro-bind", str(ca), CA) if ca else ()),
        *(() if mounts.shows(cwd) else ("--dir", str(cwd))),
        *mounts.sealing,
        *("--chdir", str(cwd), "--", *program),
    ]


def entering(descriptor: int, command: Sequence[str]) -> list[str]:
    """The program to confine. It sends its listening socket over `descriptor`."""
    return [os.path.realpath(sys.executable), "-I", "-S", "-c", _ENTRY, str(descriptor), *command]


def try_out(off_limits: OffLimits) -> None:
    """Raises Unreachable if no sandbox can be made on this machine."""
    program = [os.path.realpath(sys.executable), "-I", "-S", "-c", ""]
    command = confined(Mounts(off_limits, (), ()), Path("/"), None, program)
    done = subprocess.run(command, env={}, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        cause = " ".join(done.stderr.split())
        raise Unreachable(f"bubblewrap can't make a sandbox ({cause}); allow user namespaces, or use unsafe_command")
