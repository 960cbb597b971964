"""The disk, the store or a secret's source fails under load: refusals that say so, and recovery with no restart."""

import errno
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import pytest

from sluicegate.settings import StateFolder
from tests.support.faults import RULES, SECRET, client_of, new_gate, read, readiness, reason, send
from tests.support.instance import assert_refused, wait_for
from tests.support.postgres import PostgresServer

SENDERS = 3


def rides_out(gate, upstream, fault, expected, meanwhile=lambda: None):
    """Clients send before, during and after the fault. The upstream gets just the mails that weren't refused."""
    answers, numbers, done = [{} for _ in range(SENDERS)], count(), threading.Event()

    def keep_sending(mine, session):
        with client_of(gate, session) as client:
            while not done.wait(0.02):
                subject = str(next(numbers))
                mine[subject] = reason(send(client, subject))

    def all_get(answer):
        wait_for(lambda: all(list(mine.values())[-1:] == [answer] for mine in answers), what=f"the answer {answer}")

    sessions = [gate.session() for _ in answers]
    with ThreadPoolExecutor(SENDERS) as threads:
        senders = threads.map(keep_sending, answers, sessions)
        try:
            all_get(None)
            with fault:
                all_get(expected)
                meanwhile()
            all_get(None)
        finally:
            done.set()
            list(senders)
    told = {subject: answer for mine in answers for subject, answer in mine.items()}
    assert set(told.values()) == {None, expected}
    arrived = [each.json["Subject"] for each in upstream.received]
    assert sorted(arrived) == sorted(subject for subject, answer in told.items() if answer is None)
    assert {each.headers["X-Postmark-Server-Token"] for each in upstream.received} == {SECRET}
    for session in sessions:
        assert gate.show(session)["tainted"] is False
    assert "Traceback" not in gate.output


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    """Its state is on a small disk that only it has mounted, and its secret is in a file."""
    folder = tmp_path_factory.mktemp("gate")
    (folder / "state").mkdir()
    (folder / "key").write_text(SECRET)
    mount = f"mount -t tmpfs -o size=24m,mode=700 none {folder}/state && echo && exec cat"
    with subprocess.Popen(
        ["unshare", "-Urm", "sh", "-c", mount], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as disk:
        assert disk.stdout.readline()
        enter = ["nsenter", "-U", "-m", "--preserve-credentials", "-t", disk.pid, f"--wd={Path.cwd()}"]
        rules = RULES.replace("{env: MAIL_KEY}", f"{{file: {folder}/key}}")
        gate = new_gate(folder, rules, upstream=shared_upstream, prefix=enter)
        gate.state = StateFolder(Path(f"/proc/{disk.pid}/root{folder}/state"))
        gate.ca = gate.state.public_ca
        with gate:
            yield gate


@contextmanager
def full_disk(gate):
    ballast = gate.state.path / "ballast"
    try:
        with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
            ballast.write_bytes(bytes(25 << 20))
        yield
    finally:
        ballast.unlink()


@pytest.mark.system
def test_promise_1_a_full_disk_is_a_refusal_until_there_is_room(gate, upstream):
    def is_not_ready():
        wait_for(lambda: readiness(gate) == 503)

    rides_out(gate, upstream, full_disk(gate), "store_unavailable", is_not_ready)
    assert readiness(gate) == 200 and "couldn't record it: The store failed: database or disk is full" in gate.output
    assert gate.admin("GET", "/v1/log/verify")["ok"]


@pytest.mark.system
def test_promise_2_a_response_is_kept_back_when_its_label_finds_no_room(gate, upstream):
    asked, may_answer, session = threading.Event(), threading.Event(), gate.session()

    def answer(received):
        asked.set()
        may_answer.wait(60)
        return 200, {}, b"by a stranger"

    upstream.reply = answer
    with ThreadPoolExecutor(1) as threads:
        reading = threads.submit(read, client_of(gate, session))
        assert asked.wait(60)
        with full_disk(gate):
            wait_for(lambda: readiness(gate) == 503)
            may_answer.set()
            refusal = reading.result()
    assert reason(refusal) == "store_unavailable" and "stranger" not in refusal.text
    assert read(client_of(gate, session)).text == "by a stranger"
    upstream.reset()
    assert_refused(send(client_of(gate, session)), "approval_required", upstream)


@pytest.mark.system
def test_promise_1_a_secret_file_that_goes_missing_is_a_refusal_until_it_is_back(gate, upstream):
    @contextmanager
    def missing(path):
        aside = path.rename(path.with_suffix(".aside"))
        yield
        aside.rename(path)

    rides_out(gate, upstream, missing(gate.rules.with_name("key")), "secret_unavailable")


@pytest.fixture(scope="module")
def plain(tmp_path_factory, shared_upstream):
    """Its state is in an ordinary folder, and its secret comes from a command."""
    folder = tmp_path_factory.mktemp("plain")
    (folder / "key").write_text(SECRET)
    source = f"{{command: [sh, -c, 'test ! -e {folder}/down && cat {folder}/key'], ttl: 1s}}"
    with new_gate(folder, RULES.replace("{env: MAIL_KEY}", source), upstream=shared_upstream) as running:
        yield running


def test_promise_1_a_failing_secret_command_is_a_refusal_until_it_works(plain, upstream):
    @contextmanager
    def failing(marker):
        marker.touch()
        yield
        marker.unlink()

    rides_out(plain, upstream, failing(plain.rules.with_name("down")), "secret_unavailable")


@pytest.mark.slow
def test_promise_1_a_locked_store_is_a_refusal_until_it_is_free(plain, upstream):
    @contextmanager
    def locked(path):
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    rides_out(plain, upstream, locked(plain.state.path / "sluicegate.db"), "store_unavailable")
    assert plain.admin("GET", "/v1/log/verify")["ok"]


@pytest.mark.postgres
def test_promise_1_an_unreachable_store_is_a_refusal_until_it_answers(tmp_path, upstream):
    @contextmanager
    def stopped(server):
        server.stop()
        yield
        server.start()

    with (
        PostgresServer() as server,
        new_gate(tmp_path, upstream=upstream, env={"SLUICEGATE_STORE": server.new_database()}) as gate,
    ):
        for fault in (stopped(server), server.frozen()):
            upstream.reset()
            rides_out(gate, upstream, fault, "store_unavailable")
        assert gate.admin("GET", "/v1/log/verify")["ok"]
