"""An empty cursor, from servers that mean it and from servers that end their lists with it."""

import pytest

from tests.support.agents import gateway, using
from tests.support.scripted_server import over_http

ERROR = None
LISTS = {
    "midway": {None: ("a", ""), "": ("b", "3"), "3": ("c", None)},
    "blank": {None: ("ab", ""), "": ("", "3"), "3": ("c", None)},
    "twice": {None: ("ab", ""), "": ("c", "")},
    "restarts": {None: ("ab", "2"), "2": ("c", ""), "": ("ab", "2")},
    "repeats": {None: ("abc", ""), "": ("abc", "")},
    "empties": {None: ("abc", ""), "": ("", "")},
    "fails": {None: ("abc", ""), "": ERROR},
}
"""For each server, by cursor, the names on a page and the next cursor."""


def paged(received):
    kind, _, verb = (received.json.get("method", "") if received.body else "").partition("/")
    if verb != "list":
        return over_http(received)
    page = LISTS[received.target.strip("/")][received.json.get("params", {}).get("cursor")]
    answer = {"error": {"code": -32602, "message": "Invalid cursor"}}
    if page is not ERROR:
        items = [{"name": name, "uri": f"note://{name}", "inputSchema": {"type": "object"}} for name in page[0]]
        answer = {"result": {kind: items} | ({} if page[1] is None else {"nextCursor": page[1]})}
    return 200, {}, {"jsonrpc": "2.0", "id": received.json["id"], **answer}


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    labels = "{effect: read_only, output: trusted}"
    mcp = f"legacy: true, resources: {{output: trusted}}, tools: {{a: {labels}, b: {labels}, c: {labels}}}"
    servers = "".join(f"  {name}: {{mcp: {{url: 'https://mcp.corp.example/{name}', {mcp}}}}}\n" for name in LISTS)
    shared_upstream.reply = paged
    with gateway(tmp_path_factory.mktemp("gate"), f"version: 1\nservers:\n{servers}", upstream=shared_upstream) as gate:
        yield gate


@pytest.mark.parametrize("server", LISTS)
def test_a_list_is_read_to_its_end_and_holds_each_entry_once(gate, upstream, server):
    async def names(client):
        lists = (await client.list_tools()).tools, (await client.list_resources()).resources
        return ["".join(item.name for item in items) for items in lists]

    upstream.reply = paged
    assert using(gate, gate.session(), server, names) == ["abc", "abc"]
