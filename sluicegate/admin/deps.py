"""What a route module needs.

Each module in `routes` may have a `router`, which is mounted behind the admin token, and an `open_router`, which is
mounted with no check and does its own. A handler is `async`, and takes `enforcer: TheEnforcer`. An OperatorError
becomes a 400 and a StoreError a 503, each as {"detail": text}.
"""

import hmac
import json
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator

from sluicegate.actors import person
from sluicegate.enforcer import Enforcer
from sluicegate.instance import Instance

_bearer = HTTPBearer(auto_error=False, description="The content of admin.token in the state folder.")


class AsciiJSON(JSONResponse):
    """Text from traffic may hold half a surrogate pair, which only an escape can carry."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


async def _instance(request: Request) -> Instance:
    instance: Instance = request.app.state.instance
    return instance


async def _enforcer(request: Request) -> Enforcer:
    return (await _instance(request)).enforcer


async def _token(credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> str:
    return credentials.credentials if credentials else ""


Person = Annotated[str, AfterValidator(person)]
TheInstance = Annotated[Instance, Depends(_instance)]
TheEnforcer = Annotated[Enforcer, Depends(_enforcer)]
BearerToken = Annotated[str, Depends(_token)]
"""Empty if the request has none."""


def same_token(given: str, expected: str) -> bool:
    """In constant time."""
    return bool(expected) and hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


def is_admin(request: Request, token: str) -> bool:
    return same_token(token, request.app.state.admin_token)


async def require_admin(request: Request, token: BearerToken) -> None:
    if not is_admin(request, token):
        text = "The admin token is missing or wrong; send the state folder's admin.token as Authorization: Bearer"
        raise HTTPException(401, text, {"WWW-Authenticate": "Bearer"})
