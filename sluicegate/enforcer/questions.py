"""Puts a waiting approval to the user of the agent's host, and takes their answer.

A question is answered with its token, which only the host that was asked has, and only once. It is kept in the store,
since another replica may get the answer.
"""

import asyncio
import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from session_tagging import fingerprint, new_token
from sluicegate.actors import Actor
from sluicegate.enforcer.approvals import Approvals
from sluicegate.enforcer.deliveries import RAN_IN_HOST
from sluicegate.enforcer.grants import Grants
from sluicegate.enforcer.journal import Journal
from sluicegate.enforcer.live_rules import LiveRules
from sluicegate.enforcer.refusals import Refusal
from sluicegate.errors import OperatorError
from sluicegate.policy.grants.records import offer_in
from sluicegate.preview.characters import readable
from sluicegate.preview.decoding import decoded_url
from sluicegate.preview.summary import urls_of, with_queries
from sluicegate.store import Store
from sluicegate.store.records import Approval, ApprovalState, Verdict

type Choice = Literal["reject", "once", "grant"]

_BY_ELICITATION = Actor("the host's user (MCP elicitation)")
_BY_PROMPT = Actor("the host's user (permission prompt)")
_KIND = "question"
_ANSWERED = "answered"
"""Stands in a question's place while its answer is carried out."""
_MAX_QUESTION = 6000
"""Characters that a dialog can be expected to show. A longer action is left to the queue, and never cut short."""
_POLL_SECONDS = 0.1
_MARKUP = re.compile(r"[`<]|\](?=\()")


@dataclass(frozen=True, slots=True)
class Question:
    approval: str
    token: str
    text: str
    offers_grant: bool


@dataclass(frozen=True, slots=True)
class Prompt:
    """The host may run the tool only if its user agrees to this text."""

    approval: str
    text: str


class Questions:
    def __init__(self, store: Store, rules: LiveRules, journal: Journal, approvals: Approvals, grants: Grants) -> None:
        self._store = store
        self._rules = rules
        self._journal = journal
        self._approvals = approvals
        self._grants = grants

    @property
    def elicits(self) -> bool:
        return "elicitation" in self._rules.policy.rules.approvals.ask_user

    async def ask(self, refusal: Refusal, asked: str) -> Question | None:
        """`asked` says who is asked and about what. The answer has to come with the same."""
        if not self.elicits or (approval := await self._pending(refusal)) is None:
            return None
        offer, lines = offer_in(approval.subject), _lines(approval, arguments=True)
        if offer:
            lines.append(f"A grant would also let through, unseen: {_inert(offer.terms)}")
        if len(text := "\n".join(lines)) > _MAX_QUESTION:
            return None
        token = f"{approval.id}.{new_token('sgq')}"
        await self._store.put_document(_KIND, approval.id, fingerprint(f"{token} {asked}"))
        return Question(approval.id, token, text, offer is not None)

    async def answer(self, token: str, asked: str, choice: Choice | None) -> bool:
        """Whether it was an open question's answer. With no choice, the approval waits on in the queue."""
        approval_id = token.partition(".")[0]
        if not (self.elicits and token.isascii()):
            return False
        if not await self._store.replace_document(_KIND, approval_id, fingerprint(f"{token} {asked}"), _ANSWERED):
            return False
        try:
            with suppress(OperatorError):  # It has expired, or someone else decided first.
                if choice == "grant" and (approval := await self._store.approval(approval_id)):
                    await self._grants.give(approval, _BY_ELICITATION)
                elif choice in ("once", "reject"):
                    await self._approvals.decide(approval_id, approve=choice == "once", by=_BY_ELICITATION)
        finally:
            await self._store.remove_document(_KIND, approval_id)
        return True

    async def wait(self, question: Question) -> bool:
        """Until it is answered, or its approval is decided elsewhere or expires. False if it has expired."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            standing = await self._store.document(_KIND, question.approval)
            approval = await self._store.approval(question.approval)
            if approval is None or approval.expires <= time.time():
                return False
            decided = approval.state is not ApprovalState.PENDING
            if standing is None or (decided and standing != _ANSWERED):
                return True

    async def withdraw(self, question: Question) -> None:
        await self._store.remove_document(_KIND, question.approval)

    async def prompt(self, refusal: Refusal) -> Prompt | None:
        """For a host's own prompt, which shows the arguments by itself. A host with no user shows it to the model."""
        if (approval := await self._pending(refusal)) is None:
            return None
        lines = _lines(approval, arguments=False)
        lines.append(f"It also waits in the queue (approval_required): `sluicegate approve {approval.id}`.")
        if offer := offer_in(approval.subject):
            lines.append(f"`sluicegate grant {approval.id}` would also allow {_inert(offer.terms)}")
        return Prompt(approval.id, text) if len(text := "\n".join(lines)) <= _MAX_QUESTION else None

    async def ran_after_prompt(self, approval_id: str) -> None:
        """A host doesn't report the answer to its prompt. That the tool has run shows what it was."""
        try:
            await self._approvals.decide(approval_id, approve=True, by=_BY_PROMPT)
        except (OperatorError, KeyError):
            if late := await self._store.approval(approval_id):
                text = f"approved by {_BY_PROMPT}, apart from the queue: {late.action}"
                await self._journal.note(
                    text, sessions=late.sessions, approval=late.id, actor=_BY_PROMPT, event="approval_approved"
                )
        if await self._store.spend_approval(approval_id, time.time()):
            await self._store.note_delivery(approval_id, RAN_IN_HOST)

    async def _pending(self, refusal: Refusal) -> Approval | None:
        entry = refusal.entry
        approval = await self._store.approval(entry.approval or "") if entry.verdict is Verdict.ASK else None
        return approval if approval and approval.state is ApprovalState.PENDING else None


def _lines(approval: Approval, *, arguments: bool) -> list[str]:
    subject, where = approval.subject, f" at {approval.server}" if approval.server else ""
    lines = [f"Sluicegate: this conversation has read untrusted content. Allow {_inert(approval.action)}{where}?"]
    reached = dict.fromkeys(value for role, _, value in subject["targets"] if role != "risk")
    urls = urls_of(subject)
    lines += [f"Reaches: {_inert(value, ascii_only=True)}" for value in with_queries(list(reached), urls)]
    lines += [f"Decoded: {_inert(decoded)}" for url in urls if (decoded := decoded_url(url))]
    if arguments:
        lines += [f"Argument {_inert(name)}: {_inert(value)}" for name, value in subject["arguments"].items()]
    return lines


def _inert(value: Any, *, ascii_only: bool = False) -> str:
    """One line of JSON in a code span, so that it can't pass for our own text, hide anything or load anything."""
    text = readable(json.dumps(value, ensure_ascii=ascii_only))
    return "`" + _MARKUP.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "`"
