"""How the instance is."""

import time
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from sluicegate.admin.deps import TheEnforcer, TheInstance
from sluicegate.admin.metrics import CONTENT_TYPE
from sluicegate.admin.roles import ViewerOrHost
from sluicegate.store import StoreError

router = APIRouter(tags=["Status"])
open_router = APIRouter(tags=["Status"])


class RulesStatus(BaseModel):
    path: str
    digest: Annotated[str, Field(description="Of the rules in force.")]
    loaded: float
    error: Annotated[str | None, Field(description="Why the files as they are now were refused.")]


class StoreStatus(BaseModel):
    shared: bool
    error: str | None


class CaStatus(BaseModel):
    expires: float
    warning: Annotated[str | None, Field(description="What to do, from 90 days before it expires.")]


class Status(BaseModel):
    version: str
    ready: bool
    mode: str
    observed: Annotated[list[str], Field(description="Servers whose refusals are only recorded.")]
    gate: str
    rules: RulesStatus
    store: StoreStatus
    ca: CaStatus
    listeners: dict[str, str]
    pending_approvals: int | None


@router.get("/v1/status")
async def show_status(enforcer: TheEnforcer, instance: TheInstance, actor: ViewerOrHost, request: Request) -> Status:
    """It answers when the store is down too, and says so."""
    pending, store_error = None, None
    try:
        await enforcer.store.ping()
        pending = len(await enforcer.store.pending_approvals(time.time()))
    except StoreError as error:
        store_error = str(error)
    live, policy = enforcer.rules, enforcer.policy
    return Status(
        version=request.app.version,
        ready=enforcer.ready and store_error is None and not instance.authority.expired,
        mode=policy.rules.mode,
        observed=[name for name in policy.rules.servers if policy.observes(name)],
        gate=policy.rules.sessions.gate,
        rules=RulesStatus(path=str(live.path.absolute()), digest=policy.digest, loaded=live.loaded, error=live.error),
        store=StoreStatus(shared=enforcer.store.shared, error=store_error),
        ca=CaStatus(expires=instance.authority.expires, warning=instance.authority.warning),
        listeners={name: str(address) for name, address in enforcer.listeners.items()},
        pending_approvals=pending,
    )


@open_router.get("/healthz")
async def health() -> dict[str, str]:
    """200 while the process answers."""
    return {"status": "ok"}


@open_router.get("/readyz")
async def readiness(enforcer: TheEnforcer, instance: TheInstance) -> dict[str, str]:
    """200 when every listener is up, the store answers and the CA is valid. 503 otherwise, and once told to stop."""
    if not enforcer.ready:
        raise HTTPException(503, "Sluicegate is starting or stopping")
    if instance.authority.expired:
        raise HTTPException(503, instance.authority.warning)
    try:
        await enforcer.store.ping()
    except StoreError:
        raise HTTPException(503, "The store can't answer; `sluicegate status` says why") from None
    return {"status": "ready"}


@open_router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """For Prometheus. It wants no token, so that a scraper holds nothing that could approve."""
    return Response(await request.app.state.metrics.text(), media_type=CONTENT_TYPE)
