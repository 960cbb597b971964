"""Every approval that was asked for, and what became of it."""

from fastapi import APIRouter, Response

from sluicegate.admin.console.frame import ROWS, render
from sluicegate.admin.console.logins import SignedIn
from sluicegate.admin.deps import TheEnforcer
from sluicegate.admin.routes import approvals

router = APIRouter(prefix="/console")


@router.get("/approvals")
async def history(enforcer: TheEnforcer, login: SignedIn) -> Response:
    rows = [approvals.view_of(approval) for approval in await enforcer.store.approvals(limit=ROWS)]
    return await render(enforcer, login, "history", rows=rows, limit=ROWS)
