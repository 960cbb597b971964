"""The one interface that every database stands behind."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from typing import Any

from session_tagging import Session, Source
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

PAGE = 1000
"""Rows that a long read takes at a time, so that it holds no lock and little memory."""


class StoreError(Exception):
    """The store can't answer. Every method raises this within seconds, and works again once the cause is gone."""


class LogReader(ABC):
    """The log, and the records that its rows name."""

    @abstractmethod
    async def entry(self, entry_id: str) -> Entry | None: ...

    @abstractmethod
    async def entries(
        self, where: LogFilter, *, limit: int, after: int | None = None, before: int | None = None
    ) -> Sequence[tuple[int, Entry]]:
        """Rows with their numbers, oldest first: the first `limit` past `after` if given, else the last `limit`."""

    async def walk(self, where: LogFilter, *, after: int = 0) -> AsyncIterator[tuple[int, Entry]]:
        """Every row past `after` that fits, oldest first."""
        while True:
            rows = await self.entries(where, limit=PAGE, after=after)
            for row in rows:
                yield row
            if len(rows) < PAGE:
                return
            after = rows[-1][0]

    @abstractmethod
    async def head(self) -> Link:
        """The newest link of the hash chain. Kept elsewhere, it vouches for every row up to it."""

    @abstractmethod
    async def verify(self, head: Link | None = None) -> Verification:
        """Recomputes the whole chain, and checks that it passes through `head`."""

    @abstractmethod
    async def approval(self, approval_id: str) -> Approval | None: ...

    @abstractmethod
    async def session(self, session_id: str) -> Session | None: ...

    @abstractmethod
    async def document(self, kind: str, key: str) -> Any | None: ...


class StoreReader(LogReader):
    """All that an adapter is given of the store. With it, no label, session or approval can be changed."""

    shared: bool
    """Whether other processes may write to it too."""

    @abstractmethod
    async def ping(self) -> None: ...

    @abstractmethod
    async def session_by_token(self, token: str) -> Session | None: ...

    @abstractmethod
    async def session_by_agent(self, agent_fingerprint: str) -> Session | None: ...

    @abstractmethod
    async def bound_sessions(self, server: str) -> Sequence[Session]:
        """Those bound to `server` and not ended, expired ones included."""

    @abstractmethod
    async def sessions(
        self, where: SessionFilter | None = None, *, limit: int, offset: int = 0, before: str | None = None
    ) -> Sequence[Session]:
        """Newest first. With `before`, only those older than the session with that id."""

    @abstractmethod
    async def approvals(
        self,
        *,
        limit: int,
        state: ApprovalState | None = None,
        session: str | None = None,
        live_at: float | None = None,
    ) -> Sequence[Approval]:
        """Newest first. With `live_at`, only those that haven't expired by then."""

    @abstractmethod
    async def approval_ids(
        self, *, limit: int, before: str | None = None, live_at: float | None = None
    ) -> Sequence[str]:
        """As `approvals`, without reading them. With `before`, only those that are older than that one."""

    @abstractmethod
    async def refreshed(self, approvals: Sequence[Approval]) -> list[Approval]:
        """Those that are still stored, as they stand now. Their subjects, which may be large, aren't read again."""

    @abstractmethod
    async def pending_approvals(self, now: float) -> Sequence[str]:
        """The ids of those that are pending and unexpired, oldest first."""

    @abstractmethod
    async def approval_by_digest(self, digest: str, now: float) -> Approval | None:
        """The one that is unexpired and unspent."""


class Documents(ABC):
    """Small JSON values under a kind and a key, such as schema pins and handoffs."""

    @abstractmethod
    async def document(self, kind: str, key: str) -> Any | None: ...

    @abstractmethod
    async def documents(self, kind: str) -> dict[str, Any]: ...

    @abstractmethod
    async def put_document(self, kind: str, key: str, value: Any) -> None: ...

    @abstractmethod
    async def add_document(self, kind: str, key: str, value: Any) -> bool:
        """Stores it only if the key is new. True for exactly one caller."""

    @abstractmethod
    async def replace_document(self, kind: str, key: str, old: Any | None, new: Any) -> bool:
        """Stores `new` only if `document` would still give `old`. True for exactly one caller."""

    @abstractmethod
    async def remove_document(self, kind: str, key: str) -> None: ...

    @abstractmethod
    async def remove_documents(self, kind: str, *, before: str) -> None:
        """Those whose keys sort before that one."""


class Store(StoreReader, Documents):
    """A write is committed when its method returns, and the next read sees it, in any process that shares the store."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def add_session(self, session: Session, agent_fingerprint: str) -> None: ...

    @abstractmethod
    async def end_session(self, session_id: str, at: float) -> bool:
        """Its unused approvals expire with it. True for exactly one caller."""

    @abstractmethod
    async def take_expired(self, now: float) -> Session | None:
        """The next session that expired before anyone ended it. Each is given to exactly one caller."""

    @abstractmethod
    async def add_sources(self, sources: Sequence[tuple[str, Source]]) -> None:
        """Adds each source to the session with that id, flushed to disk so that it survives a power cut."""

    @abstractmethod
    async def count(self, session_id: str, counter: str, amount: int) -> int:
        """Adds to one of a session's counters, atomically, and returns its new value."""

    @abstractmethod
    async def record(self, entry: Entry) -> None: ...

    @abstractmethod
    async def prune(self, before: float) -> int:
        """Removes the rows and the approvals that are older, but no session. Returns the number of rows."""

    @abstractmethod
    async def add_approval(self, approval: Approval) -> Approval:
        """Stores it, unless one with its digest is unexpired and unspent. Returns the one that stands."""

    @abstractmethod
    async def decide_approval(self, approval_id: str, state: ApprovalState, by: str, now: float) -> bool:
        """Approves or rejects it. False unless it was pending and unexpired."""

    @abstractmethod
    async def spend_approval(self, approval_id: str, now: float) -> bool:
        """True for exactly one caller, and only if it was approved and unexpired. It clears the delivery."""

    @abstractmethod
    async def note_delivery(self, approval_id: str, delivery: Delivery) -> None:
        """Only for the caller that spent it."""

    @abstractmethod
    async def restore_approval(self, approval_id: str) -> None:
        """Only for the caller that spent it, when its action wasn't carried out after all."""
