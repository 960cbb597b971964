"""Actions that wait for a person."""

import asyncio
import hashlib
import json
import math
import time
from dataclasses import replace
from typing import Any, Literal

from secrets_broker.scrubbing import Scrubber
from session_tagging import new_id
from session_tagging.tokens import without_tokens
from sluicegate.actors import Actor, typed
from sluicegate.enforcer.approval_subject import file_texts, identity_of
from sluicegate.enforcer.journal import Journal
from sluicegate.errors import OperatorError
from sluicegate.payloads.large_json import has_at_most
from sluicegate.policy.actions import Context
from sluicegate.policy.models.approvals import ApprovalRules
from sluicegate.reasons import Reason, Refused
from sluicegate.store import Store
from sluicegate.store.records import Approval, ApprovalState

MAX_SUBJECT = 2 * 1024 * 1024
"""Characters of text that a person can be asked to approve. An attachment counts as its name and digest."""
_POLL_SECONDS = 0.1


class Approvals:
    def __init__(self, store: Store, journal: Journal, scrubber: Scrubber) -> None:
        self._store = store
        self._journal = journal
        self._scrubber = scrubber
        self._adding = asyncio.Lock()

    async def standing(
        self, rules: ApprovalRules, context: Context, subject: dict[str, Any], decision: str
    ) -> Approval:
        """The approval that covers this very action, which is asked for if there is none yet."""
        sessions, now = context.sessions.ids, context.now
        digest = await asyncio.to_thread(_digest, context, subject)
        # One at a time, or several actions that arrive together could exceed max_pending.
        async with self._adding:
            if known := await self._store.approval_by_digest(digest, now):
                return known
            for session in sessions:
                await self._require_room(rules, session, now)
            shown = await asyncio.to_thread(self._to_keep, subject)
            last = max((session.expires for session in context.sessions.sessions), default=math.inf)
            expires = min(now + rules.expires, last)
            new = Approval(
                new_id("a"), digest, sessions, context.server, decision, shown["action"], shown, now, expires
            )
            return await self._store.add_approval(new)

    async def known(self, context: Context, subject: dict[str, Any]) -> Approval | None:
        """As `standing`, but nobody is asked."""
        return await self._store.approval_by_digest(await asyncio.to_thread(_digest, context, subject), context.now)

    def _to_keep(self, subject: dict[str, Any]) -> Any:
        files = file_texts(subject, self._masked)
        return self._masked(subject) | ({"files": files} if files else {})

    def _masked(self, value: Any) -> Any:
        """An agent may have found a real secret and put it in the action. It mustn't reach the store."""
        if isinstance(value, dict):
            masked: dict[str, Any] = {}
            for key, item in value.items():
                name = self._masked(key)
                while name != key and (name in value or name in masked):
                    name += "*"
                masked[name] = self._masked(item)
            return masked
        if isinstance(value, list | tuple):
            return [self._masked(item) for item in value]
        return without_tokens(self._scrubber.text(value)) if isinstance(value, str) else value

    async def _require_room(self, rules: ApprovalRules, session: str, now: float) -> None:
        limit = rules.max_pending
        pending = await self._store.approvals(limit=limit, state=ApprovalState.PENDING, session=session, live_at=now)
        if len(pending) >= limit:
            message = f"The gate is closed, and {limit} of this session's actions already wait for a person."
            raise Refused(
                Reason.SESSION_TAINTED,
                message,
                "Wait until they are decided, or ask the operator to raise approvals.max_pending.",
                rules.origin or None,
            )

    async def decide(self, approval_id: str, *, approve: bool, by: Actor | str) -> Approval:
        """Raises KeyError for an unknown id, and OperatorError if it is no longer open. A bare name counts as typed."""
        by = typed(by) if isinstance(by, str) else by
        state = ApprovalState.APPROVED if approve else ApprovalState.REJECTED
        approval = await self._store.approval(approval_id)
        if approval is None:
            raise KeyError(approval_id)
        now = time.time()
        # Ending a session expires its approvals, but not one that was being asked for at that moment.
        is_open = not (approve and await self.session_end(approval))
        if not (is_open and await self._store.decide_approval(approval_id, state, str(by), now)):
            raise OperatorError(await self.why_closed(approval))
        approval = replace(approval, state=state, decided_by=str(by), decided_at=now)
        text = f"{state} by {by}: {approval.action}"
        await self._journal.note(
            text,
            sessions=approval.sessions,
            server=approval.server,
            approval=approval.id,
            actor=by,
            event=f"approval_{state}",
        )
        return approval

    async def close(self, approval: Approval, grant_id: str) -> bool:
        """A waiting call now passes by a grant, and nobody should decide what has run. False unless it waits."""
        try:
            await self.decide(approval.id, approve=True, by=Actor(f"the grant {grant_id}"))
        except (OperatorError, KeyError):
            return False
        return await self._store.spend_approval(approval.id, time.time())

    async def why_closed(self, approval: Approval) -> str:
        """For one that can't be decided."""
        approval = next(iter(await self._store.refreshed([approval])), approval)
        if approval.state is not ApprovalState.PENDING:
            was = "rejected" if approval.state is ApprovalState.REJECTED else "approved"
            return f"{approval.id} was already {was} by {approval.decided_by}, and that can't be changed"
        if end := await self.session_end(approval):
            return f"{approval.id} can't be decided, because its session has {end} and nobody can repeat the action"
        return f"{approval.id} has expired; have the agent try again if it is still wanted"

    async def session_end(self, approval: Approval) -> Literal["ended", "expired"] | None:
        """None while a retry can still come. That takes the same sessions, and one of them has to be live."""
        now, sessions = time.time(), [await self._store.session(each) for each in approval.sessions]
        states = {session.state(now) if session else "ended" for session in sessions}
        return "ended" if "ended" in states else "expired" if states == {"expired"} else None

    async def wait(self, approval_id: str, seconds: float) -> bool:
        """Whether it was decided in time. It asks the store, since another replica may take the decision."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            await asyncio.sleep(_POLL_SECONDS)
            approval = await self._store.approval(approval_id)
            if approval is None or approval.state is not ApprovalState.PENDING:
                return True
        return False


def _digest(context: Context, subject: dict[str, Any]) -> str:
    # A value takes three characters at least, so far too much is refused without being written out.
    may_fit = has_at_most(subject, MAX_SUBJECT // 3 + 1, MAX_SUBJECT)
    if not may_fit or len(json.dumps(subject, ensure_ascii=False)) > MAX_SUBJECT:
        message = "The gate is closed, and this action has more than 2 MB of text for a person to approve."
        raise Refused(Reason.TOO_LARGE, message, "Send less, or do it in a new conversation.")
    text = json.dumps([context.server, context.sessions.ids, identity_of(subject)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()
