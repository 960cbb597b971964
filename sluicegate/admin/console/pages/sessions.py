"""The sessions, and the timeline of each."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from sluicegate.admin.console.frame import ROWS, Position, render
from sluicegate.admin.console.logins import Posting, SignedIn
from sluicegate.admin.deps import TheEnforcer
from sluicegate.admin.routes import grants, sessions
from sluicegate.store.records import LogFilter

router = APIRouter(prefix="/console")

_EVENTS = 200


@router.get("/sessions")
async def session_list(enforcer: TheEnforcer, login: SignedIn, offset: Position = None) -> Response:
    found = await enforcer.store.sessions(limit=ROWS + 1, offset=offset or 0)
    older = (offset or 0) + ROWS if len(found) > ROWS else None
    rows = [sessions.view_of(session) for session in found[:ROWS]]
    return await render(enforcer, login, "sessions", rows=rows, older=older, newest=not offset)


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
    return await render(enforcer, login, "session", **values, first=first, last=last)


@router.post("/grants/{id}/revoke")
async def revoke(enforcer: TheEnforcer, login: Posting, id: str) -> Response:
    revoked = await grants.take_back(enforcer, id, login.actor)
    return RedirectResponse(f"/console/sessions/{revoked.session}", 303)
