"""What every store does, on both databases."""

import asyncio
from dataclasses import replace

import pytest

from sluicegate.errors import OperatorError
from sluicegate.reasons import Reason
from sluicegate.store import StoreError, base, migrations
from sluicegate.store.records import ApprovalState, Delivery, LogFilter, Verdict
from tests.support.store_samples import AWKWARD, PRIVATE, TAINT, approval, entry, fill, finding, full_entry, session

pytestmark = pytest.mark.anyio


async def views(store):
    return [
        await store.session("ses_a"),
        await store.session_by_token("token_a"),
        await store.session_by_agent("agent"),
        *await store.bound_sessions("mailer"),
        *await store.sessions(limit=5),
    ]


async def test_every_view_of_a_session_shows_a_label_at_once(store):
    assert await views(store) == [None] * 3
    made = session(values={"customer": ("a@b.example",)}, binds=("mailer", "mailer"), profile="p", sources=(PRIVATE,))
    await store.add_session(made, "agent")
    assert await views(store) == [made] * 5
    await store.add_sources([("ses_a", TAINT)])
    assert await views(store) == [replace(made, sources=(PRIVATE, TAINT))] * 5


async def test_ending_unbinds_a_session_and_keeps_its_labels(store):
    made = session(binds=("mailer",), sources=(TAINT,))
    await store.add_session(made, "agent")
    await views(store)
    await store.end_session("ses_a", 150.0)
    await store.end_session("ses_a", 160.0)
    assert await views(store) == [replace(made, ended=150.0)] * 4


async def test_each_session_that_ran_out_is_taken_once(store):
    for name, expires in {"a": 99.5, "b": 200.0, "ended": 200.0, "late": 200.0, "c": 1000.0, "d": 1e300}.items():
        await store.add_session(session(name, expires=expires), name)
    await store.end_session("ses_ended", 150.0)
    await store.end_session("ses_late", 250.0)
    assert await store.take_expired(99.4) is None
    taken = await asyncio.gather(*(store.take_expired(999.0) for _ in range(5)))
    assert sorted(each.id for each in taken if each) == ["ses_a", "ses_b", "ses_late"]
    assert [await store.take_expired(2e9) for _ in range(2)] == [session("c", expires=1000.0), None]


async def test_no_label_is_lost_to_a_race(store):
    for name in "ab":
        await store.add_session(session(name), name)
    sources = [replace(TAINT, what=str(number)) for number in range(20)]

    async def label(source, order):
        await store.add_sources([(f"ses_{name}", source) for name in order])
        assert source in (await store.session_by_token("token_a")).sources

    await asyncio.gather(*map(label, sources, ["ab", "ba"] * 10))
    assert set((await store.session("ses_b")).sources) == set(sources)


async def test_a_write_that_fails_leaves_nothing(store):
    await store.add_session(session(), "agent")
    with pytest.raises(StoreError, match="ses_z"):
        await store.add_sources([("ses_a", TAINT), ("ses_z", TAINT)])
    with pytest.raises(StoreError) as twice:
        await store.add_session(session("b", token="token_a", binds=("mailer",)), "other")
    assert "token_a" not in str(twice.value)
    assert await views(store) == [session()] * 4


async def test_sessions_come_newest_first(store):
    for number in range(4):
        await store.add_session(session(number, created=float(number)), str(number))
    assert [found.id for found in await store.sessions(limit=2, offset=1)] == ["ses_2", "ses_1"]


async def test_counters_are_atomic_and_apart(store):
    assert sorted(await asyncio.gather(*(store.count("a", "sends", 2) for _ in range(10)))) == list(range(2, 22, 2))
    assert await store.count("a", "sends", -1) == 19
    assert await store.count("b", "sends", 0) == await store.count("a", "other", 0) == 0


async def test_any_text_is_stored_and_found(store):
    row = full_entry(1, AWKWARD)
    await store.record(row)
    where = LogFilter(server=AWKWARD, destination=AWKWARD, session=AWKWARD)
    assert await store.entries(where, limit=5) == [(1, row)]
    assert await store.entry("dec_1") == row
    assert (await store.verify()).problems == ()

    made = session(AWKWARD, binds=(AWKWARD,), values={AWKWARD: (AWKWARD,)})
    source = replace(TAINT, what=AWKWARD)
    await store.add_session(made, AWKWARD)
    await store.add_sources([(made.id, source)])
    assert list(await store.bound_sessions(AWKWARD)) == [replace(made, sources=(source,))]
    assert await store.session_by_token(AWKWARD) is await store.entry(AWKWARD) is await store.approval(AWKWARD) is None

    await store.put_document(AWKWARD, AWKWARD, {AWKWARD: AWKWARD})
    assert await store.documents(AWKWARD) == {AWKWARD: {AWKWARD: AWKWARD}}
    await store.add_approval(approval(subject={AWKWARD: AWKWARD}))
    await store.decide_approval("apr_a", ApprovalState.APPROVED, AWKWARD, 150.0)
    stored = await store.approval("apr_a")
    assert (stored.subject, stored.decided_by) == ({AWKWARD: AWKWARD}, AWKWARD)


