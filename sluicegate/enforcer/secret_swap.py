"""Step 7: the real secrets, fetched as the rules say and swapped in on a copy of the request."""

import asyncio
import hmac
import ssl
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from secrets_broker.errors import Unavailable
from secrets_broker.http import Request, values_of
from secrets_broker.key import Key
from secrets_broker.oauth import Grant, OAuthClient
from secrets_broker.outbound import Dial, Outbound
from secrets_broker.scrubbing import Scrubber
from secrets_broker.sources import Cached, File, Fixed, Source, read_env, run_command
from secrets_broker.token_store import Documents, TokenStore
from secrets_broker.vault import Fields, VaultField, VaultPath
from sluicegate.errors import OperatorError
from sluicegate.payloads import BatchFormat, body_field, read_batch, with_body_field
from sluicegate.policy.actions import Mail
from sluicegate.policy.models import secrets as rules
from sluicegate.policy.policy import Policy
from sluicegate.reasons import Reason, Refused

_LARGE_BODY = 128 * 1024
"""Past this size a body is rewritten or hashed off the event loop."""


class Credentials:
    def __init__(self, upstream_ca: Path | None, dial: Dial, documents: Documents | None = None) -> None:
        self.scrubber = Scrubber()
        self.tls = cache(lambda: _client_context(upstream_ca))
        """Gives the context that verifies every upstream to which a secret is sent from here."""
        self.outbound = Outbound(self.tls, dial)
        self.tokens = TokenStore(documents)
        self._held: dict[str, _HeldSecret] = {}

    async def load(self, secrets: Mapping[str, rules.Secret]) -> None:
        """Takes up a new set of secrets, or none of it. One whose rule is unchanged keeps its tokens."""
        held, problems, values = {}, [], []
        for name, rule in secrets.items():
            try:
                held[name] = self._hold(name, rule)
                values += held[name].local_values()
            except Unavailable as error:
                problem = f"the secret {name} can't be read: {error}; put its value there, or name another source"
                problems.append(f"{rule.origin}{rule.origin and ': '}{problem}")
        if problems:
            raise OperatorError("\n".join(problems))
        self.scrubber.settle(values)
        for name, secret in held.items():
            secret.rule = secrets[name]  # It may have moved to another line.
        self._held = held

    async def swap(
        self, name: str, credential: rules.Credential, request: Request, batch: BatchFormat | None = None
    ) -> Request:
        """A copy of a request that `check_credential` has passed, with the real secret for the placeholder."""
        if request.scheme != "https":
            raise Refused(Reason.TLS_REQUIRED, "A secret is only sent over TLS.", "Use an https:// URL.")
        secret = self._secret(name)
        placeholder = secret.rule.placeholder
        try:
            key = await secret.key()
            if (credential.reads_body or batch) and len(request.body or b"") > _LARGE_BODY:
                return await asyncio.to_thread(_swapped, credential, placeholder, key, request, batch)
            return _swapped(credential, placeholder, key, request, batch)
        except Unavailable as error:
            raise _unavailable(name, error, secret.rule) from None

    async def login(self, name: str) -> tuple[str | None, str]:
        """The key_id and the value, for protocols where Sluicegate logs in itself."""
        secret = self._secret(name)
        try:
            key = await secret.key()
        except Unavailable as error:
            raise _unavailable(name, error, secret.rule) from None
        return key.key_id, key.value

    async def require(self, name: str) -> None:
        """Raises Refused if its value can't be had. No OAuth token is got, since its audience isn't known here."""
        secret = self._secret(name)
        try:
            secret.local_values() if secret.oauth else await secret.key()
        except Unavailable as error:
            raise _unavailable(name, error, secret.rule) from None

    async def with_placeholder(self, policy: Policy, server: str | None, mail: Mail) -> Mail:
        """A server with a tcp destination, as for IMAP, has the real password, and may give it to the relay too."""
        names = [place.destination.secret for place in policy.relays(server) if place.destination.secret]
        placeholders = [policy.rules.secrets[name].placeholder for name in names]
        if server is None or not names or mail.password is None or mail.password in placeholders:
            return mail
        if any(policy.rules.destinations[name].tcp for name in policy.rules.servers[server].may_reach):
            for name, placeholder in zip(names, placeholders, strict=True):
                _, real = await self.login(name)
                if hmac.compare_digest(real.encode(), mail.password.encode(errors="replace")):
                    return replace(mail, password=placeholder)
        return mail

    async def mint(self, name: str, resource: str, scopes: Sequence[str], rejected: str | None = None) -> str:
        """An OAuth access token for that audience alone, in place of one that it has `rejected`."""
        secret = self._secret(name)
        try:
            if secret.oauth is None:
                raise Unavailable("it has no oauth settings to get a token with")
            if rejected:
                secret.oauth.reject(rejected)
            return await secret.oauth.mint(resource, scopes)
        except Unavailable as error:
            raise _unavailable(name, error, secret.rule) from None

    async def close(self) -> None:
        await self.tokens.close()
        for secret in self._held.values():
            await secret.close()

    def _hold(self, name: str, rule: rules.Secret) -> "_HeldSecret":
        old = self._held.get(name)
        if old is not None and old.rule.model_dump() == rule.model_dump():
            return old
        return _HeldSecret(rule, self.outbound, self.tokens, self.scrubber)

    def _secret(self, name: str) -> "_HeldSecret":
        if name not in self._held:
            raise _unavailable(name, Unavailable("the rules no longer define it"), None)
        return self._held[name]


class _Learning:
    """A source whose every value is known to the scrubber before it is used."""

    def __init__(self, source: Source, scrubber: Scrubber) -> None:
        self.source = source
        self._scrubber = scrubber

    async def get(self) -> str:
        return self.learnt(await self.source.get())

    def learnt(self, value: str) -> str:
        self._scrubber.learn(self, value)
        return value


