"""What is particular to SQLite: its files, its one writer and its faults."""

import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from sluicegate.errors import OperatorError
from sluicegate.store import StoreError, sqlite, sqlite_store
from sluicegate.store.records import ApprovalState, Link, LogFilter
from tests.support.store_samples import AWKWARD, PRIVATE, TAINT, Place, approval, entry, fill, full_entry, session

pytestmark = pytest.mark.anyio

ROOT = Path(__file__).parents[2]
PRELUDE = """
import asyncio, itertools, pathlib, sys
from sluicegate.store import StoreError
from tests.support.store_samples import *
place = Place(pathlib.Path(sys.argv[1]))
"""


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path / "a state?#%")


def program(place, main):
    return [sys.executable, "-c", f"{PRELUDE}\n{main}\nasyncio.run(main())", str(place.state)]


def with_mount(*mount):
    return ["bwrap", "--dev-bind", "/", "/", *map(str, mount)]


async def test_files_are_private(store, place):
    await store.record(entry())
    assert len(list(place.state.iterdir())) == 4
    assert {path.stat().st_mode & 0o777 for path in place.state.iterdir()} == {0o600}


async def test_a_state_has_one_writer(place):
    first = await place.open()
    with pytest.raises(OperatorError, match="Another Sluicegate is running"):
        await place.open()
    await first.close()
    await (await place.open()).close()


async def test_a_file_that_is_no_database_is_named_and_left_alone(place):
    place.state.mkdir()
    (place.state / sqlite.FILE).write_text("notes " * 500)
    with pytest.raises(OperatorError, match=r"sluicegate\.db can't be opened"):
        await place.open()
    assert (place.state / sqlite.FILE).read_text() == "notes " * 500


async def test_a_lock_is_waited_out_and_then_refused_while_the_loop_runs(store, place, monkeypatch):
    await store.add_session(session(binds=("mailer",)), "agent")
    with closing(sqlite3.connect(place.state / sqlite.FILE, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with monkeypatch.context() as patch:
            patch.setattr(sqlite, "PATIENCE", 0.05)
            for write in (store.record(entry()), store.add_sources([("ses_a", PRIVATE)]), store.ping()):
                with pytest.raises(StoreError, match="locked"):
                    await write
        monkeypatch.setattr(sqlite, "PATIENCE", 60)
        waiting = asyncio.gather(store.add_sources([("ses_a", TAINT)]), fill(store, 2), fill(store, 2))
        await asyncio.sleep(0.02)
        assert not (await store.session_by_token("token_a")).sources
        assert not (await store.bound_sessions("mailer"))[0].sources
        other.execute("COMMIT")
        await waiting
    assert (await store.session_by_token("token_a")).sources == (TAINT,)
    assert (await store.bound_sessions("mailer"))[0].sources == (TAINT,)
    result = await store.verify()
    assert (result.rows, result.problems) == (4, ())


async def test_the_cache_is_bounded(store, monkeypatch):
    monkeypatch.setattr(sqlite_store, "CACHED_SESSIONS", 3)
    for number in range(9):
        await store.add_session(session(number), str(number))
    for number in [*range(9), 0]:
        assert await store.session_by_token(f"token_{number}") == session(number)
        assert await store.session_by_token(f"wrong_{number}") is None
    assert len(store._by_id) == len(store._ids) == 3


async def test_labels_and_spending_are_flushed_to_disk(store):
    await store.add_session(session(), "agent")
    await store.add_approval(approval(state=ApprovalState.APPROVED))
    statements = []
    store.database._connection.set_trace_callback(statements.append)
    await store.add_sources([("ses_a", TAINT)])
    await store.spend_approval("apr_a", 150.0)
    control = [text.split()[-1] for text in statements if not text.startswith(("UPDATE", "DELETE"))]
    assert control == ["FULL", "IMMEDIATE", "COMMIT", "NORMAL"] * 2


async def test_what_was_committed_survives_a_kill(place):
    main = """
async def main():
    store = await place.open()
    for number in itertools.count((await store.head()).number + 1):
        await store.record(entry(number))
        await store.add_session(session(number), str(number))
        await store.add_sources([(f"ses_{number}", TAINT)])
        print(number, flush=True)
"""
    for lines in (1, 7, 20):
        with subprocess.Popen(program(place, main), cwd=ROOT, stdout=subprocess.PIPE, text=True) as writer:
            done = [writer.stdout.readline() for _ in range(lines)]
            writer.kill()
            last = int("".join([*done, writer.stdout.read()]).split()[-1])
        reader = await place.open(read_only=True)
        assert (await reader.session(f"ses_{last}")).tainted
        result = await reader.verify()
        assert result.rows >= last and result.problems == ()
        await reader.close()


@pytest.mark.system
def test_a_full_disk_is_refused_and_recovered_from(place):
    main = """
async def main():
    store = await place.open()
    await store.add_session(session(), "agent")
    await fill(store, 2)
    ballast = place.state / "ballast"
    try:
        ballast.write_bytes(bytes(2_000_000))
    except OSError:
        pass
    for _ in range(5):  # The last block has room for a page or two.
        await asyncio.gather(store.add_sources([("ses_a", PRIVATE)]), return_exceptions=True)
    for write in (store.ping(), store.add_sources([("ses_a", TAINT)]), store.record(entry())):
        print(*await asyncio.gather(write, return_exceptions=True))
    print((await store.session_by_token("token_a")).tainted)
    ballast.unlink()
    await store.record(entry())
    await store.add_sources([("ses_a", TAINT)])
    result = await store.verify()
    print((await store.session_by_token("token_a")).tainted, result.rows, result.problems)
"""
    place.state.mkdir()
    command = [*with_mount("--size", 1_000_000, "--tmpfs", place.state), *program(place, main)]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    assert lines == ["The store failed: database or disk is full."] * 3 + ["False", "True 3 ()"]


@pytest.mark.system
async def test_a_stopped_state_is_read_from_a_read_only_mount(place):
    store = await place.open()
    await fill(store, 3)
    await store.close()
    main = "async def main(): print((await (await place.open(read_only=True)).verify()).rows)"
    command = [*with_mount("--ro-bind", place.state, place.state), *program(place, main)]
    assert subprocess.check_output(command, cwd=ROOT) == b"3\n"


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        ("UPDATE log_index SET id = NULL WHERE n = 2", "Row 2 was altered in the index"),
        ("UPDATE log_index SET verdict = 'deny' WHERE n = 2", "Row 2 was altered in the index"),
        ("DELETE FROM log_index WHERE n = 2", "Row 2 was altered in the index"),
        ("INSERT INTO log_index (n) VALUES (9)", "Row 5 was altered in the index"),
        ("INSERT INTO log_index (n) VALUES (0)", "The index has a row 0"),
    ],
)
async def test_an_edit_to_the_index_is_found(store, place, edit, problem):
    await fill(store, 5)
    place.sql(edit)
    assert (await store.verify()).problems[0].startswith(problem)


