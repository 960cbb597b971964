"""An upload that streams is judged again before each piece, while other calls are open."""

import asyncio
from dataclasses import replace

from sluicegate.enforcer import Caller, Enforcer, LiveRules, Permit
from sluicegate.policy.actions import Call
from sluicegate.settings import Address, Settings, StateFolder
from sluicegate.store import open_store
from tests.support.rules import request

RULES = """
version: 1
servers:
  s:
    addresses: [10.0.0.1]
    may_reach: [api]
    mcp: {url: "http://s:8000/mcp", calls: concurrent, tools: {put: {targets: [$.name]}}}
destinations:
  api: {hosts: [api.test], routes: [{methods: [PUT], path: "/{name}", targets: [path.name]}]}
"""


def test_it_stays_charged_to_its_own_call(tmp_path):
    async def run():
        (path := tmp_path / "rules.yaml").write_text(RULES)
        unused, store = Address("127.0.0.1", 0), await open_store(tmp_path, None)
        enforcer = Enforcer(Settings(path, StateFolder(tmp_path), unused, unused, mcp=unused), LiveRules(path), store)
        made, _ = await enforcer.sessions.create()
        upload, caller = replace(request("PUT", "https://api.test/b"), body=None), Caller("10.0.0.1", 1)
        try:
            async with (
                enforcer.call(made.id, "s", Call("put", {"name": "a"})),
                enforcer.call(made.id, "s", Call("put", {"name": "b"})),
            ):
                permit = await enforcer.http(caller, upload)
                assert isinstance(permit, Permit)
                assert [await permit.recheck() for _ in range(3)] == [None] * 3
                assert not isinstance(await enforcer.http(caller, upload), Permit)
        finally:
            await store.close()

    asyncio.run(run())
