"""The hash chain and retention, on both databases."""

import asyncio

import pytest

from sluicegate.store import StoreError, chain
from sluicegate.store.records import Link, LogFilter
from tests.support.store_samples import TAINT, approval, entry, fill, session

pytestmark = pytest.mark.anyio

COLUMN_EDITS = [
    "id = 'dec_x'",
    "at = 99",
    "verdict = 'deny'",
    "observed = 1",
    "server = 'x'",
    "destination = 'x'",
    "reasons = 'x'",
    "sessions = 'x'",
    "body = replace(body, 'POST', 'GET')",
    "body = '[]'",
]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(chain, "PAGE", 4)
    monkeypatch.setattr(chain, "PRUNE_BATCH", 3)


async def problems(place, head=None):
    reader = await place.open(read_only=True)
    try:
        return (await reader.verify(head)).problems
    finally:
        await reader.close()


async def test_an_honest_log_verifies_against_each_of_its_heads(store):
    heads = [await store.head()]
    assert (await store.verify(heads[0])).problems == ()
    for number in range(1, 9):
        await store.record(entry(number))
        heads.append(Link.parse(str(await store.head())))
    for head in heads:
        result = await store.verify(head)
        assert (result.rows, result.head, result.problems) == (8, heads[-1], ())


async def test_an_edit_to_any_column_is_found(store, place):
    await fill(store, len(COLUMN_EDITS))
    place.sql(";".join(f"UPDATE log SET {edit} WHERE n = {n}" for n, edit in enumerate(COLUMN_EDITS, 1)))
    assert await problems(place) == tuple(f"Row {n} was altered." for n in range(1, len(COLUMN_EDITS) + 1))
    with pytest.raises(StoreError, match="log verify"):
        await store.entries(LogFilter(), limit=1)


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        ("DELETE FROM log WHERE n = 5", "Row 5 was removed."),
        ("DELETE FROM log WHERE n < 3", "Rows 1 to 2 were removed."),
        ("UPDATE log SET hash = 'x' WHERE n = 9", "Row 9 was altered."),
        ("DELETE FROM log WHERE n = 8; UPDATE log SET n = 8 WHERE n = 9", "Row 8 was altered."),
        ("UPDATE log SET n = -1 WHERE n = 9", "Row -1 stands before the start of the chain."),
        (
            "UPDATE chain SET n = 2, hash = (SELECT hash FROM log WHERE n = 2) WHERE name = 'start';"
            "DELETE FROM log WHERE n < 3",
            "Rows 1 to 2 were removed, and not by retention.",
        ),
    ],
)
async def test_tampering_is_found(store, place, edit, problem):
    await fill(store, 9)
    place.sql(edit)
    assert (await problems(place))[0] == problem


async def test_a_kept_head_finds_a_cut_off_tail_and_a_rewritten_one(place):
    store = await place.open()
    await fill(store, 6)
    head = await store.head()
    await store.close()
    place.sql(
        "DELETE FROM log WHERE n > 4; UPDATE chain SET n = 4, hash = (SELECT hash FROM log WHERE n = 4) "
        "WHERE name = 'head'"
    )
    assert await problems(place) == ()
    assert await problems(place, head) == ("Rows 5 to 6 were cut off the end.",)
    store = await place.open()
    await fill(store, 3)
    await store.close()
    assert await problems(place, head) == ("Row 6 doesn't match the head that you kept: the log was rewritten.",)


async def test_a_tail_cut_off_under_a_running_store_leaves_a_gap(store, place):
    await fill(store, 3)
    place.sql("DELETE FROM log WHERE n = 3")
    await store.record(entry(4))
    assert await problems(place) == ("Row 3 was removed.",)


async def test_retention_keeps_the_chain_and_every_label(store):
    await store.add_session(session(sources=(TAINT,), created=0.0, expires=1.0), "agent")
    await store.add_approval(approval("old", created=1.0, expires=5.0))
    await store.add_approval(approval("new", created=1.0, expires=50.0))
    await fill(store, 2)
    early = await store.head()
    for number in range(3, 12):
        await store.record(entry(number))
    late = await store.head()

    assert await store.prune(9.0) == 8
    assert await store.prune(9.0) == 0
    kept = [row.action for _, row in await store.entries(LogFilter(), limit=99)]
    assert kept[3:] == ["log pruned through row 8"]
    result = await store.verify(late)
    assert (result.rows, result.pruned, result.problems) == (4, 8, ())
    assert "vouches for nothing" in (await store.verify(early)).problems[0]
    assert (await store.session("ses_a")).sources == (TAINT,)
    assert [left.id for left in await store.approvals(limit=9)] == ["apr_new"]


async def test_pruning_everything_keeps_the_numbering(store):
    await fill(store, 4)
    assert await store.prune(1e12) == 4
    assert await store.prune(1e12) == 1
    await store.record(entry())
    result = await store.verify()
    assert (result.head.number, result.problems) == (7, ())


async def test_a_row_is_kept_when_the_clock_went_back(store):
    for at in (1.0, 20.0, 2.0):
        await store.record(entry(at=at))
    assert await store.prune(10.0) == 1
    assert (await store.verify()).problems == ()


async def test_verifying_beside_pruning_and_writing_raises_no_false_alarm(store):
    await fill(store, 120)
    work = asyncio.gather(store.prune(100.0), store.prune(110.0), fill(store, 30))
    while not work.done():
        assert (await store.verify()).problems == ()
    await work
    result = await store.verify()
    assert (result.pruned, result.problems) == (109, ())
