"""A refusal, as the caller is told of it."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from secrets_broker.http import Headers, Request, Response
from session_tagging import new_id
from session_tagging.labels import MissingSession
from sluicegate.enforcer.journal import Journal
from sluicegate.payloads import ErrorShape, error_response
from sluicegate.policy.policy import Place
from sluicegate.reasons import Finding, Reason, Refused
from sluicegate.store import StoreError
from sluicegate.store.records import Entry, Verdict

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Refusal:
    entry: Entry
    shape: ErrorShape | None = None
    challenge: bool = False
    """Answer with a 407, so that the client shows its proxy credentials."""

    @property
    def reason(self) -> Reason:
        return self.entry.findings[0].reason

    @property
    def text(self) -> str:
        """What, why, which rule, and how to go on. It quotes no text from traffic."""
        finding = self.entry.findings[0]
        rule = f" Rule: {PurePath(finding.rule).name}." if finding.rule else ""
        approval = f" Approval: {self.entry.approval}." if self.entry.approval else ""
        what = "allowed this, but it then failed" if self.entry.maybe_sent else "refused this"
        return (
            f"Sluicegate {what} ({finding.reason}). {finding.message} {finding.fix}"
            f"{rule} Decision: {self.entry.id}.{approval}"
        )

    @property
    def headers(self) -> Headers:
        headers = ("X-Sluicegate-Reason", self.reason.value), ("X-Sluicegate-Decision", self.entry.id)
        return (*headers, ("X-Sluicegate-Approval", self.entry.approval)) if self.entry.approval else headers

    def response(self, request: Request | None) -> Response:
        shaped = error_response(self.shape, request, self.reason, self.text)
        headers = [*shaped.headers, *self.headers]
        if self.challenge:
            headers.append(("Proxy-Authenticate", 'Basic realm="Sluicegate"'))
            return Response(407, tuple(headers), shaped.body)
        # Clients take a 403 for a bad key, and wouldn't try again.
        is_outage = self.reason is Reason.UPSTREAM_FAILED and shaped.status == 403
        return Response(502 if is_outage else shaped.status, tuple(headers), shaped.body)


async def refuse_after(journal: Journal, earlier: Entry, findings: Sequence[Finding], place: Place | None) -> Refusal:
    """A refusal of its own, about the same action as an earlier entry."""
    entry = replace(
        earlier,
        id=new_id("d"),
        at=time.time(),
        verdict=Verdict.DENY,
        observed=False,
        findings=tuple(findings),
        gate=None,
    )
    await journal.record_refusal(entry)
    return Refusal(entry, place.destination.errors if place else None)


def finding_for(error: Exception) -> Finding:
    """Whatever goes wrong ends in a refusal that says so."""
    if isinstance(error, Refused):
        return error.finding
    if isinstance(error, StoreError | MissingSession):
        message = "Sluicegate can't use its store, so it can't judge or record anything."
        return Finding(Reason.STORE_UNAVAILABLE, message, "Try again later, and tell the operator.", detail=str(error))
    if isinstance(error, TimeoutError):
        return Finding(Reason.TOO_SLOW, "Sluicegate couldn't judge this in time.", "Try again later.")
    logger.error("An action couldn't be judged, and was refused", exc_info=error)
    fix = "Try again, and give the operator this decision's id."
    return Finding(Reason.INTERNAL_ERROR, "Sluicegate failed while it handled this.", fix, detail=type(error).__name__)
