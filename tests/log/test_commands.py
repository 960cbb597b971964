"""`log` and `explain`, on a state whose instance isn't running."""

import csv
import io
import json
import signal
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

from sluicegate.cli import main
from sluicegate.explain import summary
from sluicegate.reasons import Reason
from sluicegate.store.records import Verdict
from tests.support.instance import SLUICEGATE
from tests.support.store_samples import AWKWARD, PRIVATE, TAINT, Place, entry, finding, full_entry, session, write

HOSTILE = "\x1b]0;title\x07\x1b[2J\r\nforged\x9b\u202e" + AWKWARD


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path)


@pytest.fixture
def run(place):
    def invoke(*arguments, code=0):
        result = CliRunner().invoke(main, arguments, env={"SLUICEGATE_STATE": str(place.state)}, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


def refusal(number, reason=Reason.SESSION_TAINTED, detail=None, **fields):
    return entry(number, verdict=Verdict.DENY, findings=(finding(reason, detail=detail),), **fields)


@pytest.mark.parametrize(
    ("flags", "numbers"),
    [
        ([], [1, 2, 3]),
        (["--limit", "2"], [2, 3]),
        (["--session", " ses_a "], [1]),
        (["--server", "mailer", "--verdict", "DENY"], [2]),
        (["--destination", "web"], [3]),
        (["--destination", "none"], []),
        (["--reason", "Session_Tainted"], [2]),
        (["--observed"], [2]),
        (["--since", "15m"], [3]),
        (["--since", "1970-01-01 00:00:02Z", "--until", "1H"], [2]),
        (["--until", "1970-01-01T01:00:02+01:00"], [1]),
    ],
)
def test_filters(place, run, flags, numbers):
    first = entry(1, server="mailer", sessions=("ses_a",))
    write(place, first, refusal(2, server="mailer", observed=True), entry(3, at=time.time(), destination="web"))
    assert [row["n"] for row in json.loads(run("log", "--json", *flags).stdout)] == numbers


@pytest.mark.parametrize(
    ("flags", "code", "text"),
    [
        (["log", "--since", "yesterday"], 2, "write 15m"),
        (["log", "--reason", "tainted"], 2, "session_tainted"),
        (["log", "--csv", "--json"], 2, "only one"),
        (["log", "--summary", "--follow"], 2, "doesn't go with"),
        (["log", "verify", "--head", ""], 2, "log head"),
        (["log", "--state", "missing"], 1, "no store in missing"),
        (["log", "--state", "missing", "verify"], 1, "no store in missing"),
        (["explain", "dec_9"], 1, "no decision dec_9"),
    ],
)
def test_mistakes_are_named(place, run, flags, code, text):
    write(place)
    assert text in run(*flags, code=code).stderr


def test_a_listing_says_that_it_is_cut_and_an_export_is_whole(place, run):
    write(place, *map(entry, range(1, 1051)))
    listing = run("log")
    assert len(listing.stdout.splitlines()) == 101 and "--limit 0" in listing.stderr
    assert len(json.loads(run("log", "--json", "--limit", "0").stdout)) == 1050
    assert [json.loads(line)["n"] for line in run("log", "--jsonl").stdout.splitlines()] == list(range(1, 1051))
    assert len(list(csv.DictReader(io.StringIO(run("log", "--csv").stdout)))) == 1050


@pytest.mark.parametrize("command", ["log", "log --csv", "log --jsonl", "log --json", "log --summary", "explain dec_1"])
def test_text_from_traffic_stays_text(place, run, command):
    write(place, full_entry(1, HOSTILE))
    lines = run(*command.split()).stdout.split("\n")
    assert any("forged" in line for line in lines)
    assert all(line.isprintable() and not line.startswith("forged") for line in lines)


def test_json_gives_back_the_very_text(place, run):
    write(place, full_entry(1, HOSTILE))
    row = json.loads(run("log", "--jsonl").stdout)
    assert row["action"] == row["targets"][0]["value"] == row["findings"][0]["detail"] == HOSTILE


def test_csv_holds_no_formula(place, run):
    cells = {"=1+1": "'=1+1", " +1": "' +1", "-1": "'-1", "@A1": "'@A1", "\t=1": r"\t=1", 'a;"=1': "a;'\"=1"}
    cells |= {'a,"b"': 'a,"b"', "a@b-c.example": "a@b-c.example"}
    write(place, *(entry(action=text, targets=(("visible", "text", text),)) for text in cells))
    rows = list(csv.DictReader(io.StringIO(run("log", "--csv").stdout)))
    assert [row["action"] for row in rows] == [row["targets"] for row in rows] == list(cells.values())


def test_summary(place, run, monkeypatch):
    write(
        place,
        entry(1),
        entry(2, verdict=Verdict.STRIP, removed=("spy@evil.example",)),
        *(refusal(n, Reason.RECIPIENT_NOT_ALLOWED, f"{n % 2}@partner.example", observed=True) for n in (3, 4, 5)),
        *(refusal(n, Reason.DESTINATION_NOT_ALLOWED, action=f"{n}.example") for n in (6, 7, 8)),
        entry(9, verdict=Verdict.NOTE),
    )
    monkeypatch.setattr(summary, "MAX_GROUPS", 3)
    groups = json.loads(run("log", "--summary", "--json").stdout)
    assert [(group["count"], group["decision"], group["details"]) for group in groups] == [
        (3, "dec_5", ["1@partner.example", "0@partner.example"]),
        (2, "dec_8", []),
        (1, "dec_6", []),
        (1, "dec_2", ["spy@evil.example"]),
    ]
    _, line = run("log", "--summary", "--observed").stdout.splitlines()
    assert line.split()[:4] == ["3", "would", "deny", "recipient_not_allowed"]


def test_verify_and_head(place, run):
    write(place, *map(entry, range(1, 5)))
    head = run("log", "head").stdout
    assert "4 rows" in run("log", "verify", "--head", f"\ufeff{head.strip().upper()}\r\n").stdout
    place.sql("DELETE FROM log WHERE n = 4")
    assert json.loads(run("log", "--json", "verify").stdout)["ok"]
    assert "Row 4 was cut off" in run("log", "verify", "--head", head, code=1).stdout
    place.sql("UPDATE log SET body = 'x' WHERE n = 2")
    assert json.loads(run("log", "verify", "--json", code=1).stdout)["problems"] == ["Row 2 was altered."]
    assert "log verify" in run("log", code=1).stderr


def test_follow_prints_each_new_row_once_and_ends_quietly(place):
    write(place, refusal(1))
    command = [*SLUICEGATE, "log", "--state", place.state, "--follow", "--json", "--verdict", "deny"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as follower:
        try:
            for number in (1, 3, 5):
                assert json.loads(follower.stdout.readline())["n"] == number
                write(place, entry(number + 1), *[refusal(number + 2)] * (number < 5))
        finally:
            follower.send_signal(signal.SIGINT)
        assert (*follower.communicate(), follower.returncode) == (b"", b"", 0)


def test_explain_shows_only_the_labels_that_came_before(place, run):
    sessions = [session(sources=(TAINT, PRIVATE))]
    early = refusal(2, at=TAINT.at - 1, sessions=("ses_a",), tainted=True)
    write(place, refusal(1, at=TAINT.at, sessions=("ses_a",), tainted=True), early, sessions=sessions)
    for decision in ("dec_1", "dec_2"):  # The second came from a replica whose clock is behind.
        assert [cause["what"] for cause in json.loads(run("explain", decision, "--json").stdout)["causes"]] == [
            TAINT.what
        ]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("text", "*"),
        ("text", "evil.example"),
        ("text", "a, b"),
        ("mail", '"a"}, "*"@evil.example'),
        ("url", "https://a/*"),
    ],
)
def test_explain_offers_no_edit_that_would_mean_more_than_the_target(place, run, kind, value):
    fields = {"destination": "chat", "targets": (("visible", kind, value),)}
    write(place, refusal(1, Reason.RECIPIENT_NOT_ALLOWED, value, **fields), refusal(2, **fields))
    write(place, refusal(3, Reason.ROUTE_NOT_ALLOWED, action="GET https://a.example/**", **fields))
    write(place, refusal(4, Reason.TOOL_NOT_ALLOWED, action="*", kind="tool", server="mailer"))
    for number in range(1, 5):
        ways = json.loads(run("explain", f"dec_{number}", "--json").stdout)["ways"]
        assert ways and all(way["key"] in (None, ["sessions"]) for way in ways)


def test_explain_offers_to_ungate_the_recipient_of_a_tool_call(place, run):
    targets = (("argument", "mail", "ann@corp.example"),)
    write(place, refusal(1, kind="tool", action="send-email", server="mail", destination=None, targets=targets))
    ways = json.loads(run("explain", "dec_1", "--json").stdout)["ways"]
    assert "sluicegate stdio --new" in [way["command"] for way in ways]
    assert ways[-1]["key"] == ["servers", "mail", "mcp", "ungated"] and '"ann@corp.example", until' in ways[-1]["add"]


@pytest.mark.parametrize("command", ["log", "explain dec_1"])
def test_they_import_nothing_slow(place, command):
    write(place, entry())
    traced = [sys.executable, "-X", "importtime", *SLUICEGATE[1:], *command.split(), "--state", place.state]
    imports = subprocess.run(traced, capture_output=True, text=True, check=True).stderr
    assert "sqlite3" in imports
    assert not [name for name in ("mitmproxy", "pydantic", "fastapi", "sqlite_utils", "asyncpg") if name in imports]
