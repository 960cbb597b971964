"""What one action has used up: its call's targets, its sessions' sends, and an approval."""

import logging
import time
from collections import Counter
from collections.abc import Sequence

from sluicegate.enforcer.grants import Grants
from sluicegate.policy.actions import CallBounds, Use
from sluicegate.policy.grants.records import Grant
from sluicegate.policy.open_call import OpenCall
from sluicegate.policy.plan import Plan
from sluicegate.store import Store, StoreError
from sluicegate.store.records import Delivery

_NO_TARGETS: Counter[Use] = Counter()

logger = logging.getLogger(__name__)


class Charges:
    """Each is taken before the action leaves, so that racing actions can't share one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._call: OpenCall | None = None
        self._targets = _NO_TARGETS
        self._prepaid = 0
        self._counted: list[tuple[str, str, int]] = []
        self._approval: str | None = None
        self.awaits_delivery = False
        """It has spent an approval, and what became of it isn't on record yet."""
        self._granted: list[tuple[Grants, Grant]] = []

    def charge_call(self, call: OpenCall, plan: Plan) -> None:
        self._call, self._targets = call, call.charge(plan)

    async def count_sends(self, sessions: Sequence[str], sends: int, limit: int) -> bool:
        """Counts the sends. If that would take a session past the limit, it counts none and returns False."""
        if sends and self._call:
            self._prepaid, self._call.prepaid_sends = self._call.prepaid_sends, 0
            sends -= self._prepaid
        return not sends or await self.count(sessions, "sends", sends, limit)

    async def count(self, sessions: Sequence[str], counter: str, amount: int, limit: int) -> bool:
        """False, with nothing left counted, if it would take a session's counter past the limit."""
        for session in sessions:
            total = await self._store.count(session, counter, amount)
            self._counted.append((session, counter, amount))
            if total > limit:
                await self._give_back_counts()
                return False
        return True

    async def spend_approval(self, approval: str) -> bool:
        if spent := await self._store.spend_approval(approval, time.time()):
            self._approval, self.awaits_delivery = approval, True
        return spent

    async def note_delivery(self, delivery: Delivery) -> None:
        """Only the first note counts. If the store can't take it, the delivery stays unknown."""
        if self._approval and self.awaits_delivery:
            self.awaits_delivery = False
            try:
                await self._store.note_delivery(self._approval, delivery)
            except StoreError as error:
                logger.error("What became of %s couldn't be recorded: %s", self._approval, error)

    def bounds_apart(self, call: OpenCall) -> CallBounds:
        """The call's bounds without this action's own use of its targets."""
        return call.without(self._targets) if call is self._call else call.bounds

    async def spend_grant(self, grants: Grants, grant: Grant) -> bool:
        if spent := await grants.spend(grant):
            self._granted.append((grants, grant))
        return spent

    def give_back_targets(self) -> None:
        if self._call:
            self._call.give_back(self._targets)
        self._targets = _NO_TARGETS

    async def give_back(self) -> None:
        """For an action that surely wasn't carried out. What the store can't take back stays spent."""
        self.give_back_targets()
        if self._call:
            self._call.prepaid_sends += self._prepaid
        approval, self._approval, self._prepaid = self._approval, None, 0
        # The use of a remembered link stays spent: its host may have seen the look-up or the handshake.
        self._counted = [(session, counter, amount) for session, counter, amount in self._counted if counter == "sends"]
        try:
            await self._give_back_counts()
            if approval:
                await self._store.restore_approval(approval)
            while self._granted:
                grants, grant = self._granted.pop()
                await grants.restore(grant)
        except Exception as error:
            logger.error("An action wasn't carried out, but its sends or its approval stay spent: %s", error)

    async def _give_back_counts(self) -> None:
        while self._counted:
            session, counter, amount = self._counted.pop()
            await self._store.count(session, counter, -amount)
