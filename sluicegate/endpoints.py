"""How a client reaches an instance's admin port or gateway. It needs only the standard library."""

import re
import socket
import ssl
from http.client import HTTPConnection, HTTPSConnection
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from sluicegate import instance_file
from sluicegate.errors import OperatorError
from sluicegate.settings import Address, StateFolder

LOCAL_NAME = "sluicegate.invalid"
"""A client on the instance's machine asks for this name, and gets a certificate from the state folder's CA."""


class Endpoint(NamedTuple):
    url: str
    """With no slash at its end. It may have a path, as behind a reverse proxy."""
    ca_file: Path | None = None
    """Left out, the system's CAs."""
    server_name: str | None = None
    """The name to ask for and to verify, in place of the URL's."""

    @classmethod
    def of_state(cls, state: Path, listener: str) -> "Endpoint":
        """Raises NotRunning. The address is the instance's own, on this machine."""
        running = instance_file.find(state)
        if listener not in running.listeners:
            raise OperatorError("The running instance has no gateway; start `sluicegate serve` with --mcp")
        if running.tls_name is None:
            return cls(f"http://{running.listeners[listener]}")
        return cls(f"https://{running.listeners[listener]}", StateFolder(state).public_ca, LOCAL_NAME)

    @classmethod
    def of_url(cls, url: str, ca_file: Path | None = None) -> "Endpoint":
        found = re.fullmatch(
            r"(https?)(://(?:[\w.-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?(?:/[\w./~%-]*)?)", url.strip(), re.I | re.A
        )
        if not found or int(found[3] or 0) > 65535:
            # It isn't quoted, since it may hold a password.
            raise OperatorError("That URL can't be used; write https://HOST:PORT, with no user name and no query")
        return cls(found[1].lower() + found[2].rstrip("/"), ca_file and ca_file.absolute())

    @property
    def is_exposed(self) -> bool:
        """Whether what is sent there may cross a network unencrypted."""
        parts = urlsplit(self.url)
        try:
            return parts.scheme == "http" and not ip_address(parts.hostname or "").is_loopback
        except ValueError:
            return parts.hostname != "localhost"

    def on_port(self, port: int, *, tls: bool) -> "Endpoint":
        """Another listener of the same host."""
        return self._replace(url=f"http{'s' * tls}://{Address(urlsplit(self.url).hostname or '', port)}")

    def tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.ca_file is None:
            context.load_default_certs()
            return context
        try:
            context.load_verify_locations(self.ca_file)
        except OSError as error:
            cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise OperatorError(f"The CA file {self.ca_file} can't be used: {cause}") from None
        return context

    def send(self, method: str, target: str, token: str, body: bytes | None, timeout: float) -> HTTPConnection:
        """Sends a request directly, whatever HTTP_PROXY says. The caller takes the response, and closes."""
        parts = urlsplit(self.url)
        context = self.tls() if parts.scheme == "https" else None
        connection = HTTPSConnection(parts.netloc, context=context) if context else HTTPConnection(parts.netloc)
        connection.sock = socket.create_connection((connection.host, connection.port), timeout)
        try:
            connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if context:
                name = self.server_name or connection.host
                connection.sock = context.wrap_socket(connection.sock, server_hostname=name)
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
            connection.request(method, parts.path + target, body, headers)
        except BaseException:
            connection.close()
            raise
        return connection


def address_for_others(state: Path, listener: str) -> str:
    """A listener's URL for a browser or an agent host, which knows only the name in the operator's certificate."""
    running = instance_file.find(state)
    return url_of(Address.parse(running.listeners[listener]), running.tls_name)


def url_of(address: Address, tls_name: str | None) -> str:
    return f"http://{address}" if tls_name is None else f"https://{address._replace(host=tls_name)}"
