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
from tests.support.catalogue import ROOT, all_text, cases, request_line
from tests.support.catalogue_services import hosted_server

CASES = cases()
pytestmark = [pytest.mark.node, pytest.mark.system, pytest.mark.browser, pytest.mark.postgres]


class Conversation:
    """One session with one server. It collects every fault, so that one run shows all that a preset has wrong."""

    def __init__(self, name, made, gate, upstream, services):
        self.name, self.case, self.faults = name, CASES[name], []
        self._keys, self._gate, self._upstream, self._mails = made.keys.values(), gate, upstream, services.delivered
        upstream.reply = hosted_server(name) if self.case.hosted else self.case.reply

    def run(self, work, **labels):
        async def connected(client):
            self._client = client
            self.schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            await work()

        self._session, self._seen = self._gate.session(**labels), 0
        try:
            using(self._gate, self._session, self.name, connected)
        finally:
            self._gate.admin("POST", f"/v1/sessions/{self._session['id']}/end")
        assert not self.faults, "\n".join(self.faults)

    async def check(self, tool, call):
        """Returns whether a person was asked."""
        result, asked = await self._approved(tool, call.arguments)
        found = [*self._refusals(), *self._request_faults(call)]
        if call.says is not None and (result.is_error or call.says not in all_text(result)):
            found.append(f"didn't say {call.says!r}")
        if [each for mail in self._mails for each in mail.recipients] != call.mails:
            found.append(f"mailed {[mail.recipients for mail in self._mails]}")
        if found:
            self.faults.append(f"{tool}: {found} {all_text(result)[:400]}")
        return asked

    async def check_refused(self, refused):
        await self._approved(refused.tool, refused.arguments)
        reasons = [reason for reason, _ in self._refusals()]
        if reasons[:1] != [refused.reason] or self._requests() or self._mails:
            self.faults.append(f"{refused}: {reasons}, {list(map(request_line, self._requests()))}")

    async def _approved(self, tool, arguments):
        arguments = self.case.sample(self.schemas[tool]) | arguments
        self._upstream.received.clear()
        self._mails.clear()
        result = await self._client.call_tool(tool, arguments)
        if reason_of(result) != "approval_required":
            return result, False
        assert not (self._requests() or self._mails) and self._refusals()
        approval = result.meta["sluicegate/refusal"]["approval"]
        self._gate.admin("POST", f"/v1/approvals/{approval}/approve", json={"by": "me"})
        return await self._client.call_tool(tool, arguments), True

    def _is_ignored(self, line):
        return any(fnmatchcase(line, pattern) for pattern in self.case.ignored)

    def _requests(self):
        return [each for each in self._upstream.received if not self._is_ignored(request_line(each))]

    def _refusals(self):
        """Those since it was last asked."""
        rows = self._gate.admin(
            "GET", "/v1/log", params={"session": self._session["id"], "after": self._seen, "limit": 1000}
        )
        self._seen = max([self._seen, *(row["n"] for row in rows)])
        new = [row for row in rows if row["verdict"] in ("deny", "ask")]
        return [(row["reason"], row["action"]) for row in new if not self._is_ignored(row["action"])]

    def _request_faults(self, call):
        lines = list(map(request_line, self._requests()))
        if call.sends is None and not (lines or self.case.offline):
            yield "sent nothing"
        if call.sends is not None and not (len(lines) == len(call.sends) and all(map(fnmatchcase, lines, call.sends))):
            yield f"sent {lines}"
        for each in self._requests():
            text = f"{each.target} {each.headers} {each.body}"
            with suppress(ValueError):
                text += str(base64.b64decode(each.headers.get("Authorization", "").removeprefix("Basic ")))
            if "-placeholder" in text:
                yield f"a placeholder left in {request_line(each)}"
            if "made-up" in str(self.case.config) and not any(key in text for key in self._keys):
                yield f"no real key in {request_line(each)}"
        yield from (f"logged in as {each.login}" for each in self._mails if each.login[1] not in self._keys)


@pytest.fixture
def talk(name, made, gate, upstream, services):
    return Conversation(name, made, gate, upstream, services)


def rules_of(name, tool):
    entries = tool_preset(name).tools
    return next((entries[key] for key in narrowest(tool, entries)), ())


def writes(rules):
    """Whether a call may be a write, for each of a tool's cases."""
    return {each.effect != "read_only" for each in rules}


def first_write(name):
    """The case's first call that shows the result of a write."""
    found = [(tool, call) for tool in CASES[name].calls for call in CASES[name].calls_of(tool) if call.says is not None]
    return next(((tool, call) for tool, call in found if True in writes(rules_of(name, tool))), None)


@pytest.mark.parametrize("name", CASES)
def test_init_knows_it_and_says_only_what_is_expected(made, name):
    written = load_policy(made.folder / "sluicegate.yaml").rules.servers[name].mcp
    assert written.preset == name and (written.url if CASES[name].hosted else written.package)
    said, expected = re.findall(rf"^  - {name}: (.*)", made.said, re.M), CASES[name].notes
    assert len(said) == len(expected) and all(any(part in note for note in said) for part in expected), said
    rules = "\n".join(line for line in made.rules.splitlines() if not line.lstrip().startswith("#"))
    assert not [text for text in (str(made.home), str(ROOT), ".tools", "made-up") if text in rules]


@pytest.mark.parametrize("name", CASES)
def test_every_tool_works_as_labelled(talk, name):
    """In a tainted session, so each write waits for a person, and its requests are then held to the call."""

    async def work():
        entries = tool_preset(name).tools
        keys = {tool: key for tool in talk.schemas for key in narrowest(tool, entries)}
        labelled = {tool: entries[key] for key in entries for tool in keys if keys[tool] == key}
        assert sorted(talk.schemas.keys() - labelled.keys()) == sorted(talk.case.left_out)
        assert sorted(entries.keys() - keys.values()) == sorted(talk.case.not_listed)
        shown = set()
        for tool in dict.fromkeys([*talk.case.calls, *labelled]):
            talk.faults += [f"{tool}: no {path}" for path in unknown_arguments(labelled[tool], talk.schemas[tool])]
            for call in talk.case.calls_of(tool):
                if (asked := await talk.check(tool, call)) not in writes(labelled[tool]):
                    talk.faults.append(f"{tool}: a person was{'' if asked else ' not'} asked")
                shown.update([asked] if call.says is not None else [])
        for each in talk.case.refused:
            await talk.check_refused(each)
        if shown != set().union(*map(writes, labelled.values())):
            talk.faults.append("give a read, and a write if it has one, a `says`")

    talk.run(work, tainted=True, private=True)


@pytest.mark.parametrize("name", [name for name in CASES if first_write(name)])
def test_a_clean_session_writes_with_no_approval(talk, name):
    """Even where the server reads a stranger's text on the way."""

    async def work():
        assert not await talk.check(*first_write(name))

    talk.run(work)


def unknown_arguments(rules, schema):
    """The selectors whose first step names nothing that the tool takes, less those that a `when` lets be absent."""
    for rule in rules:
        needed = [path for path, condition in rule.when.items() if not (condition.absent and condition.on_value)]
        for path in (*needed, *rule.require, *(target.path for target in rule.targets)):
            if (first := re.match(r"\$\.(\w+)", path)) and first[1] not in schema.get("properties", {}):
                yield path
