"""The store, in the SQL that both databases speak."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any

from session_tagging import Session, Source
from sluicegate.store import chain, codec
from sluicegate.store.base import Store, StoreError
from sluicegate.store.codec import key, key_list
from sluicegate.store.database import Database, Rows
from sluicegate.store.records import Approval, ApprovalState, Entry, Link, LogFilter, Verification

_SESSIONS = "SELECT id, token, created, ended, body, sources FROM sessions"
_APPROVALS = "SELECT body, state, decided_by, decided_at FROM approvals"
# The plus keeps the database from walking every old approval by age, when it could seek the unexpired ones.
_AGE_OF_LIVE = "+created"
_STANDING = f"{_APPROVALS} WHERE digest = ? AND expires > ? AND state != 'spent' ORDER BY created DESC LIMIT 1"


def _where(conditions: dict[str, object]) -> tuple[str, list[object]]:
    """A WHERE clause of the conditions whose argument isn't None, and those arguments."""
    given = {sql: argument for sql, argument in conditions.items() if argument is not None}
    return f"WHERE {' AND '.join(given)}" if given else "", list(given.values())


def _key(text: str | None) -> str | None:
    return None if text is None else key(text)


def _member(text: str | None) -> str | None:
    return None if text is None else key_list([text])


class SqlStore(Store):
    def __init__(self, database: Database) -> None:
        self.database = database
        self.shared = database.shared

    async def close(self) -> None:
        await self.database.close()

    async def ping(self) -> None:
        if self.database.read_only:
            await self.database.head()
        else:  # A full disk or a lock only shows when something is written.
            await self.count("", "pings", 1)

    async def _write(self, sql: str, *args: object) -> Rows:
        async with self.database.transaction() as query:
            return await query(sql, *args)

    # Sessions

    async def add_session(self, session: Session, agent_fingerprint: str) -> None:
        async with self.database.transaction(durable=False) as query:
            await query(
                "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)",
                key(session.id),
                key(session.token),
                key(agent_fingerprint),
                session.created,
                session.ended,
                codec.dump_session(session),
                "".join(map(codec.dump_source, session.sources)),
            )
            for server in set(session.binds if session.ended is None else ()):
                await query("INSERT INTO bindings VALUES (?, ?)", key(server), key(session.id))

    async def _sessions(self, clause: str, *args: object) -> tuple[Session, ...]:
        return tuple(codec.load_session(*row) for row in await self.database.query(f"{_SESSIONS} {clause}", *args))

    async def _session(self, column: str, value: str) -> Session | None:
        found = await self._sessions(f"WHERE {column} = ?", key(value))
        return found[0] if found else None

    async def session(self, session_id: str) -> Session | None:
        return await self._session("id", session_id)

    async def session_by_token(self, token: str) -> Session | None:
        return await self._session("token", token)

    async def session_by_agent(self, agent_fingerprint: str) -> Session | None:
        return await self._session("agent", agent_fingerprint)

    async def bound_sessions(self, server: str) -> Sequence[Session]:
        return await self._sessions("JOIN bindings ON session = id WHERE server = ? ORDER BY session", key(server))

    async def sessions(self, *, limit: int, offset: int = 0) -> Sequence[Session]:
        return await self._sessions("ORDER BY created DESC, id DESC LIMIT ? OFFSET ?", limit, offset)

    async def end_session(self, session_id: str, at: float) -> None:
        async with self.database.transaction() as query:
            await query("UPDATE sessions SET ended = ? WHERE id = ? AND ended IS NULL", at, key(session_id))
            await query("DELETE FROM bindings WHERE session = ?", key(session_id))

    async def add_sources(self, sources: Sequence[tuple[str, Source]]) -> None:
        if not sources:
            return
        append = "UPDATE sessions SET sources = sources || ? WHERE id = ? RETURNING id"
        async with self.database.transaction() as query:
            # In order of id, so that two replicas can't each hold a row that the other waits for.
            for session_id, source in sorted(sources, key=lambda pair: pair[0]):
                if not await query(append, codec.dump_source(source), key(session_id)):
                    raise StoreError(f"Session {key(session_id)} isn't in the store, so it can't be labelled.")

    async def count(self, session_id: str, counter: str, amount: int) -> int:
        rows = await self.database.query(
            "INSERT INTO counters VALUES (?, ?, ?) ON CONFLICT (session, name) "
            "DO UPDATE SET value = counters.value + excluded.value RETURNING value",
            key(session_id),
            key(counter),
            amount,
        )
        return int(rows[0][0])

    # The log

    async def record(self, entry: Entry) -> None:
        await chain.append(self.database, entry)

    async def entry(self, entry_id: str) -> Entry | None:
        rows = await self._search({"id = ?": key(entry_id)}, "DESC", 1)
        return rows[0][1] if rows else None

    async def entries(
        self, where: LogFilter, *, limit: int, after: int | None = None, before: int | None = None
    ) -> Sequence[tuple[int, Entry]]:
        conditions: dict[str, object] = {
            "n > ?": after,
            "n < ?": before,
            "at >= ?": where.since,
            "at < ?": where.until,
            "verdict = ?": _key(where.verdict),
            "verdict != 'allow' AND verdict != ?": "note" if where.refused else None,
            "observed = ?": None if where.observed is None else int(where.observed),
            "server = ?": _key(where.server),
            "destination = ?": _key(where.destination),
            f"{self.database.position}(reasons, ?) > 0": _member(where.reason),
            f"{self.database.position}(sessions, ?) > 0": _member(where.session),
        }
        return await self._search(conditions, "DESC" if after is None else "ASC", limit)

    async def _search(self, conditions: dict[str, object], order: str, limit: int) -> list[tuple[int, Entry]]:
        clause, args = _where(conditions)
        numbers = f"SELECT n FROM {self.database.log_filters} {clause} ORDER BY n {order} LIMIT ?"
        rows = await self.database.scan(f"SELECT n, body FROM log WHERE n IN ({numbers}) ORDER BY n", *args, limit)
        return [(number, codec.load_entry(number, body)) for number, body in rows]

    async def head(self) -> Link:
        return await self.database.head()

    async def verify(self, head: Link | None = None) -> Verification:
        return await chain.verify(self.database, head)

    async def prune(self, before: float) -> int:
        old = "DELETE FROM approvals WHERE id IN (SELECT id FROM approvals WHERE expires < ? LIMIT 20) RETURNING id"
        while await self.database.query(old, before):
            await asyncio.sleep(0.002)
        return await chain.prune(self.database, before)

    # Approvals

    async def add_approval(self, approval: Approval) -> Approval:
        digest = key(approval.digest)
        async with self.database.transaction(durable=False, lock=digest) as query:
            if standing := await query(_STANDING, digest, approval.created):
                return codec.load_approval(*standing[0])
            await query(
                "INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                key(approval.id),
                digest,
                key_list(approval.sessions),
                approval.created,
                approval.expires,
                approval.state.value,
                _key(approval.decided_by),
                approval.decided_at,
                codec.dump_approval(approval),
            )
        return approval

    async def approval(self, approval_id: str) -> Approval | None:
        rows = await self.database.query(f"{_APPROVALS} WHERE id = ?", key(approval_id))
        return codec.load_approval(*rows[0]) if rows else None

    async def approvals(
        self,
        *,
        limit: int,
        state: ApprovalState | None = None,
        session: str | None = None,
        live_at: float | None = None,
    ) -> Sequence[Approval]:
        clause, args = _where(
            {
                "state = ?": _key(state),
                f"{self.database.position}(sessions, ?) > 0": _member(session),
                "expires > ?": live_at,
            }
        )
        order = "created" if live_at is None else _AGE_OF_LIVE
        rows = await self.database.query(f"{_APPROVALS} {clause} ORDER BY {order} DESC, id DESC LIMIT ?", *args, limit)
        return [codec.load_approval(*row) for row in rows]

    async def pending_approvals(self, now: float) -> Sequence[str]:
        pending = f"SELECT id FROM approvals WHERE state = 'pending' AND expires > ? ORDER BY {_AGE_OF_LIVE}, id"
        return [codec.unkey(approval_id) for (approval_id,) in await self.database.query(pending, now)]

    async def approval_by_digest(self, digest: str, now: float) -> Approval | None:
        rows = await self.database.query(_STANDING, key(digest), now)
        return codec.load_approval(*rows[0]) if rows else None

    async def decide_approval(self, approval_id: str, state: ApprovalState, by: str, now: float) -> bool:
        if state not in (ApprovalState.APPROVED, ApprovalState.REJECTED):
            raise ValueError(f"An approval can't be decided as {state}.")
        decide = (
            "UPDATE approvals SET state = ?, decided_by = ?, decided_at = ? "
            "WHERE id = ? AND state = 'pending' AND expires > ? RETURNING id"
        )
        return bool(await self._write(decide, key(state), key(by), now, key(approval_id), now))

    async def spend_approval(self, approval_id: str, now: float) -> bool:
        spend = "UPDATE approvals SET state = 'spent' WHERE id = ? AND state = 'approved' AND expires > ? RETURNING id"
        return bool(await self._write(spend, key(approval_id), now))

    async def restore_approval(self, approval_id: str) -> None:
        await self._write("UPDATE approvals SET state = 'approved' WHERE id = ? AND state = 'spent'", key(approval_id))

    # Documents

    async def document(self, kind: str, key: str) -> Any | None:
        rows = await self._document_rows(codec.key(kind), codec.key(key))
        return json.loads(rows[0][0]) if rows else None

    async def _document_rows(self, kind: str, name: str) -> Rows:
        return await self.database.query("SELECT body FROM documents WHERE kind = ? AND name = ?", kind, name)

    async def documents(self, kind: str) -> dict[str, Any]:
        rows = await self.database.query("SELECT name, body FROM documents WHERE kind = ? ORDER BY name", _key(kind))
        return {codec.unkey(name): json.loads(body) for name, body in rows}

    async def put_document(self, kind: str, key: str, value: Any) -> None:
        put = "INSERT INTO documents VALUES (?, ?, ?) ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body"
        await self._write(put, _key(kind), _key(key), codec.dump(value))

    async def add_document(self, kind: str, key: str, value: Any) -> bool:
        add = "INSERT INTO documents VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING name"
        return bool(await self._write(add, _key(kind), _key(key), codec.dump(value)))

    async def replace_document(self, kind: str, key: str, old: Any | None, new: Any) -> bool:
        if old is None:
            return await self.add_document(kind, key, new)
        replace = "UPDATE documents SET body = ? WHERE kind = ? AND name = ? AND body = ? RETURNING name"
        return bool(await self._write(replace, codec.dump(new), _key(kind), _key(key), codec.dump(old)))

    async def remove_document(self, kind: str, key: str) -> None:
        await self._write("DELETE FROM documents WHERE kind = ? AND name = ?", _key(kind), _key(key))

    async def remove_documents(self, kind: str, *, before: str) -> None:
        old, arguments = "FROM documents WHERE kind = ? AND name < ?", (_key(kind), _key(before))
        if await self.database.query(f"SELECT name {old} LIMIT 1", *arguments):
            await self._write(f"DELETE {old}", *arguments)
