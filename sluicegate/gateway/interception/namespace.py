"""Sockets in another network namespace, and the redirects that lead its traffic to them.

A user has every capability over the namespaces that they made, when acting from outside. So nothing inside needs one.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Collection
from contextlib import suppress

from sluicegate.gateway.interception.netlink import Redirect, make_every_address_local, set_redirects
from sluicegate.gateway.transports.links import Unreachable
from sluicegate.settings import Address

PROXY = Address("127.0.0.1", 3128)
"""Every redirected connection arrives here. To one that asked for this very address, it is a regular proxy."""
RESOLVER = Address("127.0.0.1", 53)

# A process with threads can't join a user namespace, so a short one of its own does.
_JOINING = """
import _socket as s, fcntl, os, sys
network, out = int(sys.argv[1]), s.socket(fileno=int(sys.argv[2]))
NS_GET_USERNS, NETLINK_NETFILTER = 0xB701, 12
owner = fcntl.ioctl(network, NS_GET_USERNS)
if not os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user")):
    os.setns(owner, os.CLONE_NEWUSER)
os.setns(network, os.CLONE_NEWNET)
made = [
    s.socket(s.AF_INET, s.SOCK_DGRAM),
    s.socket(s.AF_NETLINK, s.SOCK_RAW, s.NETLINK_ROUTE),
    s.socket(s.AF_NETLINK, s.SOCK_RAW, NETLINK_NETFILTER),
    s.socket(s.AF_INET, s.SOCK_STREAM),
]
try:
    made.append(s.socket(s.AF_INET6, s.SOCK_STREAM))
except OSError:
    pass
out.sendmsg([b"."], [(s.SOL_SOCKET, s.SCM_RIGHTS, b"".join(m.fileno().to_bytes(4, sys.byteorder) for m in made))])
"""


class Namespace:
    def __init__(self, sockets: list[socket.socket]) -> None:
        self._sockets = sockets
        self.resolver, self._routes, self._netfilter, *self._unbound = sockets
        self.listeners: list[socket.socket] = []

    def set_up(self) -> None:
        """On a machine with no IPv6, such an address is only unreachable."""
        self._listen(self._unbound[0], PROXY.host)
        self.resolver.bind(RESOLVER)
        for listener in self._unbound[1:]:
            with suppress(OSError):
                self._listen(listener, "::1")

    def redirect(self, on_loopback: Collection[Address]) -> None:
        """Loopback stays the namespace's own, but for these."""
        for listener in self.listeners:
            self._redirect(listener.family, on_loopback)

    def close(self) -> None:
        for each in self._sockets:
            each.close()

    def _listen(self, listener: socket.socket, host: str) -> None:
        make_every_address_local(self._routes, listener.family)
        listener.bind((host, PROXY.port))
        listener.listen(1024)
        self._redirect(listener.family, ())
        self.listeners.append(listener)

    def _redirect(self, family: socket.AddressFamily, on_loopback: Collection[Address]) -> None:
        own = [each for each in on_loopback if (":" in each.host) == (family == socket.AF_INET6)]
        redirects = [
            Redirect(socket.IPPROTO_UDP, RESOLVER.port, port=RESOLVER.port),
            Redirect(socket.IPPROTO_TCP, PROXY.port),
            *(Redirect(socket.IPPROTO_TCP, PROXY.port, *address) for address in own),
        ]
        set_redirects(self._netfilter, family, redirects)


def opened(descriptor: int) -> Namespace:
    """Takes an open /proc/PID/ns/net. The namespace must have no device but loopback, which is what confines it.

    It blocks for some milliseconds, and raises Unreachable.
    """
    if os.path.samestat(os.fstat(descriptor), os.stat("/proc/self/ns/net")):
        raise Unreachable("it has no network namespace of its own")
    return redirected(_sockets_in(descriptor))


def redirected(sockets: list[socket.socket]) -> Namespace:
    """Takes its unbound sockets: UDP, routing netlink, netfilter netlink, TCP, and TCP on IPv6."""
    namespace = Namespace(sockets)
    try:
        namespace.set_up()
    except OSError as error:
        namespace.close()
        fix = "load the kernel's modules nf_tables, nft_chain_nat and nft_redir"
        raise Unreachable(f"its traffic can't be redirected ({error.strerror}); {fix}") from None
    return namespace


def _sockets_in(descriptor: int) -> list[socket.socket]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        given = (descriptor, theirs.fileno())
        command = [sys.executable, "-I", "-S", "-c", _JOINING, *map(str, given)]
        done = subprocess.run(command, pass_fds=given, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise Unreachable(f"its network namespace can't be joined ({cause}); allow user namespaces and netfilter")
        return [socket.socket(fileno=each) for each in socket.recv_fds(ours, 1, 5)[1]]
