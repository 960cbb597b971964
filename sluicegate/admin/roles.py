"""How a route states the least role that it needs, and learns who calls it.

A handler takes `actor: Viewer`, `Approver`, `Host`, `ViewerOrHost` or `Admin`. A console page takes a login from
`console.logins` instead. A route that states no role is for admins alone, and fails the test that walks all routes.
"""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.dependencies.models import Dependant
from pydantic import BaseModel, ConfigDict

from sluicegate.access.service import BadToken
from sluicegate.actors import ADMIN_TOKEN, Actor, Role, typed
from sluicegate.admin.deps import BearerToken, ClientAddress, Person, TheAccess


class Needs:
    """The base of each dependency that states roles. Any one of them is enough."""

    def __init__(self, *roles: Role) -> None:
        self.roles = roles

    def check(self, actor: Actor) -> None:
        if not any(map(actor.may, self.roles)):
            needed = " or ".join(self.roles)
            raise HTTPException(403, f"This needs the role {needed}, and {actor} has the role {actor.role}")


def roles_stated(dependant: Dependant) -> tuple[Role, ...]:
    if isinstance(dependant.call, Needs):
        return dependant.call.roles
    return tuple(role for each in dependant.dependencies for role in roles_stated(each))


def check_unstated(request: Request, actor: Actor) -> None:
    if not roles_stated(request.scope["route"].dependant):
        Needs(Role.ADMIN).check(actor)


async def _caller(access: TheAccess, token: BearerToken, client: ClientAddress) -> Actor:
    try:
        return await access.holder_of(token, client)
    except BadToken as error:
        text = f"Refused, because {error}; send a named token, or the admin token, as Authorization: Bearer"
        raise HTTPException(401, text, {"WWW-Authenticate": "Bearer"}) from None


_Caller = Annotated[Actor, Depends(_caller)]


class _TokenNeeds(Needs):
    async def __call__(self, actor: _Caller) -> Actor:
        self.check(actor)
        return actor


async def admin_unless_stated(request: Request, actor: _Caller) -> None:
    check_unstated(request, actor)


Viewer = Annotated[Actor, Depends(_TokenNeeds(Role.VIEWER))]
Approver = Annotated[Actor, Depends(_TokenNeeds(Role.APPROVER))]
Host = Annotated[Actor, Depends(_TokenNeeds(Role.HOST))]
ViewerOrHost = Annotated[Actor, Depends(_TokenNeeds(Role.VIEWER, Role.HOST))]
Admin = Annotated[Actor, Depends(_TokenNeeds(Role.ADMIN))]


class Signed(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    by: Person | None = None
    """With admin.token, a name for the record, where it is marked as typed. A named token's own name stands."""


def signer(actor: Actor, signed: Signed | None) -> Actor:
    """For an act that needs a person's name."""
    if actor != ADMIN_TOKEN:
        return actor
    if signed is None or signed.by is None:
        raise HTTPException(422, "by: admin.token doesn't say who you are, so give a name")
    return typed(signed.by)
