"""Outside services and their routes."""

import json
import zlib
from functools import cached_property
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sluicegate.payloads import BatchFormat, ErrorShape, MessageFormat
from sluicegate.payloads.messages import Risk
from sluicegate.policy.models.base import Keyword, Name
from sluicegate.policy.models.labels import Effect, Labelled, Output, Rule
from sluicegate.policy.models.lists import Recipients
from sluicegate.policy.models.provenance import TrustsAuthors
from sluicegate.policy.models.repositories import Repositories
from sluicegate.policy.models.secrets import Credential
from sluicegate.policy.patterns.hosts import host_and_port, host_pattern
from sluicegate.policy.patterns.paths import PathPattern

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_WEBDAV_METHODS = ("PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "SEARCH", "QUERY")


def _method(text: str) -> str:
    if text.upper() not in _METHODS + _WEBDAV_METHODS:
        raise ValueError(f"{text!r} isn't a method that can be allowed; write one of {', '.join(_METHODS)}")
    return text.upper()


def _path(text: str) -> str:
    return PathPattern(text).text


def _some_paths(paths: tuple[str, ...]) -> tuple[str, ...]:
    if not paths:
        raise ValueError("an empty list fits no path; name one, or leave path out for any")
    return paths


def _host(text: str) -> str:
    host_and_port(text, 443)
    return text


def _one_host(text: str) -> str:
    if "*" in text:
        raise ValueError(f"{text!r} is a pattern; name one host")
    return host_pattern(text)


def _network(text: str) -> str:
    try:
        return str(ip_network(text))
    except ValueError:
        raise ValueError(f"{text!r} isn't an address or a network; write 10.20.0.7 or 10.20.0.0/16") from None


def listed(value: Any) -> Any:
    """One item stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


Method = Annotated[str, AfterValidator(_method)]
Methods = Annotated[frozenset[Method], Field(min_length=1)]
Paths = Annotated[
    tuple[Annotated[str, AfterValidator(_path)], ...],
    AfterValidator(_some_paths),
    BeforeValidator(listed, json_schema_input_type=str | list[str]),
]
Network = Annotated[str, AfterValidator(_network)]
Port = Annotated[int, Field(ge=1, le=65535)]
OneHost = Annotated[str, AfterValidator(_one_host)]


class Route(Rule):
    methods: Methods | None = None
    """Left out, any method."""
    path: Paths = ("/**",)
    """One pattern or several. Left out, any path."""
    secret: Name | None = None
    """A narrower secret than the destination's."""
    message: MessageFormat | None = None
    """Where the body keeps its recipients."""
    batch: BatchFormat | None = None
    """The body wraps other requests, each of which is judged by its own route."""
    opt_in: Annotated[Risk, Keyword] | None = None
    """The route is refused unless recipients.permit names this."""
    at_start: bool = False
    """A process that the gateway starts may also use it before its first call, which labels no session."""
    websocket: bool = False
    """A GET may become a WebSocket. The route's labels then hold for its messages, which no rule reads."""

    @model_validator(mode="after")
    def _websocket_reads_nothing(self) -> Self:
        if self.websocket and (self.message or self.batch or self.opt_in or self.targets or self.at_start):
            raise ValueError(
                "no rule reads a WebSocket's messages, so it can't have message, batch, opt_in, targets or at_start; "
                "give it a route of its own"
            )
        if self.websocket and not self.takes("GET"):
            raise ValueError("a WebSocket begins with a GET; add that to the methods")
        return self

    @model_validator(mode="after")
    def _narrow_at_start(self) -> Self:
        narrow = self.methods and self.effect is Effect.READ_ONLY and not any("**" in each for each in self.path)
        if self.at_start and (not narrow or self.message or self.batch or self.opt_in):
            raise ValueError("at_start is for one read; give it methods, a path with no **, and effect: read_only")
        return self

    @cached_property
    def patterns(self) -> tuple[PathPattern, ...]:
        return tuple(map(PathPattern, self.path))

    @cached_property
    def message_digest(self) -> str:
        """It changes with the way in which the body's recipients are found."""
        format = self.message.model_dump(exclude_defaults=True) if self.message else None
        return f"{zlib.crc32(json.dumps(format, sort_keys=True, default=sorted).encode()):08x}"

    @cached_property
    def all_methods(self) -> frozenset[str]:
        return self.methods or frozenset(_METHODS + _WEBDAV_METHODS)

    def takes(self, method: str) -> bool:
        return method in self.all_methods


class Tcp(Labelled):
    host: OneHost
    """The one host."""
    port: Port
    """The one port."""


class Smtp(Labelled):
    host: OneHost
    """The mail service's submission host."""
    port: Port = 587
    """Its port."""
    tls: Annotated[Literal["starttls", "implicit"], Keyword] | None = None
    """Left out, implicit on port 465 and starttls on any other."""
    output: Output = "trusted"
    """Only a receipt comes back."""
    private: bool = False
    """Only a receipt comes back."""

    @property
    def implicit_tls(self) -> bool:
        return self.tls == "implicit" if self.tls else self.port == 465


class Destination(Repositories, TrustsAuthors):
    preset: Annotated[str, Keyword] | None = None
    """Brings hosts, routes, body formats, the credential's field and the error shape."""
    hosts: tuple[Annotated[str, AfterValidator(_host)], ...] = ()
    """Names, *.domain or *, each with port 443 unless one is given. They replace the preset's."""
    networks: tuple[Network, ...] = ()
    """Private addresses that its names may resolve to."""
    routes: tuple[Route, ...] = ()
    """The first that matches wins. They come before the preset's."""
    ignore_path_case: bool = False
    """The service reads paths in any letter case."""
    secret: Name | None = None
    """The secret that is swapped in for its placeholder."""
    credential: Credential | None = None
    """The field that carries the secret."""
    recipients: Recipients | None = None
    """Required wherever mail or messages can be sent."""
    errors: ErrorShape | None = None
    """The shape that refusals take, so that the service's SDKs show them."""
    log_input: bool = False
    """As on a route, for every request to it."""
    tcp: Tcp | None = None
    """In place of hosts and routes: one host and port that doesn't speak HTTP."""
    smtp: Smtp | None = None
    """In place of hosts and routes: where the SMTP relay hands mail on."""

    @model_validator(mode="after")
    def _one_protocol(self) -> Self:
        kinds = [bool(self.preset or self.hosts or self.routes), bool(self.tcp), bool(self.smtp)]
        if sum(kinds) != 1:
            raise ValueError("a destination needs exactly one of: a preset or hosts with routes, tcp, or smtp")
        if self.tcp and (self.secret or self.recipients):
            raise ValueError("a tcp destination isn't read, so it can't have a secret or recipients; remove them")
        return self

    @cached_property
    def has_secret(self) -> bool:
        return bool(self.secret or any(route.secret for route in self.routes))

    @cached_property
    def names_methods(self) -> bool:
        return any(route.methods for route in self.routes)

    @cached_property
    def private_networks(self) -> tuple[IPv4Network | IPv6Network, ...]:
        return tuple(map(ip_network, self.networks))

    @cached_property
    def endpoints(self) -> tuple[tuple[str, int], ...]:
        """Each host pattern with its port."""
        single = self.tcp or self.smtp
        return ((single.host, single.port),) if single else tuple(host_and_port(host, 443) for host in self.hosts)
