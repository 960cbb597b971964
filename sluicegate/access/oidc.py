"""Signs people in through OpenID Connect: the code flow, with PKCE, state and nonce.

An attempt is one random secret, which the browser keeps in a cookie. The state, the nonce and the PKCE verifier are
derived from it. So any replica can finish an attempt, and a stranger who begins one stores nothing here.
"""

import asyncio
import base64
import hashlib
import hmac
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlencode

from pydantic import BaseModel, ValidationError

from secrets_broker.errors import Unavailable
from secrets_broker.token_endpoint import Client, error_code
from sluicegate.access.oidc_settings import OidcSettings
from sluicegate.actors import Actor, Proof, person
from sluicegate.enforcer import OwnTraffic
from sluicegate.policy.models.secrets import SafeUrl

CALLBACK = "/console/login/oidc/callback"
ALGORITHMS = ("RS256", "PS256", "ES256", "EdDSA")
_CLOCK_SKEW = 60
_METADATA_SECONDS = 300
_STEP_SECONDS = 20


class NoRole(Exception):
    """The provider named someone who is in no group that has a role."""

    def __init__(self, actor: Actor, cause: str) -> None:
        super().__init__(cause)
        self.actor = actor


class _Metadata(BaseModel):
    issuer: str
    authorization_endpoint: SafeUrl
    token_endpoint: SafeUrl
    jwks_uri: SafeUrl
    userinfo_endpoint: SafeUrl | None = None
    scopes_supported: list[str] | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None
    authorization_response_iss_parameter_supported: bool = False


def derived(attempt: str, purpose: str) -> str:
    return hmac.new(attempt.encode(), purpose.encode(), "sha256").hexdigest()


