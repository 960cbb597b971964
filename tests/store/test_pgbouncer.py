"""The store behind a real PgBouncer."""

import asyncio

import asyncpg
import pytest

from sluicegate.errors import OperatorError
from sluicegate.store import StoreError
from sluicegate.store.move import move
from sluicegate.store.records import ApprovalState, LogFilter
from tests.support.postgres import pgbouncer
from tests.support.store_samples import TAINT, Place, approval, entry, fill, session

pytestmark = [pytest.mark.anyio, pytest.mark.postgres, pytest.mark.system]


@pytest.fixture(scope="module", params=["session", "transaction"])
def through(request, postgres):
    with pgbouncer(postgres, request.param) as pooled:
        yield pooled


@pytest.fixture
def place(postgres, through, tmp_path):
    return Place(tmp_path, through(postgres.new_database()))


async def test_replicas_share_labels_approvals_and_one_chain(place):
    first, second = replicas = await asyncio.gather(place.open(), place.open())
    await asyncio.gather(*(fill(replica, 15) for replica in replicas * 4))
    await first.add_session(session(), "agent")
    await second.add_sources([("ses_a", TAINT)])
    assert (await first.session("ses_a")).sources == (TAINT,)
    await first.add_approval(approval())
    await second.decide_approval("apr_a", ApprovalState.APPROVED, "ada", 120.0)
    assert sum(await asyncio.gather(*(replica.spend_approval("apr_a", 121.0) for replica in replicas * 4))) == 1
    result = await first.verify()
    assert (result.rows, result.problems) == (120, ())
    assert len(await second.entries(LogFilter(), limit=9)) == 9
    await asyncio.gather(first.close(), second.close())


async def test_settings_hold_for_each_statement_and_are_left_to_no_other_client(place, postgres):
    name = place.url.rpartition("/")[2]
    Place(place.state, postgres.url(name)).sql(
        f"ALTER DATABASE {name} SET synchronous_commit = off; "
        f"ALTER DATABASE {name} SET default_transaction_isolation = serializable"
    )
    show = "SELECT current_setting(unnest(ARRAY['synchronous_commit', 'lock_timeout', 'transaction_isolation']))"
    store = await place.open()
    for rows in await asyncio.gather(*(store.database.query(show) for _ in range(12))):
        assert [value for (value,) in rows] == ["on", "3s", "read committed"]
    await store.close()
    other = await asyncpg.connect(place.url, statement_cache_size=0)
    async with other.transaction():
        assert [value for (value,) in await other.fetch(show)] == ["off", "0", "serializable"]
    await other.close()


async def test_a_state_moves_in_and_a_reader_cant_write(place):
    source = await Place(place.state).open()
    await fill(source, 5)
    await source.close()
    assert (await move(place.state, place.url))["log"] == 5
    reader = await place.open(read_only=True)
    with pytest.raises(StoreError, match="read-only"):
        await reader.record(entry())
    assert (await reader.verify()).rows == 5
    await reader.close()


async def test_statement_mode_is_named_as_the_cause(postgres, tmp_path):
    with pgbouncer(postgres, "statement") as pooled, pytest.raises(OperatorError, match="statement pooling"):
        await Place(tmp_path, pooled(postgres.url("postgres"))).open()
