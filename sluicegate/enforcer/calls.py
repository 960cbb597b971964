"""The tool calls that are open at each server, and whose turn it is."""

import asyncio
from collections.abc import Sequence
from weakref import WeakValueDictionary

from sluicegate.policy.open_call import OpenCall
from sluicegate.policy.policy import Policy

type Lane = tuple[str, str | None]
"""A server, and the session if each has a process of its own. Traffic in a lane belongs to the lane's open calls."""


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
        """The lock by which calls take turns. A server that may reach nothing has no traffic, so it needs none."""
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
