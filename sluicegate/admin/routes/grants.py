"""Approvals that last for more than one call."""

import time
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field

from sluicegate.actors import Actor, Role
from sluicegate.admin.deps import AsciiJSON, TheEnforcer
from sluicegate.admin.roles import Approver, Signed, ViewerOrHost, signer
from sluicegate.admin.routes.approvals import find, state_of
from sluicegate.admin.routes.sessions import may_see, seen_by
from sluicegate.enforcer import Enforcer
from sluicegate.policy.grants.records import Grant
from sluicegate.policy.models.base import Duration

router = APIRouter(prefix="/v1", tags=["Grants"])


class GrantView(BaseModel):
    id: str
    state: Literal["live", "revoked", "used_up", "expired"]
    session: str
    server: str | None
    covers: Annotated[str, Field(description="The tools, and the targets or the folder. Its text comes from traffic.")]
    used: int
    uses: int
    created: float
    expires: float
    by: Annotated[str, Field(description="Who gave it, as in `Ann (typed)` or `ann (token)`.")]
    approval: Annotated[str | None, Field(description="The approval with which it was given.")]
    revoked_by: str | None


class Granter(Signed):
    folder: Annotated[str | None, Field(max_length=1024, description="A folder in the one that the rules allow.")] = (
        None
    )
    uses: Annotated[int | None, Field(description="Fewer calls than the rules allow.")] = None
    expires: Annotated[Duration | None, Field(description="Less time than they allow, in seconds or as 15m.")] = None


async def view_of(enforcer: Enforcer, grant: Grant) -> GrantView:
    session, now = await enforcer.store.session(grant.session), time.time()
    state = grant.state(now)
    if state == "live" and not (session and session.live(now)):
        state = "expired"
    copied = ("id", "session", "server", "used", "created", "expires", "by", "approval", "revoked_by")
    fields = {name: getattr(grant, name) for name in copied}
    return GrantView(**fields, state=state, covers=grant.scope.text, uses=grant.scope.uses)


async def give(enforcer: Enforcer, approval_id: str, by: Actor, less: Granter | None = None) -> Grant:
    approval = await find(enforcer, approval_id)
    if state_of(approval) != "pending" or await enforcer.approvals.session_end(approval):
        raise HTTPException(409, await enforcer.approvals.why_closed(approval))
    less = less or Granter()
    return await enforcer.grants.give(approval, by, folder=less.folder, uses=less.uses, seconds=less.expires)


async def take_back(enforcer: Enforcer, grant_id: str, by: Actor) -> Grant:
    try:
        return await enforcer.grants.revoke(grant_id, by)
    except KeyError:
        raise HTTPException(404, "No grant has that id; `sluicegate grants` shows those that are live") from None


@router.post("/approvals/{id}/grant", response_model=GrantView)
async def grant(enforcer: TheEnforcer, actor: Approver, id: str, granter: Granter | None = None) -> Response:
    """Approves the call, and more like it in its session. 400 if the rules don't allow that, 409 unless it waits."""
    given = await give(enforcer, id, signer(actor, granter), granter)
    return AsciiJSON((await view_of(enforcer, given)).model_dump())


@router.get("/grants", response_model=list[GrantView])
async def list_grants(
    enforcer: TheEnforcer,
    actor: ViewerOrHost,
    state: Annotated[Literal["live", "all"], Query(description="Only those that can be used, or all.")] = "live",
    session: str | None = None,
) -> Response:
    """Oldest first. A host gets those of the sessions that it made."""
    found = [each for each in await enforcer.grants.of(session) if state in ("all", each.state(time.time()))]
    if not actor.may(Role.VIEWER):
        if session is not None:
            await seen_by(enforcer, actor, session)
        else:
            found = [each for each in found if may_see(actor, await enforcer.store.session(each.session))]
    views = [await view_of(enforcer, each) for each in found]
    return AsciiJSON([view.model_dump() for view in views if state in ("all", view.state)])


@router.post("/grants/{id}/revoke", response_model=GrantView)
async def revoke(enforcer: TheEnforcer, actor: Approver, id: str, signed: Signed | None = None) -> Response:
    """No further call passes by it. One that has already passed runs on."""
    return AsciiJSON((await view_of(enforcer, await take_back(enforcer, id, signer(actor, signed)))).model_dump())
