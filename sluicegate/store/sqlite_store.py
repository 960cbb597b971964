"""Keeps in memory what requests ask SQLite for again and again. That is safe because no other process writes."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence

from session_tagging import Session, Source
from sluicegate.store.database import Rows
from sluicegate.store.sql import SqlStore
from sluicegate.store.sqlite import Sqlite

CACHED_SESSIONS = 16_384
_SMALL = 256
"""Characters of a document, such as a pin's digest."""


class SqliteStore(SqlStore):
    def __init__(self, database: Sqlite) -> None:
        super().__init__(database)
        self._by_id: OrderedDict[str, Session] = OrderedDict()
        self._ids: dict[str, str] = {}
        self._agents: dict[str, str] = {}
        self._bound: dict[str, Sequence[Session]] = {}
        self._documents: dict[tuple[str, str], Rows] = {}

    def _remember(self, session: Session | None) -> Session | None:
        if session:
            self._by_id[session.id] = session
            self._ids[session.token] = session.id
            if len(self._by_id) > CACHED_SESSIONS:
                del self._ids[self._by_id.popitem(last=False)[1].token]
        return session

    def _forget(self, session_ids: Iterable[str]) -> None:
        self._bound.clear()
        for session_id in session_ids:
            if session := self._by_id.pop(session_id, None):
                del self._ids[session.token]

    async def session(self, session_id: str) -> Session | None:
        return self._by_id.get(session_id) or self._remember(await super().session(session_id))

    async def session_by_token(self, token: str) -> Session | None:
        if token in self._ids:
            return self._by_id[self._ids[token]]
        return self._remember(await super().session_by_token(token))

    async def session_by_agent(self, agent_fingerprint: str) -> Session | None:
        if agent_fingerprint in self._agents:
            return await self.session(self._agents[agent_fingerprint])
        if session := self._remember(await super().session_by_agent(agent_fingerprint)):
            if len(self._agents) >= CACHED_SESSIONS:
                self._agents.clear()
            self._agents[agent_fingerprint] = session.id
        return session

    async def bound_sessions(self, server: str) -> Sequence[Session]:
        if server not in self._bound:
            self._bound[server] = await super().bound_sessions(server)
        return self._bound[server]

    async def add_session(self, session: Session, agent_fingerprint: str) -> None:
        try:
            await super().add_session(session, agent_fingerprint)
        finally:
            self._forget([session.id])

    async def end_session(self, session_id: str, at: float) -> bool:
        try:
            return await super().end_session(session_id, at)
        finally:
            self._forget([session_id])

    async def add_sources(self, sources: Sequence[tuple[str, Source]]) -> None:
        try:
            await super().add_sources(sources)
        finally:
            self._forget(session_id for session_id, _ in sources)

    async def _document_rows(self, kind: str, name: str) -> Rows:
        if (rows := self._documents.get((kind, name))) is not None:
            return rows
        rows = await super()._document_rows(kind, name)
        if len(self._documents) >= CACHED_SESSIONS:
            self._documents.clear()
        if all(len(body) <= _SMALL for (body,) in rows):
            self._documents[kind, name] = rows
        return rows

    async def _write(self, sql: str, *args: object) -> Rows:
        try:
            return await super()._write(sql, *args)
        finally:
            self._documents.clear()
