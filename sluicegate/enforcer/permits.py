"""An action that may go, and step 8: what has to happen before anything comes back."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from secrets_broker.http import Headers, Request, values_of
from session_tagging import Label
from sluicegate.enforcer.callers import Agent, Caller
from sluicegate.enforcer.calls import OpenCall
from sluicegate.enforcer.dialing import Dial
from sluicegate.enforcer.refusals import Refusal, finding_for
from sluicegate.enforcer.release import Release
from sluicegate.enforcer.scanning import Scan
from sluicegate.payloads.messages import Envelope
from sluicegate.policy.actions import Action
from sluicegate.policy.decide import Decision, decide
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.policy.policy import Policy
from sluicegate.reasons import Refused
from sluicegate.store.records import Entry

if TYPE_CHECKING:
    from sluicegate.enforcer.enforcer import Enforcer

_TOO_MANY_REQUESTS = 429


@dataclass(slots=True, repr=False)
class Permit:
    """Its methods raise when they fail. Then release nothing, and pass the exception to `fail`."""

    enforcer: "Enforcer"
    policy: Policy
    who: Caller | Agent
    action: Action
    decision: Decision
    entry: Entry
    dial: Dial | None = None
    edited: Request | Envelope | None = None
    """What may leave, with placeholders: safe to show."""
    outgoing: Request | None = None
    """The request to send. It may hold a real secret, so it goes to the upstream's socket and nowhere else."""
    login: tuple[str | None, str] | None = None
    """For SMTP, the real user name and password."""
    call: OpenCall | None = None
    """The call that this opened, or that it is charged to."""
    alone: bool = True
    """No other call was open, so what comes back is seen by this call only."""
    spent: Counter[str] = field(default_factory=Counter)
    answered: bool = False

    async def label(self) -> None:
        """Labels every session that could see what comes back. Await it before the first byte is released."""
        self.answered = True
        if labels := self.decision.labels:
            # A session may have been bound, or a call opened, while the upstream was answering.
            now = await self.enforcer.callers.attribute(self.policy, self.who)
            await self._label({*self.entry.sessions, *now.context.sessions.ids}, labels, self._what())

    def scan(self) -> Callable[[bytes], Awaitable[None]] | None:
        """If what comes back is to be scanned: await this on each piece before it is released."""
        rules = self.policy.rules.scanner
        if rules is None or Label.TAINTED in self.decision.labels:
            return None

        async def taint(sessions: Sequence[str], what: str) -> None:
            await self._label(set(sessions), [Label.TAINTED], what)

        sightings = self.call.sightings if self.call and self.alone else None
        return Scan(rules, self.enforcer.store, self.enforcer.journal, self.entry, taint, sightings)

    async def respond(self, status: int, headers: Headers) -> Release:
        """For an HTTP response: labels the sessions, and returns what its headers and body have to go through."""
        await self.label()
        if status == _TOO_MANY_REQUESTS:
            self.undelivered()
        if self.call and self.call.origins and 300 <= status < 400 and isinstance(self.action, Request):
            for location in values_of(headers, "location"):
                with suppress(ValueError):
                    self.call.origins.add(parse_url(urljoin(self.action.origin, location)).origin)
        place, scan = self.decision.plan.place, self.scan()
        credential = place.destination.credential if place and place.destination.has_secret else None
        return Release(
            self.enforcer.credentials.scrubber,
            headers,
            strict=credential is not None or scan is not None,
            inspect=scan,
            drop_cookies=credential is not None and not credential.takes_cookies,
        )

    def undelivered(self) -> None:
        """The upstream surely didn't act on it, so the open call may send it again."""
        if self.call:
            self.call.unspent.update(self.spent)
        self.spent = Counter()

    async def recheck(self) -> Refusal | None:
        """For a connection or an upload that is still open: the refusal that it would get now. It never raises."""
        enforcer, policy = self.enforcer, self.enforcer.policy
        try:
            now = await enforcer.callers.attribute(policy, self.who)
            approved = self.decision.gate == "approved" and now.context.sessions.ids == self.entry.sessions
            decision = decide(policy, replace(now.context, approved=approved), self.action)
        except Exception as error:
            return await self.fail(error)
        if decision.findings and not policy.observes(now.context.server):
            entry = replace(self.entry, sessions=now.context.sessions.ids, tainted=decision.tainted)
            return await enforcer.refuse_after(replace(entry, private=decision.private), decision.findings, None)
        self.policy, self.decision = policy, decision
        self.call, self.alone = next(iter(now.calls), None), len(now.calls) == 1
        return None

    async def fail(self, error: Exception) -> Refusal:
        """Records that it couldn't be carried through after all."""
        finding = finding_for(error)
        if self.answered and not isinstance(error, Refused):
            finding = replace(finding, fix="It was carried out, so check before you repeat it.")
        return await self.enforcer.refuse_after(self.entry, [finding], self.decision.plan.place)

    def _what(self) -> str:
        return f"{self.entry.action} at {self.entry.server}" if self.entry.kind == "tool" else self.entry.action

    async def _label(self, sessions: set[str], labels: Sequence[Label], what: str) -> None:
        call = self.call.id if self.call and self.alone else None
        await self.enforcer.sessions.label(sessions, labels, what, self.entry.id, call)
