"""The actions that wait, and deciding them."""

import asyncio
import time
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from sluicegate.admin.console.cards import card_of
from sluicegate.admin.console.frame import render
from sluicegate.admin.console.logins import Posting, SignedIn
from sluicegate.admin.deps import TheEnforcer
from sluicegate.admin.routes import approvals, grants
from sluicegate.enforcer import Enforcer
from sluicegate.store.records import Approval

router = APIRouter(prefix="/console")

_QUEUE = 50


async def _item(enforcer: Enforcer, approval: Approval) -> tuple[object, object]:
    return await asyncio.to_thread(card_of, approval), await approvals.sessions_of(enforcer, approval)


@router.get("")
async def queue(enforcer: TheEnforcer, login: SignedIn, shown: str = "") -> Response:
    """Oldest first, so that a new item goes below what is being read. Of those `shown`, only decisions are sent."""
    store, known = enforcer.store, shown.split(",")[:500] if shown else []
    pending = await store.pending_approvals(time.time())
    new = [await store.approval(each) for each in pending[:_QUEUE] if each not in known]
    settled = [await store.approval(each) for each in set(known).difference(pending)]
    items = [await _item(enforcer, approval) for approval in new if approval]
    behind = max(0, len(pending) - _QUEUE)
    return await render(enforcer, login, "queue", items=items, settled=list(filter(None, settled)), behind=behind)


@router.get("/approvals/{id}")
async def approval(enforcer: TheEnforcer, login: SignedIn, id: str, shown: str | None = None) -> Response:
    found = await approvals.find(enforcer, id)
    items, settled = ([await _item(enforcer, found)], []) if shown is None else ([], [found])
    return await render(enforcer, login, "approval", approval=found, items=items, settled=settled)


@router.post("/approvals/{id}/grant")
async def grant(enforcer: TheEnforcer, login: Posting, id: str) -> Response:
    given = await grants.give(enforcer, id, login.actor)
    return RedirectResponse(f"/console/approvals/{given.approval}", 303)


@router.post("/approvals/{id}/{verb}")
async def decide(enforcer: TheEnforcer, login: Posting, id: str, verb: Literal["approve", "reject"]) -> Response:
    decided = await approvals.decide(enforcer, id, login.actor, approve=verb == "approve")
    return RedirectResponse(f"/console/approvals/{decided.id}", 303)
