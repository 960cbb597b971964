"""The words in which a decision is told, by `explain` and in the console alike."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from sluicegate.display import timestamp
from sluicegate.explain.story import Story
from sluicegate.reasons import Reason
from sluicegate.store.records import Entry, Verdict

HEADINGS = {
    "facts": "What happened",
    "findings": "Checks that failed",
    "causes": "What had labelled the session",
    "caused": "What its result did to the session",
    "ways": "Ways forward, narrowest first",
}
_OUTCOMES = {
    Verdict.ALLOW: "allowed",
    Verdict.STRIP: "sent without its blind recipients",
    Verdict.ASK: "held for a person to approve",
    Verdict.DENY: "refused",
    Verdict.NOTE: "noted",
}
_GATES = {
    "open": "open",
    "ungated": "closed, but every target is ungated or was remembered",
    "approved": "closed, but a person approved this action",
    "granted": "closed, but a person had granted calls like this one",
    "prompted": "closed, so the host was told to run it only if its user agreed",
    "call": "closed, but its tool call had passed for the same targets",
    "start": "not met, since its route is at_start and its process had had no call",
}
_ROLES = {"visible": "To", "blind": "Blind copy", "reply": "Replies to", "argument": "Target", "risk": "Also has"}


@dataclass(frozen=True, slots=True)
class Fact:
    name: str
    text: str | None
    ids: tuple[str, ...] = ()
    """The records that it names. They stand before the text."""
    among: Literal["sessions", "approvals", "decisions"] | None = None
    """Which kind of record those are."""
    at_fault: bool = False

    @property
    def value(self) -> str:
        return " ".join(filter(None, (", ".join(self.ids), self.text)))


def headline(entry: Entry) -> str:
    return timestamp(entry.at).join(around_the_time(entry))


def around_the_time(entry: Entry) -> tuple[str, str]:
    """The headline's words before and after its time, which a page gives in the reader's own zone."""
    what = _OUTCOMES[entry.verdict]
    if entry.maybe_sent:
        return f"{entry.id} failed at ", ", after it had been allowed. It may have been carried out."
    if entry.observed and entry.verdict is not Verdict.ALLOW:
        return f"{entry.id} passed as it was at ", f", in observe mode. It would have been {what}."
    return f"{entry.id} was {what} at ", "."


def at_fault(entry: Entry) -> set[tuple[str, str, str]]:
    """The targets that a failed check lists. Blind recipients have a check of their own, and meet no other."""
    listed = {
        (finding.reason is Reason.BCC_NOT_ALLOWED, value)
        for finding in entry.findings
        if finding.detail
        for value in (finding.detail, *finding.detail.split(", "))
    }
    return {(role, kind, value) for role, kind, value in entry.targets if (role == "blind", value) in listed}


def facts(story: Story) -> list[Fact]:
    entry, approval, failure = story.entry, story.approval, story.failure
    labels = " and ".join(["tainted"] * entry.tainted + ["private"] * entry.private)
    decided = f", decided by {approval.decided_by}" if approval and approval.decided_by else ""
    faulty = at_fault(entry)
    found = [
        Fact("Event" if entry.verdict is Verdict.NOTE else "Action", entry.action),
        Fact("By", entry.by),
        *(Fact(_ROLES.get(each[0], each[0]), each[2], at_fault=each in faulty) for each in entry.targets),
        *_details(entry),
        Fact("Server", entry.server),
        Fact("From", entry.client),
        Fact("Destination", entry.destination),
        Fact("Effect", entry.effect),
        Fact("Rule", entry.rule),
        Fact("Session", f"({labels})" if labels and entry.sessions else None, entry.sessions, "sessions"),
        Fact("Owner", ", ".join(story.owners)),
        Fact("Tool call", entry.call),
        Fact("Gate", entry.gate and _GATES.get(entry.gate, entry.gate)),
        Fact("Approval", f"({approval.state}{decided})" if approval else None, _given(entry.approval), "approvals"),
        Fact("Grant", entry.grant and f"{entry.grant}, given by {entry.approved_by}"),
        Fact("Rules", entry.policy),
        Fact("Allowed as", None, _given(entry.follows), "decisions"),
    ]
    if failure:
        found.append(
            Fact("Then failed", f"({failure.reason}): {failure.findings[0].message}", (failure.id,), "decisions")
        )
    return [fact for fact in found if fact.value]


def _given(record: str | None) -> tuple[str, ...]:
    return (record,) if record else ()


def _details(entry: Entry) -> Iterator[Fact]:
    """An event's own facts, or the query or arguments that the rules keep."""
    for name, value in (entry.details or {}).items():
        if name == "owner" or not value:  # The owner is told with the session.
            continue
        for each in value if isinstance(value, list) else [value]:
            yield Fact(name.replace("_", " ").capitalize(), _in_words(each))


def _in_words(value: Any) -> str | None:
    match value:
        case {"kind": kind, "where": where, "subject": subject, "text": text}:
            return f"{kind}: {where}: {subject} {text}"
        case str() | None:
            return value
    return json.dumps(value, ensure_ascii=False)
