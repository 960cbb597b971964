"""A connection to a tcp destination or a WebSocket, which may be kept from one call to the next."""

import asyncio
from collections.abc import Awaitable, Callable

from secrets_broker.http import Request
from sluicegate.enforcer.callers import Caller
from sluicegate.enforcer.permits import Permit
from sluicegate.enforcer.refusals import Refusal
from sluicegate.enforcer.services import Services
from sluicegate.policy.actions import Stream
from sluicegate.policy.decide import decide
from sluicegate.reasons import Reason

_LASTING = frozenset((Reason.BAD_TOKEN, Reason.UNKNOWN_SERVER, Reason.DESTINATION_NOT_ALLOWED))
"""No later call can mend these."""


class OpenStream:
    """Each call in which it has something to carry takes it through all the steps again, as if it were new."""

    def __init__(
        self,
        services: Services,
        permit: Permit,
        admit: Callable[[Caller, Stream | Request], Awaitable[Permit | Refusal]],
        call_opened: asyncio.Event,
    ) -> None:
        who, action = permit.subject
        assert isinstance(who, Caller) and isinstance(action, Stream | Request)
        self.permit = permit
        """The latest."""
        self.call_opened = call_opened
        self._services = services
        self._who = who
        self._action = action
        self._admit = admit
        self._judged_for = {permit.entry.call}
        self._refusal: Refusal | None = None
        self._judging = asyncio.Lock()

    async def permit_now(self) -> Permit | Refusal | None:
        """For bytes that are waiting, in either direction. None between calls, when they have to wait on."""
        async with self._judging:
            if self._refusal:
                return self._refusal
            policy = self._services.rules.policy
            context = (await self._services.callers.attribute(policy, self._who)).context
            if not context.calls:
                waits = context.calls == () and not policy.observes(context.server)
                found = decide(policy, context, self._action).findings if waits else ()
                return None if any(each.reason is Reason.NO_OPEN_CALL for each in found) else self.permit
            if self._judged_for.isdisjoint(open_now := {call.id for call in context.calls}):
                outcome = await self._admit(self._who, self._action)
                if isinstance(outcome, Refusal):
                    self._refusal = outcome
                    return outcome
                self.permit, self._judged_for = outcome, {outcome.entry.call} if outcome.entry.call else {*open_now}
            return self.permit

    async def lapsed(self) -> Refusal | None:
        """Why it can't even stay open. Where there are calls, one that doesn't use it has no bearing on it."""
        policy = self._services.rules.policy
        context = (await self._services.callers.attribute(policy, self._who)).context
        found = decide(policy, context, self._action).findings
        if isinstance(self._action, Request):
            # The gate stops a WebSocket's next message. Until there is one, it may go on receiving.
            found = [each for each in found if each.reason is not Reason.SESSION_TAINTED]
        if found and (context.calls is None or any(each.reason in _LASTING for each in found)):
            return await self.permit.recheck()
        return None
