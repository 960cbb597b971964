"""The words in which a decision is told, by `explain` and in the console alike."""

from dataclasses import dataclass
from typing import Literal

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


def headline(entry: Entry, when: str | None = None) -> str:
    """`when` takes the place of its time in UTC."""
    what, when = _OUTCOMES[entry.verdict], when or timestamp(entry.at)
    if entry.observed and entry.verdict is not Verdict.ALLOW:
        return f"{entry.id} passed as it was at {when}, in observe mode. It would have been {what}."
    return f"{entry.id} was {what} at {when}."


def is_at_fault(entry: Entry, role: str, target: str) -> bool:
    """Whether a failed check lists this target. Blind recipients aren't held to the allowlist."""
    return any(
        f", {target}, " in f", {finding.detail}, "
        for finding in entry.findings
        if finding.detail and (role == "blind") == (finding.reason is Reason.BCC_NOT_ALLOWED)
    )


def facts(story: Story) -> list[Fact]:
    entry, approval, failure = story.entry, story.approval, story.failure
    labels = " and ".join(["tainted"] * entry.tainted + ["private"] * entry.private)
    decided = f", decided by {approval.decided_by}" if approval and approval.decided_by else ""
    found = [
        Fact("Event" if entry.verdict is Verdict.NOTE else "Action", entry.action),
        *(
            Fact(_ROLES.get(role, role), value, at_fault=is_at_fault(entry, role, value))
            for role, _, value in entry.targets
        ),
        Fact("Server", entry.server),
        Fact("From", entry.client),
        Fact("Destination", entry.destination),
        Fact("Effect", entry.effect),
        Fact("Rule", entry.rule),
        Fact("Session", f"({labels})" if labels and entry.sessions else None, entry.sessions, "sessions"),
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
