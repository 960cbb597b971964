"""Who made and ended each session, and what each reload changed."""

import json

import pytest

from sluicegate.client import Client
from tests.support.instance import Instance, wait_for

RULES = """
version: 1
servers:
  shop: {addresses: [127.0.0.1], may_reach: [payments]}
destinations:
  payments:
    hosts: [pay.example]
    routes:
      - {methods: [POST], path: /refunds, effect: external_egress}
"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with Instance(tmp_path_factory.mktemp("events"), RULES) as instance:
        yield instance


def rows(gate, **filters):
    return gate.admin("GET", "/v1/log", params=filters)


def test_a_session_has_an_owner_and_its_start_and_end_have_an_actor(gate):
    made = json.loads(gate.cli("session", "new", "--owner", " Zoë ", "--tainted", "--json").stdout)
    program = Client.from_state(gate.state.path)
    other, unnamed = program.new_session(owner="Bo"), program.new_session()
    for _ in range(2):
        gate.admin("POST", f"/v1/sessions/{made['id']}/end")

    assert (made["owner"], made["made_by"]) == ("Zoë", "admin.token")
    assert gate.show({"id": unnamed.id})["owner"] == "admin.token"
    assert [each["id"] for each in json.loads(gate.cli("session", "list", "--owner", "Bo", "--json").stdout)] == [
        other.id
    ]
    start, end = rows(gate, owner="Zoë")
    assert [(row["event"], row["actor"]) for row in (start, end)] == [
        ("session_made", "admin.token"),
        ("session_ended", "admin.token"),
    ]
    assert start["details"] == {"owner": "Zoë", "labels": ["tainted"], "expires": made["expires"]}
    assert made["token"] not in json.dumps(rows(gate))
    assert "visible characters" in gate.cli("session", "new", "--owner", "a\x1b[2J").stderr


def test_a_hooks_conversation_gets_one_row(gate):
    headers = {"Authorization": f"Bearer {(gate.state.path / 'hook.token').read_text().strip()}"}
    event = {"hook_event_name": "SessionStart", "session_id": "talk-1", "source": "startup"}
    with gate.client() as web:
        web.proxies = {}
        for _ in range(2):
            assert web.post(f"http://{gate.listeners['admin']}/v1/hooks", json=event, headers=headers).ok
    (row,) = rows(gate, actor="hook.token")
    assert (row["event"], row["action"]) == ("session_made", "session made for the conversation talk-1, clean")


def test_a_reload_says_what_changed_and_so_does_an_edit_between_runs(gate):
    first = gate.admin("GET", "/v1/status")["rules"]["digest"]
    weaker = gate.write_rules(RULES.replace("external_egress", "read_only"))["digest"]
    (row,) = wait_for(lambda: rows(gate, event="rules_reloaded"))
    (change,) = row["details"]["changes"]
    assert (row["actor"], row["details"]["previous"], row["details"]["rules"]) == ("sluicegate", first, weaker)
    assert row["details"]["weaker"] and change["where"] == f"{gate.rules}:9"
    assert "was external_egress, is read_only" in change["text"]

    gate.write_rules(RULES.replace("effect", "efect"))
    (row,) = wait_for(lambda: rows(gate, event="rules_rejected"))
    assert "efect" in row["action"] and row["details"] == {"rules": weaker}

    gate.stop()
    gate.rules.write_text(RULES)
    gate.start()
    (row,) = wait_for(lambda: rows(gate, event="rules_replaced"))
    assert row["details"] == {"rules": first, "previous": weaker}
    assert gate.admin("GET", "/v1/log/verify")["ok"]


@pytest.mark.slow
def test_a_session_that_runs_out_gets_a_row(gate):
    gate.write_rules(RULES + "sessions: {expires: 0.1s}\n")
    session = gate.session(owner="Cy")
    gate.write_rules(RULES)
    (row,) = wait_for(lambda: rows(gate, event="session_expired", owner="Cy"))
    assert (row["actor"], row["sessions"]) == ("sluicegate", [session["id"]])
    assert row["details"] == {"expires": session["expires"]}
