"""Approvals as a list shows them. A live page asks every few seconds, so each action is read only once."""

import asyncio
import hashlib
import json
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sluicegate.admin.console.cards import noun_of
from sluicegate.admin.routes.approvals import reach, state_of
from sluicegate.enforcer import Enforcer, delivery_of
from sluicegate.preview.summary import subject_line, urls_of, with_queries
from sluicegate.store.records import Approval, ApprovalState, Delivery

_KEPT = 5000
_MAX_LINE, _MAX_SEARCHED = 200, 10_000
_CONTENT = ("action", "url", "sender", "recipients", "body", "arguments")


@dataclass(frozen=True, slots=True)
class Brief:
    approval: Approval
    """Its subject holds only the grant that it offers."""
    noun: str
    subject: str
    line: str
    """The method and the URL with its query, or the tool."""
    reaches: str
    owners: str
    searched: str
    content: str
    """A digest that is the same for the same action, in any session."""
    likeness: str | None
    """A digest of its targets and its subject line, if it has both."""
    session_end: str | None = None

    @property
    def status(self) -> str:
        if self.approval.state is ApprovalState.PENDING:
            return state_of(self.approval)
        return "rejected" if self.approval.state is ApprovalState.REJECTED else "approved"

    @property
    def delivery(self) -> Delivery | None:
        return delivery_of(self.approval)


class Briefs:
    def __init__(self, enforcer: Enforcer) -> None:
        self._enforcer = enforcer
        self._kept: OrderedDict[str, Brief] = OrderedDict()

    async def of(self, ids: Sequence[str]) -> list[Brief]:
        """As they stand now, in that order."""
        briefs = {each: brief for each in ids if (brief := await self._brief(each))}
        current = await self._enforcer.store.refreshed([brief.approval for brief in briefs.values()])
        return [replace(briefs[approval.id], approval=approval) for approval in current]

    async def explained(self, briefs: Sequence[Brief]) -> list[Brief]:
        """Each one that has expired says whether its session is over."""
        session_end = self._enforcer.approvals.session_end
        return [
            replace(each, session_end=await session_end(each.approval)) if each.status == "expired" else each
            for each in briefs
        ]

    async def _brief(self, approval_id: str) -> Brief | None:
        store = self._enforcer.store
        brief = self._kept.pop(approval_id, None)
        if brief is None and (approval := await store.approval(approval_id)):
            sessions = [await store.session(each) for each in approval.sessions]
            owners = ", ".join(dict.fromkeys(each.owner for each in sessions if each and each.owner))
            brief = await asyncio.to_thread(_brief_of, approval, owners)
        if brief:
            self._kept[approval_id] = brief
        if len(self._kept) > _KEPT:
            self._kept.popitem(last=False)
        return brief


def _brief_of(approval: Approval, owners: str) -> Brief:
    whole = approval.subject
    subject, url = subject_line(whole), whole.get("url")
    line = f"{approval.action.partition(' ')[0]} {url}" if url else approval.action
    targets = list(dict.fromkeys(value for _, value in reach(approval)))
    if "arguments" in whole:
        targets = with_queries(targets, urls_of(whole))
    named = [each for each in targets if not (url and url.startswith(each))]
    searched = " ".join([approval.id, approval.server or "", *approval.sessions, owners, subject, *targets, line])
    return Brief(
        replace(approval, subject={name: value for name, value in whole.items() if name == "grant"}),
        noun_of(whole),
        subject,
        line[:_MAX_LINE],
        (", ".join(named[:2]) + (f" and {len(named) - 2} more" if named[2:] else ""))[:_MAX_LINE],
        owners,
        searched[:_MAX_SEARCHED].casefold(),
        _digest([whole.get(name) for name in _CONTENT]),
        _digest([sorted(targets), subject.casefold()]) if named and subject else None,
    )


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
