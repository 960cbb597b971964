"""The actions that wait, as a list and one by one."""

import asyncio
import time
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from sluicegate.admin.console.briefs import Brief, Briefs
from sluicegate.admin.console.cards import card_of
from sluicegate.admin.console.filters import Filters
from sluicegate.admin.console.frame import render
from sluicegate.admin.console.logins import SignedIn
from sluicegate.admin.console.repeats import Repeat, Repeats
from sluicegate.admin.deps import TheEnforcer
from sluicegate.admin.routes import approvals
from sluicegate.admin.routes.sessions import SessionView
from sluicegate.enforcer import Enforcer
from sluicegate.store.records import Entry

router = APIRouter(prefix="/console")

_FILTERS = ("text", "kind", "server", "session", "owner")
_KINDS = ("mail", "message", "tool call", "request", "connection")
_SLACK_SECONDS = 60
"""Allows for the clocks of replicas, and for a retry that is answered after its approval has expired."""


def _fits(brief: Brief, given: dict[str, str]) -> bool:
    return (
        all(word in brief.searched for word in given.get("text", "").casefold().split())
        and given.get("kind", brief.noun).casefold() == brief.noun.casefold()
        and given.get("server", "").casefold() in ("", (brief.approval.server or "").casefold())
        and given.get("session", "").casefold() in " ".join(brief.approval.sessions)
        and given.get("owner", "").casefold() in brief.owners.casefold()
    )


@dataclass(frozen=True)
class Standing:
    """The parts of a card that change while it is read."""

    brief: Brief
    sessions: list[SessionView]
    repeats: list[Repeat]
    passed: Entry | None


async def _standing(request: Request, enforcer: Enforcer, approval_id: str) -> Standing | None:
    briefs: Briefs = request.app.state.briefs
    repeats: Repeats = request.app.state.repeats
    if not (found := await briefs.of([approval_id])):
        return None
    approval = found[0].approval
    brief = replace(found[0], session_end=await enforcer.approvals.session_end(approval))
    decided = (await repeats.decided(found)).get(approval.id, [])
    passed = await repeats.passed(approval) if brief.status == "pending" else None
    return Standing(brief, await approvals.sessions_of(enforcer, approval), decided, passed)


@router.get("")
async def queue(
    request: Request,
    enforcer: TheEnforcer,
    login: SignedIn,
    since: Annotated[int | None, Query(ge=0, le=10**12)] = None,
    shown: str = "",
) -> Response:
    """Oldest first, so that a new row goes below what is being read.

    An update says when the page was last brought up to date, and which card is `shown`.
    """
    briefs: Briefs = request.app.state.briefs
    now, filters = time.time(), Filters(request.query_params, _FILTERS)
    filters.choice("kind", _KINDS)
    if since is None:
        ids = await enforcer.store.pending_approvals(now)
    else:
        ids = (await enforcer.store.approval_ids(limit=10**6, live_at=since - _SLACK_SECONDS))[::-1]
    fitting = [each for each in await briefs.of(ids) if _fits(each, filters.given)]
    rows = [each for each in fitting if each.status == "pending"]
    return await render(
        enforcer,
        login,
        "queue",
        rows=rows,
        settled=await briefs.explained([each for each in fitting if each.status != "pending"]),
        repeats=await request.app.state.repeats.decided(rows),
        standing=await _standing(request, enforcer, shown) if shown else None,
        filters=filters,
        kinds=_KINDS,
        servers=sorted(enforcer.policy.rules.servers),
        now=int(now),
    )


@router.get("/approvals/{id}")
async def approval(request: Request, enforcer: TheEnforcer, login: SignedIn, id: str, shown: str = "") -> Response:
    """An update leaves out the action, which never changes."""
    card = None if shown else await asyncio.to_thread(card_of, await approvals.find(enforcer, id))
    if (standing := await _standing(request, enforcer, id)) is None:
        raise HTTPException(404, "That approval is no longer kept")
    return await render(enforcer, login, "approval", card=card, standing=standing)
