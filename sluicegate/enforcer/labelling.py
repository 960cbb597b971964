"""Step 8: which sessions get which labels for what comes back, by its rule, its authors and the scanner."""

from collections.abc import Sequence
from typing import Any

from session_tagging import Label
from sluicegate.enforcer.judged import Judged
from sluicegate.enforcer.result_review import ResultReview
from sluicegate.enforcer.scanning import Scan
from sluicegate.enforcer.services import Services
from sluicegate.policy.actions import Call
from sluicegate.policy.provenance.review import reviewer_for
from sluicegate.store.records import Entry


class Labelling:
    def __init__(self, services: Services, judged: Judged, entry: Entry, cause: str | None) -> None:
        """`cause` is the entry's id, if it is in the log."""
        self._services = services
        self._judged = judged
        self._entry = entry
        self._cause = cause
        self._is_reviewed = False

    def new_review(self, output_schema: Any) -> ResultReview | None:
        judged = self._judged
        reviewer = judged.context and reviewer_for(judged.policy, judged.context, judged.action, judged.decision)

        async def taint(sessions: set[str]) -> None:
            await self._add_labels(sessions, [Label.TAINTED], f"a stranger's text in {self._what()}")

        if not reviewer:
            return None
        self._is_reviewed = True
        own_call = judged.call if isinstance(judged.action, Call) else None
        return ResultReview(self._services, reviewer, self._sessions, taint, output_schema, own_call)

    def _sure_labels(self) -> list[Label]:
        """Those that it causes whoever wrote the result."""
        decision = self._judged.decision
        waits = self._is_reviewed and decision.authors is not None
        return [label for label in decision.labels if not (waits and label is Label.TAINTED)]

    async def label(self) -> None:
        labels = self._sure_labels()
        if self._judged.decision.left_to_call and await self._call_is_still_alone():
            labels = [label for label in labels if label is not Label.TAINTED]
        if labels:
            now = await self._services.callers.attribute(self._judged.policy, self._judged.who)
            for call in now.calls:
                call.read_untrusted |= Label.TAINTED in labels
            await self._add_labels({*self._entry.sessions, *now.context.sessions.ids}, labels, self._what())

    async def _call_is_still_alone(self) -> bool:
        """If not, what comes back now could leave in the result of another call, which no one reads for its author."""
        now = await self._services.callers.attribute(self._judged.policy, self._judged.who)
        return list(now.calls) == [self._judged.call]

    async def _sessions(self) -> set[str]:
        """All that could see what comes back, which may be more by the time that the upstream answers."""
        now = await self._services.callers.attribute(self._judged.policy, self._judged.who)
        return {*self._entry.sessions, *now.context.sessions.ids}

    def _what(self) -> str:
        return f"{self._entry.action} at {self._entry.server}" if self._entry.kind == "tool" else self._entry.action

    def new_scan(self) -> Scan | None:
        judged, rules = self._judged, self._judged.policy.rules.scanner
        if rules is None or Label.TAINTED in self._sure_labels():
            return None

        async def taint(sessions: Sequence[str], what: str) -> None:
            await self._add_labels(set(sessions), [Label.TAINTED], what)

        sightings = judged.call.sightings if judged.call and judged.alone else None
        return Scan(rules, self._services.store, self._services.journal, self._entry, taint, sightings)

    async def _add_labels(self, sessions: set[str], labels: Sequence[Label], what: str) -> None:
        call = self._judged.call if self._judged.alone else None
        await self._services.labels.add(sessions, labels, what, self._cause, call.id if call else None)
