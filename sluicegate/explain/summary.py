"""What was refused or edited, or would have been, in groups."""

from dataclasses import dataclass, field, replace

from sluicegate.store.base import LogReader
from sluicegate.store.records import LogFilter, Verdict

MAX_GROUPS = 5000
"""Past this, further actions share a group, so a server that makes up names can't use up memory."""
MAX_DETAILS = 5
OTHERS = "(other actions)"


@dataclass(slots=True)
class Group:
    verdict: Verdict
    observed: bool
    outcome: str
    reasons: tuple[str, ...]
    server: str | None
    destination: str | None
    action: str
    count: int = 0
    first: float = 0
    last: float = 0
    decision: str = ""
    """The latest, for `explain`."""
    details: list[str] = field(default_factory=list)
    """The first few of the recipients or fields at fault."""


async def summarize(store: LogReader, where: LogFilter) -> list[Group]:
    """The largest group first."""
    groups: dict[object, Group] = {}
    async for _, entry in store.walk(replace(where, refused=True)):
        reasons = tuple(dict.fromkeys(finding.reason.value for finding in entry.findings))
        kind = (entry.verdict, entry.observed, entry.outcome, reasons, entry.server, entry.destination)
        action = entry.action if len(groups) < MAX_GROUPS or (kind, entry.action) in groups else OTHERS
        if (group := groups.get((kind, action))) is None:
            group = groups[kind, action] = Group(*kind, action, first=entry.at)
        group.count += 1
        group.last, group.decision = entry.at, entry.id
        if len(group.details) < MAX_DETAILS:
            details = [*(finding.detail for finding in entry.findings if finding.detail), *entry.removed]
            group.details = list(dict.fromkeys([*group.details, *details]))[:MAX_DETAILS]
    return sorted(groups.values(), key=lambda group: (-group.count, -group.last))
