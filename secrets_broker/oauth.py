"""Gets OAuth access tokens by the client credentials or the refresh token grant."""

import asyncio
import base64
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import quote_plus

from secrets_broker.errors import Unavailable
from secrets_broker.outbound import Outbound
from secrets_broker.sources import Cached, Source, cleaned

MINTED_LIFETIME = 300.0
"""The longest that a token for one audience is used, and what is assumed of a token that states no lifetime."""
_TIMEOUT = 15.0
_ERRORS = (
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
    "invalid_target",
)


@dataclass(frozen=True, slots=True)
class Grant:
    token_url: str
    client_id: Source
    client_secret: Source | None = None
    refresh_token: Source | None = None
    scopes: Sequence[str] = ()
    basic_auth: bool = False


@dataclass(slots=True, repr=False)
class _Lineage:
    """The latest in a line of refresh tokens. A server that rotates them takes a second use of one for theft."""

    latest: str
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


type Lineages = dict[tuple[str, str], _Lineage]
"""By token URL and configured refresh token. Clients share this, so that it outlives a change to their settings."""


class OAuthClient:
    """One client's tokens. `learn(owner, value)` is told of every token before anyone else gets it."""

    def __init__(
        self, grant: Grant, outbound: Outbound, lineages: Lineages, learn: Callable[[Hashable, str], None]
    ) -> None:
        self._grant = grant
        self._outbound = outbound
        self._learn = learn
        self._tokens: dict[tuple[str | None, tuple[str, ...]], Cached[str]] = {}
        self._lineages = lineages

    async def get(self) -> str:
        """A token with the configured scopes."""
        return await self._cached(None, self._grant.scopes).get()

    async def mint(self, resource: str, scopes: Sequence[str]) -> str:
        """A token for one audience alone (RFC 8707)."""
        return await self._cached(resource, scopes or self._grant.scopes).get()

    async def close(self) -> None:
        for token in self._tokens.values():
            await token.close()

    def _cached(self, resource: str | None, scopes: Sequence[str]) -> Cached[str]:
        key = (resource, tuple(sorted(set(scopes))))
        if key not in self._tokens:
            self._tokens[key] = Cached(partial(self._fetch, *key), _TIMEOUT)
        return self._tokens[key]

    async def _fetch(self, resource: str | None, scopes: tuple[str, ...]) -> tuple[str, float]:
        form = {name: value for name, value in (("resource", resource), ("scope", " ".join(scopes))) if value}
        if self._grant.refresh_token is None:
            answer = await self._ask({"grant_type": "client_credentials", **form})
        else:
            answer = await self._refresh(await self._grant.refresh_token.get(), form)
        token = answer.get("access_token")
        if not isinstance(token, str):
            raise Unavailable("the token endpoint's answer has no access_token")
        token = cleaned(token, "the access token")
        self._learn((self, resource, scopes), token)
        lifetime = _usable_lifetime(answer.get("expires_in"))
        return token, lifetime if resource is None else min(lifetime, MINTED_LIFETIME)

    async def _refresh(self, configured: str, form: dict[str, str]) -> dict[str, Any]:
        key = (self._grant.token_url, configured)
        lineage = self._lineages.setdefault(key, _Lineage(configured))
        async with lineage.turn:
            answer = await self._ask({"grant_type": "refresh_token", "refresh_token": lineage.latest, **form})
            if isinstance(rotated := answer.get("refresh_token"), str) and rotated.strip():
                lineage.latest = cleaned(rotated, "the new refresh token")
                self._learn(key, lineage.latest)
            return answer

    async def _ask(self, form: dict[str, str]) -> dict[str, Any]:
        client_id = await self._grant.client_id.get()
        secret = await self._grant.client_secret.get() if self._grant.client_secret else None
        headers = {}
        if secret and self._grant.basic_auth:
            pair = f"{quote_plus(client_id)}:{quote_plus(secret)}"
            headers["Authorization"] = "Basic " + base64.b64encode(pair.encode()).decode()
        else:
            form = {**form, "client_id": client_id, **({"client_secret": secret} if secret else {})}
        status, answer = await self._outbound.call("POST", self._grant.token_url, headers, form)
        if status != 200:
            # Only the standard codes are repeated: anything else in the answer might quote the request.
            code = f" ({answer['error']})" if answer.get("error") in _ERRORS else ""
            raise Unavailable(f"the token endpoint answered {status}{code}")
        return answer


def _usable_lifetime(expires_in: Any) -> float:
    """The stated lifetime, less a margin for the request that is about to use the token."""
    try:
        seconds = float(expires_in)
    except (TypeError, ValueError, OverflowError):
        seconds = MINTED_LIFETIME
    if not math.isfinite(seconds):
        seconds = MINTED_LIFETIME
    return seconds - min(60, seconds / 4)
