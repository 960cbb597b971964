"""What a route module needs.

Each module in `routes` may have a `router`, whose handlers state their role as `roles` says, and an `open_router`,
which is mounted with no check and does its own. A handler is `async`, and takes `enforcer: TheEnforcer`. An
OperatorError becomes a 400 and a StoreError a 503, each as {"detail": text}.
"""

import json
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator

from sluicegate.access.service import Access
from sluicegate.actors import person
from sluicegate.enforcer import Enforcer
from sluicegate.instance import Instance

_bearer = HTTPBearer(auto_error=False, description="A named token, or the state folder's admin.token.")


class AsciiJSON(JSONResponse):
    """Text from traffic may hold half a surrogate pair, which only an escape can carry."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


async def _instance(request: Request) -> Instance:
    instance: Instance = request.app.state.instance
    return instance


async def _enforcer(request: Request) -> Enforcer:
    return (await _instance(request)).enforcer


async def _access(request: Request) -> Access:
    return (await _instance(request)).access


async def _client(request: Request) -> str | None:
    return request.client.host if request.client else None


async def _token(credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> str:
    return credentials.credentials if credentials else ""


Person = Annotated[str, AfterValidator(person)]
TheInstance = Annotated[Instance, Depends(_instance)]
TheEnforcer = Annotated[Enforcer, Depends(_enforcer)]
TheAccess = Annotated[Access, Depends(_access)]
ClientAddress = Annotated[str | None, Depends(_client)]
BearerToken = Annotated[str, Depends(_token)]
"""Empty if the request has none."""
