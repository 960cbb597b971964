"""Where a secret comes from (`secrets:`), and where a request carries it (a destination's `credential:`)."""

import ipaddress
import os
import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationInfo, model_validator

from secrets_broker.fields import FieldNames, Layout
from sluicegate.policy.models.base import Duration, Keyword, Model
from sluicegate.policy.patterns.urls import parse_url

_ENTRA_TOKEN_PATH = "/oauth2/v2.0/token"


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _safe_url(url: str) -> str:
    try:
        parts = parse_url(url)
    except ValueError:
        parts = None
    if parts is None or not 0 < parts.port < 65536 or "#" in url:
        raise ValueError("write a whole URL, with no user name or fragment, such as https://auth.corp.example/token")
    if parts.scheme != "https" and not _is_loopback(parts.host):
        raise ValueError("a secret travels to this URL, so it has to start with https:// (or http://127.0.0.1)")
    return url


def _from_rules_folder(path: str, info: ValidationInfo) -> str:
    return os.path.join((info.context or {}).get("folder", ""), os.path.expanduser(path))


def _path_prefixes(prefixes: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch(r"(/[\w~@:+=,$-][\w~@:+=,$.-]*)*/?", prefix, re.ASCII) for prefix in prefixes):
        raise ValueError("write the plain start of a path, with no pattern, such as /bot or /v1/keys/")
    return prefixes


def _not_inline(value: Any) -> Any:
    if not isinstance(value, dict | Model):
        raise ValueError("a secret isn't written in the rules; say where it is, as in {env: NAME} or {file: PATH}")
    return value


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_listed, json_schema_input_type=str | list[str])]
SafeUrl = Annotated[str, AfterValidator(_safe_url)]


class Vault(Model):
    """One field of a secret in HashiCorp Vault or OpenBao."""

    url: SafeUrl
    """The server, such as https://vault.corp.example:8200."""
    path: Text
    """The API path after /v1/, such as secret/data/mail."""
    field: Text
    """The field that holds the value."""
    token: Annotated["Source", BeforeValidator(_not_inline)]
    """Where Sluicegate's own Vault token is."""
    namespace: Text | None = None
    """The Vault namespace, if the secret is in one."""

    @property
    def location(self) -> tuple[str, ...]:
        return self.url.rstrip("/"), self.namespace or "", self.path.strip("/")


class Source(Model):
    """Where a value is kept: exactly one of env, file, command and vault."""

    env: Text | None = None
    """An environment variable of `sluicegate serve`."""
    file: Annotated[Text, AfterValidator(_from_rules_folder)] | None = None
    """A file that holds the value on one line. It is read at every use. A relative path starts at the rules."""
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """A program and its arguments, run with no shell, that prints the value."""
    vault: Vault | None = None
    """A field of a secret in Vault or OpenBao."""
    ttl: Duration = 300
    """How long the answer of a command or of Vault is kept."""
    timeout: Annotated[Duration, Field(gt=0)] = 10
    """How long a command or Vault may take."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.env, self.file, self.command, self.vault)) != 1:
            raise ValueError("give exactly one of env, file, command and vault")
        if (self.env or self.file) and self.model_fields_set & {"ttl", "timeout"}:
            raise ValueError("ttl and timeout are for command and vault only; remove them")
        return self


Kept = Annotated[Source, BeforeValidator(_not_inline)]


class OAuth(Model):
    """Gets access tokens with a refresh token if there is one, and with the client's credentials if not."""

    token_url: SafeUrl
    """The token endpoint."""
    client_id: Text | Source
    """The client's ID, or where it is kept."""
    client_secret: Kept | None = None
    """Where the client's secret is kept."""
    refresh_token: Kept | None = None
    """Where the refresh token is kept."""
    scopes: Texts = ()
    """The scopes to ask for."""
    client_auth: Annotated[Literal["body", "basic"], Keyword] = "body"
    """Where the token endpoint wants the client's id and secret."""
    also_answer: Annotated[tuple[SafeUrl, ...], BeforeValidator(_listed, json_schema_input_type=str | list[str])] = ()
    """Other URLs at which a server's SDK asks for a token."""

    @model_validator(mode="after")
    def _has_a_grant(self) -> Self:
        if self.client_secret is None and self.refresh_token is None:
            raise ValueError("give client_secret, refresh_token or both")
        return self

    def discovery(self) -> dict[str, str]:
        """Microsoft's SDKs look up the token URL first. Maps each URL where they do to the token URL."""
        return {
            url.removesuffix(_ENTRA_TOKEN_PATH) + "/v2.0/.well-known/openid-configuration": url
            for url in (self.token_url, *self.also_answer)
            if url.endswith(_ENTRA_TOKEN_PATH)
        }


