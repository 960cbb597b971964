"""A decision, as a flow carries it: in its mark, its comment and its metadata."""

from mitmproxy import http

from sluicegate.proxy.flow_content import Masked
from sluicegate.store.records import Entry, Verdict

METADATA = "sluicegate"

_MARKS = {
    Verdict.ALLOW: ":white_check_mark:",
    Verdict.STRIP: ":scissors:",
    Verdict.ASK: ":raised_hand:",
    Verdict.DENY: ":no_entry:",
}


def annotate(shown: http.HTTPFlow, entry: Entry, masked: Masked) -> None:
    """A failure after the action was allowed doesn't take back its verdict: the action may have been carried out."""
    outcome, earlier = entry.outcome, shown.metadata.get(METADATA)
    verdict, observed = entry.verdict.value, entry.observed
    if earlier and (entry.maybe_sent or shown.response):
        outcome = f"{earlier['outcome']}, then {outcome}"
    if earlier and entry.maybe_sent:
        verdict, observed = earlier["verdict"], earlier["observed"]
    shown.marked = ":warning:" if entry.maybe_sent else ":eyes:" if observed else _MARKS[entry.verdict]
    shown.comment = " ".join(filter(None, (outcome, entry.reason, *entry.sessions, entry.call)))
    finding = entry.findings[0] if entry.findings else None
    shown.metadata[METADATA] = {
        "decision": entry.id,
        "kind": entry.kind,
        "action": masked.text(entry.action),
        "outcome": outcome,
        "verdict": verdict,
        "observed": observed,
        "maybe_sent": entry.maybe_sent,
        "reason": entry.reason,
        "message": finding.message if finding else None,
        "detail": masked.text(finding.detail) if finding and finding.detail else None,
        "fix": finding.fix if finding else None,
        "rule": (finding.rule if finding else None) or entry.rule,
        "server": entry.server and masked.text(entry.server),
        "destination": entry.destination,
        "sessions": list(entry.sessions),
        "call": entry.call,
        "approval": entry.approval,
        "targets": [[role, kind, masked.text(value)] for role, kind, value in entry.targets],
        "removed": list(map(masked.text, entry.removed)),
    }
