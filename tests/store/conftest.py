import pytest

from sluicegate.store import sqlite
from tests.support.postgres import PostgresServer
from tests.support.store_samples import Place


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def small_index_batches(monkeypatch):
    """So that a short log has both rows that are indexed and rows that aren't yet."""
    monkeypatch.setattr(sqlite, "INDEX_BATCH", 2)


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def reused_database(postgres):
    return postgres.new_database()


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.postgres)])
def place(request, tmp_path):
    if request.param == "sqlite":
        return Place(tmp_path / "state")
    place = Place(tmp_path / "state", request.getfixturevalue("reused_database"))
    place.sql("SET client_min_messages = warning; DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return place


@pytest.fixture
async def store(place):
    store = await place.open()
    yield store
    await store.close()
