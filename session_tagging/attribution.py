"""The sessions that a request could belong to. Every question is answered by the worst of them."""

from collections.abc import Iterable
from dataclasses import dataclass

from session_tagging.sessions import Label, Session


@dataclass(frozen=True, slots=True)
class Candidates:
    sessions: tuple[Session, ...] = ()

    @classmethod
    def of(cls, sessions: Iterable[Session]) -> "Candidates":
        by_id = {session.id: session for session in sessions}
        return cls(tuple(by_id[key] for key in sorted(by_id)))

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(session.id for session in self.sessions)

    def any_live(self, now: float) -> bool:
        """An expired session still counts for its labels, but no longer lets a request through."""
        return any(session.live(now) for session in self.sessions)

    def has(self, label: Label, *, apart_from_call: str | None = None) -> bool:
        return any(session.has(label, apart_from_call=apart_from_call) for session in self.sessions)

    def values(self, key: str) -> frozenset[str]:
        """The values of `key` that every candidate has, so one session's customer is never open to another."""
        each = [frozenset(session.values.get(key, ())) for session in self.sessions]
        return frozenset.intersection(*each) if each else frozenset()
