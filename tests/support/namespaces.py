"""Network namespaces that have no name and no way to the machine's own network. They need root."""

import os
import subprocess
from contextlib import contextmanager

import pytest

_OWN = "/proc/thread-self/ns/net"


@contextmanager
def _coming_back():
    home = os.open(_OWN, os.O_RDONLY)
    try:
        yield
    finally:
        os.setns(home, os.CLONE_NEWNET)
        os.close(home)


class Namespace:
    """It lasts until its block ends and the last socket and process in it are gone."""

    def __enter__(self):
        if os.geteuid() != 0 and not os.environ.get("CI"):
            pytest.skip("network namespaces need root")
        with _coming_back():
            os.unshare(os.CLONE_NEWNET)
            self._file = os.open(_OWN, os.O_RDONLY)
        self.ip("link set lo up")
        return self

    def __exit__(self, *_):
        os.close(self._file)

    @contextmanager
    def entered(self):
        """The sockets, threads and processes that this thread makes meanwhile are in the namespace, and stay there."""
        with _coming_back():
            os.setns(self._file, os.CLONE_NEWNET)
            yield

    def run(self, *command, **options):
        with self.entered():
            return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120, **options)

    def ip(self, arguments):
        done = self.run("ip", *arguments.split())
        assert done.returncode == 0, done.stderr

    def join(self, other, name, own_address, other_address):
        """A cable, called `name` here and eth0 there, by which `other` routes everything. Both are in one /24."""
        self.ip(f"link add {name} type veth peer name eth0 netns /proc/{os.getpid()}/fd/{other._file}")
        for side, interface, address in ((self, name, own_address), (other, "eth0", other_address)):
            side.ip(f"address add {address}/24 dev {interface}")
            side.ip(f"link set {interface} up")
        other.ip(f"route add default via {own_address}")
