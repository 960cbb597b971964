"""With `log_input`, the log keeps a query or arguments, and still no key."""

import json
from urllib.parse import quote

import pytest

from sluicegate.enforcer.kept_input import MAX_KEPT
from tests.support.instance import Instance, sluicegate

RULES = """
version: 1
sessions: {gate: never}
host_tools:
  WebFetch: {log_input: true}
  Bash: {}
servers:
  app: {addresses: [127.0.0.1], may_reach: [search, maps]}
destinations:
  search:
    hosts: [search.example]
    routes:
      - {methods: [GET], path: /kept, log_input: true}
      - {methods: [GET], path: /other}
  maps:
    hosts: [maps.example]
    log_input: true
    secret: long
    credential: {query: appid}
    routes: [{methods: [GET], path: /find}]
secrets:
  long: {placeholder: placeholder, value: {env: LONG}}
  short: {placeholder: other-placeholder, value: {env: SHORT}}
"""
ENV = {"LONG": "the-real-key-91f4-c07d-5be2", "SHORT": "hunter2x"}


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with Instance(tmp_path_factory.mktemp("kept"), RULES, upstream=shared_upstream, env=ENV) as instance:
        yield instance


def latest(gate):
    return gate.admin("GET", "/v1/log", params={"limit": 1})[0]


def of_query(gate, url):
    gate.client().get(url)
    return latest(gate)["details"]


def of_call(gate, tool, arguments):
    event = {"hook_event_name": "PreToolUse", "session_id": "c", "tool_name": tool, "tool_input": arguments}
    headers = {"Authorization": f"Bearer {(gate.state.path / 'hook.token').read_text().strip()}"}
    with gate.client() as web:
        web.proxies = {}
        assert web.post(f"http://{gate.listeners['admin']}/v1/hooks", json=event, headers=headers).ok
    return latest(gate)["details"]


def test_a_query_is_kept_only_where_the_rules_ask_and_with_keys_masked(gate, upstream):
    token = gate.session()["token"]
    spelled = "".join(f"%{byte:02X}" for byte in token.encode())
    query = f"q=z%C3%BCrich+pay&api_key=a+b&t={token}&u={spelled}&p={ENV['SHORT']}&to={quote('https://u:pw@x/?sig=9')}"
    assert of_query(gate, f"https://search.example/kept?{query}") == {
        "query": [
            "q=zürich pay",
            "api_key=****",
            "t=sgs_****",
            "u=sgs_****",
            "p=********",
            "to=https://u:****@x/?sig=****",
        ]
    }
    assert "api_key=a+b" in upstream.received[-1].target
    assert "q=zürich pay" in gate.cli("explain", gate.admin("GET", "/v1/log?q=ZÜRICH")[0]["id"]).stdout
    assert of_query(gate, "https://search.example/other?q=1") is None
    assert of_query(gate, "https://maps.example/find?appid=placeholder&q=1") == {"query": ["appid=****", "q=1"]}
    assert ENV["LONG"] in upstream.received[-1].target
    assert of_query(gate, "https://maps.example/unlisted?appid=theirs&q=2") == {"query": ["appid=****", "q=2"]}
    assert of_query(gate, f"https://search.example/kept?q={ENV['LONG']}") is None
    assert latest(gate)["reason"] == "secret_exposed"


def test_arguments_are_masked_and_cut(gate):
    agent_token = gate.session()["agent_token"]
    arguments = {"url": "https://x.example/?a=1&token=t0", "headers": {"Authorization": ["x"]}, "n": [1, agent_token]}
    assert json.loads(of_call(gate, "WebFetch", arguments)["arguments"]) == {
        "url": "https://x.example/?a=1&token=****",
        "headers": {"Authorization": "****"},
        "n": [1, "sga_****"],
    }
    assert of_call(gate, "WebFetch", {"a": [0] * 5000})["arguments"].endswith("…")
    assert of_call(gate, "Bash", arguments) is None
    for value in (ENV["SHORT"], agent_token):
        for length in range(MAX_KEPT - 30, MAX_KEPT, 4):
            kept = of_call(gate, "WebFetch", {"a": f"{'.' * length} {value} {'.' * 100_000}"})["arguments"]
            assert len(kept) <= MAX_KEPT + 1 and "…" in kept and "hu" not in kept and agent_token[:12] not in kept


def test_diff_counts_keeping_them_as_weaker(tmp_path):
    (tmp_path / "old.yaml").write_text(RULES.replace("log_input: true", "log_input: false"))
    (tmp_path / "new.yaml").write_text(RULES)
    found = json.loads(sluicegate("diff", tmp_path / "old.yaml", tmp_path / "new.yaml", "--json").stdout)["changes"]
    assert [(each["kind"], "readers of the log" in each["text"]) for each in found] == [("weaker", True)] * 3
