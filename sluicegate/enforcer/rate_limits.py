"""How often a server may act, and how much a session may send."""

import time

from sluicegate.policy.decide import Decision
from sluicegate.policy.models.labels import Effect
from sluicegate.policy.policy import Policy
from sluicegate.reasons import Finding, Reason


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
        return Finding(
            Reason.RATE_LIMITED,
            message,
            "Wait and try again, or ask the operator to raise the server's rate_limit.",
            limit.origin,
        )


def sends_in(decision: Decision) -> int:
    parts = (part for part in decision.plan.parts if part.rule.effect is Effect.EXTERNAL_EGRESS)
    return sum(len(part.messages) or 1 for part in parts)


def past_send_limit(policy: Policy) -> Finding:
    rules = policy.rules.sessions
    message = f"This would take the session past its limit of {rules.max_sends} sends."
    return Finding(
        Reason.SEND_LIMIT, message, "Start a new session, or ask the operator to raise max_sends.", rules.origin
    )