class _HeldSecret:
    """One entry under `secrets:`, with its live sources."""

    def __init__(self, rule: rules.Secret, outbound: Outbound, tokens: TokenStore, scrubber: Scrubber) -> None:
        self.rule = rule
        self._outbound = outbound
        self._scrubber = scrubber
        self._local: list[Callable[[], str]] = []
        self._caches: list[Cached[Any]] = []
        self._vault_answers: dict[tuple[str, ...], Cached[Fields]] = {}
        self.oauth = self._oauth_client(rule.oauth, tokens) if rule.oauth else None
        self._value = self.oauth or self._hidden(rule.value)
        self._key_id = self._public(rule.key_id) if rule.key_id else None
        self._session_token = self._hidden(rule.session_token)

    async def key(self) -> Key:
        """Its parts are taken from one answer of Vault's, even if that runs out meanwhile."""
        if self._value and not (self._key_id or self._session_token):
            return Key(await self._value.get())
        answers: dict[Cached[Fields], Fields] = {}

        async def read(part: Source | None) -> str | None:
            source = part.source if isinstance(part, _Learning) else part
            if not isinstance(source, VaultField):
                return await part.get() if part else None
            if source.answer not in answers:
                answers[source.answer] = await source.answer.get()
            value = source.among(answers[source.answer])
            return part.learnt(value) if isinstance(part, _Learning) else value

        value = await read(self._value)
        assert value is not None
        return Key(value, await read(self._key_id), await read(self._session_token))

    def local_values(self) -> list[str]:
        """The secret values that can be had without waiting: those in the environment and in files."""
        return [read() for read in self._local]

    async def close(self) -> None:
        if self.oauth:
            await self.oauth.close()
        for source in self._caches:
            await source.close()

    def _oauth_client(self, rule: rules.OAuth, tokens: TokenStore) -> OAuthClient:
        grant = Grant(
            rule.token_url,
            self._public(rule.client_id),
            self._hidden(rule.client_secret),
            self._hidden(rule.refresh_token),
            rule.scopes,
            basic_auth=rule.client_auth == "basic",
        )
        return OAuthClient(grant, self._outbound, tokens, self._scrubber.learn)

    def _public(self, rule: rules.Source | str) -> Source:
        """An identifier isn't scrubbed: responses need it, and it may be as common as a mail address."""
        return Fixed(rule) if isinstance(rule, str) else self._source(rule)

    def _hidden(self, rule: rules.Source | None) -> Source | None:
        if rule is None:
            return None
        source = self._source(rule)
        if isinstance(source, Fixed | File):
            self._local.append(source.read)
        return source if isinstance(source, Fixed) else _Learning(source, self._scrubber)

    def _source(self, rule: rules.Source) -> Source:
        if rule.env:
            return Fixed(read_env(rule.env))
        if rule.file:
            file = File(rule.file)
            file.read()
            return file
        if vault := rule.vault:
            return VaultField(self._vault_answer(vault), vault.path, vault.field)

        async def run() -> tuple[str, float]:
            return await run_command(rule.command or ()), rule.ttl

        self._caches.append(Cached(run, rule.timeout))
        return self._caches[-1]

    def _vault_answer(self, vault: rules.Vault) -> Cached[Fields]:
        """One for all the fields of a path. It takes the shortest ttl and timeout that any of them states."""
        if vault.location not in self._vault_answers:
            sharing = [each for each in self.rule.sources() if each.vault and each.vault.location == vault.location]
            ttl, timeout = (_shortest(sharing, setting) for setting in ("ttl", "timeout"))
            token = self._hidden(vault.token)
            assert token is not None
            path = VaultPath(self._outbound, vault.url, vault.path, token, vault.namespace, ttl)
            self._caches.append(Cached(path.fetch, timeout))
            self._vault_answers[vault.location] = self._caches[-1]
        return self._vault_answers[vault.location]


def _shortest(sources: Sequence[rules.Source], setting: str) -> float:
    stating = [source for source in sources if setting in source.model_fields_set]
    return float(min(getattr(source, setting) for source in stating or sources))


def _swapped(
    credential: rules.Credential, placeholder: str, key: Key, request: Request, batch: BatchFormat | None
) -> Request:
    if batch is not None:
        envelope = read_batch(batch, request)
        parts = tuple(_swapped(credential, placeholder, key, part, None) for part in envelope.parts)
        if parts != envelope.parts:
            request = envelope.rebuild(parts)
    if credential.sigv4:
        return _signed(credential, credential.sigv4, key, request)
    for name in credential.body:
        if request.body and body_field(request, name) == [placeholder]:
            request = with_body_field(request, name, key.value)
    return credential.layout.swapped(request, placeholder, key)


def _signed(credential: rules.Credential, service: str, key: Key, request: Request) -> Request:
    from secrets_broker.sigv4 import signed  # botocore is an extra.

    for authorization in values_of(request.headers, "authorization"):
        if region := credential.layout.aws_region(authorization):
            return signed(request, key, service, region)
    return request


def _client_context(upstream_ca: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    if upstream_ca is not None:
        context.load_verify_locations(upstream_ca)
    return context


def _unavailable(name: str, error: Unavailable, rule: rules.Secret | None) -> Refused:
    return Refused(
        Reason.SECRET_UNAVAILABLE,
        f"The secret {name} isn't available, so nothing was sent.",
        f"Try again later, or ask the operator to check secrets.{name}; this decision records the cause.",
        rule=rule.origin or None if rule else None,
        detail=str(error),
    )
