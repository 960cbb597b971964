"""The pages behind the login. To stay live, a page fetches itself again and its script takes over what is new."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse

from sluicegate.admin.console.cards import card_of
from sluicegate.admin.console.diagram import GUARDS, diagram_of, place_of
from sluicegate.admin.console.logins import Login, Posting, SignedIn
from sluicegate.admin.console.rendering import page
from sluicegate.admin.deps import TheEnforcer
from sluicegate.admin.routes import approvals, grants, sessions
from sluicegate.enforcer import Enforcer
from sluicegate.explain.trifecta import trifecta
from sluicegate.policy.grants.records import offer_in
from sluicegate.store import StoreError
from sluicegate.store.records import Approval, LogFilter

router = APIRouter(prefix="/console", include_in_schema=False)

_QUEUE, _ROWS, _EVENTS = 50, 100, 200
"""How many of each a page shows."""
Position = Annotated[int | None, Query(ge=0, le=10**15)]


async def _render(enforcer: Enforcer, login: Login, template: str, **values: Any) -> Response:
    waiting = None
    with suppress(StoreError):
        waiting = len(await enforcer.store.pending_approvals(time.time()))
    frame = {"login": login, "waiting": waiting, "rules_error": enforcer.rules.error, "state_of": approvals.state_of}
    values["offer_in"] = offer_in
    # Off the event loop, since an action may have megabytes of text.
    return await asyncio.to_thread(lambda: page(template, 200, **frame, **values))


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
    return await _render(enforcer, login, "queue", items=items, settled=list(filter(None, settled)), behind=behind)


@router.get("/approvals")
async def history(enforcer: TheEnforcer, login: SignedIn) -> Response:
    rows = [approvals.view_of(approval) for approval in await enforcer.store.approvals(limit=_ROWS)]
    return await _render(enforcer, login, "history", rows=rows, limit=_ROWS)


@router.get("/approvals/{id}")
async def approval(enforcer: TheEnforcer, login: SignedIn, id: str, shown: str | None = None) -> Response:
    found = await approvals.find(enforcer, id)
    items, settled = ([await _item(enforcer, found)], []) if shown is None else ([], [found])
    return await _render(enforcer, login, "approval", approval=found, items=items, settled=settled)


@router.post("/approvals/{id}/grant")
async def grant(enforcer: TheEnforcer, login: Posting, id: str) -> Response:
    given = await grants.give(enforcer, id, grants.Granter(by=login.name))
    return RedirectResponse(f"/console/approvals/{given.approval}", 303)


@router.post("/grants/{id}/revoke")
async def revoke(enforcer: TheEnforcer, login: Posting, id: str) -> Response:
    revoked = await grants.take_back(enforcer, id, login.name)
    return RedirectResponse(f"/console/sessions/{revoked.session}", 303)


@router.post("/approvals/{id}/{verb}")
async def decide(enforcer: TheEnforcer, login: Posting, id: str, verb: Literal["approve", "reject"]) -> Response:
    decided = await approvals.decide(enforcer, id, login.name, approve=verb == "approve")
    return RedirectResponse(f"/console/approvals/{decided.id}", 303)


@router.get("/sessions")
async def session_list(enforcer: TheEnforcer, login: SignedIn, offset: Position = None) -> Response:
    found = await enforcer.store.sessions(limit=_ROWS + 1, offset=offset or 0)
    older = (offset or 0) + _ROWS if len(found) > _ROWS else None
    rows = [sessions.view_of(session) for session in found[:_ROWS]]
    return await _render(enforcer, login, "sessions", rows=rows, older=older, newest=not offset)


@router.get("/sessions/{id}")
async def session(
    enforcer: TheEnforcer, login: SignedIn, id: str, before: Position = None, after: Position = None
) -> Response:
    found = sessions.view_of(sessions.found(await enforcer.store.session(id)))
    rows = await enforcer.store.entries(LogFilter(session=id), limit=_EVENTS + 1, after=after, before=before)
    earlier = None
    if after is None and len(rows) > _EVENTS:
        rows = rows[1:]
        earlier = rows[0][0]
    events = [(entry.at, "entry", number, entry) for number, entry in rows]
    first, last = (events[0][0] if earlier else 0), (events[-1][0] if events and before else float("inf"))
    labels = [(each.at, "source", index, each) for index, each in enumerate(found.sources)]
    timeline = sorted([*events, *labels], key=lambda event: event[:3])
    values = {"session": found, "timeline": timeline, "earlier": earlier, "latest": before is None}
    values["grants"] = [await grants.view_of(enforcer, each) for each in await enforcer.grants.of(id)]
    return await _render(enforcer, login, "session", **values, first=first, last=last)


@router.get("/trifecta")
async def trifecta_page(enforcer: TheEnforcer, login: SignedIn) -> Response:
    policy = enforcer.policy
    survey = trifecta(policy, time.time())
    values = {"survey": survey, "diagram": diagram_of(survey), "digest": policy.digest}
    return await _render(enforcer, login, "trifecta", **values, place_of=place_of, guards=GUARDS)
