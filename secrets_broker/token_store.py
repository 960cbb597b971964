"""OAuth tokens, encrypted in a store that replicas share.

A server that rotates refresh tokens takes a second use of one for theft. So whoever renews a record first marks it in
the store, and the others wait for the result.
"""

import asyncio
import base64
import hmac
import json
import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from secrets_broker.errors import Unavailable

type Record = dict[str, Any]

RENEWAL_SECONDS = 15.0
"""The longest that a renewal may take. A mark that stays for longer was left by a process that died."""
_KIND = "tokens"
_GRACE_SECONDS = 5.0
_POLL_SECONDS = 0.1
_NONCE_BYTES = 12


class Documents(Protocol):
    async def document(self, kind: str, key: str) -> Any | None: ...
    async def put_document(self, kind: str, key: str, value: Any) -> None: ...
    async def replace_document(self, kind: str, key: str, old: Any | None, new: Any) -> bool: ...
    async def remove_document(self, kind: str, key: str) -> None: ...


class WrongKey(Unavailable):
    """The record was encrypted with another key, or has been changed."""


@dataclass(frozen=True, slots=True)
class Slot:
    """A record's name in the store, and the secret from which its key is derived."""

    name: str
    secret: Callable[[], str] = field(repr=False)
    """It is asked for only if there is a record to read or to write."""

    def sealed(self, record: Record) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        return base64.b64encode(nonce + self._cipher().encrypt(nonce, json.dumps(record).encode(), None)).decode()

    def opened(self, document: Any | None) -> Record | None:
        if document is None or document["sealed"] is None:
            return None
        try:
            data = base64.b64decode(document["sealed"])
            record: Record = json.loads(self._cipher().decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None))
        except (InvalidTag, ValueError):
            raise WrongKey("its stored tokens can't be decrypted") from None
        return record

    def _cipher(self) -> AESGCM:
        return AESGCM(hmac.digest(self.secret().encode(), f"key of {self.name}".encode(), "sha256"))


class TokenStore:
    """With no `documents`, tokens last as long as the process."""

    def __init__(self, documents: Documents | None = None) -> None:
        self._documents = documents or _InMemory()
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._renewals: set[asyncio.Task[Record | None]] = set()

    async def read(self, slot: Slot) -> Record | None:
        return slot.opened(await self._documents.document(_KIND, slot.name))

    async def write(self, slot: Slot, record: Record) -> None:
        await self._documents.put_document(_KIND, slot.name, {"sealed": slot.sealed(record)})

    async def remove(self, slot: Slot) -> None:
        await self._documents.remove_document(_KIND, slot.name)

    async def current(
        self, slot: Slot, is_due: Callable[[Record | None], bool], renew: Callable[[Record | None], Awaitable[Record]]
    ) -> Record | None:
        """The record, renewed first if it is due. Only one caller in all the processes runs `renew` at a time."""
        if not is_due(record := await self.read(slot)):
            return record
        task = asyncio.create_task(self._renewed(slot, is_due, renew))
        self._renewals.add(task)
        task.add_done_callback(self._renewals.discard)
        task.add_done_callback(lambda task: task.cancelled() or task.exception())
        # A caller who gives up mustn't lose a refresh token that has just been rotated.
        return await asyncio.shield(task)

    async def close(self) -> None:
        if self._renewals:
            for task in (await asyncio.wait(self._renewals, timeout=RENEWAL_SECONDS))[1]:
                task.cancel()

    async def _renewed(
        self, slot: Slot, is_due: Callable[[Record | None], bool], renew: Callable[[Record | None], Awaitable[Record]]
    ) -> Record | None:
        awaited, since = None, 0.0
        async with self._turns[slot.name]:
            while True:
                document = await self._documents.document(_KIND, slot.name)
                if not is_due(record := slot.opened(document)):
                    return record
                if (mark := document and document.get("renewing")) != awaited:
                    awaited, since = mark, time.monotonic()
                if mark and time.monotonic() - since < RENEWAL_SECONDS + _GRACE_SECONDS:
                    await asyncio.sleep(_POLL_SECONDS)
                    continue
                unmarked = {"sealed": document and document["sealed"]}
                marked = {**unmarked, "renewing": os.urandom(8).hex()}
                if not await self._documents.replace_document(_KIND, slot.name, document, marked):
                    continue
                try:
                    async with asyncio.timeout(RENEWAL_SECONDS):
                        record = await renew(record)
                except Exception as error:
                    await self._unmark(slot, marked, unmarked)
                    if isinstance(error, TimeoutError):
                        raise Unavailable(f"no answer came within {RENEWAL_SECONDS:g} s") from None
                    raise
                # This fails if somebody has signed in or out meanwhile, and then that stands.
                if await self._unmark(slot, marked, {"sealed": slot.sealed(record)}):
                    return record

    async def _unmark(self, slot: Slot, marked: Record, document: Record) -> bool:
        """It outlasts an outage of the store, since it may hold the only refresh token that still works."""
        while True:
            with suppress(Exception):
                return await self._documents.replace_document(_KIND, slot.name, marked, document)
            await asyncio.sleep(1)


class _InMemory:
    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    async def document(self, kind: str, key: str) -> Any | None:
        return self._values.get(key)

    async def put_document(self, kind: str, key: str, value: Any) -> None:
        self._values[key] = value

    async def replace_document(self, kind: str, key: str, old: Any | None, new: Any) -> bool:
        if unchanged := self._values.get(key) == old:
            self._values[key] = new
        return unchanged

    async def remove_document(self, kind: str, key: str) -> None:
        self._values.pop(key, None)
