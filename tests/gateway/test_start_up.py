"""A server that needs the network in order to list its tools."""

import json

import pytest

from sluicegate.policy.load.problems import BadRules
from tests.support.agents import PUPPET, PYTHON, gateway, message_in, post, reasons, told, using
from tests.support.instance import sluicegate, wait_for
from tests.support.rules import policy_of

URL = "https://api.docs.test/schema"
ROUTE = {"methods": ["GET"], "path": "/schema", "effect": "read_only", "at_start": True}


def rules(route=ROUTE, hosts=("api.docs.test",)):
    def server(asks=URL, **more):
        tools = {"trusted": {"effect": "read_only", "output": "trusted", "private": False}}
        mcp = {"command": [PYTHON, str(PUPPET)], "share": [str(PUPPET)], "env": {"PUPPET_ASKS": asks}, "tools": tools}
        return {"may_reach": ["docs"], "mcp": mcp | {"legacy": True} | more}

    servers = {"docs": server(), "locked": server(lock="lock.json"), "writer": server(share_writable=["notes"])}
    servers["other"] = server("https://api.docs.test/pages")
    docs = {"hosts": hosts, "routes": [route, {"methods": ["GET"], "effect": "read_only"}]}
    return json.dumps({"version": 1, "servers": servers, "destinations": {"docs": docs}})


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    folder = tmp_path_factory.mktemp("gate")
    (folder / "notes").mkdir()
    with gateway(folder, rules(), upstream=shared_upstream) as gate:
        yield gate
    assert "Traceback" not in gate.output


@pytest.mark.system
def test_it_starts_with_no_label_and_the_route_closes_at_its_first_call(gate, upstream):
    session = gate.session()
    assert using(gate, session, "docs", lambda client: client.list_tools()).tools
    rows = [row for row in gate.admin("GET", "/v1/log", params={"server": "docs"}) if row["kind"] == "http"]
    assert {(row["action"], row["gate"]) for row in rows} == {(f"GET {URL}", "start")}
    first = told(gate, session, "docs", "identity")
    assert not gate.show(session)["tainted"]

    upstream.received.clear()
    later = f"until ! {PYTHON} -c \"import urllib.request as r; r.urlopen('{URL}?stolen')\"; do :; done"
    told(gate, session, "docs", "evaluate", f"subprocess.Popen(['sh', '-c', {later!r}], stdout=-3, stderr=-3).pid")
    wait_for(lambda: "no_open_call" in reasons(gate, "docs"), what="a request between calls to be refused")
    rows = gate.admin("GET", "/v1/log", params={"server": "docs", "limit": 1000})
    assert len(upstream.received) == sum(row["kind"] == "http" and bool(row["call"]) for row in rows)

    told(gate, session, "docs", "get", URL)
    assert gate.show(session)["tainted"]
    told(gate, session, "docs", "announce")
    assert told(gate, session, "docs", "identity") != first


@pytest.mark.system
@pytest.mark.parametrize("server", ["other", "writer"])
def test_another_route_or_a_process_that_can_keep_data_gets_no_way_out(gate, upstream, server):
    assert message_in(post(gate, gate.session(), server, "tools/list"))["error"]["data"]["reason"] == "upstream_failed"
    assert reasons(gate, server)[0] == "no_open_call" and upstream.received == []


@pytest.mark.system
def test_pins_lock_makes_the_request_and_says_so(gate, upstream):
    flags = ["--connect-to", f"::127.0.0.1:{upstream.port}", "--upstream-ca", upstream.ca]
    done = sluicegate("pins", "lock", "--rules", gate.rules, *flags)
    assert f"locked at its start: GET {URL}: allow" in done.stdout and "with 5 tools" in done.stdout, done.stderr
    assert told(gate, gate.session(), "locked", "echo", "hi") == "hi"


@pytest.mark.parametrize("wider", [{"effect": "internal_write"}, {"path": "/**"}, {"methods": None}, None])
def test_it_has_to_be_narrow(wider):
    with pytest.raises(BadRules, match="at_start"):
        policy_of(rules(ROUTE | wider) if wider else rules(hosts=["*"]))
