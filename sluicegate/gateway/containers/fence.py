"""The small container whose network and process tree a server's container joins.

It has only loopback, and interception stands in it before the server starts. It lends the gateway its one capability,
so `serve` needs no root. It ends when its socket to the gateway closes, and the kernel then ends the server too.

It runs this machine's Python in an empty image, so nothing of the server's image ever has that capability.
"""

import asyncio
import os
import socket
import struct
import sys
import tarfile
import tempfile
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from sluicegate.gateway.containers.arguments import confined, mount
from sluicegate.gateway.containers.engine import Engine, variables
from sluicegate.gateway.interception.namespace import Namespace, redirected
from sluicegate.gateway.sandbox.mounts import system_paths
from sluicegate.gateway.transports.links import Unreachable

_IMAGE = "localhost/sluicegate-fence:1"
_SOCKET = "/gateway"
_NETWORK, _PROCESSES = 200, 201
_ANSWER_SECONDS = 10

# It sends its sockets in the order that Namespace takes them. Netlink asks a capability of whoever writes to it, so
# those two are relayed. For each byte that it is then sent, it answers with a new TCP socket.
_PROGRAM = f"""
import _signal, _socket as s, os, select, sys
_signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)
_signal.signal(_signal.SIGINT, _signal.SIG_DFL)
os.dup2(os.open("/proc/self/ns/net", os.O_RDONLY), {_NETWORK})
os.dup2(os.open("/proc/self/ns/pid", os.O_RDONLY), {_PROCESSES})
gateway = s.socket(s.AF_UNIX, s.SOCK_SEQPACKET)
gateway.connect("{_SOCKET}")
def give(made):
    numbers = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in made)
    gateway.sendmsg([b"."], [(s.SOL_SOCKET, s.SCM_RIGHTS, numbers)])
    for each in made:
        each.close()
made, kernel = [s.socket(s.AF_INET, s.SOCK_DGRAM)], {{}}
NETLINK_NETFILTER = 12
for protocol in s.NETLINK_ROUTE, NETLINK_NETFILTER:
    ours, theirs = s.socketpair(s.AF_UNIX, s.SOCK_SEQPACKET)
    kernel[ours] = s.socket(s.AF_NETLINK, s.SOCK_RAW, protocol)
    made.append(theirs)
made.append(s.socket(s.AF_INET))
try:
    made.append(s.socket(s.AF_INET6))
except OSError:
    pass
give(made)
while True:
    for asker in select.select([gateway, *kernel], [], [])[0]:
        if not (request := asker.recv(65536)):
            os._exit(0)
        if asker is gateway:
            give([s.socket(s.AF_INET)])
        else:
            kernel[asker].send(request)
            asker.send(kernel[asker].recv(65536, s.MSG_DONTWAIT))
"""


@dataclass(frozen=True)
class Fence:
    namespace: Namespace
    joining: tuple[str, ...]
    """The flags that put a container inside."""
    channel: socket.socket

    def new_socket(self) -> socket.socket:
        """One in the fence's network. It blocks, and raises OSError."""
        self.channel.send(b".")
        if not (descriptors := socket.recv_fds(self.channel, 1, 1)[1]):
            raise ConnectionResetError("its container has ended")
        return socket.socket(fileno=descriptors[0])


@asynccontextmanager
async def fenced(engine: Engine, owner: str) -> AsyncIterator[Fence]:
    """Raises Unreachable."""
    async with AsyncExitStack() as stack:
        try:
            fence = await stack.enter_async_context(_standing(engine, owner))
        except Unreachable:
            if not await asyncio.to_thread(_make_image, engine):
                raise
            fence = await stack.enter_async_context(_standing(engine, owner))
        yield fence


def _make_image(engine: Engine) -> bool:
    """False if it was there."""
    with suppress(Unreachable):
        engine.ask("image", "inspect", _IMAGE)
        return False
    folder = tarfile.TarInfo("etc")
    folder.type, folder.mode = tarfile.DIRTYPE, 0o755
    engine.ask("import", "-", _IMAGE, given=folder.tobuf() + bytes(2 * tarfile.BLOCKSIZE))
    return True


@asynccontextmanager
async def _standing(engine: Engine, owner: str) -> AsyncIterator[Fence]:
    name = f"sluicegate-fence-{uuid.uuid4().hex[:12]}"
    async with AsyncExitStack() as stack:
        with tempfile.TemporaryDirectory(prefix="sluicegate-") as folder, _listener(Path(folder, "s")) as listener:
            command = _command(engine, name, owner, Path(folder, "s"))
            process = await asyncio.create_subprocess_exec(
                *command, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE, env=variables(), start_new_session=True
            )
            ending = asyncio.create_task(process.communicate())
            stack.push_async_callback(asyncio.wait, [ending], timeout=_ANSWER_SECONDS)
            accepting = asyncio.create_task(asyncio.get_running_loop().sock_accept(listener))
            try:
                await asyncio.wait([ending, accepting], return_when=asyncio.FIRST_COMPLETED)
            finally:
                accepting.cancel()
                await asyncio.wait([accepting])
        if accepting.cancelled():
            said = " ".join(ending.result()[1].decode(errors="replace").split())
            fix = "it has to run on this machine's kernel and files, and to grant NET_ADMIN"
            raise Unreachable(f"{engine.name} can't make a container's network ({said}); {fix}")
        channel = stack.enter_context(accepting.result()[0])
        channel.settimeout(_ANSWER_SECONDS)
        namespace = stack.enter_context(closing(await asyncio.to_thread(_namespace, channel)))
        yield Fence(namespace, _joining(engine, name, channel), channel)


def _listener(path: Path) -> socket.socket:
    """Its folder keeps other users out."""
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(str(path))
    path.chmod(0o666)
    listener.listen()
    listener.setblocking(False)
    return listener


def _command(engine: Engine, name: str, owner: str, gateway: Path) -> list[str]:
    paths = [path for path in system_paths() if path.parts[1] != "etc" or path.name == "ld.so.cache"]
    outermost = [path for path in paths if set(paths).isdisjoint(path.parents)]
    return [
        *confined(engine, name, owner),
        *("--network=none", "--user=0:0", "--cap-add=NET_ADMIN", "--security-opt=label=disable"),
        "--sysctl=net.ipv4.ip_unprivileged_port_start=0",
        *(mount("bind", path.resolve(), str(path)) for path in outermost),
        mount("bind", gateway, _SOCKET),
        *(_IMAGE, os.path.realpath(sys.executable), "-I", "-S", "-c", _PROGRAM),
    ]


def _namespace(channel: socket.socket) -> Namespace:
    sockets = [socket.socket(fileno=each) for each in socket.recv_fds(channel, 1, 5)[1]]
    if not sockets:
        raise Unreachable("a container may make no netlink socket here; use the engine's default seccomp profile")
    for relay in sockets[1:3]:
        relay.settimeout(_ANSWER_SECONDS)
    return redirected(sockets)


def _joining(engine: Engine, name: str, channel: socket.socket) -> tuple[str, ...]:
    """Podman won't remove a container that another one names, and both end at once.

    So it is given descriptors, which a process that came to have the same ID wouldn't hold.
    """
    if not engine.is_podman:
        return f"--network=container:{name}", f"--pid=container:{name}"
    pid = struct.unpack("3i", channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    return f"--network=ns:/proc/{pid}/fd/{_NETWORK}", f"--pid=ns:/proc/{pid}/fd/{_PROCESSES}"
