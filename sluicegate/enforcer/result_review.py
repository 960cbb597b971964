"""Acts on the review of a result: it labels the session or holds a stranger's text, and stores what is remembered."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from secrets_broker.http import values_of
from sluicegate.enforcer.memories import rememberable
from sluicegate.enforcer.release import masked
from sluicegate.enforcer.response_heads import ResponseHead
from sluicegate.enforcer.services import Services
from sluicegate.payloads.large_json import has_at_most, is_small
from sluicegate.payloads.limits import QUICK
from sluicegate.policy.open_call import OpenCall
from sluicegate.policy.provenance.memory import MENTIONS, Memories
from sluicegate.policy.provenance.review import Result, Review, Reviewer


class ResultReview:
    """`sessions` gives those that could see the result now. Text is hidden and remembered only for a single one."""

    def __init__(
        self,
        services: Services,
        reviewer: Reviewer,
        sessions: Callable[[], Awaitable[set[str]]],
        taint: Callable[[set[str]], Awaitable[None]],
        schema: Any,
        call: OpenCall | None,
    ) -> None:
        self._services = services
        self._reviewer = reviewer
        self._sessions = sessions
        self._taint = taint
        self._schema = schema
        self._call = call

    def waits_for(self, head: ResponseHead) -> bool:
        """Whether to hold a streamed body until it is whole. An event stream may never be."""
        is_json = "json" in "".join(values_of(head.headers, "content-type")).lower().replace("ndjson", "")
        codings = "".join(values_of(head.headers, "transfer-encoding"))
        return is_json and codings in ("", "chunked") and self._reviewer.needs_result

    async def unread(self) -> None:
        """For what comes back in a form that can't be reviewed."""
        if self._reviewer.decision.authors:
            await self._taint(await self._sessions())

    async def reviewed[R: Result](self, result: R) -> R:
        services, key, reviewer = self._services, self._services.hidden.new_key(), self._reviewer

        def work() -> Review[R]:
            review = reviewer.review(result, partial(services.hidden.marker, key), self._schema)
            scrubber = services.credentials.scrubber
            memories = {name: masked(scrubber, rememberable(values)) for name, values in review.memories.items()}
            return replace(review, hidden=masked(scrubber, review.hidden), memories=memories)

        if has_at_most(read := [result, reviewer.chosen], QUICK // 8, QUICK):
            review = work()
        else:
            review = await services.decoding.run(reviewer.context.server, work, short=is_small(read))
        sessions = await self._sessions()
        own = self._reviewer.context.sessions.ids
        session = own[0] if len(own) == 1 and sessions == {own[0]} else None
        is_held = bool(review.hidden and session and await services.hidden.hold(session, key, review.hidden))
        if review.taints or (review.hidden and not is_held):
            await self._taint(sessions)
        if session:
            await services.remembered.add(session, self._believed(review.memories))
        return review.result if is_held else result

    def _believed(self, memories: Memories) -> Memories:
        """A tool's label doesn't vouch for what its server has just read by a route that taints."""
        if not (self._call and self._call.read_untrusted):
            return memories
        remember = getattr(self._reviewer.decision.plan.parts[0].rule, "remember", {})
        return {name: kept for name, kept in memories.items() if name != MENTIONS and not remember[name].trusted_only}
