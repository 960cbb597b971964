"""What the store keeps, beside sessions."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

from secrets_broker.immutable import immutable
from session_tagging import Label
from sluicegate.actors import Actor, Proof
from sluicegate.reasons import Finding


class Verdict(StrEnum):
    ALLOW = "allow"
    STRIP = "strip"
    """Allowed, less its blind recipients."""
    ASK = "ask"
    DENY = "deny"
    NOTE = "note"
    """Not a decision but an event that belongs in the record: an approval, a reload, a scanner hit."""


@immutable
class Entry:
    """One row of the decision log. It holds targets and digests, and no token. See `details` for the rest."""

    id: str
    at: float
    kind: str
    """http, connect, dns, tcp, smtp, tool, host_tool or event."""
    verdict: Verdict
    action: str
    """`POST https://api.postmarkapp.com/email`, `smtp.corp.example:587`, a tool's name, or what happened."""
    server: str | None = None
    client: str | None = None
    """The address that it came from."""
    sessions: tuple[str, ...] = ()
    destination: str | None = None
    observed: bool = False
    """The verdict was only recorded, and the action passed as it was."""
    findings: tuple[Finding, ...] = ()
    rule: str | None = None
    """The file:line of the route or tool that matched."""
    targets: tuple[tuple[str, str, str], ...] = ()
    """Role, kind and value of each target, before any was removed."""
    removed: tuple[str, ...] = ()
    effect: str | None = None
    tainted: bool = False
    private: bool = False
    """With `tainted`, the labels that the gate saw."""
    gate: str | None = None
    """How a write or a send got past the gate: open, ungated, approved, granted, prompted or call."""
    call: str | None = None
    approval: str | None = None
    digest: str | None = None
    """SHA-256 of the payload as it came in."""
    policy: str | None = None
    """The digest of the rules in force."""
    read_as: str | None = None
    """Where the rules looked for `targets`."""
    left_out: tuple[str, ...] = ()
    """What the gate saw and the row doesn't show: query, second_reading, grouping, method, length or messages."""
    follows: str | None = None
    """The entry that had allowed this action, before it failed or was withdrawn."""
    grant: str | None = None
    approved_by: str | None = None
    """Who gave the approval or the grant by which it passed."""
    event: str | None = None
    """For a note, what happened, as a name that programs can rely on: `session_made`, `rules_reloaded`."""
    actor: str | None = None
    actor_proof: str | None = None
    """What vouches for the `actor`'s name: token or oidc. With typed, nothing does."""
    details: dict[str, Any] | None = None
    """JSON. For a note, its facts. For a decision, the masked `query` or `arguments`, where the rules keep them."""
    maybe_sent: bool = False
    """It had been allowed and broke off, so it may have been carried out. Its `deny` is only about the answer."""

    @property
    def outcome(self) -> str:
        """The verdict as people are shown it. It is "deny" only for what was stopped."""
        if self.maybe_sent:
            return "failed"
        return f"would {self.verdict}" if self.observed and self.verdict is not Verdict.ALLOW else self.verdict.value

    @property
    def by(self) -> str | None:
        """The actor as people are shown it, with its proof."""
        return self.actor and str(Actor(self.actor, proof=Proof(self.actor_proof) if self.actor_proof else None))

    @property
    def reason(self) -> str | None:
        return self.findings[0].reason.value if self.findings else None


@dataclass(frozen=True, slots=True)
class LogFilter:
    session: str | None = None
    server: str | None = None
    destination: str | None = None
    verdict: Verdict | None = None
    reason: str | None = None
    observed: bool | None = None
    since: float | None = None
    until: float | None = None
    """A row at `since` is included, and one at `until` isn't."""
    refused: bool = False
    """Only what didn't pass as it came, or wouldn't have: deny, ask and strip."""
    owner: str | None = None
    """The whole name of the owner of one of its sessions."""
    target: str | None = None
    """Part of a recipient or another target, in any letter case."""
    actor: str | None = None
    event: str | None = None
    text: str | None = None
    """Words that each stand somewhere in the row, in any letter case."""


@dataclass(frozen=True, slots=True)
class SessionFilter:
    owner: str | None = None
    server: str | None = None
    """It was made bound to that server, or the log has a row with both."""
    label: Label | None = None
    state: Literal["live", "expired", "ended"] | None = None
    text: str | None = None
    """Words that each stand in its id, owner, profile, bindings, values, labels or their causes, in any letter case."""
    made_by: str | None = None


@dataclass(frozen=True, slots=True)
class Link:
    """A row's place in the hash chain."""

    number: int
    hash: str

    def __str__(self) -> str:
        return f"{self.number}:{self.hash}"

    @classmethod
    def parse(cls, text: str) -> "Link":
        found = re.fullmatch(r"([0-9]{1,18}):([0-9a-f]{64})", text.strip("\ufeff \t\r\n").lower())
        if not found:
            raise ValueError("A head is a row number, a colon and 64 hex digits, as `sluicegate log head` prints it.")
        return cls(int(found[1]), found[2])


@dataclass(frozen=True, slots=True)
class Verification:
    rows: int
    """How many were read."""
    pruned: int
    """How many retention has removed before them."""
    head: Link
    problems: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        counts = {"rows": self.rows, "pruned": self.pruned}
        return {"ok": not self.problems, **counts, "head": str(self.head), "problems": self.problems}


class ApprovalState(StrEnum):
    """pending -> approved -> spent, or pending -> rejected. Expiry is read from the clock, not stored."""

    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    SPENT = "spent"


type DeliveryState = Literal["delivered", "answered", "failed", "unknown", "not_retried"]


@dataclass(frozen=True, slots=True)
class Delivery:
    """What became of an approved action."""

    state: DeliveryState
    detail: str
    """A sentence of Sluicegate's own, with no text from traffic."""


@dataclass(frozen=True, slots=True)
class Approval:
    id: str
    digest: str
    """Covers the server, the sessions and the action as parsed. A retry has to give the same one."""
    sessions: tuple[str, ...]
    server: str | None
    decision: str
    action: str
    subject: dict[str, Any]
    """The whole action as JSON, for the person who decides."""
    created: float
    expires: float
    """The end of one of its sessions brings this forward."""
    state: ApprovalState = ApprovalState.PENDING
    decided_by: str | None = None
    decided_at: float | None = None
    delivery: Delivery | None = None
    """What was seen of its latest retry, if anything was."""
