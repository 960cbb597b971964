"""What the store keeps, beside sessions."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sluicegate.reasons import Finding


class Verdict(StrEnum):
    ALLOW = "allow"
    STRIP = "strip"
    """Allowed, less its blind recipients."""
    ASK = "ask"
    DENY = "deny"
    NOTE = "note"
    """Not a decision but an event that belongs in the record: an approval, a reload, a scanner hit."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of the decision log. It holds targets and digests, never a body, a query value or a token."""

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
    """What the gate saw and `action` and `targets` don't show: query, second_reading, grouping, method or length."""
    follows: str | None = None
    """The entry that had allowed this action, before it failed or was withdrawn."""
    grant: str | None = None
    approved_by: str | None = None
    """Who gave the approval or the grant by which it passed."""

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
    state: ApprovalState = ApprovalState.PENDING
    decided_by: str | None = None
    decided_at: float | None = None
