"""The one route that the hook credential opens."""

import json
from typing import Any

from fastapi import APIRouter, HTTPException, Request

from sluicegate.admin.deps import BearerToken, ClientAddress, TheInstance
from sluicegate.enforcer import Prompt
from sluicegate.hooks.events import BadEvent, answer, read_event
from sluicegate.reasons import Reason
from sluicegate.store import StoreError

open_router = APIRouter(tags=["Host hooks"])


@open_router.post("/v1/hooks", response_model=None)
async def hook(request: Request, token: BearerToken, client: ClientAddress, instance: TheInstance) -> dict[str, Any]:
    """Takes a Claude Code hook event, and answers as a hook does. It wants hook.token, not the admin token."""
    if not instance.hooks.accepts(token):
        if token:
            await instance.access.failures.note("the hook token is wrong", client)
        text = "The hook token is missing or wrong; send the state folder's hook.token as Authorization: Bearer"
        raise HTTPException(401, text, {"WWW-Authenticate": "Bearer"})
    try:
        event = read_event(json.loads(await request.body()))
    except (ValueError, RecursionError) as error:
        raise HTTPException(422, str(error) if isinstance(error, BadEvent) else "the event isn't JSON") from None
    outcome = await instance.hooks.handle(event)
    if isinstance(outcome, Prompt):
        return answer(outcome.text, ask=True)
    if outcome and outcome.reason is Reason.STORE_UNAVAILABLE:
        raise StoreError(outcome.entry.findings[0].detail)  # An outage, which on_error decides.
    return answer(outcome.text if outcome else None)
