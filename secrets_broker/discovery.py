"""Finds a hosted MCP server's authorization server (RFC 9728, RFC 8414, OpenID Connect Discovery)."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

from mcp.client.auth.utils import (
    build_oauth_authorization_server_metadata_discovery_urls,
    build_protected_resource_metadata_discovery_urls,
    issuers_match,
)
from mcp.shared.auth_utils import check_resource_allowed, resource_url_from_server_url
from pydantic import BaseModel, Field, ValidationError

from secrets_broker.errors import Unavailable
from secrets_broker.outbound import Outbound, challenge_field

_PROBE = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 3


class _Resource(BaseModel):
    resource: str
    authorization_servers: list[str] = Field(min_length=1)
    scopes_supported: list[str] | None = None


class AuthorizationServer(BaseModel):
    """Its URLs stay as they were written, since issuers are compared as text."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    registration_endpoint: str | None = None
    revocation_endpoint: str | None = None
    scopes_supported: list[str] | None = None
    code_challenge_methods_supported: list[str] | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None
    client_id_metadata_document_supported: bool | None = None
    authorization_response_iss_parameter_supported: bool | None = None


@dataclass(frozen=True, slots=True)
class Discovered:
    server: AuthorizationServer
    resource: str
    scopes: list[str]
    """What the MCP server asks for."""


async def discover(outbound: Outbound, url: str, headers: Mapping[str, str], issuer: str | None) -> Discovered:
    """`issuer` is the operator's word, and takes the place of the MCP server's. Raises Unavailable."""
    challenge = await _challenge(outbound, url, headers)
    named = challenge_field(challenge, "resource_metadata")
    found = await _first(outbound, build_protected_resource_metadata_discovery_urls(named, url), _Resource)
    own = resource_url_from_server_url(url)
    if found and not check_resource_allowed(_without_default_port(own), _without_default_port(found.resource)):
        raise Unavailable(f"its metadata asks for a token for {found.resource[:200]}, which isn't its url")
    # Under the 2025-03-26 revision a server has no metadata, and is its own authorization server.
    issuer = issuer or (found.authorization_servers[0] if found else urljoin(own, "/").removesuffix("/"))
    places = build_oauth_authorization_server_metadata_discovery_urls(issuer, url)
    if (server := await _first(outbound, places, AuthorizationServer)) is None:
        fix = "if the server takes a key, give it a secret in the rules"
        raise Unavailable(f"{issuer[:200]} publishes no OAuth metadata; {fix}")
    if not issuers_match(server.issuer, issuer):
        fix = "if you trust that one, name it as login.issuer"
        raise Unavailable(f"the metadata of {issuer[:200]} is that of another issuer, {server.issuer[:200]}; {fix}")
    if "S256" not in (server.code_challenge_methods_supported or ()):
        raise Unavailable(f"{issuer[:200]} doesn't offer PKCE with S256, which MCP requires")
    scopes = (challenge_field(challenge, "scope") or "").split() or (found and found.scopes_supported) or []
    return Discovered(server, found.resource if found else own.partition("?")[0], scopes)


async def _challenge(outbound: Outbound, url: str, headers: Mapping[str, str]) -> str:
    """An HTTP+SSE server may only say it in answer to a GET."""
    headers = {**headers, "Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    for method, content in (("POST", _PROBE), ("GET", None)):
        answer = await outbound.send(method, url, headers, content=content, head_only=True)
        if answer.status == 401:
            return answer.headers.get("www-authenticate", "")
    return ""


async def _first[T: BaseModel](outbound: Outbound, urls: Iterable[str], model: type[T]) -> T | None:
    for url in urls:
        for _ in range(1 + _MAX_REDIRECTS):
            answer = await outbound.send("GET", url, {})
            if answer.status not in _REDIRECTS or "location" not in answer.headers:
                break
            url = urljoin(url, answer.headers["location"])
        if answer.status >= 500 or answer.status == 429:
            raise Unavailable(f"{urlsplit(url).hostname} answered {answer.status}; try again later")
        try:
            if answer.status == 200:
                return model.model_validate(answer.fields)
        except ValidationError:
            continue
    return None


def _without_default_port(url: str) -> str:
    return re.sub(r"^(https://[^/]+):443(?=/|$)", r"\1", url)
