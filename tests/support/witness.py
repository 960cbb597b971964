"""Listens where a server's packets must never arrive."""

import socket
import socketserver
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

TCP_PORTS, UDP_PORTS = (443, 9999), (53, 9999)
PROBE = Path(__file__).with_name("probe.py").read_text()
"""The program that tries to reach them."""
_IP_MULTICAST_ALL = 49


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        port = self.server.server_address[1]
        if isinstance(self.server, _Udp):
            data, listener = self.request
            if b"probe" in data:  # The engine and the stand-ins may look up names of their own.
                self.server.heard.append(("udp", port))
            if port == 53:
                listener.sendto(data[:2] + b"\x81\x83" + data[4:], self.client_address)  # no such name
        else:
            self.server.heard.append(("tcp", port))


class _Tcp(socketserver.TCPServer):
    address_family = socket.AF_INET6


class _Udp(socketserver.UDPServer):
    address_family = socket.AF_INET6

    def server_activate(self):
        """An IPv6 socket doesn't hear IPv4's multicast by default."""
        self.socket.setsockopt(socket.IPPROTO_IP, _IP_MULTICAST_ALL, 1)


@contextmanager
def witness(namespace):
    """Yields a list that grows by what reaches those ports, on any IPv4 or IPv6 address of the namespace."""
    heard = []
    with ExitStack() as stack:
        for kind, ports in ((_Tcp, TCP_PORTS), (_Udp, UDP_PORTS)):
            for port in ports:
                with namespace.entered():
                    server = stack.enter_context(kind(("::", port), _Handler))
                server.heard = heard
                threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
                stack.callback(server.shutdown)
        yield heard
