"""The log of an instance elsewhere, and the records that its rows name, through the admin API."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from session_tagging import Label, Session, Source
from sluicegate.cli.client import Client, segment
from sluicegate.store import LogReader, codec
from sluicegate.store.base import PAGE
from sluicegate.store.records import Approval, ApprovalState, Delivery, Entry, Link, LogFilter, Verification

_VERIFY_SECONDS = 3600


class RemoteLog(LogReader):
    def __init__(self, state: Path) -> None:
        self._client = Client(state)
        self._patient = Client(state, timeout=_VERIFY_SECONDS)

    async def _get(self, path: str, **query: Any) -> Any:
        return await asyncio.to_thread(self._client.get, path, **query)

    async def _record(self, kind: str, record_id: str) -> Any:
        return (await self._get(f"/v1/records/{kind}/{segment(record_id)}"))["stored"]

    async def entry(self, entry_id: str) -> Entry | None:
        stored = await self._record("entry", entry_id)
        return codec.load_entry(0, stored) if stored else None

    async def entries(
        self, where: LogFilter, *, limit: int, after: int | None = None, before: int | None = None
    ) -> Sequence[tuple[int, Entry]]:
        filters = asdict(where)
        filters["q"] = filters.pop("text")
        found: list[tuple[int, Entry]] = []
        while (size := min(PAGE, limit - len(found))) > 0:
            page = await self._get("/v1/records", **filters, limit=size, after=after, before=before)
            rows = [(number, codec.load_entry(number, stored)) for number, stored in page]
            found = rows + found if after is None else found + rows
            if len(rows) < size:
                break
            after, before = (None, rows[0][0]) if after is None else (rows[-1][0], before)
        return found

    async def head(self) -> Link:
        return Link.parse((await self._get("/v1/log/head"))["head"])

    async def verify(self, head: Link | None = None) -> Verification:
        found = self._patient.get("/v1/log/verify", head=head and str(head))
        return Verification(found["rows"], found["pruned"], Link.parse(found["head"]), tuple(found["problems"]))

    async def session(self, session_id: str) -> Session | None:
        if (stored := await self._record("session", session_id)) is None:
            return None
        sources = tuple(Source(**each | {"label": Label(each["label"])}) for each in stored["sources"])
        values = {name: tuple(each) for name, each in stored["values"].items()}
        return Session(**stored | {"sources": sources, "values": values, "binds": tuple(stored["binds"])})

    async def approval(self, approval_id: str) -> Approval | None:
        if (stored := await self._record("approval", approval_id)) is None:
            return None
        typed = {
            "state": ApprovalState(stored["state"]),
            "delivery": stored["delivery"] and Delivery(**stored["delivery"]),
        }
        return Approval(**stored | typed | {"sessions": tuple(stored["sessions"])})

    async def document(self, kind: str, key: str) -> Any | None:
        return await self._record(kind, key)
