"""How a route states the least role that it needs, and learns who calls it.

A handler takes `actor: Viewer`, `Approver`, `Host`, `ViewerOrHost` or `Admin`. A console page takes a login from
`console.logins` instead. A route that states no role is for admins alone, and fails the test that walks all routes.
"""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.dependencies.models import Dependant

from sluicegate.actors import ADMIN_TOKEN, Actor, Role
from sluicegate.admin.deps import BearerToken, is_admin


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


async def _caller(request: Request, token: BearerToken) -> Actor:
    if not is_admin(request, token):
        text = "The admin token is missing or wrong; send the state folder's admin.token as Authorization: Bearer"
        raise HTTPException(401, text, {"WWW-Authenticate": "Bearer"})
    return ADMIN_TOKEN


_Caller = Annotated[Actor, Depends(_caller)]


class _TokenNeeds(Needs):
    async def __call__(self, actor: _Caller) -> Actor:
        self.check(actor)
        return actor


async def admin_unless_stated(request: Request, actor: _Caller) -> None:
    Needs(*roles_stated(request.scope["route"].dependant) or [Role.ADMIN]).check(actor)


Viewer = Annotated[Actor, Depends(_TokenNeeds(Role.VIEWER))]
Approver = Annotated[Actor, Depends(_TokenNeeds(Role.APPROVER))]
Host = Annotated[Actor, Depends(_TokenNeeds(Role.HOST))]
ViewerOrHost = Annotated[Actor, Depends(_TokenNeeds(Role.VIEWER, Role.HOST))]
Admin = Annotated[Actor, Depends(_TokenNeeds(Role.ADMIN))]
