"""Lays an action out as the mail or call that it is.

Names only decide where a field stands. Every field is shown, under its own path, whatever it is called.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from sluicegate.admin.console.batches import split
from sluicegate.admin.routes.approvals import reach
from sluicegate.preview.characters import count_unseen
from sluicegate.preview.decoding import decoded_url
from sluicegate.preview.field_names import HEAD_ORDER, folded
from sluicegate.preview.routine_headers import is_routine
from sluicegate.preview.rows import Place, Row, envelope_of, is_digest, rows_of
from sluicegate.store.records import Approval

_MANY = 10
"""Recipients past which they are grouped by domain."""
_ROLES = {"visible": "", "argument": "", "blind": "blind copy", "reply": "replies", "risk": "opt-in"}


@dataclass(frozen=True)
class Sheet:
    """One message, or one call's fields."""

    rows: list[Row]

    def at(self, place: Place) -> list[Row]:
        return [row for row in self.rows if row.place == place]

    @property
    def head(self) -> list[Row]:
        rows = [replace(row, path="") if folded(row.path) == folded(row.label) else row for row in self.at("head")]
        return sorted(rows, key=lambda row: HEAD_ORDER.index(row.label))


@dataclass(frozen=True)
class Card:
    approval: Approval
    noun: str
    line: str
    """The method and the whole URL, or the tool."""
    decoded: str
    """The URL without its percent escapes, if it has any."""
    reaches: dict[str, list[tuple[str, str]]]
    """Each target, with a word on its role. Many are grouped by domain, the rarest first."""
    sheet: Sheet
    """All of the action, or what counts for every message of a batch."""
    messages: list[Sheet]
    envelope: list[Row]
    headers: list[Row]
    varying: list[Row]
    routine: list[Row]
    unseen: int
    """How many of its characters are invisible."""
    hidden_text: bool
    """Whether it has HTML with text that its reader is unlikely to see."""
    withheld: int
    """How many of its parts are given only by size and digest, or only in part."""


def card_of(approval: Approval) -> Card:
    subject, url = approval.subject, approval.subject.get("url", "")
    fields = rows_of(subject)
    common, messages = split(fields)
    envelope = envelope_of(subject)
    headers, varying = (_headers(subject.get(name, ()), url) for name in ("headers", "varying"))
    rows = [*common, *(row for message in messages for row in message), *envelope, *headers, *varying]
    line = f"{approval.action.partition(' ')[0]} {url}" if url else approval.action
    decoded = decoded_url(url)
    whole = {digest for digest, file in subject.get("files", {}).items() if file["whole"]}
    return Card(
        approval,
        noun_of(subject),
        line,
        decoded,
        _by_domain([(value, _ROLES.get(role, role)) for role, value in reach(approval)]),
        Sheet(common),
        [Sheet(message) for message in messages],
        envelope,
        [row for row in headers if row.place != "routine"],
        [row for row in varying if row.place != "routine"],
        [row for row in rows if row.place == "routine"],
        unseen=count_unseen(decoded or line) + sum(row.unseen for row in rows if row.place != "encoded"),
        hidden_text=any(hidden for row in rows if row.html for _, hidden in row.html.passages),
        withheld=sum(is_digest(row) and row.text not in whole for row in fields) if "body" in subject else 0,
    )


def noun_of(subject: dict[str, Any]) -> str:
    if "arguments" in subject:
        return "Tool call"
    kinds = {kind for role, kind, _ in subject["targets"] if role in ("visible", "blind")}
    if subject["kind"] == "smtp" or "mail" in kinds:
        return "Mail"
    return "Message" if kinds else "Request" if subject["kind"] == "http" else "Connection"


def _headers(pairs: list[list[str]], url: str) -> list[Row]:
    """A header that stands twice isn't routine, since a row of them could spell something."""
    counts, parts = Counter(name for name, _ in pairs), urlsplit(url)
    hosts = (parts.netloc, f"{parts.netloc}:{443 if parts.scheme == 'https' else 80}")

    def place(name: str, value: str) -> Place:
        routine = value in hosts if name == "host" else is_routine(name, value)
        return "routine" if routine and counts[name] == 1 else "other"

    return [Row(name, value, place=place(name, value)) for name, value in pairs]


def _by_domain(targets: list[tuple[str, str]]) -> dict[str, list[tuple[str, str]]]:
    groups: dict[str, list[tuple[str, str]]] = {}
    for target in targets:
        _, at, domain = target[0].rpartition("@")
        groups.setdefault(domain if at and len(targets) > _MANY else "", []).append(target)
    return dict(sorted(groups.items(), key=lambda group: len(group[1])))
