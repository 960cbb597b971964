"""Turns a token, a cookie or a link into an actor, and keeps the record of sign-ins."""

import hmac
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from session_tagging import fingerprint, new_token
from sluicegate.access.failures import Failures
from sluicegate.access.oidc import Oidc
from sluicegate.access.oidc_settings import read_settings
from sluicegate.access.passes import Passes
from sluicegate.access.tokens import PREFIX, Tokens
from sluicegate.actors import ADMIN_TOKEN, Actor, Proof
from sluicegate.enforcer import Enforcer
from sluicegate.files import kept_token
from sluicegate.store import Documents

LOGIN_SECONDS = 12 * 3600
LINK_SECONDS = 300


class BadToken(Exception):
    """The text says why, as the end of a sentence."""


@dataclass(frozen=True, slots=True)
class Login:
    actor: Actor
    csrf: str = field(repr=False)


def same_token(given: str, expected: str) -> bool:
    """In constant time."""
    return bool(expected) and hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


class Access:
    def __init__(self, enforcer: Enforcer, documents: Documents) -> None:
        settings, self._journal = enforcer.settings, enforcer.journal
        self._admin_token = kept_token(settings.state.admin_token, "sgo")
        self._logins = Passes(documents, "console login", LOGIN_SECONDS, self._basis)
        self.links = Passes(documents, "console link", LINK_SECONDS, self._basis)
        self.tokens = Tokens(documents, self._journal)
        self.failures = Failures(self._journal)
        self.oidc = Oidc(read_settings(settings.oidc), enforcer.own_traffic) if settings.oidc else None
        source = self.oidc.settings.client_secret if self.oidc else None
        self.files = [Path(each) for each in (settings.oidc, source.file if source else None) if each]
        """Those that decide who may sign in, which no server may read or change."""

    async def holder_of(self, secret: str, client: str | None) -> Actor:
        """Raises BadToken. admin.token needs no store, so `status` works with it while the store is down."""
        if same_token(secret, self._admin_token):
            return ADMIN_TOKEN
        if not secret:
            raise BadToken("no token was sent")
        token = await self.tokens.find(fingerprint(secret)) if secret.startswith(f"{PREFIX}_") else None
        if token and token.state == "live":
            return token.actor
        cause = f"the token {token.id} is {token.state}" if token else "the token isn't one of this instance's"
        await self.failures.note(cause, client, token.actor if token else None)
        raise BadToken(cause)

    async def login_of(self, cookie: str) -> Login | None:
        found = await self._logins.find(cookie)
        return Login(*found) if found else None

    async def sign_in(self, actor: Actor, old_cookie: str, client: str | None, **facts: Any) -> str:
        """The browser's new cookie. If the same person was signed in there, the forms in their other tabs stay good."""
        old = await self.login_of(old_cookie)
        csrf = old.csrf if old and str(old.actor) == str(actor) else None
        if csrf is None:
            await self.sign_out(old_cookie, client)
        text, details = f"{actor} signed in to the console as {actor.role}", {"role": actor.role, **facts}
        await self._journal.note(text, actor=actor, event="console_signed_in", client=client, details=details)
        await self._logins.take(old_cookie)
        return await self._logins.issue(actor, csrf or new_token("sgc"))

    async def sign_out(self, cookie: str, client: str | None) -> None:
        if actor := await self._logins.take(cookie):
            text = f"{actor} signed out of the console"
            await self._journal.note(text, actor=actor, event="console_signed_out", client=client)

    async def sign_out_everywhere(self, name: str, by: Actor) -> int:
        """How many logins that ended."""
        await self.links.end_all(name)
        if ended := await self._logins.end_all(name):
            text, details = f"{name} was signed out of the console by {by}", {"name": name, "count": ended}
            await self._journal.note(text, actor=by, event="console_signed_out", details=details)
        return ended

    async def _basis(self, actor: Actor) -> str | None:
        """So a login ends with its named token, with a new admin.token, or when the provider or the roles change."""
        if actor.proof is Proof.TOKEN:
            token = await self.tokens.find(actor.token or "")
            return token.digest if token and token.state == "live" else None
        if actor.proof is Proof.OIDC:
            return self.oidc.settings.model_dump_json(exclude={"client_secret"}) if self.oidc else None
        return self._admin_token
