"""The routes that the hook credential opens."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import BaseModel

from sluicegate.admin.deps import BearerToken, ClientAddress, Person, TheInstance
from sluicegate.admin.routes.gateway import GatewayPort, gateway_of
from sluicegate.enforcer import Prompt
from sluicegate.hooks.events import BadEvent, answer, read_event
from sluicegate.reasons import Reason
from sluicegate.store import StoreError


async def _require_hook_token(token: BearerToken, client: ClientAddress, instance: TheInstance) -> None:
    if not instance.hooks.accepts(token):
        if token:
            await instance.access.failures.note("the hook token is wrong", client)
        text = "The hook token is missing or wrong; send the state folder's hook.token as Authorization: Bearer"
        raise HTTPException(401, text, {"WWW-Authenticate": "Bearer"})


open_router = APIRouter(tags=["Host hooks"], dependencies=[Depends(_require_hook_token)])


class HookSettings(BaseModel):
    hold: float
    servers: list[str]
    gateway: GatewayPort | None


@open_router.get("/v1/hooks")
async def hook_settings(instance: TheInstance) -> HookSettings:
    """What `sluicegate hook settings` needs on another machine. It wants hook.token, not the admin token."""
    hold = instance.enforcer.policy.rules.approvals.hold
    return HookSettings(hold=hold, servers=instance.hooks.fronted(), gateway=gateway_of(instance))


@open_router.post("/v1/hooks", response_model=None)
async def hook(
    request: Request,
    instance: TheInstance,
    owner: Annotated[Person | None, Query(description="The owner of a new conversation's session.")] = None,
    marks: Annotated[
        list[Literal["started", "tainted", "private"]] | None,
        Query(description="What a hook on another machine noted while it got no answer."),
    ] = None,
) -> dict[str, Any]:
    """Takes a Claude Code hook event, and answers as a hook does. It wants hook.token, not the admin token."""
    try:
        event = read_event(json.loads(await request.body()))
    except (ValueError, RecursionError) as error:
        raise HTTPException(422, str(error) if isinstance(error, BadEvent) else "the event isn't JSON") from None
    outcome = await instance.hooks.handle(event, owner, marks or ())
    if isinstance(outcome, Prompt):
        return answer(outcome.text, ask=True)
    if outcome and outcome.reason is Reason.STORE_UNAVAILABLE:
        raise StoreError(outcome.entry.findings[0].detail)  # An outage, which on_error decides.
    return answer(outcome.text if outcome else None)
