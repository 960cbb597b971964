"""Which past decisions other rules would flip."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from session_tagging import Candidates, Label, Session, Source
from sluicegate.policy.decide import Decision
from sluicegate.policy.grants.records import GRANTS, Grant, grants_in
from sluicegate.policy.policy import Policy
from sluicegate.reasons import Reason
from sluicegate.review.rejudge import CannotJudge, rejudge
from sluicegate.store import LogReader
from sluicegate.store.records import Entry, LogFilter, Verdict

# Refusals that follow from the rules and from what the log holds. The rest turned on a payload, a token or a fault.
_REPLAYABLE = frozenset(
    {
        *(Reason.UNKNOWN_SERVER, Reason.NO_SESSION, Reason.OUTSIDE_PROFILE),
        *(Reason.DESTINATION_NOT_ALLOWED, Reason.ROUTE_NOT_ALLOWED, Reason.TOOL_NOT_ALLOWED),
        *(Reason.RECIPIENT_NOT_ALLOWED, Reason.BCC_NOT_ALLOWED, Reason.ARGUMENT_NOT_ALLOWED),
        *(Reason.HIDDEN_RECIPIENTS, Reason.COPY_ELSEWHERE, Reason.UNKNOWN_FIELD),
        *(Reason.SESSION_TAINTED, Reason.APPROVAL_REQUIRED),
    }
)


@dataclass
class Group:
    count: int
    latest: str
    """The id of one decision, for `explain`."""


@dataclass
class Replay:
    same: int = 0
    flips: dict[tuple[str | None, str, str, str], Group] = field(default_factory=dict)
    """By server, action, old outcome and new outcome."""
    unjudged: dict[tuple[str | None, str, str], Group] = field(default_factory=dict)
    """By server, action and cause."""

    def as_json(self) -> dict[str, Any]:
        def rows(groups: Mapping[Any, Group], *names: str) -> list[dict[str, Any]]:
            return [dict(zip(names, key, strict=True)) | asdict(group) for key, group in groups.items()]

        flips = rows(self.flips, "server", "action", "was", "would_be")
        return {"same": self.same, "flips": flips, "unjudged": rows(self.unjudged, "server", "action", "why")}


async def replay(policy: Policy, store: LogReader, since: float | None) -> Replay:
    result, labels = Replay(), _Labels(store)
    uses: Counter[str] = Counter()
    async for _, entry in store.walk(LogFilter(since=since)):
        if entry.verdict is Verdict.NOTE:
            continue
        try:
            decision = await _rejudge(policy, labels, entry, await _grant_used(store, entry, uses))
        except CannotJudge as cause:
            _count(result.unjudged, (entry.server, entry.action, str(cause)), entry)
            continue
        old = _outcome(entry.verdict, entry.reason)
        new = _outcome(decision.verdict, decision.findings[0].reason if decision.findings else None)
        if old == new:
            result.same += 1
        else:
            _count(result.flips, (entry.server, entry.action, old, new), entry)
    return result


async def _grant_used(store: LogReader, entry: Entry, uses: Counter[str]) -> Grant | None:
    """As it stood before this use, counting the uses that are replayed."""
    if entry.grant is None or entry.gate != "granted":
        return None
    uses[entry.grant] += 1
    grants = grants_in(await store.document(GRANTS, entry.sessions[0]))
    grant = next((each for each in grants if each.id == entry.grant), None)
    return grant and replace(grant, used=min(uses[grant.id], grant.scope.uses) - 1, revoked_by=None)


async def _rejudge(policy: Policy, labels: "_Labels", entry: Entry, grant: Grant | None) -> Decision:
    if other := next((finding.reason for finding in entry.findings if finding.reason not in _REPLAYABLE), None):
        raise CannotJudge(f"it was refused as {other}, which turns on more than the log holds")
    server = entry.server or (policy.server_at(entry.client) if entry.client else None)
    decision = rejudge(policy, entry, server, await labels.before(entry), grant)
    labels.after(entry, decision, passes=not decision.findings or policy.observes(server))
    return decision


def _outcome(verdict: str, reason: str | None) -> str:
    return f"deny ({reason})" if verdict == Verdict.DENY else str(verdict)


def _count[K](groups: dict[K, Group], key: K, entry: Entry) -> None:
    groups[key] = Group(groups[key].count + 1 if key in groups else 1, entry.id)


class _Labels:
    """Each session's labels as the other rules would have raised them, since a changed label flips later decisions."""

    def __init__(self, store: LogReader) -> None:
        self._store = store
        self._sessions: dict[str, Session] = {}

    async def before(self, entry: Entry) -> Candidates:
        for session_id in entry.sessions:
            if session_id not in self._sessions and (session := await self._store.session(session_id)):
                self._sessions[session_id] = replace(session, ended=None)
        known = (self._sessions[each] for each in entry.sessions if each in self._sessions)
        return Candidates.of(
            replace(session, sources=tuple(source for source in session.sources if source.at <= entry.at))
            for session in known
        )

    def after(self, entry: Entry, decision: Decision, *, passes: bool) -> None:
        """Puts the labels that it would cause now in place of those that it caused then. A scanner's stay."""
        carries = passes and entry.kind not in ("dns", "connect")
        labels = [label for label in decision.labels if not (decision.authors and label is Label.TAINTED)]
        caused = [Source(label, entry.action, entry.at, entry.id, entry.call) for label in labels] * carries
        for session_id in entry.sessions:
            if session := self._sessions.get(session_id):
                kept = [
                    each
                    for each in session.sources
                    if each.decision != entry.id or not _is_replaced(each, entry, decision)
                ]
                earlier = replace(session, sources=tuple(each for each in kept if each.at <= entry.at))
                self._sessions[session_id] = replace(session, sources=(*kept, *filter(earlier.lacks, caused)))


def _is_replaced(source: Source, entry: Entry, decision: Decision) -> bool:
    """Whether the action's own labels caused it. A source's text is cut shorter than an entry's."""
    if decision.authors and source.label is Label.TAINTED:
        return False  # Who wrote the result isn't logged, so it taints if it did then.
    return source.what.startswith(entry.action) or entry.action.startswith(source.what)
