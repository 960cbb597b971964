"""Sluicegate's own requests to URLs that a hosted server chose."""

import ssl
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from secrets_broker.errors import Unavailable
from secrets_broker.outbound import Answer, Outbound
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.reasons import Reason, Refused

type Route = Callable[[str, int, bool], Awaitable[tuple[str, int] | str]]
"""As `OwnTraffic.route`."""


class GuardedOutbound(Outbound):
    """Beyond the origins of the URLs that the operator `named`, it reaches public addresses over TLS only."""

    def __init__(self, tls: Callable[[], ssl.SSLContext], route: Route, named: Iterable[str]) -> None:
        super().__init__(tls, self._vetted)
        self._route = route
        self._named = {(url.scheme, url.host, url.port) for url in map(parse_url, named)}

    async def check(self, url: str) -> None:
        """Raises Unavailable."""
        try:
            parts = parse_url(url)
        except ValueError:
            parts = None
        if parts is None or not (0 < parts.port < 65536 and url.isprintable() and len(url) < 4096):
            raise Unavailable(f"it names {url[:200]!a}, which isn't a plain URL")
        if parts.scheme == "https":
            await self._vetted(parts.host, parts.port)
        elif (parts.scheme, parts.host, parts.port) not in self._named:
            raise Unavailable(f"it names {parts.origin}, which isn't https; if that is meant, name it as login.issuer")

    async def send(self, method: str, url: str, headers: Mapping[str, str], *rest: Any, **options: Any) -> Answer:
        await self.check(url)
        return await super().send(method, url, headers, *rest, **options)

    async def _vetted(self, host: str, port: int) -> tuple[str, int] | str:
        try:
            return await self._route(host, port, ("https", host, port) in self._named)
        except Refused as refused:
            if refused.finding.reason is Reason.PRIVATE_ADDRESS:
                fix = "if that is your own authorization server, name it as login.issuer"
                raise Unavailable(f"it names {host}, which is at a private address; {fix}") from None
            raise Unavailable(f"{host} can't be reached. {refused.finding.message}") from None
