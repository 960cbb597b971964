"""The authorization code flow, with PKCE and a resource indicator."""

import hmac
import json
import secrets
from collections.abc import Mapping, Sequence
from urllib.parse import urlencode

from mcp.client.auth import PKCEParameters

from secrets_broker.discovery import AuthorizationServer, Discovered
from secrets_broker.errors import Unavailable
from secrets_broker.outbound import Outbound
from secrets_broker.sources import cleaned
from secrets_broker.token_endpoint import Client, Tokens, error_code, request_tokens

_AUTH_METHODS = ("none", "client_secret_basic", "client_secret_post")
_OFFLINE = "offline_access"


def scopes_to_ask(found: Discovered, chosen: Sequence[str]) -> list[str]:
    """With no scope at all, the authorization server applies its defaults."""
    scopes = [*(chosen or found.scopes)]
    if scopes and _OFFLINE in (found.server.scopes_supported or ()):
        scopes.append(_OFFLINE)
    return list(dict.fromkeys(scopes))


def wants_basic_auth(server: AuthorizationServer) -> bool:
    return "client_secret_post" not in (server.token_endpoint_auth_methods_supported or ())


async def register(outbound: Outbound, server: AuthorizationServer, redirect_uri: str) -> Client:
    """RFC 7591."""
    fix = "register a client there yourself, and name it as login.client_id"
    if server.registration_endpoint is None:
        raise Unavailable(f"{server.issuer[:200]} doesn't let clients register; {fix}")
    offered = server.token_endpoint_auth_methods_supported or _AUTH_METHODS
    method = next((each for each in _AUTH_METHODS if each in offered), "none")
    metadata = {
        "client_name": "Sluicegate",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    }
    headers, content = {"Content-Type": "application/json"}, json.dumps(metadata).encode()
    status, answer = await outbound.call("POST", server.registration_endpoint, headers, content=content)
    client_id, secret = answer.get("client_id"), answer.get("client_secret")
    if status not in (200, 201) or not isinstance(client_id, str):
        raise Unavailable(f"the registration endpoint answered {status}{error_code(answer)}; {fix}")
    method = answer.get("token_endpoint_auth_method") or method
    secret = cleaned(secret, "the client secret") if secret and isinstance(secret, str) else None
    return Client(cleaned(client_id, "the client ID"), secret, method == "client_secret_basic")


class Attempt:
    """One visit to the authorization server's page."""

    def __init__(self, found: Discovered, client: Client, redirect_uri: str, scopes: Sequence[str]) -> None:
        self.found = found
        self.client = client
        self.state = secrets.token_urlsafe(32)
        self._pkce = PKCEParameters.generate()
        self._in_both_requests = {"redirect_uri": redirect_uri, "resource": found.resource}
        self._scopes = scopes

    @property
    def url(self) -> str:
        query = {"response_type": "code", "client_id": self.client.id, "state": self.state, **self._in_both_requests}
        query |= {"code_challenge": self._pkce.code_challenge, "code_challenge_method": "S256"}
        if self._scopes:
            query["scope"] = " ".join(self._scopes)
        if _OFFLINE in self._scopes:
            query["prompt"] = "consent"  # Without it, OpenID Connect gives no refresh token.
        endpoint = self.found.server.authorization_endpoint
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    def is_answered_by(self, answer: Mapping[str, str]) -> bool:
        return hmac.compare_digest(answer.get("state", "").encode(errors="replace"), self.state.encode())

    async def redeem(self, outbound: Outbound, answer: Mapping[str, str]) -> Tokens:
        """`answer` is the query with which the browser came back."""
        server = self.found.server
        promised = server.authorization_response_iss_parameter_supported
        if answer.get("iss", None if promised else server.issuer) != server.issuer:  # RFC 9207
            raise Unavailable(f"the browser's answer doesn't come from {server.issuer[:200]}")
        if "error" in answer or not answer.get("code"):
            raise Unavailable(f"the authorization server refused{error_code(dict(answer))}")
        form = {"grant_type": "authorization_code", "code": answer["code"], "code_verifier": self._pkce.code_verifier}
        return await request_tokens(outbound, server.token_endpoint, self.client, form | self._in_both_requests)
