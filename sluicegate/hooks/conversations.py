"""Which session stands for a conversation of an agent host.

A conversation gets a clean session once at most: when it is first seen, and only if it began with no history.
"""

import asyncio
import time
from collections.abc import Sequence

from session_tagging import Label, Session
from sluicegate.actors import HOOK_TOKEN
from sluicegate.enforcer import Enforcer
from sluicegate.hooks.folder import STARTED, HookFolder
from sluicegate.store import Documents, StoreError

_FIRST = "conversation"
"""From a conversation to its first session."""
_NEXT = "next_session"
"""From an expired session to the one that took its place."""
_OWNER = "session_conversation"
"""From a session to its conversation."""


class Conversations:
    def __init__(self, enforcer: Enforcer, documents: Documents, folder: HookFolder) -> None:
        self._store = enforcer.store
        self._sessions = enforcer.sessions
        self._documents = documents
        self._folder = folder
        enforcer.sessions.before_label(self._mark_session)

    async def session(self, conversation: str, *, fresh: bool = False, owner: str | None = None) -> str:
        """Its session, with every label that the hook noted by itself. One that the operator ended stays ended."""
        session = await self._find(_FIRST, conversation)
        if session is None:
            clean = fresh or self._folder.marked(conversation, STARTED) is not None
            why = None if clean else "the conversation's history is unknown, as after a fork"
            session = await self._add(_FIRST, conversation, conversation, why, owner)
        while session.ended is None and not session.live(now := time.time()):
            why = f"the conversation outlived its session {session.id}"
            successor = await self._find(_NEXT, session.id)
            session = successor or await self._add(_NEXT, session.id, conversation, why, session.owner or owner)
            if session.created >= now:
                break
        await self._agree(conversation, session)
        return session.id

    async def _find(self, kind: str, key: str) -> Session | None:
        session_id = await self._documents.document(kind, key)
        if session_id is None:
            return None
        if (session := await self._store.session(session_id)) is None:
            raise StoreError(f"the session {session_id} is missing from the store")
        return session

    async def _add(self, kind: str, key: str, conversation: str, why_tainted: str | None, owner: str | None) -> Session:
        """Of racing callers, all get the session of the one that came first."""
        unknown = why_tainted is not None
        session, _ = await self._sessions.create(
            tainted=unknown,
            private=unknown,
            why=why_tainted or "",
            owner=owner,
            actor=HOOK_TOKEN,
            purpose=f"the conversation {conversation}",
        )
        await self._documents.put_document(_OWNER, session.id, conversation)
        if not await self._documents.add_document(kind, key, session.id):
            await self._sessions.end(session.id)
            first = await self._find(kind, key)
            assert first is not None
            return first
        if not unknown:
            await asyncio.to_thread(self._folder.mark, conversation, STARTED)
        return session

    async def _agree(self, conversation: str, session: Session) -> None:
        """Raises the store's labels and the folder's marks, each to the other's."""
        for label in Label:
            why = self._folder.marked(conversation, label)
            if why is None and session.has(label):
                await asyncio.to_thread(self._folder.mark, conversation, label)
            elif why is not None and not session.has(label):
                await self._sessions.take_up(session.id, label, why or "the state folder has it on record")

    async def _mark_session(self, session_id: str, labels: Sequence[Label]) -> None:
        """However a label comes, the hook can read it even if the instance dies right after."""
        if (conversation := await self._documents.document(_OWNER, session_id)) is not None:
            for label in labels:
                await asyncio.to_thread(self._folder.mark, conversation, label)
