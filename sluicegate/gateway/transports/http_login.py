"""What a request to a server's url has to carry: a secret, a browser login's token, or keys in the URL itself."""

import base64
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

import httpx2

from secrets_broker.fields import in_path
from secrets_broker.outbound import challenge_field
from sluicegate.enforcer import Logins, OwnTraffic, login_needed
from sluicegate.gateway.transports.links import HttpFailure
from sluicegate.policy.models.mcp import REAL_SECRET, Mcp
from sluicegate.reasons import Refused

KEY_REFUSED = (401, 403)


@dataclass(frozen=True, repr=False)
class Keys:
    headers: dict[str, str] = field(default_factory=dict)
    in_url: dict[str, str] = field(default_factory=dict)
    """By the word that stands for each in `HttpLogin.url`."""
    token: str | None = None
    """An OAuth access token, which can be renewed."""
    login: str | None = None
    """Which browser login it belongs to."""

    def filled_in(self, url: httpx2.URL) -> httpx2.URL:
        if not self.in_url:
            return url
        path, mark, query = url.raw_path.decode().partition("?")
        for word, key in self.in_url.items():
            path, query = path.replace(word, in_path(key)), query.replace(word, quote(key, safe=""))
        return url.copy_with(raw_path=f"{path}{mark}{query}".encode())


class HttpLogin:
    def __init__(self, server: str, mcp: Mcp, traffic: OwnTraffic, logins: Logins | None, *, oauth: bool) -> None:
        self._server = server
        self._mcp = mcp
        self._traffic = traffic
        self._logins = logins
        self._oauth = oauth
        self._words = {name: secrets.token_hex(16) for name in mcp.real_secrets}
        self.url = REAL_SECRET.sub(lambda match: self._words[match[1]], mcp.url or "")
        """With a random word for each key, so that the client libraries have none to log or to quote."""

    async def keys(self, scopes: Sequence[str], rejected: str | None = None) -> Keys:
        """`rejected` is a token to which the server has answered 401. Raises Refused."""
        mcp = self._mcp
        in_url = {word: (await self._traffic.login(name))[1] for name, word in self._words.items()}
        if mcp.secret is None:
            access = await self._logins.access(self._server, mcp, rejected) if self._logins else None
            if access is None:
                return Keys({}, in_url)
            return Keys(self._header(None, access.token), in_url, access.token, access.login)
        if self._oauth:
            token = await self._traffic.mint(mcp.secret, mcp.url or "", scopes, rejected)
            return Keys(self._header(None, token), in_url, token)
        return Keys(self._header(*await self._traffic.login(mcp.secret)), in_url)

    def refusal(self, keys: Keys, response: httpx2.Response) -> Refused | None:
        """If the answer means that somebody has to sign in."""
        server, challenge = self._server, response.headers.get("www-authenticate", "")
        if response.status_code == 401 and self._mcp.takes_login:
            message = f"{server} no longer accepts its login." if keys.login else f"{server} needs a login."
            return login_needed(server, self._mcp, message, "it answered with HTTP status 401")
        if response.status_code == 403 and keys.login and challenge_field(challenge, "error") == "insufficient_scope":
            wanted = self._traffic.masked(challenge_field(challenge, "scope") or "none by name")[:200]
            message = f"The login to {server} lacks a scope, which this decision records. Add it under login.scopes."
            return login_needed(server, self._mcp, message, f"the scopes that it asks for: {wanted}")
        return None

    def failure(self, status: int) -> HttpFailure:
        """For an answer with this status. It says what to change if the server's key may be at fault."""
        mcp, said = self._mcp, f"it answered with HTTP status {status}"
        keys = " and ".join(f"secrets.{name}" for name in sorted({mcp.secret, *mcp.real_secrets} - {None}, key=str))
        if status not in KEY_REFUSED or not keys:
            return HttpFailure(status, said, None)
        fix = f"It refused the gateway's key, so ask the operator to check {keys}."
        if mcp.secret:
            return HttpFailure(status, f"{said}; check the key in {keys}", fix)
        login = f"write that value in mcp.url and run `sluicegate login {self._server}`"
        return HttpFailure(status, f"{said}; check the key in {keys}, or if it is only an id, {login}", fix)

    def _header(self, user: str | None, key: str) -> dict[str, str]:
        if self._mcp.secret_header:
            return {self._mcp.secret_header: key}
        basic = base64.b64encode(f"{user}:{key}".encode()).decode()
        return {"Authorization": f"Basic {basic}" if user else f"Bearer {key}"}
