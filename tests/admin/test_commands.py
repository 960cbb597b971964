"""The `session` and `status` commands."""

import json

import pytest

from tests.admin.site import RULES, TICKET
from tests.support.instance import assert_refused, closed_address, sluicegate


def as_json(gate, *arguments):
    result = gate.cli(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_a_bound_session_from_start_to_end(gate, upstream):
    session = dict(line.split() for line in gate.cli("session", "new", "--bind", "reader").stdout.splitlines())
    assert list(session) == ["id", "token", "agent_token"]
    assert gate.client().get(TICKET).ok

    shown = as_json(gate, "session", "show", session["id"])
    assert (shown["tainted"], shown["private"], shown["sources"][0]["what"]) == (True, False, f"GET {TICKET}")
    assert f"GET {TICKET}" in gate.cli("session", "show", session["id"]).stdout
    assert f"{session['id']}  live   yes" in gate.cli("session", "list").stdout

    ended = as_json(gate, "session", "end", session["id"])
    assert (ended["state"], ended["tainted"]) == ("ended", True)
    upstream.reset()
    assert_refused(gate.client().get(TICKET), "no_session", upstream)


def test_labels_values_and_a_profile(gate):
    flags = ["--private", "--profile", "parser", "--set", "to=a@x.example", "--set", "to=b=c", "--set", "t=\x1b[2J"]
    session = as_json(gate, "session", "new", *flags)
    assert (session["tainted"], session["private"], session["profile"]) == (True, True, "parser")
    assert session["values"] == {"to": ["a@x.example", "b=c"], "t": ["\x1b[2J"]}
    assert "t=\\x1b[2J" in gate.cli("session", "show", session["id"]).stdout
    assert as_json(gate, "session", "new", "--tainted")["tainted"]
    listed = gate.cli("session", "list", "--limit", "1", "--json")
    assert len(json.loads(listed.stdout)) == 1 and "Only the newest 1" in listed.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["new", "--set", "customer"], "isn't KEY=VALUE"),
        (["new", "--bind", "raeder"], "did you mean reader"),
        (["show", "s_0"], "No session has that id"),
        (["end", "../status"], "No session has that id"),
        (["show", ""], "No session has that id"),
    ],
)
def test_a_mistake_is_named(gate, arguments, cause):
    result = gate.cli("session", *arguments)
    assert (result.returncode > 0, result.stdout) == (True, "")
    assert cause in result.stderr and "Traceback" not in result.stderr


def test_status_says_when_and_why_the_rules_on_disk_were_refused(gate):
    good = as_json(gate, "status")["rules"]
    gate.write_rules(RULES.replace("may_reach", "may_raech"))
    text = gate.cli("status").stdout
    assert "rules on disk were refused" in text and "rules.yaml:5" in text and "did you mean may_reach" in text
    assert good["digest"] in text
    gate.write_rules(RULES)
    assert "refused" not in gate.cli("status").stdout


def test_proxy_variables_are_ignored(gate):
    with closed_address() as closed:
        proxies = dict.fromkeys(("http_proxy", "HTTP_PROXY", "ALL_PROXY"), f"http://{closed}")
        assert sluicegate("status", "--state", gate.state.path, env=proxies | {"no_proxy": ""}).returncode == 0


@pytest.mark.parametrize("command", ["session new", "approvals", "approve a_0", "reject a_0", "status", "console"])
def test_client_commands_import_nothing_heavy(gate, command):
    state = {"SLUICEGATE_STATE": str(gate.state.path)}
    # With an input it is never forked, so its imports are its own.
    report = sluicegate(*command.split(), env=state | {"PYTHONPROFILEIMPORTTIME": "1"}, input="").stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint({"mitmproxy", "pydantic", "fastapi", "cryptography", "asyncio", "sqlite3", "rich"})


def test_no_instance_is_said_in_one_line(tmp_path):
    result = sluicegate("session", "new", "--state", tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "No instance is running" in result.stderr
