"""The log: a search of it, and each decision in full."""

import time

from fastapi import APIRouter, HTTPException, Request, Response

from sluicegate.admin.console.filters import Filters
from sluicegate.admin.console.frame import ROWS, Position, render
from sluicegate.admin.console.logins import SignedIn
from sluicegate.admin.deps import TheEnforcer
from sluicegate.explain import account
from sluicegate.explain.story import tell
from sluicegate.moments import moment
from sluicegate.reasons import Reason
from sluicegate.store.records import LogFilter, Verdict

router = APIRouter(prefix="/console")

_FILTERS = ("text", "verdict", "reason", "server", "session", "owner", "target", "actor", "since", "until")
_STOPPED = "stopped"
"""Stands for deny, ask and strip."""
_VERDICTS: tuple[str, ...] = (_STOPPED, Verdict.DENY, Verdict.ASK, Verdict.STRIP, Verdict.ALLOW, Verdict.NOTE)


def _where(filters: Filters) -> LogFilter:
    given, verdict = filters.given, filters.choice("verdict", _VERDICTS)
    return LogFilter(
        text=given.get("text"),
        verdict=verdict if isinstance(verdict, Verdict) else None,
        refused=verdict == _STOPPED,
        reason=filters.choice("reason", Reason),
        server=given.get("server"),
        session=filters.read("session", str.lower),
        owner=given.get("owner"),
        target=given.get("target"),
        actor=given.get("actor"),
        since=filters.read("since", moment),
        until=filters.read("until", moment),
    )


@router.get("/decisions")
async def decision_list(
    request: Request, enforcer: TheEnforcer, login: SignedIn, before: Position = None, after: Position = None
) -> Response:
    """A row never changes. So an update, which gives `after`, searches the whole log only if a new row fits."""
    store, filters = enforcer.store, Filters(request.query_params, _FILTERS)
    where, head = _where(filters), (await store.head()).number
    is_news = not filters.problems and (
        after is None or await store.entries(where, limit=1, after=after, before=before)
    )
    found = await store.entries(where, limit=ROWS + 1, before=before) if is_news else []
    rows = found[::-1][:ROWS]
    sessions = [await store.session(each) for each in {entry.sessions[0] for _, entry in rows if entry.sessions}]
    return await render(
        enforcer,
        login,
        "decisions",
        filters=filters,
        verdicts=_VERDICTS,
        reasons=sorted(Reason),
        servers=enforcer.policy.rules.servers,
        rows=rows if is_news else None,
        owners={session.id: session.owner for session in sessions if session and session.owner},
        before=before,
        older=rows[-1][0] if len(found) > ROWS else None,
        # The page may hold new rows back, so they count as seen only once it names them itself.
        searched_to=None if is_news and after is not None else head,
        account=account,
    )


@router.get("/decisions/{id}")
async def decision(enforcer: TheEnforcer, login: SignedIn, id: str) -> Response:
    story = await tell(enforcer.store, id.strip().lower(), time.time())
    if story is None:
        raise HTTPException(
            404, "The log has no such decision. One made while the store was down is only in the output"
        )
    return await render(enforcer, login, "decision", story=story, account=account)
