"""What counts as a change, and a pin that holds several states."""

import json
import sys

import pytest

from sluicegate.enforcer.pins import Surface
from tests.support.agents import PUPPET, call, gateway, reason_of, told, using
from tests.support.instance import sluicegate

TOOLS = {"tr*": {"effect": "read_only", "output": "trusted"}, "extra_*": {"effect": "read_only"}}


def surface(schema, description="Reads."):
    return Surface({"tools": [{"name": "a", "description": description, "inputSchema": {"properties": {"p": schema}}}]})


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({"default": "summary,status,issuetype"}, {"default": "issuetype,summary,status"}, True),
        ({"default": ["a", "b"]}, {"default": ["b", "a"]}, True),
        ({"items": {"required": ["a", "b"]}}, {"items": {"required": ["b", "a"]}}, True),
        ({"anyOf": [{"enum": [1, "b"]}, {"type": "null"}]}, {"anyOf": [{"type": "null"}, {"enum": ["b", 1]}]}, True),
        ({"type": ["string", "null"], "maximum": 5}, {"maximum": 5.0, "type": ["null", "string"]}, True),
        ({"default": "a,b"}, {"default": "a,b,c"}, False),
        ({"default": "read it, never send"}, {"default": "never send, read it"}, False),
        ({"description": "a,b"}, {"description": "b,a"}, False),
        ({"default": 1}, {"default": True}, False),
        ({"const": {"enum": [1, 2]}}, {"const": {"enum": [2, 1]}}, False),
        ({"prefixItems": [{"type": "null"}, {}]}, {"prefixItems": [{}, {"type": "null"}]}, False),
        ({"enum": ["a", "b"]}, {"enum": ["a", "c"]}, False),
    ],
)
def test_only_order_without_meaning_is_ignored(one, other, same):
    assert surface(one).accepts(surface(other)) is same
    assert not surface(one).accepts(surface(one, "Reads. "))


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    mcp = {"unsafe_command": [sys.executable, str(PUPPET)], "tools": TOOLS}
    servers = {"stored": {"mcp": mcp}, "only": {"mcp": mcp}, "locked": {"mcp": mcp | {"lock": "lock.json"}}}
    with gateway(tmp_path_factory.mktemp("gate"), json.dumps({"version": 1, "servers": servers})) as gate:
        yield gate
    assert "Traceback" not in gate.output


def names(gate, session, server):
    listed = using(gate, session, server, lambda client: client.list_tools()).tools
    return [tool.name for tool in listed if tool.name.startswith("extra")]


def after_adding(gate, server, name):
    """The reason for which a new session is refused the tool, once its own process has added it."""
    session = gate.session()
    told(gate, session, server, "add", name)
    return reason_of(call(gate, session, server, name))


def accept(gate, server, *flags):
    if server == "locked":
        lock = gate.rules.parent / "lock.json"
        lock.write_text("")
        lock.write_text(gate.cli("pins", "export", server).stdout)
    else:
        digest = gate.admin("GET", f"/v1/pins/{server}")["changed"]
        assert gate.cli("pins", "accept", server, digest, *flags).returncode == 0


@pytest.mark.parametrize("server", ["stored", "locked"])
@pytest.mark.slow
def test_tools_that_are_added_at_run_time_wait_for_their_pin_and_then_work(gate, server):
    if server == "locked":
        assert sluicegate("pins", "lock", "--rules", gate.rules).returncode == 0
    early = gate.session()
    assert names(gate, early, server) == []
    assert reason_of(call(gate, early, server, "extra_hidden")) == "schema_changed"
    for name in ("extra_x", "extra_y"):
        assert after_adding(gate, server, name) == "schema_changed"
        accept(gate, server)
    assert [after_adding(gate, server, name) for name in ("extra_x", "extra_y")] == [None, None]
    assert (names(gate, gate.session(), server), names(gate, early, server)) == (["extra_x", "extra_y"], [])
    if server == "locked":
        assert sluicegate("pins", "lock", "--check", "--rules", gate.rules).returncode == 0
    assert after_adding(gate, server, "extra_z") == "schema_changed"


def test_only_drops_the_earlier_states(gate):
    assert after_adding(gate, "only", "extra_x") == "schema_changed"
    accept(gate, "only", "--only")
    assert reason_of(call(gate, gate.session(), "only", "trusted")) == "schema_changed"
