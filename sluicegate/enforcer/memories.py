"""What sessions remember, and the text that is hidden from them. Both are kept in the store, so replicas share them."""

import re
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from sluicegate.policy.provenance.memory import Memories
from sluicegate.reasons import Reason, Refused
from sluicegate.store import Store

MAX_REMEMBERED = 2000
"""Values under one name. Later ones aren't remembered, and so meet the gate."""
HELD_SECONDS = 3600
MAX_HELD = 1 << 20
"""Characters that are hidden of one result."""
MAX_HELD_BY_SESSION = 32 << 20

_HANDLE = re.compile(r"h_([0-9a-f]{24})_(\d{1,7})")


def rememberable(values: Iterable[str]) -> list[str]:
    """As many as one name has room for."""
    return list(islice(dict.fromkeys(values), MAX_REMEMBERED))


class Remembered:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def add(self, session: str, memories: Memories) -> None:
        """Returns once they are on disk."""
        while any(memories.values()):
            old = await self._store.document("remembered", session)
            new = dict(old or {})
            for name, values in memories.items():
                new[name] = rememberable([*new.get(name, ()), *values])
            if new == old or await self._store.replace_document("remembered", session, old, new):
                return

    async def shared_by(self, sessions: Sequence[str]) -> Mapping[str, frozenset[str]]:
        """What every one of the candidates remembers."""
        each = [await self._store.document("remembered", session) or {} for session in sessions]
        names = each[0] if each else ()
        return {name: frozenset.intersection(*(frozenset(one.get(name, ())) for one in each)) for name in names}

    async def used(self, sessions: Sequence[str], names: Iterable[str]) -> dict[str, int]:
        return {
            name: max([0, *[await self._store.count(each, counter_of(name), 0) for each in sessions]]) for name in names
        }


def counter_of(name: str) -> str:
    return f"uses of {name}"


class HiddenText:
    def __init__(self, store: Store) -> None:
        self._store = store

    @staticmethod
    def new_key() -> str:
        """It begins with the time at which its text expires, so that old text is found by its key."""
        return f"{int(time.time()) + HELD_SECONDS:08x}{secrets.token_hex(8)}"

    @staticmethod
    def marker(key: str, number: int) -> str:
        return f"[hidden: h_{key}_{number}]"

    async def hold(self, session: str, key: str, texts: list[str]) -> bool:
        """False if there is no room for them."""
        size = sum(map(len, texts))
        if size > MAX_HELD or await self._store.count(session, "hidden", size) > MAX_HELD_BY_SESSION:
            return False
        return await self._store.add_document("hidden", key, {"session": session, "texts": texts})

    async def text(self, session: str, handle: object) -> str:
        """Raises Refused unless the handle is that session's own."""
        found = _HANDLE.search(handle) if isinstance(handle, str) else None
        held = await self._store.document("hidden", found[1]) if found and int(found[1][:8], 16) > time.time() else None
        if not (found and held and held["session"] == session and int(found[2]) < len(held["texts"])):
            message = "This session has no such handle, or its text has expired."
            raise Refused(Reason.ARGUMENT_NOT_ALLOWED, message, "Repeat the call that gave it, and open the new one.")
        return str(held["texts"][int(found[2])])

    async def forget_expired(self) -> None:
        await self._store.remove_documents("hidden", before=f"{int(time.time()):08x}")
