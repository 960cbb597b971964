"""The tool calls that are open at each server, and whose turn it is."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal
from weakref import WeakValueDictionary

from session_tagging import new_id
from sluicegate.payloads.messages import Kind, Target
from sluicegate.policy.actions import CallBounds, Context
from sluicegate.policy.decide import Decision
from sluicegate.policy.gate import is_listed, is_ungated
from sluicegate.policy.models.labels import Effect, Rule
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.policy.policy import Policy

type Lane = tuple[str, str | None]
"""A server, and the session if each has a process of its own. Traffic in a lane belongs to the lane's open calls."""


@dataclass(eq=False)
class OpenCall:
    session: str
    effect: Effect
    targeted: bool
    cleared: Literal["ungated", "approved"] | None
    is_ungated: Callable[[Target], bool]
    id: str = field(default_factory=lambda: new_id("c"))
    unspent: Counter[str] = field(default_factory=Counter)
    origins: set[str] = field(default_factory=set)
    named: frozenset[str] = frozenset()
    """The origins that its arguments named. Redirects add the others."""
    sightings: Counter[object] = field(default_factory=Counter)
    """The scanner's hits, for each view of what the call brought in."""
    prepaid_sends: int = 0
    """The call itself counted against max_sends, so the send that carries it out doesn't count again."""

    @classmethod
    def of(cls, session: str, context: Context, decision: Decision) -> "OpenCall":
        parts = decision.plan.parts
        ungated = bool(parts) and all(is_ungated(part, context) for part in parts)
        call = cls(
            session,
            decision.effect,
            any(isinstance(part.rule, Rule) and part.rule.targets for part in parts),
            "approved" if decision.gate == "approved" else "ungated" if ungated else None,
            lambda target: any(is_listed(target, part, context) for part in parts),
            prepaid_sends=int(decision.effect is Effect.EXTERNAL_EGRESS),
        )
        for target in (target for part in parts for target in part.targets):
            if target.kind is Kind.URL:
                call.origins.add(parse_url(target.value).origin)
            else:
                call.unspent[target.value] += 1
        call.named = frozenset(call.origins)
        return call

    def bounds(self) -> CallBounds:
        origins = frozenset(self.origins)
        strays = frozenset(each for each in origins - self.named if not self.is_ungated(Target(Kind.URL, f"{each}/")))
        return CallBounds(self.id, self.effect, self.targeted, dict(self.unspent), origins, self.cleared, strays)


def lane_of(policy: Policy, server: str, session: str | None) -> Lane:
    """Traffic that is known only by its address could be any session's, so such a server has one lane."""
    rules = policy.rules.servers.get(server)
    return server, None if rules is None or rules.addresses else session


class Calls:
    def __init__(self) -> None:
        self._open: dict[Lane, tuple[OpenCall, ...]] = {}
        self._turns: WeakValueDictionary[Lane, asyncio.Lock] = WeakValueDictionary()

    def at(self, lane: Lane) -> Sequence[OpenCall]:
        return self._open.get(lane, ())

    def turn(self, policy: Policy, lane: Lane) -> asyncio.Lock | None:
        """What a call has to hold. A server that may reach nothing has no traffic to attribute, and needs no turns."""
        server = policy.rules.servers.get(lane[0])
        if server is None or server.mcp is None or server.mcp.calls == "concurrent":
            return None
        if not server.may_reach and not policy.observes(lane[0]):
            return None
        return self._turns.setdefault(lane, asyncio.Lock())

    def open(self, lane: Lane, call: OpenCall) -> None:
        self._open[lane] = (*self.at(lane), call)

    def close(self, lane: Lane, call: OpenCall) -> None:
        if rest := tuple(other for other in self._open.pop(lane) if other is not call):
            self._open[lane] = rest
