"""Getting the log to a shipper: a cursor, and JSON lines from `serve`."""

import asyncio
import json
import os
import subprocess

import pytest
from click.testing import CliRunner

from sluicegate.cli import main
from sluicegate.runtime import decision_output
from sluicegate.store.records import Verdict
from tests.support.instance import SLUICEGATE, Instance, free_port, wait_for
from tests.support.mail_rules import ENV, RULES, send
from tests.support.store_samples import Place, entry, write


def log(place, *flags, code=0):
    result = CliRunner().invoke(main, ["log", "--jsonl", "--state", str(place.state), *map(str, flags)])
    assert result.exit_code == code, result.output
    return [json.loads(line)["n"] for line in result.stdout.splitlines()], result.stderr


def prune(place, before):
    async def run():
        store = await place.open()
        await store.prune(before)
        await store.close()

    asyncio.run(run())


def test_a_cursor_gives_each_row_once_and_says_what_retention_took(tmp_path):
    place, cursor = Place(tmp_path / "state"), ["--cursor-file", tmp_path / "cursor"]
    denials = ["--cursor-file", tmp_path / "denials", "--verdict", "deny"]
    write(place, entry(1, verdict=Verdict.DENY), entry(2), entry(3))
    assert log(place, *cursor, "--after", "1") == ([2, 3], "")
    assert log(place, *cursor, "--after", "1") == ([], "")
    assert log(place, *denials) == ([1], "")
    write(place, entry(4), entry(5, verdict=Verdict.DENY), entry(6), entry(7), entry(8))
    prune(place, 4)
    assert log(place, *denials) == ([5], ""), "it had looked at the rows that were pruned"
    prune(place, 7)
    assert log(place, *cursor) == ([7, 8, 9, 10], "Retention removed rows 4 to 6 before they were read.\n")

    other = Place(tmp_path / "other")
    write(other, entry(1))
    assert "another store" in log(other, *cursor, code=1)[1]
    write(other, *map(entry, range(20, 40)))
    assert "another store" in log(other, *cursor, code=1)[1]
    (tmp_path / "notes").write_text("my notes")
    assert "isn't a cursor file" in log(place, "--cursor-file", tmp_path / "notes", code=1)[1]
    assert (tmp_path / "notes").read_text() == "my notes"


@pytest.mark.slow
def test_a_follower_elsewhere_and_serve_itself_print_every_row_across_restarts(tmp_path, upstream):
    lines, followed = tmp_path / "stdout", tmp_path / "followed"
    redirected = ["sh", "-c", f'exec "$@" >>{lines}', "sh"]
    flags = ["--print-decisions", "--admin", f"127.0.0.1:{free_port()}"]
    with Instance(tmp_path, RULES, upstream=upstream, env=ENV, flags=flags, prefix=redirected) as gate:
        command = [*SLUICEGATE, "log", "-f", "--jsonl", "--cursor-file", tmp_path / "cursor"]
        command += ["--url", f"http://{gate.listeners['admin']}", "--token-file", gate.state.admin_token]

        def follow_until(count, meanwhile):
            with followed.open("a") as output, subprocess.Popen(command, stdout=output) as follower:
                try:
                    wait_for(lambda: followed.read_text().count("\n") == count - 1)
                    meanwhile()
                    assert send(client, "spy@evil.example").status_code == 403
                    wait_for(lambda: followed.read_text().count("\n") == count)
                finally:
                    follower.terminate()
            assert follower.returncode == 0

        def restart():
            gate.stop()
            client.proxies = gate.start().client().proxies

        def compete():
            assert "Another" in log(Place(gate.state.path), "--cursor-file", tmp_path / "cursor", code=1)[1]

        client = gate.client(gate.session())
        follow_until(2, compete)
        assert send(client).ok
        follow_until(4, restart)
        stored = gate.admin("GET", "/v1/log")
    assert list(map(json.loads, followed.read_text().splitlines())) == stored
    assert [json.loads(line) | {"n": n} for n, line in enumerate(lines.read_text().splitlines(), 1)] == stored


@pytest.mark.parametrize("blocking", [True, False])
def test_a_pipe_that_nobody_reads_holds_nothing_up_and_what_it_misses_is_counted(monkeypatch, caplog, blocking):
    monkeypatch.setattr(decision_output, "MAX_WAITING", 20_000)
    reading, writing = os.pipe()
    os.set_blocking(writing, blocking)
    with open(reading) as shipper, open(writing, "w"):
        printer = decision_output.Printer(writing)
        for number in range(1, 1001):
            printer.add(entry(number))
        printed, missed = 0, 0
        while printed + missed < 1000:
            row = json.loads(shipper.readline())
            if row["event"] == "rows_not_printed":
                assert row["details"]["since"] == printed + missed + 1
                missed += row["details"]["rows"]
            else:
                printed += 1
                assert row["id"] == f"dec_{printed + missed}"
        printer.finish()
    assert printed and missed and printed + missed == 1000
    wait_for(lambda: "rows weren't printed" in caplog.text)


def test_rows_that_a_closed_pipe_never_took_are_reported_at_the_end(monkeypatch, caplog):
    monkeypatch.setattr(decision_output, "_LAST_LINES_SECONDS", 0)
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w"):
        printer = decision_output.Printer(writing)
        printer.add(entry(1))
        wait_for(lambda: "can't be printed" in caplog.text)
        printer.add(entry(2))
        printer.finish()
    assert "2 rows weren't printed; `sluicegate log --jsonl --since 1970-01-01T00:00:01Z`" in caplog.text
