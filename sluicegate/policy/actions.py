"""What an adapter hands in: an action, and the context in which it happens."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from secrets_broker.http import Request
from secrets_broker.immutable import immutable
from session_tagging import Candidates
from sluicegate.payloads.messages import Envelope
from sluicegate.policy.grants.records import Grant
from sluicegate.policy.models.labels import Effect
from sluicegate.policy.models.tools import Supporting


@dataclass(frozen=True, slots=True)
class Mail:
    envelope: Envelope
    password: str | None = field(default=None, repr=False)
    """What the client logged in with, if it did."""
    service: tuple[str, int] | None = None
    """The host and port that the client dialled, if it was intercepted."""


@dataclass(frozen=True, slots=True)
class Stream:
    """A connection whose bytes aren't read."""

    host: str | None
    """None when only the port is known, as in transparent mode."""
    port: int


@dataclass(frozen=True, slots=True)
class Tunnel:
    """A CONNECT. Nothing leaves by it: what comes through is judged on its own."""

    host: str
    port: int
    waits_for_challenge: bool = False


@dataclass(frozen=True, slots=True)
class Lookup:
    """A DNS query. It is answered locally, and never forwarded."""

    name: str


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    arguments: Mapping[str, Any]
    kind: Literal["tool", "prompt", "resource", "host_tool"] = "tool"


type Action = Request | Mail | Stream | Tunnel | Lookup | Call


type Use = tuple[str, str]
"""A way of reaching a target (by a message, by one route, or as the request's own URL), and that target."""


@dataclass(frozen=True, slots=True)
class CallBounds:
    """What an open call lets its server do."""

    id: str
    effect: Effect
    cleared: Literal["ungated", "approved"] | None = None
    """Why the gate doesn't hold the call itself, if it doesn't."""
    named: Mapping[str, int] | None = None
    """Each target that the arguments named, and how often. None if its tool has no `targets`."""
    origins: frozenset[str] = frozenset()
    """Those of its URL targets, and of the redirects that it was given."""
    redirects: Mapping[str, int] = field(default_factory=dict)
    """The URLs to which it was redirected and which its pass through the gate covers, and how often."""
    spent: Mapping[Use, int] = field(default_factory=dict)
    supporting: tuple[Supporting, ...] = ()
    redirected_methods: frozenset[tuple[str, str]] = frozenset()
    """For each of `redirects`, the method of the request that was sent there."""
    reads_authors: bool = False
    """Its result will be read for a stranger's text."""


@immutable
class Context:
    server: str | None
    sessions: Candidates
    now: float
    calls: tuple[CallBounds, ...] | None = None
    """The calls open at the server, or None if the gateway doesn't front it."""
    bad_token: bool = False
    remembered: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """What all the sessions remember. It is filled in only for an action that a closed gate has to read."""
    uses: Mapping[str, int] = field(default_factory=dict)
    """How often they have got through the gate by each of those names."""
    approved: bool = False
    """A person has approved this very action."""
    starting: bool = False
    """It comes from a process that the gateway started, and has given no call yet."""
    grants: tuple[Grant, ...] = ()
    """Those that a person has given to its session."""
    prompted: bool = False
    """The agent's host will run it only if its user agrees."""
