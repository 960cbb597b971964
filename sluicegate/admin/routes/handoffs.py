"""The typed handoff. Only the host calls these: a model's output reaches them as data."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from sluicegate.actors import Actor
from sluicegate.admin.deps import Person, TheInstance
from sluicegate.admin.roles import Host
from sluicegate.admin.routes.sessions import CreatedSession, may_see, view_of
from sluicegate.enforcer import Refusal
from sluicegate.handoff.service import Begun
from sluicegate.instance import Instance
from sluicegate.policy.models.base import Name

router = APIRouter(prefix="/v1/handoffs", tags=["Handoffs"])

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
_ByName = Annotated[dict[Name, Annotated[list[_Text], Field(max_length=10_000)]], Field(max_length=100)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class NewHandoff(_Body):
    name: Name
    """A handoff in the rules."""
    scope: _ByName
    """Under `action`, what the caller may ask for. Under a field's name, the values that it may have."""
    values: _ByName = {}
    """Values for both sessions, such as the ticket that the parser may read."""
    verified_sender: _Text | None = None
    """The sender, if the host has verified who that is. It becomes the clean session's value `sender`."""
    owner: Person | None = None
    """The owner of both sessions. Left out, the name of whoever begins it."""


class BegunHandoff(BaseModel):
    id: str
    parser: CreatedSession
    intent_schema: dict[str, Any]


class NewIntent(_Body):
    intent: Any
    """What the parser's model wrote, parsed as JSON."""


class AcceptedIntent(BaseModel):
    intent: dict[str, Any]
    session: CreatedSession
    decision: str


class RefusedIntent(BaseModel):
    detail: str
    reason: str
    decision: str


class NewReply(_Body):
    template: Name
    """One of the handoff's replies."""
    public: dict[str, Any] = {}
    """Values for the handoff's public fields."""


class RenderedReply(BaseModel):
    text: str


@router.post("", status_code=201)
async def begin_handoff(instance: TheInstance, actor: Host, new: NewHandoff) -> BegunHandoff:
    """Fixes the caller's scope, and starts the tainted session that reads the untrusted text."""
    begun, parser, agent_token = await instance.handoffs.begin(
        new.name, new.scope, new.values, new.verified_sender, actor, new.owner
    )
    created = CreatedSession(**dict(view_of(parser)), token=parser.token, agent_token=agent_token)
    return BegunHandoff(id=begun.id, parser=created, intent_schema=instance.handoffs.schema(begun))


@router.post("/{id}/intent", status_code=201, response_model=AcceptedIntent, responses={403: {"model": RefusedIntent}})
async def submit_intent(instance: TheInstance, actor: Host, id: str, new: NewIntent) -> AcceptedIntent | JSONResponse:
    """Checks the intent against the schema and the scope. The first that passes starts a clean session."""
    outcome = await instance.handoffs.submit(await _found(instance, actor, id), new.intent, actor)
    if isinstance(outcome, Refusal):
        refused = RefusedIntent(detail=outcome.text, reason=outcome.reason, decision=outcome.entry.id)
        return JSONResponse(refused.model_dump(), 403)
    session = outcome.session
    created = CreatedSession(**dict(view_of(session)), token=session.token, agent_token=outcome.agent_token)
    return AcceptedIntent(intent=outcome.intent, session=created, decision=outcome.decision)


@router.post("/{id}/reply")
async def render_reply(instance: TheInstance, actor: Host, id: str, new: NewReply) -> RenderedReply:
    """Fills in a template, for the host to send to a sender who isn't verified."""
    return RenderedReply(
        text=await instance.handoffs.reply(await _found(instance, actor, id), new.template, new.public)
    )


async def _found(instance: Instance, actor: Actor, handoff_id: str) -> Begun:
    begun = await instance.handoffs.find(handoff_id)
    if begun is None or not may_see(actor, await instance.enforcer.store.session(begun.parser)):
        raise HTTPException(404, "No handoff has that id; use the one that POST /v1/handoffs gave")
    return begun
