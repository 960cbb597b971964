"""The forms that decide. There is none that approves more than one action."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from sluicegate.admin.console.logins import Form, Posting
from sluicegate.admin.deps import TheEnforcer
from sluicegate.admin.routes import approvals, grants

router = APIRouter(prefix="/console")

_NAMED = 5


def _done(request: Request, path: str) -> Response:
    """The page's script can't tell one redirect from another, so it asks for none."""
    return Response(status_code=204) if "prefer" in request.headers else RedirectResponse(path, 303)


@router.post("/approvals/reject")
async def reject_group(request: Request, enforcer: TheEnforcer, login: Posting, form: Form) -> Response:
    """The form names each action, so none is rejected that came after the person looked."""
    ids, missed = [name for name, value in form.items() if value == "reject"], []
    if not ids:
        raise HTTPException(422, "Tick the actions that you want to reject")
    for each in ids:
        try:
            await approvals.decide(enforcer, each, login.actor, approve=False)
        except HTTPException as error:
            missed.append(error.detail)
    if missed:
        why = "; ".join(missed[:_NAMED]) + (f"; and {len(missed) - _NAMED} more" if missed[_NAMED:] else "")
        raise HTTPException(409, f"You rejected {len(ids) - len(missed)} of {len(ids)}. The rest didn't count: {why}")
    return _done(request, "/console")


@router.post("/approvals/{id}/{verb}")
async def decide(
    request: Request, enforcer: TheEnforcer, login: Posting, id: str, verb: Literal["approve", "reject", "grant"]
) -> Response:
    try:
        if verb == "grant":
            await grants.give(enforcer, id, login.actor)
        else:
            await approvals.decide(enforcer, id, login.actor, approve=verb == "approve")
    except HTTPException as error:
        raise HTTPException(error.status_code, f"Your click didn't count: {error.detail}") from None
    return _done(request, f"/console/approvals/{id}")
