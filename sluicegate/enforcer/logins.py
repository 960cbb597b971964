"""The browser logins of hosted servers: made, kept, renewed and ended."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from secrets_broker.errors import Unavailable
from secrets_broker.token_endpoint import Client, GrantRefused, Tokens, request_tokens
from secrets_broker.token_store import Record, Slot, WrongKey
from session_tagging import new_id
from sluicegate.actors import Actor
from sluicegate.enforcer.guarded_outbound import GuardedOutbound
from sluicegate.enforcer.journal import Journal
from sluicegate.enforcer.own_traffic import OwnTraffic
from sluicegate.enforcer.secret_swap import Credentials
from sluicegate.errors import OperatorError
from sluicegate.files import kept_token
from sluicegate.policy.models.logins import Login
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.policy import Policy
from sluicegate.reasons import Reason, Refused
from sluicegate.settings import StateFolder

if TYPE_CHECKING:
    from secrets_broker.authorization import Attempt

_STEP_SECONDS = 45
_SECRET_FIELDS = ("access", "refresh", "client_secret")


@dataclass(frozen=True, slots=True)
class Access:
    token: str = field(repr=False)
    login: str
    """It stays the same until somebody signs in again."""


class LoginNeeded(Refused):
    """Somebody has to sign in."""


class Logins:
    def __init__(
        self,
        state: StateFolder,
        policy: Callable[[], Policy],
        credentials: Credentials,
        traffic: OwnTraffic,
        journal: Journal,
    ) -> None:
        self._state = state
        self._policy = policy
        self._credentials = credentials
        self._traffic = traffic
        self._journal = journal
        self._attempts: dict[str, tuple[Mcp, Attempt]] = {}

    async def begin(self, server: str, redirect_uri: str) -> tuple[str, str]:
        """The page to open, and the `state` with which the browser will come back. Raises OperatorError."""
        from secrets_broker import authorization, discovery  # They load the MCP SDK, which is slow.

        mcp = self._hosted(server)
        async with self._step(server):
            rule, outbound = mcp.login, self._outbound(mcp)
            found = await discovery.discover(outbound, mcp.url or "", mcp.headers, rule.issuer)
            for url in (found.server.authorization_endpoint, found.server.token_endpoint):
                await outbound.check(url)
            if rule.client_id:
                client = Client(rule.client_id, await self._secret(rule), authorization.wants_basic_auth(found.server))
            elif rule.client_metadata_url and found.server.client_id_metadata_document_supported:
                client = Client(rule.client_metadata_url)
            else:
                client = await authorization.register(outbound, found.server, redirect_uri)
        attempt = authorization.Attempt(found, client, redirect_uri, authorization.scopes_to_ask(found, rule.scopes))
        self._attempts[server] = mcp, attempt
        return attempt.url, attempt.state

    async def finish(self, server: str, answer: Mapping[str, str], by: Actor | None = None) -> None:
        """`answer` is the query with which the browser came back. Raises OperatorError."""
        if server not in self._attempts or not self._attempts[server][1].is_answered_by(answer):
            raise OperatorError(f"That isn't the answer to the latest `sluicegate login {server}`; run it again")
        mcp, attempt = self._attempts.pop(server)
        found, client, now = attempt.found, attempt.client, time.time()
        async with self._step(server):
            tokens = await attempt.redeem(self._outbound(mcp), answer)
        record = {
            "id": new_id("l"),
            "for": _subject(mcp),
            "resource": found.resource,
            "token_url": found.server.token_endpoint,
            "revocation_url": found.server.revocation_endpoint,
            "client_id": client.id,
            "client_secret": None if mcp.login.client_id else client.secret,
            "basic_auth": client.basic_auth,
            "refresh": None,
        }
        await self._credentials.tokens.write(self._slot(server), self._learnt(server, _with(record, tokens, now)))
        await self._journal.try_note(
            f"signed in at {found.server.issuer[:200]}", server=server, actor=by, event="server_signed_in"
        )

    async def sign_out(self, server: str, by: Actor | None = None) -> bool | None:
        """Whether the authorization server revoked the tokens too. None if there was no login."""
        slot = self._slot(server)
        try:
            record = await self._credentials.tokens.read(slot)
        except WrongKey:
            record = {}
        if record is None:
            return None
        await self._credentials.tokens.remove(slot)
        await self._journal.try_note("signed out", server=server, actor=by, event="server_signed_out")
        with suppress(Unavailable, Refused, OperatorError, TimeoutError):
            mcp = self._hosted(server)
            if record.get("revocation_url") and record["for"] == _subject(mcp):
                async with asyncio.timeout(_STEP_SECONDS):
                    return await self._revoke(mcp, record)
        return False

    async def access(self, server: str, mcp: Mcp, rejected: str | None = None) -> Access | None:
        """None if nobody has signed in. `rejected` is a token to which the server has answered 401. Raises Refused."""
        if not mcp.takes_login:
            return None

        def is_due(record: Record | None) -> bool:
            if not (record and record["for"] == _subject(mcp) and record["refresh"]):
                return False
            return record["access"] == rejected or (record["until"] is not None and record["until"] <= time.time())

        async def renew(record: Record | None) -> Record:
            assert record is not None
            form = {"grant_type": "refresh_token", "refresh_token": record["refresh"], "resource": record["resource"]}
            client, now = await self._client(mcp, self._learnt(server, record)), time.time()
            try:
                return _with(record, await request_tokens(self._outbound(mcp), record["token_url"], client, form), now)
            except GrantRefused as error:
                return {**record, "access": None, "refresh": None, "ended": str(error)}

        try:
            record = await self._credentials.tokens.current(self._slot(server), is_due, renew)
        except WrongKey:
            message = f"The login to {server} was stored with another key."
            fix = "Ask the operator to copy logins.key from the state folder where it was made, or to run "
            raise Refused(Reason.SECRET_UNAVAILABLE, message, f"{fix}`sluicegate login {server}`.") from None
        except Unavailable as error:
            message = f"The login to {server} can't be renewed now."
            fix = f"Try again later. If it lasts, ask the operator to run `sluicegate login {server}`."
            raise Refused(Reason.SECRET_UNAVAILABLE, message, fix, mcp.origin or None, str(error)) from None
        if record is None or record["for"] != _subject(mcp):
            return None
        if record["access"] is None:
            raise login_needed(server, mcp, f"The login to {server} has ended.", record["ended"])
        return Access(self._learnt(server, record)["access"], record["id"])

    def _hosted(self, server: str) -> Mcp:
        rules = self._policy().rules.servers.get(server)
        if not (rules and rules.mcp):
            raise OperatorError(f"The gateway fronts no server {server!r}; use its name under servers in the rules")
        if not rules.mcp.takes_login:
            fix = (
                "; to sign in, first take the secret out of its mcp" if rules.mcp.url and rules.mcp.own_secrets else ""
            )
            raise OperatorError(f"{server} takes no browser login, which is for an https url with no secret{fix}")
        return rules.mcp

    def _slot(self, server: str) -> Slot:
        return Slot(f"login/{server}", lambda: kept_token(self._state.logins_key, "sgk"))

    def _learnt(self, server: str, record: Record) -> Record:
        for name in _SECRET_FIELDS:
            if record[name]:
                self._credentials.scrubber.learn(("login", server, name), record[name])
        return record

    def _outbound(self, mcp: Mcp) -> GuardedOutbound:
        return self._traffic.outbound_for([url for url in (mcp.url, mcp.login.issuer) if url])

    async def _secret(self, rule: Login) -> str | None:
        return (await self._credentials.login(rule.client_secret))[1] if rule.client_secret else None

    async def _client(self, mcp: Mcp, record: Record) -> Client:
        secret = record["client_secret"] or await self._secret(mcp.login)
        return Client(record["client_id"], secret, record["basic_auth"])

    async def _revoke(self, mcp: Mcp, record: Record) -> bool:
        """RFC 7009. Revoking a refresh token ends the whole grant."""
        kind = "refresh" if record["refresh"] else "access"
        form = {"token": record[kind], "token_type_hint": f"{kind}_token"}
        client = await self._client(mcp, record)
        return not record[kind] or (await client.post(self._outbound(mcp), record["revocation_url"], form))[0] == 200

    @asynccontextmanager
    async def _step(self, server: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_STEP_SECONDS):
                yield
        except (Unavailable, Refused, TimeoutError, ValueError) as error:
            cause = "it named something that isn't a URL" if isinstance(error, ValueError) else str(error)
            cause = self._traffic.masked(cause or f"no answer came within {_STEP_SECONDS} s")
            raise OperatorError(f"Signing in to {server} failed: {cause}") from None


def login_needed(server: str, mcp: Mcp, message: str, detail: str | None = None) -> LoginNeeded:
    fix = f"Ask the operator to run `sluicegate login {server}`."
    return LoginNeeded(Reason.SECRET_UNAVAILABLE, message, fix, mcp.origin or None, detail)


def _subject(mcp: Mcp) -> list[str | None]:
    """A login counts only while the rules name the same server and client, so that its tokens go nowhere else."""
    return [(mcp.url or "").partition("?")[0], mcp.login.issuer, mcp.login.client_id]


def _with(record: Record, tokens: Tokens, asked_at: float) -> Record:
    until = None if tokens.lifetime is None else asked_at + tokens.lifetime
    return {**record, "access": tokens.access, "refresh": tokens.refresh or record["refresh"], "until": until}
