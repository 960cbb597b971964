"""An action that may go: what to send, where to, and the only ways to release what comes back."""

import time
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urljoin

from secrets_broker.http import Headers, Request, is_websocket, values_of
from session_tagging import new_id
from sluicegate.enforcer.callers import Agent, Caller
from sluicegate.enforcer.charges import Charges
from sluicegate.enforcer.deliveries import after_failure, after_head, after_result, after_text
from sluicegate.enforcer.dialing import Dial
from sluicegate.enforcer.exposure import Upload
from sluicegate.enforcer.judged import Judged
from sluicegate.enforcer.labelling import Labelling
from sluicegate.enforcer.refusals import Refusal, finding_for, refuse_after
from sluicegate.enforcer.release import Release
from sluicegate.enforcer.response_heads import ResponseHead
from sluicegate.enforcer.services import Services
from sluicegate.payloads.messages import Envelope
from sluicegate.policy.actions import Action
from sluicegate.policy.decide import Decision, decide
from sluicegate.policy.github.links import with_named_pages
from sluicegate.policy.models.labels import Effect, Labelled
from sluicegate.reasons import Reason, Refused
from sluicegate.store.records import Entry, Verdict

_NOT_CARRIED_OUT = (401, 429)
_REPEAT_THERE = (307, 308)
_BROKE_OFF = (Reason.UPSTREAM_FAILED, Reason.TOO_SLOW, Reason.STORE_UNAVAILABLE, Reason.INTERNAL_ERROR)


@dataclass(frozen=True, slots=True, repr=False)
class Login:
    """For an SMTP service."""

    user: str
    password: str
    is_token: bool = False
    """The password is an OAuth access token."""