class Secret(Model):
    placeholder: Text
    """What a server is given in place of the secret."""
    value: Kept | None = None
    """Where the secret is kept."""
    key_id: Text | Source | None = None
    """The public half of a two-part credential: an AWS access key ID, an account SID, an SMTP user name."""
    session_token: Kept | None = None
    """The third part of temporary AWS credentials."""
    oauth: OAuth | None = None
    """In place of value: how to get access tokens."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not all("!" <= char <= "~" and char not in ":,;" for char in self.placeholder):
            raise ValueError("write the placeholder in ASCII, with no space, colon, comma or semicolon")
        if (self.value is None) == (self.oauth is None):
            raise ValueError("give either value, such as {env: NAME}, or oauth")
        if self.session_token and not self.key_id:
            raise ValueError("session_token is part of an AWS credential; add key_id")
        return self

    def sources(self) -> list[Source]:
        """Where each of its parts is kept, and each token for Vault."""
        parts = [self.value, self.key_id, self.session_token]
        if self.oauth:
            parts += [self.oauth.client_id, self.oauth.client_secret, self.oauth.refresh_token]
        sources = [part for part in parts if isinstance(part, Source)]
        for source in sources:
            if source.vault:
                sources.append(source.vault.token)
        return sources

    def extras(self) -> set[str]:
        """The pip extras that reading this secret needs."""
        return set()

    def token_endpoints(self) -> tuple[str, ...]:
        """The OAuth URLs that are answered locally."""
        if self.oauth is None:
            return ()
        return (self.oauth.token_url, *self.oauth.also_answer, *self.oauth.discovery())


class Fields(Model):
    """Places in a request. Each key takes a name or a list of names."""

    header: Texts = ()
    """Headers. A key may be bare, follow Bearer or token, or be inside Basic."""
    query: Texts = ()
    """Query parameters."""
    body: Texts = ()
    """Top-level fields of a JSON, form or multipart body."""

    def names(self) -> FieldNames:
        return FieldNames(self.header, self.query, self.body)

    def added_to(self, preset: Self) -> Self:
        """Lists grow, so that one more field to ignore doesn't open every field that the preset refuses."""
        merged = {name: getattr(preset, name) for name in preset.model_fields_set}
        for name in self.model_fields_set:
            own, given = getattr(self, name), getattr(preset, name)
            if isinstance(own, Fields):
                own = own.added_to(given)
            elif isinstance(own, tuple) and given:
                own = tuple(dict.fromkeys(given + own))
            merged[name] = own
        return self.model_validate(merged)


class Credential(Fields):
    """The fields in which the placeholder is swapped for the secret. No other credential is accepted."""

    path: Annotated[Texts, AfterValidator(_path_prefixes)] = ()
    """What the key follows at the start of the path, such as /bot. The key ends at a slash, or with the path."""
    sigv4: Annotated[str, StringConstraints(pattern=r"^[a-z0-9-]+$"), Keyword] | None = None
    """An AWS service's signing name, such as ses. The placeholder is the access key ID."""
    prefix: Texts = ()
    """What may stand before the key in a header, besides Bearer, token and Basic."""
    basic_user: Texts | None = None
    """The user names that may go with the key as a Basic password; [] where the key has to be the user."""
    key_id_after: Annotated[str, StringConstraints(pattern=r"^/(.*/)?$")] | None = None
    """A path prefix after which the Basic user name is repeated, such as /2010-04-01/Accounts/."""
    needs_key_id: bool = False
    """The API takes a Basic login whose user name is the key's public half. key_id_after implies it."""
    refuse: Fields = Fields()
    """Other fields where the provider would take a credential."""
    ignore: Fields = Fields()
    """Fields that are refused by default, such as Cookie, and that this destination needs."""

    @cached_property
    def layout(self) -> Layout:
        return Layout(
            self.names(),
            refuse=self.refuse.names(),
            ignore=self.ignore.names(),
            prefixes=self.prefix,
            basic_users=self.basic_user,
            key_id_after=self.key_id_after,
            path_prefixes=self.path,
            aws_service=self.sigv4,
        )

    @property
    def names_a_field(self) -> bool:
        return bool(self.header or self.query or self.body or self.path)

    @cached_property
    def reads_body(self) -> bool:
        return bool(self.body or self.refuse.body or self.sigv4)

    def lacks_user(self, secret: Secret) -> bool:
        """Whether no login could pass: the API needs a user name that neither the secret nor basic_user gives."""
        has_way = secret.key_id or secret.oauth or self.basic_user or self.prefix
        return bool(self.needs_key_id or self.key_id_after) and not has_way

    @cached_property
    def takes_cookies(self) -> bool:
        return "cookie" not in self.layout.watched_headers

    def extras(self) -> set[str]:
        return {"aws"} if self.sigv4 else set()
