"""What `log`, `explain`, `suggest` and `check --replay` read when they run on another machine."""

from dataclasses import asdict, replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from sluicegate.admin.deps import AsciiJSON, TheEnforcer
from sluicegate.admin.roles import Viewer
from sluicegate.admin.routes.log import Filter, RowNumber
from sluicegate.policy.grants.records import GRANTS
from sluicegate.store.codec import dump, entry_fields

router = APIRouter(prefix="/v1/records", include_in_schema=False)


@router.get("")
async def list_entries(
    enforcer: TheEnforcer,
    actor: Viewer,
    where: Filter,
    limit: Annotated[int, Query(ge=1, le=1000)],
    after: RowNumber = None,
    before: RowNumber = None,
) -> Response:
    rows = await enforcer.store.entries(where, limit=limit, after=after, before=before)
    return AsciiJSON([(number, dump(entry_fields(entry))) for number, entry in rows])


@router.get("/{kind}/{id}")
async def show_record(
    enforcer: TheEnforcer, actor: Viewer, kind: Literal["entry", "session", "approval", "grants"], id: str
) -> Response:
    store = enforcer.store
    stored: Any = None
    if kind == "entry" and (entry := await store.entry(id)):
        stored = dump(entry_fields(entry))
    elif kind == "session" and (session := await store.session(id)):
        stored = asdict(replace(session, token=""))
    elif kind == "approval" and (approval := await store.approval(id)):
        stored = asdict(approval)
    elif kind == "grants":
        stored = await store.document(GRANTS, id)
    return AsciiJSON({"stored": stored})