class Permit:
    """Its methods raise when they fail. Then release nothing, and pass the exception to `fail`."""

    def __init__(
        self,
        services: Services,
        judged: Judged,
        entry: Entry,
        find_dial: Callable[[], Awaitable[Dial]] | None = None,
        *,
        logged: bool = True,
    ) -> None:
        self.entry = entry
        self.edited: Request | Envelope | None = None
        """What may leave, with placeholders: safe to show."""
        self.outgoing: Request | None = None
        """The request to send. It may hold a real secret, so it goes to the upstream's socket and nowhere else."""
        self.login: Login | None = None
        self.pin: str | None = None
        """For a call, the digest of the pin that its server has to match."""
        self.output_schema: Any = None
        """For a call, the pinned schema that its result has to fit."""
        self._services = services
        self._judged = judged
        self._charges = judged.charges or Charges(services.store)
        self._find_dial = find_dial
        self._dial: Dial | None = None
        self._undelivered = False
        self._was_observed = entry.observed
        self._release: Release | None = None
        self._upload: Upload | None = None
        self._cause = entry.id if logged else None

    @property
    def rule(self) -> Labelled | None:
        """The tool, route or service that it matched. None if only observe let it pass."""
        return next((part.rule for part in self._judged.decision.plan.parts), None)

    @property
    def secret(self) -> str | None:
        """The name of the secret whose placeholder it showed."""
        return self._judged.decision.plan.secret

    @property
    def subject(self) -> tuple[Caller | Agent, Action]:
        return self._judged.who, self._judged.action

    @property
    def repeatable(self) -> bool:
        """Whether it may be sent again when it isn't known to have arrived."""
        decision = self._judged.decision
        return bool(decision.plan.parts) and decision.effect is Effect.READ_ONLY and decision.gate != "approved"

    async def dial(self) -> Dial:
        """Where to connect. This resolves the host's name, so ask only when nothing else can refuse the action."""
        assert self._find_dial is not None
        try:
            self._dial = self._dial or await self._find_dial()
        except Exception:
            self.undelivered()
            raise
        return self._dial

    async def release_http(self, head: ResponseHead, body: bytes) -> tuple[ResponseHead, bytes]:
        await self._note(head)
        return await self._releasing().http(self._with_named_pages(head), body)

    async def release_http_stream(
        self, head: ResponseHead, body: AsyncIterable[bytes]
    ) -> tuple[ResponseHead, AsyncIterator[bytes]]:
        await self._note(head)
        return await self._releasing().http_stream(self._with_named_pages(head), body)

    async def release_trailers(self, trailers: Headers) -> Headers:
        return (await self._releasing().http(ResponseHead(200, "", trailers), b""))[0].headers

    async def release_json(self, message: dict[str, Any]) -> dict[str, Any]:
        return await self._releasing().json(message)

    async def release_text(self, text: bytes) -> bytes:
        if self._charges.awaits_delivery:
            await self._charges.note_delivery(after_text(self.entry.kind))
        return await self._releasing().text(text)

    async def answered(self, result: dict[str, Any] | None) -> None:
        """A call's server has given this result, or with None an error. It still has to be released."""
        await self._charges.note_delivery(after_result(result))

    async def cleared(self, piece: bytes, *, last: bool) -> bytes:
        """For a request whose body streams: what may leave, now that this piece has come."""
        judged = self._judged
        if self._upload is None:
            assert isinstance(judged.action, Request)
            if judged.policy.observes(self.entry.server):
                return piece
            self._upload = Upload(self._services.credentials.scrubber, judged.action)
        return await self._upload.cleared(piece, last=last)

    def undelivered(self) -> None:
        """The upstream surely didn't act on it, so `fail` gives back all that it used up."""
        self._undelivered = True
        self._charges.give_back_targets()

    async def recheck(self) -> Refusal | None:
        """For a connection or an upload that is still open: the refusal that it would get now. It never raises."""
        services, judged, policy = self._services, self._judged, self._services.rules.policy
        try:
            now = await services.callers.attribute(policy, judged.who)
            approved = judged.decision.gate == "approved" and now.context.sessions.ids == self.entry.sessions
            # Leave out this action's own use of the call's targets, or it would look like its own duplicate.
            calls = tuple(map(self._charges.bounds_apart, now.calls))
            context = replace(now.context, approved=approved, calls=calls or now.context.calls)
            context = replace(context, remembered=judged.context.remembered) if judged.context else context
            decision = decide(policy, context, judged.action)
        except Exception as error:
            return await self.fail(error)
        if decision.findings and not policy.observes(now.context.server):
            sessions = now.context.sessions.ids
            entry = replace(
                self.entry, sessions=sessions, tainted=decision.tainted, private=decision.private, follows=self._cause
            )
            return await refuse_after(services.journal, entry, decision.findings, None)
        judged.policy, judged.decision = policy, decision
        judged.call = next((call for call in now.calls if decision.call and call.id == decision.call.id), None)
        judged.alone = len(now.calls) == 1
        # Between calls, a connection's bytes would only have waited.
        if decision.findings and all(each.reason is not Reason.NO_OPEN_CALL for each in decision.findings):
            await self._observe(decision, now.context.sessions.ids)
        return None

    async def _observe(self, decision: Decision, sessions: tuple[str, ...]) -> None:
        """Records, once, that it would have been broken off."""
        if not self._was_observed:
            self._was_observed = True
            entry = replace(self.entry, id=new_id("d"), at=time.time(), verdict=Verdict.DENY, observed=True, gate=None)
            entry = replace(entry, sessions=sessions, tainted=decision.tainted, private=decision.private)
            await self._services.journal.record_refusal(replace(entry, findings=tuple(decision.findings)))

    async def fail(self, error: Exception) -> Refusal:
        """Logs that the action failed after it was allowed, and returns the refusal for its caller."""
        finding = finding_for(error)
        # This comes first, because the next retry may spend an approval as soon as it is given back.
        await self._charges.note_delivery(after_failure(finding, undelivered=self._undelivered))
        if self._undelivered:
            await self._charges.give_back()
        if self._release and not isinstance(error, Refused):
            finding = replace(finding, fix="It was carried out, so check before you repeat it.")
        entry = replace(self.entry, follows=self._cause, maybe_sent=self._maybe_sent(finding.reason))
        return await refuse_after(self._services.journal, entry, [finding], self._judged.decision.plan.place)

    def _maybe_sent(self, reason: Reason) -> bool:
        """False if a check stopped something on its way out. On a WebSocket, that goes on after the answer."""
        action = self._judged.action
        is_socket = isinstance(action, Request) and is_websocket(action.headers)
        has_all_left = self._release is not None and not is_socket and reason is not Reason.SECRET_EXPOSED
        return not self._undelivered and (has_all_left or reason in _BROKE_OFF)

    async def _note(self, head: ResponseHead) -> None:
        """What a response says of an approval's delivery, and whether the call may repeat a send or be redirected."""
        if self._charges.awaits_delivery:
            await self._charges.note_delivery(after_head(head))
        call, action = self._judged.call, self._judged.action
        if head.status in _NOT_CARRIED_OUT:
            self._charges.give_back_targets()
        if call and 300 <= head.status < 400 and isinstance(action, Request):
            for location in values_of(head.headers, "location"):
                with suppress(ValueError):
                    url = urljoin(action.origin + action.target, location)
                    call.redirected(self._judged.decision.plan, action.method, url)
                    if head.status in _REPEAT_THERE and _differs_by_a_slash(action, url):
                        self._charges.give_back_targets()

    def _with_named_pages(self, head: ResponseHead) -> ResponseHead:
        place, action = self._judged.decision.plan.place, self._judged.action
        if place and place.destination.preset == "github" and isinstance(action, Request):
            return replace(head, headers=with_named_pages(action, head.headers))
        return head

    def _releasing(self) -> Release:
        if self._release is None:
            place = self._judged.decision.plan.place
            credential = place.destination.credential if place and place.destination.has_secret else None
            labelling = Labelling(self._services, self._judged, self.entry, self._cause)
            self._release = Release(
                labelling.label,
                labelling.new_scan,
                self._services.credentials.scrubber,
                review=labelling.new_review(self.output_schema),
                has_secret=credential is not None,
                drop_cookies=credential is not None and not credential.takes_cookies,
            )
        return self._release


def _differs_by_a_slash(request: Request, url: str) -> bool:
    """A router answers so before any handler runs. Any other redirect may come from one that has acted."""
    path = request.path.removesuffix("/") if request.path.endswith("/") else f"{request.path}/"
    return url.partition("?")[0] == request.origin + path
