"""The sessions, and the timeline of each."""

import math
import time
from functools import partial
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from session_tagging import Label
from sluicegate.admin.console.filters import Filters
from sluicegate.admin.console.frame import ROWS, Position, render
from sluicegate.admin.console.logins import Posting, SignedIn
from sluicegate.admin.deps import TheEnforcer
from sluicegate.admin.routes import grants, sessions
from sluicegate.explain import account
from sluicegate.explain.remedies import remedies, removal_remedies
from sluicegate.store.records import LogFilter, SessionFilter

router = APIRouter(prefix="/console")

_EVENTS = 200
_STATES: tuple[Literal["live", "expired", "ended"], ...] = ("live", "expired", "ended")


@router.get("/sessions")
async def session_list(request: Request, enforcer: TheEnforcer, login: SignedIn, before: str | None = None) -> Response:
    """An older page starts at a session, so it keeps its rows while new sessions come."""
    filters = Filters(request.query_params, ("text", "owner", "server", "label", "state"))
    where = SessionFilter(
        text=filters.given.get("text"),
        owner=filters.given.get("owner"),
        server=filters.given.get("server"),
        label=filters.choice("label", Label),
        state=filters.choice("state", _STATES),
    )
    found = [] if filters.problems else await enforcer.store.sessions(where, limit=ROWS + 1, before=before)
    return await render(
        enforcer,
        login,
        "sessions",
        filters=filters,
        servers=enforcer.policy.rules.servers,
        labels=list(Label),
        states=_STATES,
        rows=[sessions.view_of(session) for session in found[:ROWS]],
        before=before,
        older=found[ROWS - 1].id if len(found) > ROWS else None,
    )


@router.get("/sessions/{id}")
async def session(
    enforcer: TheEnforcer, login: SignedIn, id: str, before: Position = None, after: Position = None
) -> Response:
    found = sessions.view_of(sessions.found(await enforcer.store.session(id)))
    rows = await enforcer.store.entries(LogFilter(session=id), limit=_EVENTS + 1, after=after, before=before)
    earlier, is_catching_up = None, after is not None and len(rows) > _EVENTS
    if after is None and len(rows) > _EVENTS:
        rows = rows[1:]
        earlier = rows[0][0]
    events = [(entry.at, "entry", number, entry) for number, entry in rows]
    first = events[0][0] if earlier else 0
    last = events[-1][0] if events and (before or is_catching_up) else math.inf
    labels = [(each.at, "source", index, each) for index, each in enumerate(found.sources) if each.at <= last]
    return await render(
        enforcer,
        login,
        "session",
        session=found,
        timeline=sorted([*events, *labels], key=lambda event: event[:3]),
        earlier=earlier,
        first=first,
        is_on_record=any(entry.event == "session_made" for _, entry in rows),
        latest=before is None,
        grants=[await grants.view_of(enforcer, each) for each in await enforcer.grants.of(id)],
        account=account,
        remedies=partial(remedies, approval=None, now=time.time()),
        removal_remedies=removal_remedies,
    )


@router.post("/grants/{id}/revoke")
async def revoke(enforcer: TheEnforcer, login: Posting, id: str) -> Response:
    revoked = await grants.take_back(enforcer, id, login.actor)
    return RedirectResponse(f"/console/sessions/{revoked.session}", 303)
