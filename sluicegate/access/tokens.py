"""Named tokens. The store has only their digests, and is asked at every use, so a revocation holds at every replica."""

import re
import time
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from session_tagging import fingerprint, new_id, new_token
from sluicegate.actors import ADMIN_TOKEN, HOOK_TOKEN, INSTANCE, Actor, Proof, Role
from sluicegate.display import timestamp
from sluicegate.enforcer import Journal
from sluicegate.store import Documents

PREFIX = "sgt"
_KIND = "named token"

type TokenState = Literal["live", "revoked", "expired"]


@dataclass(frozen=True, slots=True)
class Token:
    id: str
    digest: str
    name: str
    role: Role
    created: float
    expires: float
    made_by: str
    revoked_by: str | None = None

    @property
    def state(self) -> TokenState:
        return "revoked" if self.revoked_by else "live" if time.time() < self.expires else "expired"

    @property
    def actor(self) -> Actor:
        return Actor(self.name, self.role, Proof.TOKEN, self.digest)


def token_name(name: str) -> str:
    """In ASCII, so that no name can be mistaken for another, and not in the shape of an id."""
    if not re.fullmatch(
        r"(?!(t|sg[a-z])_[0-9a-f]{16})[a-z0-9][a-z0-9_.@+-]{0,99}", name := name.strip(), re.ASCII | re.I
    ):
        raise ValueError("write a name such as dana or dana@corp.example: up to 100 letters, digits and _ . @ + -")
    if name.lower() in (ADMIN_TOKEN.name, HOOK_TOKEN.name, INSTANCE.name):
        raise ValueError(f"the log already uses {name.lower()} for another actor; choose another name")
    return name


class Tokens:
    def __init__(self, documents: Documents, journal: Journal) -> None:
        self._documents = documents
        self._journal = journal

    async def make(self, name: str, role: Role, seconds: float, by: Actor) -> tuple[Token, str]:
        """The record, and the secret. The row is written first, so that no token exists without one."""
        secret, now = new_token(PREFIX), time.time()
        token = Token(new_id("t"), fingerprint(secret), name, role, now, now + seconds, str(by))
        text = f"token {token.id} made by {by}: {name}, {role}, until {timestamp(token.expires)}"
        await self._journal.note(text, actor=by, event="token_made", details=_facts(token))
        await self._documents.put_document(_KIND, token.digest, asdict(token))
        return token, secret

    async def revoke(self, id_or_name: str, by: Actor) -> list[Token]:
        """The token with that id, or all with that name in any letter case, as they stand afterwards."""
        wanted = id_or_name.lower()
        found = [token for token in await self.all() if wanted in (token.id, token.name.lower())]
        return [await self._revoke(token, by) if token.state == "live" else token for token in found]

    async def all(self) -> list[Token]:
        """Oldest first."""
        return sorted(map(_loaded, (await self._documents.documents(_KIND)).values()), key=lambda each: each.created)

    async def find(self, digest: str) -> Token | None:
        """Whatever its state."""
        stored = await self._documents.document(_KIND, digest)
        return None if stored is None else _loaded(stored)

    async def _revoke(self, token: Token, by: Actor) -> Token:
        revoked = replace(token, revoked_by=str(by))
        await self._documents.put_document(_KIND, token.digest, asdict(revoked))
        text = f"token {token.id} revoked by {by}: {token.name}, {token.role}"
        await self._journal.note(text, actor=by, event="token_revoked", details=_facts(token))
        return revoked


def _loaded(stored: dict[str, Any]) -> Token:
    return replace(Token(**stored), role=Role(stored["role"]))


def _facts(token: Token) -> dict[str, Any]:
    return {"token": token.id, "name": token.name, "role": token.role, "expires": token.expires}
