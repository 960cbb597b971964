"""Every approval that was asked for, and what became of it."""

from fastapi import APIRouter, Request, Response

from sluicegate.admin.console.briefs import Briefs
from sluicegate.admin.console.frame import ROWS, render
from sluicegate.admin.console.logins import SignedIn
from sluicegate.admin.deps import TheEnforcer

router = APIRouter(prefix="/console")


@router.get("/approvals")
async def history(request: Request, enforcer: TheEnforcer, login: SignedIn, before: str = "") -> Response:
    briefs: Briefs = request.app.state.briefs
    ids = await enforcer.store.approval_ids(limit=ROWS + 1, before=before or None)
    rows = await briefs.explained(await briefs.of(ids[:ROWS]))
    older = ids[ROWS - 1] if len(ids) > ROWS else None
    return await render(enforcer, login, "history", rows=rows, older=older, before=before)
