"""What every page behind the login has around it."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Query, Response

from sluicegate.admin.console.logins import Login
from sluicegate.admin.console.rendering import page
from sluicegate.admin.routes import approvals
from sluicegate.enforcer import Enforcer
from sluicegate.policy.grants.records import offer_in
from sluicegate.store import StoreError

ROWS = 100
"""How many rows of a list one page shows."""
Position = Annotated[int | None, Query(ge=0, le=10**15)]


async def render(enforcer: Enforcer, login: Login, template: str, **values: Any) -> Response:
    waiting = None
    with suppress(StoreError):
        waiting = len(await enforcer.store.pending_approvals(time.time()))
    frame = {"login": login, "waiting": waiting, "rules_error": enforcer.rules.error, "state_of": approvals.state_of}
    values["offer_in"] = offer_in
    # Off the event loop, since an action may have megabytes of text.
    return await asyncio.to_thread(lambda: page(template, 200, **frame, **values))
