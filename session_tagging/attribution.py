"""Promise 3: finds every session that a request could belong to.

Each thing that is known of a request adds candidates, and nothing removes one. Every question about the candidates is
answered by the worst of them. So a server gains nothing by leaving a token out.
"""

import time
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Protocol

from session_tagging.sessions import Label, Session


@dataclass(frozen=True, slots=True)
class Candidates:
    sessions: tuple[Session, ...] = ()

    @classmethod
    def of(cls, sessions: Iterable[Session]) -> "Candidates":
        by_id = {session.id: session for session in sessions}
        return cls(tuple([by_id[key] for key in sorted(by_id)]))

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple([session.id for session in self.sessions])

    def any_live(self, now: float) -> bool:
        """An expired session still counts for its labels, but no longer lets a request through."""
        return any(session.live(now) for session in self.sessions)

    def has(self, label: Label, *, apart_from_call: str | None = None) -> bool:
        return any(session.has(label, apart_from_call=apart_from_call) for session in self.sessions)

    def values(self, key: str) -> frozenset[str]:
        """The values of `key` that every candidate has, so one session's customer is never open to another."""
        each = [frozenset(session.values.get(key, ())) for session in self.sessions]
        return frozenset.intersection(*each) if each else frozenset()


class SessionLookup(Protocol):
    async def session(self, session_id: str) -> Session | None: ...

    async def session_by_token(self, token: str) -> Session | None: ...

    async def bound_sessions(self, server: str) -> Sequence[Session]: ...


async def attribute(
    lookup: SessionLookup, tokens: Iterable[str], server: str | None, served: Callable[[], Set[str]]
) -> tuple[Candidates, bool]:
    """The candidates, and whether any of the tokens is unknown or no longer live.

    They are the sessions that the tokens name, those bound to the server, and those whose ids `served` gives: the ones
    for which the server is working now. That can change during a look-up, so it is asked again until it holds still.
    """
    named = [await lookup.session_by_token(token) for token in dict.fromkeys(tokens)]
    bound = await lookup.bound_sessions(server) if server is not None else ()
    while True:
        ids = served()
        calling = [await lookup.session(session_id) for session_id in ids]
        if ids == served():
            break
    now = time.time()
    bad_token = not all(session and session.live(now) for session in named)
    return Candidates.of(filter(None, (*named, *bound, *calling))), bad_token
