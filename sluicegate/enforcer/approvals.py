"""Actions that wait for a person."""

import asyncio
import hashlib
import json
import time
from typing import Any

from secrets_broker.scrubbing import Scrubber
from session_tagging import new_id
from session_tagging.tokens import without_tokens
from sluicegate.enforcer.approval_subject import identity_of
from sluicegate.enforcer.journal import Journal
from sluicegate.errors import OperatorError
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
            shown, expires = await asyncio.to_thread(self._masked, subject), now + rules.expires
            new = Approval(
                new_id("a"), digest, sessions, context.server, decision, shown["action"], shown, now, expires
            )
            return await self._store.add_approval(new)

    async def known(self, context: Context, subject: dict[str, Any]) -> Approval | None:
        """As `standing`, but nobody is asked."""
        return await self._store.approval_by_digest(await asyncio.to_thread(_digest, context, subject), context.now)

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

    async def decide(self, approval_id: str, *, approve: bool, by: str) -> Approval:
        """Raises KeyError for an unknown id, and OperatorError if it is no longer open."""
        state = ApprovalState.APPROVED if approve else ApprovalState.REJECTED
        changed = await self._store.decide_approval(approval_id, state, by, time.time())
        approval = await self._store.approval(approval_id)
        if approval is None:
            raise KeyError(approval_id)
        if not changed:
            if approval.state is ApprovalState.PENDING:
                raise OperatorError(f"{approval_id} has expired; have the agent try again if it is still wanted")
            was = "rejected" if approval.state is ApprovalState.REJECTED else "approved"
            raise OperatorError(f"{approval_id} was already {was} by {approval.decided_by}, and that can't be changed")
        text = f"{state} by {by}: {approval.action}"
        await self._journal.note(text, sessions=approval.sessions, server=approval.server, approval=approval.id)
        return approval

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
    if len(json.dumps(subject, ensure_ascii=False)) > MAX_SUBJECT:
        message = "The gate is closed, and this action has more than 2 MB of text for a person to approve."
        raise Refused(Reason.TOO_LARGE, message, "Send less, or do it in a new conversation.")
    text = json.dumps([context.server, context.sessions.ids, identity_of(subject)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()
