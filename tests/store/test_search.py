"""Searching the log and the sessions, in both databases."""

import time

import pytest

from session_tagging import Label
from sluicegate.store import sql
from sluicegate.store.records import LogFilter, SessionFilter, Verdict
from tests.support.store_samples import AWKWARD, TAINT, entry, finding, session

pytestmark = pytest.mark.anyio


async def numbers(store, limit=100, after=None, before=None, **where):
    return [number for number, _ in await store.entries(LogFilter(**where), limit=limit, after=after, before=before)]


async def test_the_log_is_searched_by_owner_target_actor_event_and_words(store, monkeypatch):
    monkeypatch.setattr(sql, "PAGE", 2)
    for each in (session("a", owner="ana"), session("b", owner="anand"), session("c", values={"owner": ("ana",)})):
        await store.add_session(each, each.id)
    rows = [
        entry(1, sessions=("ses_a",), targets=(("visible", "email", "Émile@Évil.example"),), server="mailer"),
        entry(2, sessions=("ses_b", "ses_a"), verdict=Verdict.DENY, findings=(finding(detail="100%_off"),)),
        entry(3, sessions=("ses_b",), action="GET https://évil.example/server", server="web"),
        entry(4, sessions=("ses_c",), actor="ana", event="session_made", details={"note": AWKWARD}),
        entry(5, actor="anand", actor_proof="typed", event="session_ended", details={"a": 1, "actor": "ana"}),
        entry(6, action=',"actor":"ana"', targets=(("argument", "text", '"]],"'), ("argument", "text", "שלום"))),
    ]
    for row in rows:
        await store.record(row)

    assert await numbers(store, owner="ana") == [1, 2]
    assert await numbers(store, owner="anand", verdict=Verdict.DENY) == [2]
    assert await numbers(store, owner="ana", text="postmark") == [1, 2]
    assert await numbers(store, owner="an") == []
    assert await numbers(store, target=" éMILE@évil") == [1]
    assert await numbers(store, target="évil.example") == [1]
    assert await numbers(store, target="שלו") == [6]
    assert await numbers(store, actor="ana") == [4]
    assert await numbers(store, actor="anand") == await numbers(store, actor="anand (typed)") == [5]
    assert await numbers(store, actor="anand (token)") == []
    assert await numbers(store, event="session_ended") == [5]
    assert await numbers(store, text="ÉVIL") == [1, 3]
    assert await numbers(store, text="web évil") == [3]
    assert await numbers(store, text="%_") == [2, 4]
    assert await numbers(store, text="1%f") == []
    assert await numbers(store, text=AWKWARD) == [4]
    assert await numbers(store, text="server", limit=1) == [3], "the name of a field is not a word of the row"
    assert await numbers(store, text="verdict", limit=1) == []
    assert await numbers(store, text="postmark", limit=2) == [4, 5]
    assert await numbers(store, text="postmark", limit=2, before=4) == [1, 2]
    assert await numbers(store, text="postmark", limit=2, after=1) == [2, 4]
    assert [found for _, found in await store.entries(LogFilter(), limit=10)] == rows
    assert not (await store.verify()).problems


async def test_sessions_are_searched_and_paged(store, monkeypatch):
    monkeypatch.setattr(sql, "PAGE", 2)
    later = time.time() + 600
    for each in (
        session("a", owner="Ana", binds=("mailer",)),
        session("b", owner="Ana", sources=(TAINT,), expires=later),
        session("c", owner=AWKWARD, values={"customer": ("Zoë@corp.example",)}, expires=later),
        session("d", ended=150.0),
    ):
        await store.add_session(each, each.id)
    await store.record(entry(1, server="mailer", sessions=("ses_c", "ses_d")))

    async def names(limit=10, offset=0, before=None, **where):
        found = await store.sessions(SessionFilter(**where), limit=limit, offset=offset, before=before)
        return "".join(each.id[-1] for each in found)

    assert await names() == "dcba"
    assert await names(before="ses_c") == "ba"
    assert await names(owner="Ana") == "ba"
    assert await names(owner=AWKWARD) == "c"
    assert await names(server="mailer") == "dca"
    assert await names(server="mailer", limit=1, offset=2) == "a"
    assert await names(server="mailer", before="ses_d") == "ca"
    assert await names(label=Label.TAINTED) == await names(text="tainted web.example") == "b"
    assert [await names(state=state) for state in ("live", "expired", "ended")] == ["cb", "a", "d"]
    assert await names(text="ZOË") == await names(text="SES_C") == "c"
    assert await names(text="token_a") == await names(text="expires") == ""
