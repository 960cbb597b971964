"""The processes that the gateway started, and how their connections are known."""

from dataclasses import dataclass, field

from session_tagging import new_token


@dataclass(eq=False)
class Workload:
    """A process that the gateway started. It is known by its token, or by the connections that are pinned to it."""

    server: str
    session: str | None
    token: str = field(default_factory=lambda: new_token("sgp"), repr=False)


class Workloads:
    def __init__(self) -> None:
        self._by_token: dict[str, Workload] = {}
        self._by_peer: dict[tuple[str, int], Workload] = {}

    def admit(self, server: str, session: str | None) -> Workload:
        workload = Workload(server, session)
        self._by_token[workload.token] = workload
        return workload

    def dismiss(self, workload: Workload) -> None:
        self._by_token.pop(workload.token, None)

    def pin(self, peer: tuple[str, int], workload: Workload) -> None:
        """Says whose connection is about to come from `peer`, so that a sandbox can't pass for a loopback server."""
        self._by_peer[peer] = workload

    def unpin(self, peer: tuple[str, int]) -> None:
        self._by_peer.pop(peer, None)

    def pinned(self, peer: tuple[str, int]) -> Workload | None:
        return self._by_peer.get(peer)

    def with_token(self, token: str) -> Workload | None:
        """None too once it has been dismissed."""
        return self._by_token.get(token)
