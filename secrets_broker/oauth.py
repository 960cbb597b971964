"""Gets OAuth access tokens by the client credentials or the refresh token grant."""

import hmac
import json
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from secrets_broker.outbound import Outbound
from secrets_broker.sources import Cached, Source
from secrets_broker.token_endpoint import Client, Tokens, request_tokens
from secrets_broker.token_store import RENEWAL_SECONDS, Record, Slot, TokenStore

MINTED_LIFETIME = 300.0
"""The longest that a token for one audience is used, and what is assumed of a token that states no lifetime."""


@dataclass(frozen=True, slots=True)
class Grant:
    token_url: str
    client_id: Source
    client_secret: Source | None = None
    refresh_token: Source | None = None
    scopes: Sequence[str] = ()
    basic_auth: bool = False


class OAuthClient:
    """One client's tokens. `learn(owner, value)` is told of every token before anyone else gets it."""

    def __init__(
        self, grant: Grant, outbound: Outbound, store: TokenStore, learn: Callable[[Hashable, str], None]
    ) -> None:
        self._grant = grant
        self._outbound = outbound
        self._store = store
        self._learn = learn
        self._tokens: dict[tuple[str | None, tuple[str, ...]], Cached[str]] = {}
        self._rejected: str | None = None

    async def get(self) -> str:
        """A token with the configured scopes."""
        return await self._cached(None, self._grant.scopes).get()

    async def mint(self, resource: str, scopes: Sequence[str]) -> str:
        """A token for one audience alone (RFC 8707)."""
        return await self._cached(resource, scopes or self._grant.scopes).get()

    def reject(self, token: str) -> None:
        """Its audience has answered 401, so it isn't given out again."""
        self._rejected = token
        for cached in self._tokens.values():
            cached.forget(token)

    async def close(self) -> None:
        for token in self._tokens.values():
            await token.close()

    def _cached(self, resource: str | None, scopes: Sequence[str]) -> Cached[str]:
        key = (resource, tuple(sorted(set(scopes))))
        if key not in self._tokens:
            self._tokens[key] = Cached(partial(self._fetch, *key), RENEWAL_SECONDS)
        return self._tokens[key]

    async def _fetch(self, resource: str | None, scopes: tuple[str, ...]) -> tuple[str, float]:
        form = {name: value for name, value in (("resource", resource), ("scope", " ".join(scopes))) if value}
        if self._grant.refresh_token is None:
            tokens = await self._ask({"grant_type": "client_credentials", **form})
            token, lifetime = tokens.access, _lifetime(tokens, form)
        else:
            token, lifetime = await self._refresh(await self._grant.refresh_token.get(), form)
        self._learn((self, resource, scopes), token)
        return token, lifetime

    async def _refresh(self, configured: str, form: dict[str, str]) -> tuple[str, float]:
        """The record is named and encrypted by the configured token, which every replica has.

        It holds the access tokens too, since some servers withdraw those at each refresh.
        """
        slot = Slot(f"oauth/{hmac.digest(configured.encode(), b'name', 'sha256').hex()}", lambda: configured)
        purpose = json.dumps([self._grant.token_url, await self._grant.client_id.get(), form])

        def is_due(record: Record | None) -> bool:
            token, until = record["access"].get(purpose, (None, 0)) if record else (None, 0)
            return until <= time.time() or token == self._rejected

        async def renew(record: Record | None) -> Record:
            latest, now = record["refresh"] if record else configured, time.time()
            self._learn(slot.name, latest)
            tokens = await self._ask({"grant_type": "refresh_token", "refresh_token": latest, **form})
            live = {name: pair for name, pair in record["access"].items() if pair[1] > now} if record else {}
            live[purpose] = tokens.access, now + _lifetime(tokens, form)
            return {"refresh": tokens.refresh or latest, "access": live}

        record = await self._store.current(slot, is_due, renew)
        assert record is not None
        self._learn(slot.name, record["refresh"])
        token, until = record["access"][purpose]
        return token, until - time.time()

    async def _ask(self, form: dict[str, str]) -> Tokens:
        grant = self._grant
        secret = await grant.client_secret.get() if grant.client_secret else None
        client = Client(await grant.client_id.get(), secret, grant.basic_auth)
        return await request_tokens(self._outbound, grant.token_url, client, form)


def _lifetime(tokens: Tokens, form: dict[str, str]) -> float:
    lifetime = MINTED_LIFETIME - 60 if tokens.lifetime is None else tokens.lifetime
    return min(lifetime, MINTED_LIFETIME) if "resource" in form else lifetime
