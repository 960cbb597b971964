"""The connections that Sluicegate makes in its own name: to a hosted server, a webhook or the company's proxy."""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote, urlsplit

from sluicegate.enforcer.company_proxy import CompanyProxy
from sluicegate.enforcer.dialing import Dialer
from sluicegate.enforcer.guarded_outbound import GuardedOutbound
from sluicegate.enforcer.release import masked
from sluicegate.enforcer.secret_swap import Credentials
from sluicegate.policy.models.network import UpstreamProxy
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.models.secrets import Secret
from sluicegate.policy.policy import Policy


class OwnTraffic:
    def __init__(self, credentials: Credentials, dialer: Dialer, policy: Callable[[], Policy]) -> None:
        self._credentials = credentials
        self._dialer = dialer
        self._policy = policy

    def tls(self) -> ssl.SSLContext:
        return self._credentials.tls()

    def login(self, secret: str) -> Awaitable[tuple[str | None, str]]:
        """The secret's key_id and its value."""
        return self._credentials.login(secret)

    def mint(self, secret: str, resource: str, scopes: Sequence[str], rejected: str | None) -> Awaitable[str]:
        """An OAuth access token for that audience alone, in place of one that it has `rejected`."""
        return self._credentials.mint(secret, resource, scopes, rejected)

    async def post(self, url: str, headers: dict[str, str], content: bytes) -> int:
        """Returns the status."""
        return (await self._credentials.outbound.call("POST", url, headers, content=content))[0]

    def masked[T](self, value: T) -> T:
        """A copy of bytes, text or a JSON value that is safe to show or to store."""
        return masked(self._credentials.scrubber, value)

    def outbound_for(self, named: Sequence[str]) -> GuardedOutbound:
        return GuardedOutbound(self.tls, self.route, named)

    async def route(self, host: str, port: int, named: bool = True) -> tuple[str, int] | str:
        """Its address, or the URL of the proxy to go through. Only a host that the operator `named` may be private."""
        dialer, policy = self._dialer, self._policy()
        dial = await (dialer.trusted(policy, host, port) if named else dialer.vetted(policy, host, port, None))
        return await self._proxy_url(dial.via) if dial.via else dial.addresses[0]

    async def company_proxy(self, proxy: UpstreamProxy) -> CompanyProxy:
        url = urlsplit(proxy.url)
        assert url.hostname and url.port is not None
        return CompanyProxy(await self._proxy_url(proxy), await self._dialer.direct(url.hostname, url.port))

    async def _proxy_url(self, proxy: UpstreamProxy) -> str:
        """With its real login, if it has one."""
        if proxy.secret is None:
            return proxy.url
        user, password = await self.login(proxy.secret)
        return proxy.url.replace("://", f"://{quote(user or '', safe='')}:{quote(password, safe='')}@", 1)


@asynccontextmanager
async def without_instance(secrets: Mapping[str, Secret], upstream_ca: Path | None) -> AsyncIterator[OwnTraffic]:
    """For a command that talks to a server while no instance runs."""

    async def directly(host: str, port: int) -> tuple[str, int]:
        return host, port

    credentials, no_rules = Credentials(upstream_ca, directly), Policy(Rules(version=1), "")
    await credentials.load(secrets)
    try:
        yield OwnTraffic(credentials, Dialer(()), lambda: no_rules)
    finally:
        await credentials.close()
