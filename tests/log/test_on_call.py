"""A running instance: real refusals, their stories, and whether the advice works."""

import io
import json
import shlex
import time

import pytest
import requests
from ruamel.yaml import YAML

from tests.support.instance import Instance, assert_refused, wait_for
from tests.support.store_samples import Place, entry, write

RULES = """\
version: 1
servers:
  agent: {addresses: [127.0.0.1], may_reach: [postmark, tracker]}
destinations:
  postmark:
    preset: postmark
    recipients:
      allow: [corp.example]
  tracker:
    hosts: [tracker.corp.example]
    routes:
      - {methods: [GET], path: /tickets/*, effect: read_only, output: untrusted, private: false}
"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with Instance(tmp_path_factory.mktemp("gate"), RULES, upstream=shared_upstream) as running:
        yield running


def send(gate, session, to="ann@corp.example", **fields):
    mail = {"From": "bot@corp.example", "To": to, "TextBody": "the body text"} | fields
    return gate.client(session).post("https://api.postmarkapp.com/email", json=mail)


def tainted(gate, upstream):
    session = gate.session()
    assert gate.client(session).get("https://tracker.corp.example/tickets/7?key=hidden").ok
    upstream.reset()
    return session


def story_of(gate, response):
    return gate.admin("GET", f"/v1/log/{response.headers['X-Sluicegate-Decision']}")


def follow(gate, way):
    """Makes the edit that `explain` gave."""
    yaml, text = YAML(typ="rt"), io.StringIO()
    rules, addition = yaml.load(gate.rules.read_text()), yaml.load(way["add"])
    place = rules
    for name in way["key"]:
        place = place.setdefault(name, type(addition)())
    (place.extend if isinstance(place, list) else place.update)(addition)
    yaml.dump(rules, text)
    assert not gate.write_rules(text.getvalue())["error"]


def test_the_story_of_a_refusal(gate, upstream):
    session = tainted(gate, upstream)
    response = send(gate, session, "eve@evil.example")
    assert_refused(response, "recipient_not_allowed", upstream)
    story = gate.cli("explain", response.headers["X-Sluicegate-Decision"]).stdout
    for part in (
        "POST https://api.postmarkapp.com/email",
        "At fault: eve@evil.example",
        "rules.yaml:7",
        "session_tainted:",
        "GET https://tracker.corp.example/tickets/7 (d_",
        "sluicegate session new",
    ):
        assert part in story
    log = gate.cli("log", "--jsonl").stdout
    assert not [text for text in ("the body text", "hidden", session["token"]) if text in log + story]
    read = gate.admin("GET", f"/v1/log/{story_of(gate, response)['causes'][0]['decision']}")
    assert [source["label"] for source in read["caused"]] == ["tainted"]


def test_the_edit_for_a_recipient_allows_only_that_one(gate, upstream):
    session = gate.session()
    follow(gate, story_of(gate, send(gate, session, "Cy <cy@partner.example>"))["ways"][0])
    assert_refused(send(gate, session, "di@partner.example"), "recipient_not_allowed", upstream)
    assert send(gate, session, "cy@partner.example").ok


def test_the_edit_for_a_route_allows_only_that_one(gate, upstream):
    client = gate.client(gate.session())
    follow(gate, story_of(gate, client.put("https://tracker.corp.example/notes/1"))["ways"][0])
    assert_refused(client.put("https://tracker.corp.example/notes/2"), "route_not_allowed", upstream)
    assert client.put("https://tracker.corp.example/notes/1").ok


def test_the_edit_for_a_blind_copy_keeps_it(gate, upstream):
    session = gate.session()
    send(gate, session, Bcc="archive@corp.example")
    [row] = gate.admin("GET", "/v1/log", params={"session": session["id"], "verdict": "strip"})
    follow(gate, gate.admin("GET", f"/v1/log/{row['id']}")["ways"][-1])
    send(gate, session, Bcc="archive@corp.example")
    assert [received.json.get("Bcc") for received in upstream.received] == [None, "archive@corp.example"]


def test_the_ways_past_the_gate(gate, upstream):
    session = tainted(gate, upstream)
    _, ask, ungate, trust = story_of(gate, send(gate, session, "bo@corp.example"))["ways"]
    assert "output: trusted" in trust["text"] and "rules.yaml:" in trust["text"]
    follow(gate, ungate)
    assert_refused(send(gate, session), "session_tainted", upstream)
    follow(gate, ask)
    held = send(gate, session)
    assert_refused(held, "approval_required", upstream)
    assert gate.cli(*shlex.split(story_of(gate, held)["ways"][0]["command"])[1:]).returncode == 0
    assert send(gate, session).ok and send(gate, session, "bo@corp.example").ok
    assert story_of(gate, held)["approval"]["state"] == "spent"


def test_the_api_agrees_with_the_commands(gate):
    session = gate.session()
    send(gate, session, "eve@evil.example")
    head = gate.admin("GET", "/v1/log/head")["head"]
    only = {"session": session["id"]}
    for path, params, command in [
        ("", only, ["--session", session["id"]]),
        ("/summary", only, ["--session", session["id"], "--summary"]),
        ("/verify", {"head": head}, ["verify", "--head", head]),
    ]:
        answer = gate.admin("GET", f"/v1/log{path}", params=params)
        assert answer and answer == json.loads(gate.cli("log", *command, "--json").stdout)
    assert answer["ok"]


def test_the_api_wants_the_token_and_names_mistakes(gate):
    client = requests.Session()
    client.trust_env = False
    url = f"http://{gate.listeners['admin']}/v1/log"
    assert {client.get(url + path).status_code for path in ("", "/summary", "/head", "/verify", "/d_1")} == {401}
    client.headers["Authorization"] = f"Bearer {gate.state.admin_token.read_text().strip()}"
    assert [client.get(url + path).status_code for path in ("/d_%00", "/verify?head=1", "?server=%00")] == [
        404,
        400,
        200,
    ]
    assert client.get(f"{url}?after={10**30}").status_code in (400, 422)


def test_the_rules_turn_retention_on(tmp_path):
    gate = Instance(tmp_path, RULES + "log: {retention: 90d}\n")
    write(Place(gate.state.path), entry(1), entry(2), entry(3, at=time.time()))
    with gate:
        wait_for(lambda: gate.admin("GET", "/v1/log/verify")["pruned"] == 2)
    assert "after 2 that retention removed" in gate.cli("log", "verify").stdout
