"""What is particular to PostgreSQL: several writers, outages, passwords, and moving in."""

import asyncio
import traceback

import asyncpg
import pytest

from sluicegate.errors import OperatorError
from sluicegate.store import StoreError
from sluicegate.store import postgres as driver
from sluicegate.store.move import TABLES, move
from sluicegate.store.records import ApprovalState, LogFilter
from tests.support.postgres import PASSWORD
from tests.support.store_samples import AWKWARD, TAINT, Place, approval, entry, fill, full_entry, session

pytestmark = [pytest.mark.anyio, pytest.mark.postgres]


@pytest.fixture
def place(postgres, tmp_path):
    return Place(tmp_path, postgres.new_database())


async def test_replicas_start_together_and_write_one_chain(place):
    replicas = await asyncio.gather(*(place.open() for _ in range(3)))
    await asyncio.gather(*(fill(replica, 20) for replica in replicas * 2))
    result = await replicas[0].verify()
    assert (result.rows, result.problems) == (120, ())
    await asyncio.gather(*(replica.close() for replica in replicas))


async def test_it_reconnects_after_a_restart(store, postgres):
    await fill(store, 1)
    postgres.stop()
    try:
        for call in (store.record(entry()), store.session_by_token("a"), store.add_sources([("a", TAINT)])):
            with pytest.raises(StoreError):
                await call
    finally:
        postgres.start()
    await store.record(entry(2))
    assert (await store.verify()).rows == 2


async def test_a_silent_server_is_given_up_on(store, postgres):
    await store.add_session(session(), "agent")
    await asyncio.gather(*(store.ping() for _ in range(5)))
    with postgres.frozen():
        calls = [store.add_sources([("ses_a", TAINT)]), *(store.record(entry()) for _ in range(driver.CONNECTIONS * 2))]
        failures = await asyncio.gather(*calls, return_exceptions=True)
    assert {str(failure) for failure in failures} == {"PostgreSQL didn't answer in time."}
    await store.add_sources([("ses_a", TAINT)])
    assert (await store.session("ses_a")).sources == (TAINT,)
    assert (await store.verify()).problems == ()


async def test_long_searches_leave_connections_for_requests(store):
    searches = [asyncio.create_task(store.database.scan("SELECT pg_sleep(20)")) for _ in range(driver.CONNECTIONS)]
    await asyncio.sleep(0.1)
    await store.record(entry())
    assert not any(search.done() for search in searches)
    for search in searches:
        search.cancel()
    await asyncio.wait(searches)


async def test_a_lock_ends_in_a_refusal_and_no_late_row(store, place):
    other = await asyncpg.connect(place.url)
    await other.execute("BEGIN; LOCK TABLE log")
    with pytest.raises(StoreError):
        await store.record(entry(1))
    await other.close()
    await store.record(entry(2))
    assert await store.entries(LogFilter(), limit=9) == [(1, entry(2))]


async def test_commits_are_flushed_whatever_the_database_says(place):
    place.sql(f"ALTER DATABASE {place.url.rpartition('/')[2]} SET synchronous_commit = off")
    store = await place.open()
    await store.ping()
    assert (await store.database.query("SHOW synchronous_commit"))[0][0] == "on"
    await store.close()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://gate:hunter2@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://gate@127.0.0.1:{port}/postgres?password=hunter2", "password authentication failed"),
        (f"postgresql://gate:{PASSWORD}@127.0.0.1:{{port}}/missing", "does not exist"),
        ("postgresql://gate:hunter2/x@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://gate:x@hunter2@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://gate:hunter2#@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://127.0.0.1:hunter2/postgres", "can't be read"),
        ("postgresql://gate@127.0.0.1:{port}/postgres?hunter2", "can't be read"),
        ("mysql://gate:hunter2@127.0.0.1:{port}/postgres", "Write it as postgresql://"),
    ],
)
async def test_a_bad_url_gets_one_line_without_its_password(postgres, tmp_path, url, cause):
    with pytest.raises(OperatorError, match=cause) as refused:
        await Place(tmp_path, url.format(port=postgres.port)).open()
    printed = "".join(traceback.format_exception(refused.value))
    assert "hunter2" not in printed and PASSWORD not in printed and "\n" not in str(refused.value)


async def everything(store):
    return [
        await store.sessions(limit=9),
        await store.bound_sessions("mailer"),
        await store.session_by_agent("agent"),
        await store.count("ses_a", "sends", 0),
        await store.approvals(limit=9),
        await store.documents("pin"),
        await store.entries(LogFilter(), limit=9999),
        await store.verify(),
    ]


async def test_a_state_moves_whole(place):
    local = Place(place.state)
    source = await local.open()
    await source.add_session(session(binds=("mailer",), sources=(TAINT,)), "agent")
    await source.count("ses_a", "sends", 2)
    await source.add_approval(approval(subject={"a": AWKWARD}))
    await source.decide_approval("apr_a", ApprovalState.APPROVED, "ada", 120.0)
    await source.put_document("pin", AWKWARD, [1])
    await fill(source, 1100)
    await source.record(full_entry(1101, AWKWARD))
    await source.prune(5.0)
    before = await everything(source)
    with pytest.raises(StoreError, match="is running"):
        await move(place.state, place.url)
    await source.close()

    counts = await move(place.state, place.url)
    assert (counts["log"], counts["sessions"]) == (1098, 1)
    target = await place.open()
    assert await everything(target) == before
    await target.record(entry())
    assert (await target.verify(before[-1].head)).problems == ()
    await target.close()
    with pytest.raises(OperatorError, match="moved to PostgreSQL"):
        await local.open()


async def test_moving_covers_every_table(store):
    tables = await store.database.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    assert {name for (name,) in tables} == {*TABLES, "chain", "migrations"}


async def test_a_target_in_use_is_refused_and_both_are_left_alone(store, place):
    await store.record(entry(9))
    local = Place(place.state)
    source = await local.open()
    await fill(source, 2)
    await source.close()
    with pytest.raises(StoreError, match="already holds"):
        await move(place.state, place.url)
    source = await local.open()
    assert ((await source.verify()).rows, (await store.verify()).rows) == (2, 1)
    await source.close()