async def test_a_page_of_the_log_costs_the_same_however_long_it_is(store, monkeypatch):
    steps, connect = [], sqlite._connect

    def counting(*args, **options):
        connection = connect(*args, **options)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    async def cost():
        steps.clear()
        for bounds in ({}, {"after": 2}, {"before": 9}, {"after": 2, "before": 10**6}):
            assert len(await store.entries(LogFilter(since=0.0), limit=3, **bounds)) == 3
        return len(steps)

    monkeypatch.setattr(sqlite, "_connect", counting)
    await fill(store, 20)
    short = await cost()
    await fill(store, 400)
    assert await cost() == short


async def test_a_pruned_subject_is_gone_from_the_files(place):
    store = await place.open()
    await store.add_approval(approval(subject={"TextBody": "the merger " * 2000}))
    await store.prune(300.0)
    await store.close()
    assert not any(b"the merger" in path.read_bytes() for path in place.state.iterdir())


async def test_format_1_opens_whole(place):
    place.state.mkdir()
    place.sql((Path(__file__).parent / "format_1.sql").read_text())
    store = await place.open()
    made = session(binds=("mailer",), values={"customer": ("a@b.example",)}, profile="p", sources=(PRIVATE, TAINT))
    assert list(await store.bound_sessions("mailer")) == [made] == [await store.session_by_agent("agent")]
    assert await store.session_by_token("token_b") == session("b", ended=150.0)
    assert await store.count("ses_a", "sends", 1) == 3
    assert await store.approval("apr_a") == approval(state=ApprovalState.APPROVED, decided_by="ada", decided_at=120.0)
    assert await store.documents("pin") == {"mailer": {"send": "abc"}}
    rows = await store.entries(LogFilter(), limit=9)
    assert rows[:2] == [(3, entry(3)), (4, full_entry(4, AWKWARD))]
    await store.record(entry(6))
    result = await store.verify(Link.parse("5:67cb2ae441eff72fa6535e9dd77063eb2bc981956ff9f64f5f4d1f1d11c83ec5"))
    assert (result.rows, result.pruned, result.problems) == (4, 2, ())
    await store.close()
