"""Browser logins to hosted servers. No answer holds a token."""

from typing import Annotated, Any

from fastapi import APIRouter, Body

from sluicegate.admin.deps import TheEnforcer, TheInstance
from sluicegate.admin.roles import Admin

router = APIRouter(prefix="/v1/logins", tags=["Logins"])


@router.post("/{server}")
async def begin_login(
    enforcer: TheEnforcer, actor: Admin, server: str, redirect_uri: Annotated[str, Body(embed=True, max_length=2000)]
) -> dict[str, Any]:
    """Gives the `url` to open in a browser, and the `state` with which that comes back to `redirect_uri`."""
    url, state = await enforcer.logins.begin(server, redirect_uri)
    return {"url": url, "state": state}


@router.put("/{server}")
async def finish_login(
    enforcer: TheEnforcer, actor: Admin, server: str, answer: Annotated[dict[str, str], Body(embed=True)]
) -> dict[str, Any]:
    """`answer` holds the parameters with which the browser came back."""
    await enforcer.logins.finish(server, answer, actor)
    return {"server": server}


@router.get("/{server}/schemas")
async def list_schemas(instance: TheInstance, actor: Admin, server: str) -> dict[str, Any]:
    """What the server lists now, as in a lock file. Its pin isn't touched."""
    return (await instance.survey(server)).content


@router.delete("/{server}")
async def sign_out(enforcer: TheEnforcer, actor: Admin, server: str) -> dict[str, Any]:
    """`revoked` says whether the authorization server withdrew the tokens too. It is null if there was no login."""
    return {"server": server, "revoked": await enforcer.logins.sign_out(server, actor)}