async def test_filters(store):
    both = (finding(Reason.RECIPIENT_NOT_ALLOWED), finding(Reason.SESSION_TAINTED))
    await store.record(entry(1, server="mailer", sessions=("ses_a",), destination="postmark"))
    await store.record(entry(2, server="reader", sessions=("ses_ab", "ses_b"), verdict=Verdict.DENY, findings=both))
    await store.record(entry(3, server="mailer", sessions=("ses_a", "ses_b"), verdict=Verdict.STRIP, observed=True))
    await store.record(entry(4, verdict=Verdict.NOTE))
    for where, numbers in [
        (LogFilter(), [1, 2, 3, 4]),
        (LogFilter(session="ses_a"), [1, 3]),
        (LogFilter(session="ses_b", server="mailer"), [3]),
        (LogFilter(session="ses_%"), []),
        (LogFilter(destination="postmark"), [1]),
        (LogFilter(verdict=Verdict.DENY), [2]),
        (LogFilter(reason="session_tainted"), [2]),
        (LogFilter(reason="tainted"), []),
        (LogFilter(observed=True), [3]),
        (LogFilter(observed=False), [1, 2, 4]),
        (LogFilter(refused=True), [2, 3]),
        (LogFilter(since=2.0, until=4.0), [2, 3]),
    ]:
        assert [number for number, _ in await store.entries(where, limit=9)] == numbers, where


async def test_paging(store, monkeypatch):
    await fill(store, 6)
    for bounds, numbers in [({}, [5, 6]), ({"after": 0}, [1, 2]), ({"before": 4}, [2, 3]), ({"after": 6}, [])]:
        assert [number for number, _ in await store.entries(LogFilter(), limit=2, **bounds)] == numbers
    monkeypatch.setattr(base, "PAGE", 2)
    assert [number async for number, _ in store.walk(LogFilter(), after=1)] == [2, 3, 4, 5, 6]


async def test_one_approval_stands_for_a_digest(store):
    stood = await asyncio.gather(*(store.add_approval(approval(number, digest="d")) for number in range(8)))
    assert stood == [await store.approval_by_digest("d", 150.0)] * 8
    assert await store.approval_by_digest("d", 200.0) is None
    later = approval("later", digest="d", created=200.0, expires=300.0)
    assert await store.add_approval(later) == later


async def test_an_approval_is_spent_once(store):
    await store.add_approval(approval())
    assert not await store.spend_approval("apr_a", 110.0)
    assert not await store.decide_approval("apr_a", ApprovalState.APPROVED, "ada", 200.0)
    assert await store.decide_approval("apr_a", ApprovalState.APPROVED, "ada", 120.0)
    assert not await store.decide_approval("apr_a", ApprovalState.REJECTED, "bob", 121.0)
    assert not await store.spend_approval("apr_a", 200.0)
    assert sum(await asyncio.gather(*(store.spend_approval("apr_a", 130.0) for _ in range(8)))) == 1
    assert await store.approval("apr_a") == approval(state=ApprovalState.SPENT, decided_by="ada", decided_at=120.0)
    assert await store.approval_by_digest("digest_a", 131.0) is None
    assert (await store.add_approval(approval("b", digest="digest_a"))).id == "apr_b"


async def test_a_rejection_stands_until_it_expires(store):
    await store.add_approval(approval())
    await store.decide_approval("apr_a", ApprovalState.REJECTED, "ada", 120.0)
    assert not await store.spend_approval("apr_a", 130.0)
    assert (await store.add_approval(approval("b", digest="digest_a"))).state is ApprovalState.REJECTED


async def test_listing_approvals(store):
    await store.add_approval(approval("a"))
    await store.add_approval(approval("b", created=101.0, expires=300.0, sessions=("ses_ab",)))
    assert [await store.pending_approvals(now) for now in (150.0, 250.0)] == [["apr_a", "apr_b"], ["apr_b"]]
    await store.decide_approval("apr_b", ApprovalState.APPROVED, "ada", 120.0)
    assert await store.pending_approvals(150.0) == ["apr_a"]
    for where, ids in [
        ({}, ["apr_b", "apr_a"]),
        ({"state": ApprovalState.PENDING}, ["apr_a"]),
        ({"session": "ses_a"}, ["apr_a"]),
        ({"live_at": 250.0}, ["apr_b"]),
    ]:
        assert [found.id for found in await store.approvals(limit=5, **where)] == ids


