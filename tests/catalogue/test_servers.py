"""Each preset against its real server: from a host's config, through `init`, to every tool's real requests."""

import base64
import re
from contextlib import suppress
from fnmatch import fnmatchcase

import pytest

from sluicegate.policy.load.loading import load_policy
from sluicegate.policy.load.presets import tool_preset
from sluicegate.policy.patterns.names import narrowest
from tests.support.agents import reason_of, using
from tests.support.catalogue import ROOT, Call, all_text, cases, request_line

pytestmark = [pytest.mark.node, pytest.mark.system, pytest.mark.parametrize("name", cases())]


def test_init_knows_it_and_says_only_what_is_expected(made, name):
    written = load_policy(made.folder / "sluicegate.yaml").rules.servers[name].mcp
    assert written.preset == name and written.package
    said = re.findall(rf"^  - {name}: (.*)", made.said, re.M)
    expected = made.cases[name].notes
    assert len(said) == len(expected) and all(any(part in note for note in said) for part in expected), said
    rules = "\n".join(line for line in made.rules.splitlines() if not line.lstrip().startswith("#"))
    assert not [text for text in (str(made.home), str(ROOT), ".tools", "made-up") if text in rules]


def test_every_tool_works_as_labelled(made, gate, upstream, name):
    """In a tainted session, so each write waits for a person, and its requests are then held to the call."""
    case, session, faults = made.cases[name], gate.session(tainted=True, private=True), []
    upstream.reply = case.reply
    mcp = load_policy(gate.rules).rules.servers[name].mcp
    entries, seen = tool_preset(name).tools, set()

    def refusals():
        rows = gate.admin("GET", "/v1/log", params={"server": name, "limit": 1000})
        new = [row for row in rows if row["verdict"] in ("deny", "ask") and row["id"] not in seen]
        seen.update(row["id"] for row in new)
        return [(row["reason"], row["action"]) for row in new]

    async def approved(client, tool, arguments):
        """The result, and whether a person was asked."""
        upstream.received.clear()
        result = await client.call_tool(tool, arguments)
        if reason_of(result) != "approval_required":
            return result, False
        assert upstream.received == [] and refusals()
        gate.admin("POST", f"/v1/approvals/{result.meta['sluicegate/refusal']['approval']}/approve", json={"by": "me"})
        return await client.call_tool(tool, arguments), True

    async def work(client):
        schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        keys = {tool: key for tool in schemas for key in narrowest(tool, entries)}
        labelled = {tool: entries[key] for key in entries for tool in keys if keys[tool] == key}
        assert sorted(schemas.keys() - labelled.keys()) == sorted(case.left_out)
        assert sorted(entries.keys() - keys.values()) == sorted(case.not_listed)
        refusals()
        shown = set()
        for tool in dict.fromkeys([*case.calls, *(tool for tool in labelled if tool in schemas)]):
            faults.extend(f"{tool}: no argument {path}" for path in unknown_arguments(labelled[tool], schemas[tool]))
            calls = case.calls.get(tool, Call())
            for call in calls if isinstance(calls, list) else [calls]:
                result, asked = await approved(client, tool, case.sample(schemas[tool]) | call.arguments)
                found = [*refusals(), *request_faults(case, call, upstream.received, made.keys.values())]
                if call.says is not None and (result.is_error or call.says not in all_text(result)):
                    found.append(f"didn't say {call.says!r}")
                if asked not in {each.effect != "read_only" for each in mcp.tools[keys[tool]]}:
                    found.append(f"asked: {asked}")
                shown.update([asked] if call.says is not None else [])
                faults.extend([f"{tool}: {found} {all_text(result)[:400]}"] if found else [])
        for each in case.refused:
            await approved(client, each.tool, case.sample(schemas[each.tool]) | each.arguments)
            reasons = [reason for reason, _ in refusals()]
            if reasons[:1] != [each.reason] or upstream.received:
                faults.append(f"{each}: {reasons}, {list(map(request_line, upstream.received))}")
        kinds = {each.effect != "read_only" for tool in labelled.keys() & schemas.keys() for each in labelled[tool]}
        assert shown == kinds, "give a read, and a write if it has one, a `says`"

    try:
        using(gate, session, name, work)
    finally:
        gate.admin("POST", f"/v1/sessions/{session['id']}/end")
    assert not faults, "\n".join(faults)


def request_faults(case, call, received, keys):
    lines = list(map(request_line, received))
    if call.sends is None and not (lines or case.offline):
        yield "sent nothing"
    if call.sends is not None and not (len(lines) == len(call.sends) and all(map(fnmatchcase, lines, call.sends))):
        yield f"sent {lines}"
    for each in received:
        text = f"{each.target} {each.headers} {each.body}"
        with suppress(ValueError):
            text += str(base64.b64decode(each.headers.get("Authorization", "").removeprefix("Basic ")))
        if "-placeholder" in text:
            yield f"a placeholder left in {request_line(each)}"
        if "made-up" in str(case.config) and not any(key in text for key in keys):
            yield f"no real key in {request_line(each)}"


def unknown_arguments(rules, schema):
    """The selectors whose first step names nothing that the tool takes."""
    for rule in rules:
        for path in (*rule.when, *rule.require, *(target.path for target in rule.targets)):
            if (first := re.match(r"\$\.(\w+)", path)) and first[1] not in schema.get("properties", {}):
                yield path
