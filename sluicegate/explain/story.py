"""One decision, with all that is needed to understand it."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from session_tagging import Label, Source
from sluicegate.actors import Actor
from sluicegate.explain.remedies import Step, remedies, removal_remedies
from sluicegate.store.base import LogReader
from sluicegate.store.records import Approval, Entry, LogFilter, Verdict

_FAILS_WITHIN_SECONDS = 3600

type Cause = tuple[str, Source]
"""A session's id, and why it has a label."""


@dataclass(frozen=True, slots=True)
class Story:
    entry: Entry
    causes: tuple[Cause, ...]
    """What had labelled its sessions by then."""
    caused: tuple[Cause, ...]
    """The labels that its own result gave."""
    approval: Approval | None
    ways: tuple[tuple[str, list[Step]], ...]
    """For each failed check's reason, the ways past it. All the checks have to be passed."""
    failure: Entry | None
    """The later entry that says why it wasn't carried through, though it was allowed."""
    owners: tuple[str, ...]
    """Of its sessions."""

    def as_json(self) -> dict[str, Any]:
        approval = self.approval
        return {
            "decision": entry_json(self.entry),
            "owners": self.owners,
            "causes": [{"session": session} | asdict(source) for session, source in self.causes],
            "caused": [{"session": session} | asdict(source) for session, source in self.caused],
            "approval": approval and _approval_json(approval),
            "failure": self.failure and entry_json(self.failure),
            "ways": [{"reason": reason} | asdict(step) for reason, steps in self.ways for step in steps],
        }


def _approval_json(approval: Approval) -> dict[str, Any]:
    fields = {name: getattr(approval, name) for name in ("id", "state", "expires", "decided_at")}
    return fields | {"decided_by": (by := approval.decided_by) and Actor.parse(by).name, "actor": by}


def entry_json(entry: Entry, number: int | None = None) -> dict[str, Any]:
    """A log row as commands and the admin API give it."""
    data: dict[str, Any] = {} if number is None else {"n": number}
    data |= {field.name: getattr(entry, field.name) for field in fields(Entry)}
    return data | {
        "outcome": entry.outcome,
        "reason": entry.reason,
        "findings": [asdict(finding) for finding in entry.findings],
        "targets": [{"role": role, "kind": kind, "value": value} for role, kind, value in entry.targets],
    }


async def tell(store: LogReader, decision: str, now: float) -> Story | None:
    entry = await store.entry(decision)
    if entry is None:
        return None
    sessions = [await store.session(session_id) for session_id in entry.sessions]
    sources = [(session.id, source) for session in sessions if session for source in session.sources]
    sources.sort(key=lambda cause: cause[1].at)
    approval = await store.approval(entry.approval) if entry.approval else None
    causes = tuple(_earlier([cause for cause in sources if cause[1].decision != entry.id], entry))
    reads = [await store.entry(each.decision) for _, each in causes if each.label is Label.TAINTED and each.decision]
    ways = [(each.reason.value, remedies(entry, each, approval, now, filter(None, reads))) for each in entry.findings]
    if removal := removal_remedies(entry):
        ways.append((entry.verdict.value, removal))
    return Story(
        entry,
        causes=causes,
        caused=tuple(cause for cause in sources if cause[1].decision == entry.id),
        approval=approval,
        ways=tuple(ways),
        failure=await _failure(store, entry),
        owners=tuple(dict.fromkeys(session.owner for session in sessions if session and session.owner)),
    )


async def _failure(store: LogReader, entry: Entry) -> Entry | None:
    if entry.verdict in (Verdict.DENY, Verdict.ASK, Verdict.NOTE) and not entry.observed:
        return None
    soon = LogFilter(server=entry.server, verdict=Verdict.DENY, since=entry.at, until=entry.at + _FAILS_WITHIN_SECONDS)
    async for _, later in store.walk(soon):
        if later.follows == entry.id:
            return later
    return None


def _earlier(causes: list[Cause], entry: Entry) -> list[Cause]:
    """Replicas' clocks differ, so a label that the gate saw always gets its first source, whatever the time on it."""
    seen = {"tainted": entry.tainted, "private": entry.private}
    firsts = {cause[1].label: cause for cause in reversed(causes) if seen[cause[1].label]}
    return [cause for cause in causes if cause[1].at <= entry.at or cause in firsts.values()]
