"""Secrets that each stand for an actor for a time: a console's cookie, or a link that signs in."""

import hmac
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from session_tagging import fingerprint, new_token
from sluicegate.actors import Actor, Proof, Role
from sluicegate.store import Documents

type Basis = Callable[[Actor], Awaitable[str | None]]
"""What vouches for an actor now, or None if nothing does. A pass ends when that changes."""

_SHAPE = re.compile(r"([0-9]{10})\.sgl_[0-9a-f]{64}")


class Passes:
    """They are kept as digests in the store, so they hold at every replica and outlast a restart."""

    def __init__(self, documents: Documents, kind: str, seconds: int, basis: Basis) -> None:
        self._documents = documents
        self._kind = kind
        self._seconds = seconds
        self._basis = basis

    async def issue(self, actor: Actor, csrf: str = "") -> str:
        now = int(time.time())
        secret = f"{now + self._seconds}.{new_token('sgl')}"
        stored = {"actor": asdict(actor), "seal": await self._seal(secret, actor), "csrf": csrf}
        await self._documents.remove_documents(self._kind, before=str(now))
        await self._documents.put_document(self._kind, _key(secret), stored)
        return secret

    async def find(self, secret: str) -> tuple[Actor, str] | None:
        """Its actor and its `csrf`."""
        stored = await self._live(secret)
        return (_actor(stored), stored["csrf"]) if stored else None

    async def take(self, secret: str) -> Actor | None:
        """Ends it. Of several callers, only one gets the actor."""
        stored = await self._live(secret)
        return _actor(stored) if stored and await self._end(_key(secret), stored) else None

    async def end_all(self, name: str) -> int:
        """Ends those of everyone with that name, in any letter case, and says how many there were."""
        now, kept = str(int(time.time())), await self._documents.documents(self._kind)
        theirs = [key for key, each in kept.items() if key > now and _actor(each).name.casefold() == name.casefold()]
        return sum([await self._end(key, kept[key]) for key in theirs if kept[key]["seal"]])

    async def _end(self, key: str, stored: dict[str, Any]) -> bool:
        return await self._documents.replace_document(self._kind, key, stored, stored | {"seal": None})

    async def _live(self, secret: str) -> dict[str, Any] | None:
        if not (shape := _SHAPE.fullmatch(secret)) or int(shape[1]) <= time.time():
            return None
        stored: dict[str, Any] | None = await self._documents.document(self._kind, _key(secret))
        return (
            stored if stored and stored["seal"] and stored["seal"] == await self._seal(secret, _actor(stored)) else None
        )

    async def _seal(self, secret: str, actor: Actor) -> str | None:
        """Keyed with the secret, so that the store gives nobody a way to test guesses at admin.token."""
        basis = await self._basis(actor)
        return basis and hmac.new(secret.encode(), basis.encode(), "sha256").hexdigest()


def _key(secret: str) -> str:
    """It starts with the expiry, by which old ones are removed."""
    return f"{secret[:10]}{fingerprint(secret)}"


def _actor(stored: dict[str, Any]) -> Actor:
    fields = stored["actor"]
    return Actor(fields["name"], Role(fields["role"]), Proof(fields["proof"]), fields["token"])
