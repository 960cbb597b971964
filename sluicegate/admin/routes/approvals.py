"""Actions that wait for a person."""

import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field

from sluicegate.actors import Actor
from sluicegate.admin.deps import AsciiJSON, TheEnforcer
from sluicegate.admin.roles import Approver, Signed, Viewer, ViewerOrHost, signer
from sluicegate.admin.routes.sessions import SessionView, may_see
from sluicegate.admin.routes.sessions import view_of as session_view
from sluicegate.enforcer import Enforcer, delivery_of
from sluicegate.errors import OperatorError
from sluicegate.policy.grants.records import offer_in
from sluicegate.preview.summary import summary_of, urls_of
from sluicegate.store.records import Approval, ApprovalState, DeliveryState

router = APIRouter(prefix="/v1/approvals", tags=["Approvals"])

type State = Literal["pending", "approved", "rejected", "spent", "expired"]
_UNKNOWN = "No approval has that id; `sluicegate approvals` shows those that wait"


class ApprovalView(BaseModel):
    id: str
    state: State
    action: str
    targets: Annotated[list[str], Field(description="Whom or what it would reach.")]
    urls: Annotated[list[str], Field(description="The request's URL, or those that a call names, with their queries.")]
    summary: Annotated[str, Field(description="Its first targets and its subject, in one line.")]
    server: str | None
    sessions: list[str]
    decision: Annotated[str, Field(description="The decision that first asked for it.")]
    created: float
    expires: float
    decided_by: str | None
    actor: Annotated[str | None, Field(description="That name with its proof, as in `Ann (typed)` or `ann (token)`.")]
    decided_at: float | None
    delivery: Annotated[DeliveryState | None, Field(description="What became of its retry, once it is approved.")]
    delivery_detail: Annotated[str | None, Field(description="What was seen of that retry, in a sentence.")]
    grant: Annotated[str | None, Field(description="What a grant would cover, if the rules allow one.")]


class ApprovalDetail(ApprovalView):
    subject: Annotated[dict[str, Any], Field(description="The whole action. Its text comes from traffic.")]
    context: Annotated[list[SessionView], Field(description="Its sessions, with what labelled them.")]


def state_of(approval: Approval) -> State:
    unused = approval.state in (ApprovalState.PENDING, ApprovalState.APPROVED)
    return "expired" if unused and approval.expires <= time.time() else approval.state.value


def view_of(approval: Approval) -> ApprovalView:
    copied = ("id", "action", "server", "sessions", "decision", "created", "expires", "decided_at")
    fields = {name: getattr(approval, name) for name in copied}
    fields |= {"actor": (by := approval.decided_by), "decided_by": by and Actor.parse(by).name}
    fields |= {"urls": urls_of(approval.subject), "summary": summary_of(approval.subject)}
    delivery = delivery_of(approval)
    fields |= {"delivery": delivery and delivery.state, "delivery_detail": delivery and delivery.detail}
    fields["grant"] = offer.terms if (offer := offer_in(approval.subject)) else None
    return ApprovalView(**fields, state=state_of(approval), targets=list(dict.fromkeys(v for _, v in reach(approval))))


def reach(approval: Approval) -> list[tuple[str, str]]:
    """The role and value of each target, less the blind ones that were removed."""
    removed = set(approval.subject["removed"])
    return [(role, value) for role, _, value in approval.subject["targets"] if role != "blind" or value not in removed]


async def find(enforcer: Enforcer, approval_id: str) -> Approval:
    approval = await enforcer.store.approval(approval_id)
    if approval is None:
        raise HTTPException(404, _UNKNOWN)
    return approval


async def decide(enforcer: Enforcer, approval_id: str, by: Actor, *, approve: bool) -> Approval:
    try:
        return await enforcer.approvals.decide(approval_id, approve=approve, by=by)
    except KeyError:
        raise HTTPException(404, _UNKNOWN) from None
    except OperatorError as error:
        raise HTTPException(409, str(error)) from None


async def sessions_of(enforcer: Enforcer, approval: Approval) -> list[SessionView]:
    return [session_view(session) for each in approval.sessions if (session := await enforcer.store.session(each))]


@router.get("", response_model=list[ApprovalView])
async def list_approvals(
    enforcer: TheEnforcer,
    actor: Viewer,
    state: Annotated[Literal["pending", "all"], Query(description="Only those that wait, or all.")] = "pending",
    session: str | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """Newest first."""
    wanted, live_at = (ApprovalState.PENDING, time.time()) if state == "pending" else (None, None)
    approvals = await enforcer.store.approvals(limit=limit, state=wanted, session=session, live_at=live_at)
    return AsciiJSON([view_of(approval).model_dump() for approval in approvals])


@router.get("/{id}", response_model=ApprovalDetail)
async def show_approval(enforcer: TheEnforcer, actor: ViewerOrHost, id: str) -> Response:
    """The whole action, and what tainted its sessions. A host gets only one whose sessions are all its own."""
    approval = await find(enforcer, id)
    sessions = [await enforcer.store.session(each) for each in approval.sessions]
    if not all(may_see(actor, session) for session in sessions or [None]):
        raise HTTPException(404, _UNKNOWN)
    context = [session.model_dump() for session in await sessions_of(enforcer, approval)]
    return AsciiJSON(view_of(approval).model_dump() | {"subject": approval.subject, "context": context})


@router.post("/{id}/approve", response_model=ApprovalView)
async def approve(enforcer: TheEnforcer, actor: Approver, id: str, signed: Signed | None = None) -> Response:
    """Lets one identical retry past the gate. 409 if it is already decided, or it or its session is over."""
    return AsciiJSON(view_of(await decide(enforcer, id, signer(actor, signed), approve=True)).model_dump())


@router.post("/{id}/reject", response_model=ApprovalView)
async def reject(enforcer: TheEnforcer, actor: Approver, id: str, signed: Signed | None = None) -> Response:
    """Refuses its retries until it expires. 409 if it is already decided, or has expired."""
    return AsciiJSON(view_of(await decide(enforcer, id, signer(actor, signed), approve=False)).model_dump())
