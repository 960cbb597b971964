"""Asks the company's proxy for a tunnel."""

import re
from base64 import b64encode
from collections.abc import Awaitable, Callable
from urllib.parse import unquote, urlsplit

from sluicegate.reasons import Reason, Refused
from sluicegate.settings import Address


class CompanyProxy:
    """Connect to one of `addresses`, start TLS if there is a `tls_name`, and then call `open_tunnel`."""

    name = "The company's proxy"

    def __init__(self, url: str, addresses: tuple[tuple[str, int], ...]) -> None:
        self._url = urlsplit(url)
        self.addresses = addresses
        self.tls_name = self._url.hostname if self._url.scheme == "https" else None

    async def open_tunnel(self, to: Address, ask: Callable[[bytes], Awaitable[bytes]]) -> None:
        """`ask` sends a request and returns the head of the answer, which is empty if none came. Raises Refused."""
        request = f"CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n"
        if self._url.password is not None:
            login = f"{unquote(self._url.username or '')}:{unquote(self._url.password)}"
            request += f"Proxy-Authorization: Basic {b64encode(login.encode()).decode()}\r\n"
        status = re.match(rb"HTTP/1\.[01] (\d{3})\b", await ask(f"{request}\r\n".encode()))
        if status is None:
            raise Refused(
                Reason.UPSTREAM_FAILED, f"{self.name} didn't answer, so nothing was sent.", "Try again later."
            )
        if not 200 <= int(status[1]) < 300:
            fix = "Ask the operator to check upstream_proxy, its login, and what that proxy allows."
            raise Refused(Reason.UPSTREAM_FAILED, f"{self.name} answered {int(status[1])}, so nothing was sent.", fix)
