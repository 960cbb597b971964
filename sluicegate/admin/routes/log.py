"""The decision log."""

import time
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Response

from sluicegate.admin.deps import TheEnforcer
from sluicegate.admin.roles import Viewer
from sluicegate.explain.story import entry_json, tell
from sluicegate.explain.summary import summarize
from sluicegate.reasons import Reason
from sluicegate.store.codec import dump
from sluicegate.store.records import Link, LogFilter, Verdict

router = APIRouter(prefix="/v1/log", tags=["Log"])

RowNumber = Annotated[int | None, Query(ge=0, le=10**18, description="A row's `n`.")]
_Moment = Annotated[float | None, Query(allow_inf_nan=False, description="Seconds since 1970.")]


async def _filter(
    session: str | None = None,
    server: str | None = None,
    destination: str | None = None,
    verdict: Verdict | None = None,
    reason: Reason | None = None,
    observed: bool | None = None,
    since: _Moment = None,
    until: _Moment = None,
    refused: Annotated[bool, Query(description="Only deny, ask and strip.")] = False,
    owner: Annotated[str | None, Query(description="The owner of one of its sessions.")] = None,
    target: Annotated[str | None, Query(max_length=500, description="Part of a recipient or a target.")] = None,
    actor: str | None = None,
    event: str | None = None,
    q: Annotated[str | None, Query(max_length=500, description="Words that each stand in the row.")] = None,
) -> LogFilter:
    return LogFilter(
        session, server, destination, verdict, reason, observed, since, until, refused, owner, target, actor, event, q
    )


Filter = Annotated[LogFilter, Depends(_filter)]


def _json(value: Any) -> Response:
    """In ASCII: a lone surrogate from traffic has no UTF-8."""
    return Response(dump(value), media_type="application/json")


@router.get("")
async def list_decisions(
    enforcer: TheEnforcer,
    actor: Viewer,
    where: Filter,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    after: RowNumber = None,
    before: RowNumber = None,
) -> Response:
    """Rows as `log --json` prints them, oldest first: the first that fit past `after` if given, else the last."""
    rows = await enforcer.store.entries(where, limit=limit, after=after, before=before)
    return _json([entry_json(entry, number) for number, entry in rows])


@router.get("/summary")
async def summarize_refusals(enforcer: TheEnforcer, actor: Viewer, where: Filter) -> Response:
    """What was refused or edited, or would have been, with the largest group first."""
    return _json([asdict(group) for group in await summarize(enforcer.store, where)])


@router.get("/head")
async def log_head(enforcer: TheEnforcer, actor: Viewer) -> dict[str, str]:
    """The newest link of the hash chain, to keep somewhere else."""
    return {"head": str(await enforcer.store.head())}


@router.get("/verify")
async def verify_log(enforcer: TheEnforcer, actor: Viewer, head: str | None = None) -> Response:
    """Recomputes the whole chain. `ok` is false if a row was altered or removed, or the chain misses `head`."""
    try:
        kept = None if head is None else Link.parse(head)
    except ValueError as error:
        raise HTTPException(400, str(error)) from None
    return _json((await enforcer.store.verify(kept)).as_json())


@router.get("/{id}")
async def explain_decision(enforcer: TheEnforcer, actor: Viewer, id: str) -> Response:
    """A decision's story, as `explain --json` prints it."""
    story = await tell(enforcer.store, id, time.time())
    if story is None:
        raise HTTPException(404, "No decision has that id; `sluicegate log` lists them")
    return _json(story.as_json())
