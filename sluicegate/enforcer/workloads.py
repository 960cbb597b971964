"""The processes that the gateway started, and how their connections are known."""

import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from session_tagging import new_token
from sluicegate.settings import Address


@dataclass(eq=False)
class Workload:
    """A process that the gateway started. It is known by its token, or by the network that it connects from."""

    server: str
    session: str | None
    token: str = field(default_factory=lambda: new_token("sgp"), repr=False)
    starting: bool = True
    """It has been given no call, and so holds nothing of its session's."""


type Take = Callable[[socket.socket, Workload, Address | None], Awaitable[None]]
"""Takes over an intercepted connection. The address is what was dialled, if not the proxy."""


class Workloads:
    def __init__(self) -> None:
        self._by_token: dict[str, Workload] = {}
        self.adapters: dict[Literal["proxy", "smtp"], Take] = {}

    def admit(self, server: str, session: str | None) -> Workload:
        workload = Workload(server, session)
        self._by_token[workload.token] = workload
        return workload

    def about_to_call(self, server: str, session: str) -> None:
        """Comes before any byte of a call is sent to that session's process."""
        for workload in self._by_token.values():
            if (workload.server, workload.session) == (server, session):
                workload.starting = False

    def dismiss(self, workload: Workload) -> None:
        self._by_token.pop(workload.token, None)

    def with_token(self, token: str) -> Workload | None:
        """None too once it has been dismissed."""
        return self._by_token.get(token)
