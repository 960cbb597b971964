"""The store, in the SQL that both databases speak."""

import asyncio
import json
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import batched
from typing import Any

from session_tagging import Session, Source
from sluicegate.store import chain, codec, search
from sluicegate.store.base import PAGE, Store, StoreError
from sluicegate.store.codec import key, key_list
from sluicegate.store.database import Database, Rows
from sluicegate.store.records import (
    Approval,
    ApprovalState,
    Delivery,
    Entry,
    Link,
    LogFilter,
    SessionFilter,
    Verification,
)

_SESSIONS = "SELECT id, token, created, ended, body, sources FROM sessions"
_DELIVERY = "delivery"
"""The kind of the documents that are named after an approval."""
_EXPIRY = "session expiry"
"""The kind of the documents whose names are a session's `_second` of expiry, and then its id."""
_SECOND_DIGITS = 12
_PROGRESS = (
    "state, decided_by, decided_at, expires, "
    f"(SELECT documents.body FROM documents WHERE kind = '{_DELIVERY}' AND name = approvals.id)"
)
_APPROVALS = f"SELECT body, {_PROGRESS} FROM approvals"
# The plus keeps the database from walking every old approval by age, when it could seek the unexpired ones.
_AGE_OF_LIVE = "+created"
_STANDING = f"{_APPROVALS} WHERE digest = ? AND expires > ? AND state != 'spent' ORDER BY created DESC LIMIT 1"
_AT_A_TIME = 25
"""Rows that a search reads before it lets requests be served."""


def _where(conditions: dict[str, object]) -> tuple[str, list[object]]:
    """A WHERE clause of the conditions whose argument isn't None, and those arguments. A list gives several."""
    given = {sql: argument for sql, argument in conditions.items() if argument is not None}
    arguments = [each for argument in given.values() for each in (argument if type(argument) is list else [argument])]
    return f"WHERE {' AND '.join(given)}" if given else "", arguments


def _key(text: str | None) -> str | None:
    return None if text is None else key(text)


def _second(at: float) -> str:
    """Rounded up, as text that sorts by time."""
    return f"{math.ceil(min(at, 10**_SECOND_DIGITS - 1)):0{_SECOND_DIGITS}}"


