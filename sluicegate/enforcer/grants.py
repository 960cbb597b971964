"""Gives, counts and takes back grants.

A session's grants are one document, changed by compare-and-swap. So a use can't overtake another use, or a revocation.
"""

import asyncio
import os
import time
from collections.abc import Callable
from dataclasses import asdict, replace

from session_tagging import new_id
from sluicegate.actors import Actor
from sluicegate.display import exact_span
from sluicegate.enforcer.approvals import Approvals
from sluicegate.enforcer.deliveries import TAKEN_BACK
from sluicegate.enforcer.journal import MAX_TEXT, Journal
from sluicegate.errors import OperatorError
from sluicegate.policy.grants.folders import check_folder
from sluicegate.policy.grants.records import GRANTS, Grant, Scope, grants_in, offer_in
from sluicegate.store import Store
from sluicegate.store.records import Approval


class Grants:
    def __init__(self, store: Store, journal: Journal, approvals: Approvals) -> None:
        self._store = store
        self._journal = journal
        self._approvals = approvals

    async def of(self, session: str | None = None) -> list[Grant]:
        """One session's, or every session's. Oldest first."""
        if session is not None:
            return grants_in(await self._store.document(GRANTS, session))
        every = (grant for stored in (await self._store.documents(GRANTS)).values() for grant in grants_in(stored))
        return sorted(every, key=lambda grant: grant.created)

    async def give(
        self,
        approval: Approval,
        by: Actor,
        *,
        folder: str | None = None,
        uses: int | None = None,
        seconds: float | None = None,
    ) -> Grant:
        """Approves the action, and grants what it was offered, or less. Raises OperatorError."""
        if (offer := offer_in(approval.subject)) is None:
            raise OperatorError(
                f"The rules allow no grant for {approval.id}; approve it once, or see the tool's grant in the rules"
            )
        scope = _narrowed(offer, folder, uses, seconds)
        await self._approvals.decide(approval.id, approve=True, by=by)
        (session,) = approval.sessions
        grant = Grant(new_id("g"), session, approval.server, scope, str(by), time.time(), approval.id)
        text = f"{grant.id} granted by {by}: {scope.terms}"
        await self._note(text, grant, "grant_given", by)
        await self._change(session, lambda grants: [*grants, grant])
        return grant

    async def revoke(self, grant_id: str, by: Actor) -> Grant:
        """Raises KeyError for an unknown id. The approval that came with it goes too, if it is still unused."""
        grant = {each.id: each for each in await self.of()}[grant_id]
        revoked = await self._update(
            grant, lambda now: replace(now, revoked_by=str(by)) if now.revoked_by is None else None
        )
        if grant.approval and await self._store.spend_approval(grant.approval, time.time()):
            await self._store.note_delivery(grant.approval, TAKEN_BACK)
        if revoked:
            await self._note(f"{grant.id} revoked by {by}: {grant.scope.text}", grant, "grant_revoked", by)
        return {each.id: each for each in await self.of(grant.session)}[grant_id]

    async def spend(self, grant: Grant) -> bool:
        """False if it has no use left, or has ended."""
        return await self._update(
            grant, lambda now: replace(now, used=now.used + 1) if now.state(time.time()) == "live" else None
        )

    async def restore(self, grant: Grant) -> None:
        """Only for the caller that spent a use, when its call wasn't carried out after all."""
        await self._update(grant, lambda now: replace(now, used=now.used - 1))

    async def _note(self, text: str, grant: Grant, event: str, by: Actor) -> None:
        await self._journal.note(
            text[:MAX_TEXT],
            sessions=[grant.session],
            server=grant.server,
            approval=grant.approval,
            actor=by,
            event=event,
            details={"grant": grant.id},
        )

    async def _update(self, grant: Grant, change: Callable[[Grant], Grant | None]) -> bool:
        def changed(grants: list[Grant]) -> list[Grant] | None:
            new = change(next(each for each in grants if each.id == grant.id))
            return [new if each.id == grant.id else each for each in grants] if new else None

        return await self._change(grant.session, changed)

    async def _change(self, session: str, change: Callable[[list[Grant]], list[Grant] | None]) -> bool:
        while True:
            stored = await self._store.document(GRANTS, session)
            if (grants := change(grants_in(stored))) is None:
                return False
            if await self._store.replace_document(GRANTS, session, stored, [asdict(each) for each in grants]):
                return True


async def follows_a_link(offer: Scope) -> bool:
    """Whether, on this machine, a symbolic link below the folder takes one of the paths somewhere else."""

    def look(folder: str) -> bool:
        real = os.path.realpath(folder)
        return any(os.path.realpath(path) != real + path.removeprefix(folder) for path in offer.targets)

    return offer.folder is not None and await asyncio.to_thread(look, offer.folder)


def _narrowed(offer: Scope, folder: str | None, uses: int | None, seconds: float | None) -> Scope:
    if uses is not None and not 0 < uses <= offer.uses:
        raise OperatorError(f"The rules allow a grant of 1 to {offer.uses} calls; ask for no more")
    if seconds is not None and not 0 < seconds <= offer.seconds:
        raise OperatorError(f"The rules allow a grant of up to {exact_span(offer.seconds)}; ask for no more")
    if folder is not None:
        if offer.folder is None:
            raise OperatorError(f"This grant is for the {offer.covers}, not for a folder; leave the folder out")
        try:
            folder = check_folder(folder)
        except ValueError as error:
            raise OperatorError(str(error)) from None
        holds_them = all(path.startswith(f"{folder}/") for path in offer.targets)
        if not (holds_them and f"{folder}/".startswith(f"{offer.folder}/")):
            raise OperatorError(f"Name {offer.folder}, or a folder in it that holds what this call names")
    return replace(offer, folder=folder or offer.folder, uses=uses or offer.uses, seconds=seconds or offer.seconds)
