"""The log's rows for changes of the rules."""

import asyncio
import logging
from collections import deque
from dataclasses import asdict
from typing import Any

from sluicegate.actors import INSTANCE
from sluicegate.enforcer import Enforcer
from sluicegate.policy.changes.comparison import changes
from sluicegate.policy.policy import Policy
from sluicegate.store import Documents, StoreError

_MAX_CHANGES = 200
_MAX_TEXT = 2000
_MAX_WAITING = 100
_IN_FORCE = ("rules", "in force")

logger = logging.getLogger(__name__)


class RuleEvents:
    """Rules change whether or not the store is up, so a row waits here until it can be written."""

    def __init__(self, enforcer: Enforcer, documents: Documents) -> None:
        self._enforcer = enforcer
        self._documents = documents
        self._first = enforcer.policy.digest
        self._on_record: str | None = None
        self._waiting: deque[tuple[str, str, dict[str, Any]]] = deque(maxlen=_MAX_WAITING)

    def rejected(self, error: str) -> None:
        digest, error = self._enforcer.policy.digest, self._clean(error)
        text = f"the edited rules were refused, and {digest} stay in force: {error}"
        self._waiting.append(("rules_rejected", text, {"rules": digest}))

    async def reloaded(self, old: Policy) -> None:
        new = self._enforcer.policy
        details: dict[str, Any] = {"rules": new.digest, "previous": old.digest, "weaker": True}
        try:
            found = await asyncio.to_thread(changes, old.rules, new.rules)
        except Exception:
            logger.exception("The new rules couldn't be compared with the old")
            outcome = "what changed isn't known"
        else:
            weaker = sum(each.kind == "weaker" for each in found)
            kept = sorted(found, key=lambda each: each.kind != "weaker")[:_MAX_CHANGES]
            listed = [{name: self._clean(text) for name, text in asdict(each).items()} for each in kept]
            details |= {"weaker": weaker > 0, "changes": listed, "left_out": len(found) - len(kept)}
            outcome = f"{len(found)} changed, {weaker} weaker"
        self._waiting.append(("rules_reloaded", f"the rules {new.digest} are in force: {outcome}", details))

    async def write(self) -> None:
        try:
            if self._on_record is None:
                await self._note_start()
            while self._waiting:
                event, text, details = self._waiting[0]
                await self._enforcer.journal.note(text, actor=INSTANCE, event=event, details=details)
                self._waiting.popleft()
            if self._on_record != (digest := self._enforcer.policy.digest):
                await self._documents.put_document(*_IN_FORCE, digest)
                self._on_record = digest
        except StoreError:
            pass

    async def _note_start(self) -> None:
        """An edit while no instance runs is a change too. The old files are gone, so they can't be compared."""
        last = await self._documents.document(*_IN_FORCE)
        if last not in (None, self._first):
            text = f"the rules {self._first} are in force after a start, in place of {last}"
            self._waiting.appendleft(("rules_replaced", text, {"rules": self._first, "previous": last}))
        self._on_record = last or ""

    def _clean(self, text: str) -> str:
        return self._enforcer.masked(text)[:_MAX_TEXT]