class Oidc:
    """Its methods raise Unavailable, with a cause that holds nothing from the browser."""

    def __init__(self, settings: OidcSettings, traffic: OwnTraffic) -> None:
        self.settings = settings
        self._outbound = traffic.outbound_for
        """The provider is trusted, so each URL that it names counts as named by the operator, and may be private."""
        self._known: tuple[_Metadata, float] | None = None

    async def begin(self, attempt: str) -> str:
        """The provider's page."""
        async with _in_time():
            provider = await self._metadata()
        challenge = hashlib.sha256(derived(attempt, "verifier").encode()).digest()
        usual = ["email", "profile", *{"groups"}.intersection(provider.scopes_supported or ())]
        scopes = ["openid", *(usual if self.settings.scopes is None else self.settings.scopes)]
        query = {
            "response_type": "code",
            "client_id": self.settings.client_id,
            "redirect_uri": self.settings.console + CALLBACK,
            "scope": " ".join(dict.fromkeys(scopes)),
            "state": derived(attempt, "state"),
            "nonce": derived(attempt, "nonce"),
            "code_challenge": base64.urlsafe_b64encode(challenge).decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        endpoint = provider.authorization_endpoint
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    async def finish(self, attempt: str, answer: Mapping[str, str]) -> tuple[Actor, str]:
        """The person, and their `sub`. `answer` is the query with which the browser came back. Raises NoRole too."""
        if not attempt or answer.get("state") != derived(attempt, "state"):
            raise Unavailable("it wasn't begun in this browser, or took too long")
        async with _in_time():
            provider = await self._metadata()
            tokens = await self._redeem(provider, attempt, answer)
            claims = self._verified(tokens["id_token"], await self._get(provider.jwks_uri, "its keys"), attempt)
            wanted = {self.settings.name_claim, self.settings.groups_claim}
            if provider.userinfo_endpoint and not wanted <= claims.keys():
                claims = await self._user_info(provider.userinfo_endpoint, tokens, claims["sub"]) | claims
        return self._actor(claims), claims["sub"]

    async def _metadata(self) -> _Metadata:
        if self._known and time.monotonic() < self._known[1]:
            return self._known[0]
        issuer = self.settings.issuer.rstrip("/")
        try:
            found = _Metadata(**await self._get(f"{issuer}/.well-known/openid-configuration", "its configuration"))
        except ValidationError:
            raise Unavailable(
                f"{issuer} has no OpenID Connect configuration with https endpoints; check issuer"
            ) from None
        if found.issuer.rstrip("/") != issuer:
            raise Unavailable(f"the provider calls itself {found.issuer[:200]!a}; if that is right, make it the issuer")
        self._known = found, time.monotonic() + _METADATA_SECONDS
        return found

    async def _redeem(self, provider: _Metadata, attempt: str, answer: Mapping[str, str]) -> dict[str, Any]:
        if "error" in answer or not answer.get("code"):
            raise Unavailable(f"the provider refused{error_code(dict(answer))}")
        promised = provider.authorization_response_iss_parameter_supported
        if answer.get("iss", None if promised else provider.issuer) != provider.issuer:  # RFC 9207
            raise Unavailable("the browser's answer comes from another provider")
        basic = "client_secret_basic" in (provider.token_endpoint_auth_methods_supported or ["client_secret_basic"])
        form = {
            "grant_type": "authorization_code",
            "code": answer["code"],
            "code_verifier": derived(attempt, "verifier"),
            "redirect_uri": self.settings.console + CALLBACK,
        }
        client = Client(self.settings.client_id, self.settings.secret(), basic)
        status, tokens = await client.post(self._outbound([provider.token_endpoint]), provider.token_endpoint, form)
        if status != 200 or not isinstance(tokens.get("id_token"), str):
            raise Unavailable(f"the provider gave no ID token, and answered {status}{error_code(tokens)}")
        return tokens

    def _verified(self, id_token: str, keys: dict[str, Any], attempt: str) -> dict[str, Any]:
        import jwt  # Most instances never need it.

        client, issuer = self.settings.client_id, self.settings.issuer.rstrip("/")
        try:
            header = jwt.get_unverified_header(id_token)
            if (algorithm := header.get("alg")) not in ALGORITHMS:
                raise Unavailable(f"the ID token isn't signed with one of {', '.join(ALGORITHMS)}")
            fitting = [key for key in keys.get("keys", ()) if header.get("kid") in (None, key.get("kid"))]
            signing = [key for key in fitting if key.get("use", "sig") == "sig"]
            if len(signing) != 1:
                raise Unavailable("the ID token names none of the provider's keys")
            claims: dict[str, Any] = jwt.decode(
                id_token,
                jwt.PyJWK(signing[0], signing[0].get("alg", algorithm)),
                algorithms=ALGORITHMS,
                audience=client,
                issuer=[issuer, f"{issuer}/"],
                leeway=_CLOCK_SKEW,
                options={"require": ["exp", "iat", "sub"]},
            )
        except (jwt.PyJWTError, AttributeError, TypeError, ValueError) as error:
            raise Unavailable(f"the ID token isn't valid ({type(error).__name__})") from None
        if claims.get("nonce") != derived(attempt, "nonce"):
            raise Unavailable("the ID token is from another sign-in")
        if claims.get("azp", client if claims["aud"] in (client, [client]) else None) != client:
            raise Unavailable("the ID token was given to another client")
        return claims

    async def _user_info(self, url: str, tokens: dict[str, Any], subject: str) -> dict[str, Any]:
        """Many providers leave the groups out of the ID token."""
        claims = await self._get(url, "the person's groups", {"Authorization": f"Bearer {tokens.get('access_token')}"})
        if claims.get("sub") != subject:
            raise Unavailable("the provider's user info is about someone else")
        return claims

    def _actor(self, claims: dict[str, Any]) -> Actor:
        name_claim, groups_claim = self.settings.name_claim, self.settings.groups_claim
        try:
            name = person(given if isinstance(given := claims.get(name_claim), str) else "")
        except ValueError:
            raise Unavailable(f"the provider gave no usable {name_claim}; check name_claim and scopes") from None
        if name_claim == "email" and claims.get("email_verified", True) not in (True, "true"):
            raise Unavailable("the provider hasn't verified this person's email address")
        groups = claims.get(groups_claim)
        if role := self.settings.role_of(groups if isinstance(groups, list) else [groups]):
            return Actor(name, role, Proof.OIDC)
        cause = "no group of theirs has a role" if groups is not None else f"the provider sent no claim {groups_claim}"
        raise NoRole(Actor(name, proof=Proof.OIDC), cause)

    async def _get(self, url: str, what: str, headers: Mapping[str, str] | None = None) -> dict[str, Any]:
        status, fields = await self._outbound([url]).call("GET", url, headers or {})
        if status != 200:
            raise Unavailable(f"the provider answered {status} when asked for {what}")
        return fields


@asynccontextmanager
async def _in_time() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_STEP_SECONDS):
            yield
    except TimeoutError:
        raise Unavailable(f"the provider didn't answer within {_STEP_SECONDS} s") from None
