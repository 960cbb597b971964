"""Promise 2: raises the labels of sessions. Nothing here or elsewhere lowers one."""

import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Protocol

from session_tagging.sessions import Label, Session, Source

_MAX_WHAT = 300

type Listener = Callable[[str, Sequence[Label]], Awaitable[None]]
"""Is told of the labels that a session is about to get for the first time."""


class MissingSession(LookupError):
    """A session can't be labelled, so whatever would have labelled it mustn't be released."""


class LabelStore(Protocol):
    async def session(self, session_id: str) -> Session | None: ...

    async def add_sources(self, sources: Sequence[tuple[str, Source]]) -> None: ...


class Labels:
    def __init__(self, store: LabelStore) -> None:
        self._store = store
        self.listeners: list[Listener] = []

    async def add(
        self,
        session_ids: Iterable[str],
        labels: Sequence[Label],
        what: str,
        decision: str | None = None,
        call: str | None = None,
    ) -> None:
        """Returns once the labels are on disk."""
        now = time.time()
        sources = [Source(label, what[:_MAX_WHAT], now, decision, call) for label in labels]
        lacking: list[tuple[str, Source]] = []
        for session_id in session_ids:
            session = await self._store.session(session_id)
            if session is None:
                raise MissingSession(f"the session {session_id} is missing from the store")
            if new := [label for label in labels if not session.has(label)]:
                for tell in self.listeners:
                    await tell(session_id, new)
            lacking += [(session_id, source) for source in sources if session.lacks(source)]
        if lacking:
            await self._store.add_sources(lacking)