def _marks(values: Sequence[object]) -> str:
    return f"({', '.join('?' * len(values))})"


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
            due = _second(session.expires) + key(session.id)
            await query("INSERT INTO documents VALUES (?, ?, 'true')", _EXPIRY, due)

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

    async def sessions(
        self, where: SessionFilter | None = None, *, limit: int, offset: int = 0, before: str | None = None
    ) -> Sequence[Session]:
        older = "(created, id) < (SELECT created, id FROM sessions WHERE id = ?)"
        newest = "ORDER BY created DESC, id DESC LIMIT ?"
        if where is None or where == SessionFilter():
            clause, args = _where({older: _key(before)})
            return await self._sessions(f"{clause} {newest} OFFSET ?", *args, limit, offset)
        now = time.time()
        conditions = {
            f"{self.database.position}(body, ?) > 0": search.field("owner", where.owner),
            f"0 < {self.database.position}(body, ?)": search.field("made_by", where.made_by),
            "ended IS NULL": [] if where.state in ("live", "expired") else None,
            "ended IS NOT NULL": [] if where.state == "ended" else None,
            **self._holding("id || body || sources", [*search.words(where.text), *search.words(where.label)]),
        }
        served = await self._sessions_served(where.server) if where.server is not None else set()
        found: list[Session] = []
        while len(found) < offset + limit:
            clause, args = _where(conditions | {older: _key(before)})
            rows = await self.database.scan(f"{_SESSIONS} {clause} {newest}", *args, PAGE)
            for few in batched(rows, _AT_A_TIME):
                found += [
                    session
                    for session in (codec.load_session(*row) for row in few)
                    if where.state in (None, session.state(now))
                    and (where.server is None or where.server in session.binds or key(session.id) in served)
                    and search.session_fits(session, where)
                ]
                if len(found) >= offset + limit:
                    break
                await asyncio.sleep(0)
            if len(rows) < PAGE:
                break
            before = codec.unkey(rows[-1][0])
        return found[offset : offset + limit]

    async def _sessions_served(self, server: str) -> set[str]:
        lists = f"SELECT DISTINCT sessions FROM {self.database.log_filters} WHERE server = ?"
        return {each for (column,) in await self.database.scan(lists, key(server)) for each in column.split("\t")}

    def _holding(self, text: str, words: list[str]) -> dict[str, object]:
        """A condition that every row meets whose `text` holds those words."""
        needles = search.needles(words)
        holds = f"{self.database.position}({self.database.lower.format(text)}, ?) > 0"
        return {" AND ".join([holds] * len(needles)): needles or None}

    async def end_session(self, session_id: str, at: float) -> bool:
        async with self.database.transaction() as query:
            end = "UPDATE sessions SET ended = ? WHERE id = ? AND ended IS NULL RETURNING id"
            ended = await query(end, at, key(session_id))
            await query("DELETE FROM bindings WHERE session = ?", key(session_id))
            unused = "expires > ? AND state IN ('pending', 'approved')"
            its_own = f"{self.database.position}(sessions, ?) > 0"
            await query(f"UPDATE approvals SET expires = ? WHERE {unused} AND {its_own}", at, at, _member(session_id))
        return bool(ended)

    async def take_expired(self, now: float) -> Session | None:
        first = "SELECT name FROM documents WHERE kind = ? AND name < ? ORDER BY name LIMIT 1"
        take = "DELETE FROM documents WHERE kind = ? AND name = ? RETURNING name"
        while due := await self.database.query(first, _EXPIRY, _second(now)):
            name = due[0][0]
            session = await self._session("id", codec.unkey(name[_SECOND_DIGITS:]))
            is_taken = await self.database.query(take, _EXPIRY, name)
            if is_taken and session and (session.ended is None or session.ended >= session.expires):
                return session
            await asyncio.sleep(0)
        return None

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
        return codec.load_entry(*rows[0]) if rows else None

    async def entries(
        self, where: LogFilter, *, limit: int, after: int | None = None, before: int | None = None
    ) -> Sequence[tuple[int, Entry]]:
        conditions: dict[str, object] = {
            "n > ?": after,
            "n < ?": before,
            self._owned(): search.field("owner", where.owner),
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
        in_body = {
            f"{self.database.position}(body, ?) > 0": search.field("actor", search.actor_name(where)),
            f"0 < {self.database.position}(body, ?)": search.field("event", where.event),
            **self._holding("body", search.words(where.text) + search.words(where.target)),
        }
        order, onward = ("DESC", "n < ?") if after is None else ("ASC", "n > ?")
        if where.target is None and all(argument is None for argument in in_body.values()):
            rows = await self._search(conditions, order, limit)
            return [(number, codec.load_entry(number, body)) for number, body in rows]
        found: list[tuple[int, Entry]] = []
        size = limit
        while len(found) < limit:
            clause, args = _where(conditions | in_body)
            rows = await self.database.scan(f"SELECT n, body FROM log {clause} ORDER BY n {order} LIMIT ?", *args, size)
            for few in batched(rows, _AT_A_TIME):
                loaded = ((number, codec.load_entry(number, body)) for number, body in few)
                found += [(number, entry) for number, entry in loaded if search.entry_fits(entry, where)]
                await asyncio.sleep(0)
            if len(rows) < size:
                break
            conditions[onward], size = rows[-1][0], PAGE
        return sorted(found[:limit], key=lambda row: row[0])

    def _owned(self) -> str:
        """Nearly every row has one session, which is looked up. Only a row with several is compared with each."""
        position, tab = self.database.position, "'\t'"
        owned = f"SELECT {tab} || id || {tab} AS member FROM sessions WHERE {position}(body, ?) > 0"
        several = f"length(sessions) - length(replace(sessions, {tab}, '')) > 2"
        lists = f"SELECT DISTINCT sessions AS members FROM {self.database.log_filters} WHERE {several}"
        return (
            f"sessions IN (WITH owned AS MATERIALIZED ({owned}) SELECT member FROM owned UNION ALL "
            f"SELECT members FROM ({lists}) AS lists, owned WHERE {position}(members, member) > 0)"
        )

    async def _search(self, conditions: dict[str, object], order: str, limit: int) -> Rows:
        clause, args = _where(conditions)
        numbers = f"SELECT n FROM {self.database.log_filters} {clause} ORDER BY n {order} LIMIT ?"
        return await self.database.scan(f"SELECT n, body FROM log WHERE n IN ({numbers}) ORDER BY n", *args, limit)

    async def head(self) -> Link:
        return await self.database.head()

    async def verify(self, head: Link | None = None) -> Verification:
        return await chain.verify(self.database, head)

    async def prune(self, before: float) -> int:
        while old := await self.database.query("SELECT id FROM approvals WHERE expires < ? LIMIT 20", before):
            ids = [approval_id for (approval_id,) in old]
            await self.database.query(
                f"DELETE FROM documents WHERE kind = ? AND name IN {_marks(ids)}", _DELIVERY, *ids
            )
            await self.database.query(f"DELETE FROM approvals WHERE id IN {_marks(ids)}", *ids)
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

    async def approval_ids(
        self, *, limit: int, before: str | None = None, live_at: float | None = None
    ) -> Sequence[str]:
        older = "(created, id) < (SELECT created, id FROM approvals WHERE id = ?)"
        clause, args = _where({older: _key(before), "expires > ?": live_at})
        order = "created" if live_at is None else _AGE_OF_LIVE
        newest = f"SELECT id FROM approvals {clause} ORDER BY {order} DESC, id DESC LIMIT ?"
        return [codec.unkey(approval_id) for (approval_id,) in await self.database.query(newest, *args, limit)]

    async def refreshed(self, approvals: Sequence[Approval]) -> list[Approval]:
        progress: dict[str, dict[str, Any]] = {}
        for ids in batched((key(each.id) for each in approvals), PAGE):
            rows = await self.database.query(f"SELECT id, {_PROGRESS} FROM approvals WHERE id IN {_marks(ids)}", *ids)
            progress |= {codec.unkey(row[0]): codec.load_progress(*row[1:]) for row in rows}
        return [replace(each, **progress[each.id]) for each in approvals if each.id in progress]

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
        async with self.database.transaction() as query:
            if spent := await query(spend, key(approval_id), now):
                await query("DELETE FROM documents WHERE kind = ? AND name = ?", _DELIVERY, key(approval_id))
        return bool(spent)

    async def note_delivery(self, approval_id: str, delivery: Delivery) -> None:
        await self.put_document(_DELIVERY, approval_id, asdict(delivery))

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