async def test_paging_through_approvals_and_refreshing_them(store):
    a, b, c = [
        await store.add_approval(approval(name, expires=end))
        for name, end in zip("abc", (300.0, 200.0, 200.0), strict=True)
    ]
    assert await store.approval_ids(limit=2) == [c.id, b.id]
    assert await store.approval_ids(limit=2, before=b.id) == await store.approval_ids(limit=2, live_at=250.0) == [a.id]
    await store.decide_approval(a.id, ApprovalState.APPROVED, "ada", 120.0)
    assert await store.refreshed([b, approval("gone"), a]) == [b, await store.approval(a.id)]


async def test_a_delivery_lasts_until_the_next_retry_or_the_approvals_end(store):
    stored, failed = await store.add_approval(approval()), Delivery("failed", "No.")
    await store.decide_approval(stored.id, ApprovalState.APPROVED, "ada", 120.0)
    await store.note_delivery(stored.id, failed)
    assert (await store.approval(stored.id)).delivery == failed
    assert await store.spend_approval(stored.id, 130.0)
    assert (await store.approval(stored.id)).delivery is None
    await store.note_delivery(stored.id, failed)
    assert not await store.spend_approval(stored.id, 130.0)
    assert (await store.approval(stored.id)).delivery == failed
    await store.prune(1000.0)
    assert await store.documents("delivery") == {}


async def test_a_sessions_unused_approvals_expire_when_it_ends(store):
    own, other = [await store.add_approval(approval(name, sessions=(f"ses_{name}",))) for name in ("a", "ab")]
    await store.end_session("ses_a", 150.0)
    assert [each.expires for each in await store.refreshed([own, other])] == [150.0, 200.0]
    assert not await store.decide_approval(own.id, ApprovalState.APPROVED, "ada", 150.0)


async def test_documents(store):
    assert sum(await asyncio.gather(*(store.add_document("pin", "a", number) for number in range(8)))) == 1
    assert await store.document("pin", "a") in range(8) and await store.document("other", "a") is None
    await store.put_document("pin", "a", {"b": [1]})
    await store.put_document("other", "a", 2)
    assert await store.document("pin", "a") == {"b": [1]}
    assert await store.documents("pin") == {"a": {"b": [1]}}
    await store.remove_document("pin", "a")
    assert (await store.document("pin", "a"), await store.document("other", "a")) == (None, 2)


async def test_a_reader_follows_a_running_store_and_cannot_write(store, place):
    await store.add_session(session(), "agent")
    reader = await place.open(read_only=True)
    assert not (await reader.session_by_token("token_a")).tainted
    await store.add_sources([("ses_a", TAINT)])
    await store.record(entry())
    await reader.ping()
    assert (await reader.session_by_token("token_a")).tainted
    assert await reader.head() == await store.head()
    with pytest.raises(StoreError, match=r"read-?only"):
        await reader.record(entry(2))
    await reader.close()


async def test_a_reader_makes_no_store(place):
    with pytest.raises(OperatorError, match="--state"):
        await place.open(read_only=True)
    assert not place.state.exists()


@pytest.mark.parametrize("read_only", [False, True])
async def test_a_newer_format_is_refused(place, read_only):
    await (await place.open()).close()
    place.sql("INSERT INTO migrations VALUES (99)")
    with pytest.raises(OperatorError, match=r"format 99.*Upgrade Sluicegate"):
        await place.open(read_only=read_only)


async def test_a_migration_is_applied_whole_or_not_at_all(place, monkeypatch):
    first = await place.open()
    await fill(first, 2)
    await first.close()
    released = migrations.MIGRATIONS
    monkeypatch.setattr(migrations, "MIGRATIONS", (*released, "CREATE TABLE extra (a TEXT); DROP TABLE missing;"))
    with pytest.raises(OperatorError, match="missing"):
        await place.open()
    with pytest.raises(OperatorError, match="older format"):
        await place.open(read_only=True)
    monkeypatch.setattr(migrations, "MIGRATIONS", (*released, "CREATE TABLE extra (a TEXT);"))
    upgraded = await place.open()
    assert (await upgraded.verify()).rows == 2
    await upgraded.close()
    place.sql("SELECT a FROM extra")
