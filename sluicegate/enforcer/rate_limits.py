"""How often a server may act, and how much a session may send."""

import time
from collections.abc import Sequence

from sluicegate.policy.decide import Decision
from sluicegate.policy.models.labels import Effect
from sluicegate.policy.policy import Policy
from sluicegate.reasons import Finding, Reason
from sluicegate.store import Store


class RateLimits:
    """A token bucket for each server, in this process."""

    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, policy: Policy, server: str | None, amount: int = 1) -> Finding | None:
        """A negative amount gives back what was taken."""
        rules = policy.rules.servers.get(server or "")
        if server is None or rules is None or (limit := rules.rate_limit) is None:
            return None
        now = time.monotonic()
        level, then = self._buckets.get(server, (limit.requests, now))
        level = min(limit.requests, level + (now - then) * limit.requests / limit.per)
        self._buckets[server] = (level - amount if level >= amount else level, now)
        if level >= amount:
            return None
        message = f"The server is past its limit of {limit.requests} requests in {limit.per:g} s."
        return Finding(Reason.RATE_LIMITED, message, "Wait, and try again.", limit.origin)


def sends_in(decision: Decision) -> int:
    parts = (part for part in decision.plan.parts if part.rule.effect is Effect.EXTERNAL_EGRESS)
    return sum(len(part.messages) or 1 for part in parts)


async def count_sends(store: Store, policy: Policy, sessions: Sequence[str], sends: int) -> Finding | None:
    """Counts first and takes back after, so that racing sends can't pass the cap together."""
    rules = policy.rules.sessions
    if rules.max_sends is None or not sends:
        return None
    totals = [await store.count(session, "sends", sends) for session in sessions]
    if max(totals, default=0) <= rules.max_sends:
        return None
    for session in sessions:
        await store.count(session, "sends", -sends)
    message = f"This would take the session past its limit of {rules.max_sends} sends."
    return Finding(
        Reason.SEND_LIMIT, message, "Start a new session, or ask the operator to raise max_sends.", rules.origin
    )
