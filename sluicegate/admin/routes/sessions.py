"""Sessions."""

import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from session_tagging import Label, Session
from sluicegate.actors import Actor, Role
from sluicegate.admin.deps import Person, TheEnforcer
from sluicegate.admin.roles import Host, ViewerOrHost
from sluicegate.enforcer import Enforcer
from sluicegate.policy.models.base import Name
from sluicegate.store.records import SessionFilter

router = APIRouter(prefix="/v1/sessions", tags=["Sessions"])


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Value = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
_Values = Annotated[
    list[_Value], Field(max_length=1000), BeforeValidator(_listed, json_schema_input_type=str | list[str])
]


class NewSession(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    tainted: bool = False
    """It starts tainted, as when the conversation opens with a stranger's text."""
    private: bool = False
    """It starts with private data."""
    values: Annotated[dict[Name, _Values], Field(max_length=100)] = {}
    """What rules can name as {session: KEY}. They never change."""
    bind: Annotated[list[Name], Field(max_length=1000)] = []
    """Servers whose traffic belongs to this session until it ends."""
    profile: Name | None = None
    """A profile in the rules, which limits its tools and destinations."""
    owner: Person | None = None
    """Whose agent it is. Left out, the name of whoever makes it."""


class SourceView(BaseModel):
    label: Label
    what: str
    at: float
    decision: str | None


class SessionView(BaseModel):
    id: str
    state: Literal["live", "expired", "ended"]
    tainted: bool
    private: bool
    sources: list[SourceView]
    values: dict[str, list[str]]
    bind: list[str]
    profile: str | None
    created: float
    expires: float
    ended: float | None
    owner: str | None
    made_by: str | None


class CreatedSession(SessionView):
    token: Annotated[str, Field(description="Names the session. Servers may see it.")]
    agent_token: Annotated[str, Field(description="Opens the gateway. No server may see it.")]


def view_of(session: Session) -> SessionView:
    return SessionView(
        id=session.id,
        state=session.state(time.time()),
        tainted=session.tainted,
        private=session.private,
        sources=[SourceView.model_validate(source, from_attributes=True) for source in session.sources],
        values={key: list(values) for key, values in session.values.items()},
        bind=list(session.binds),
        profile=session.profile,
        created=session.created,
        expires=session.expires,
        ended=session.ended,
        owner=session.owner,
        made_by=session.made_by,
    )


def found(session: Session | None) -> Session:
    if session is None:
        raise HTTPException(404, "No session has that id; `sluicegate session list` shows them")
    return session


def may_see(actor: Actor, session: Session | None) -> bool:
    """A host sees only the sessions that were made in its name."""
    return actor.may(Role.VIEWER) or (session is not None and session.made_by == str(actor))


async def seen_by(enforcer: Enforcer, actor: Actor, session_id: str) -> Session:
    """Another host's session is as unknown."""
    session = await enforcer.store.session(session_id)
    return found(session if may_see(actor, session) else None)


async def _require_free(enforcer: Enforcer, actor: Actor, servers: list[str]) -> None:
    """Sessions that are bound to one server label each other."""
    for server in set(servers).intersection(enforcer.policy.rules.servers):
        if any(
            each.live(time.time()) and not may_see(actor, each) for each in await enforcer.store.bound_sessions(server)
        ):
            raise HTTPException(409, f"{server} is bound to someone else's session; wait until that has ended")


@router.post("", status_code=201)
async def create_session(enforcer: TheEnforcer, actor: Host, new: NewSession | None = None) -> CreatedSession:
    """Starts a session. Its tokens are given only here."""
    new = new or NewSession()
    await _require_free(enforcer, actor, new.bind)
    session, agent_token = await enforcer.sessions.create(
        tainted=new.tainted,
        private=new.private,
        values=new.values,
        binds=new.bind,
        profile=new.profile,
        owner=new.owner,
        actor=actor,
    )
    return CreatedSession(**dict(view_of(session)), token=session.token, agent_token=agent_token)


@router.get("")
async def list_sessions(
    enforcer: TheEnforcer,
    actor: ViewerOrHost,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    owner: str | None = None,
    server: Annotated[str | None, Query(description="A server that it is bound to or has used.")] = None,
    label: Label | None = None,
    state: Literal["live", "expired", "ended"] | None = None,
    q: Annotated[str | None, Query(max_length=500, description="Words in its id, owner, values or sources.")] = None,
) -> list[SessionView]:
    """Newest first. A host gets those that it made."""
    where = SessionFilter(owner, server, label, state, q, made_by=None if actor.may(Role.VIEWER) else str(actor))
    return [view_of(session) for session in await enforcer.store.sessions(where, limit=limit, offset=offset)]


@router.get("/{id}")
async def show_session(enforcer: TheEnforcer, actor: ViewerOrHost, id: str) -> SessionView:
    """Its labels, and where each came from."""
    return view_of(await seen_by(enforcer, actor, id))


@router.post("/{id}/end")
async def end_session(enforcer: TheEnforcer, actor: Host, id: str) -> SessionView:
    """Its tokens stop working and its bindings go. Its labels stay on record."""
    await seen_by(enforcer, actor, id)
    return view_of(found(await enforcer.sessions.end(id, actor)))
