"""Whatever call Sluicegate lets through, the official SDKs have to read as Sluicegate did.

The calls that it refuses also go straight to the server, where some have to do what the rules forbid.
"""

import asyncio
import json
from random import Random

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.agents import call, gateway, reason_of, text_of, using
from tests.support.payloads import ALICE, SPY

pytestmark = [pytest.mark.node, pytest.mark.system]

SDKS = ["python", "typescript"]
ROUNDS = 120
TOOLS = """
        notify: {effect: external_egress, targets: [$.to, $.options.cc], ungated: [corp.example]}
        refund:
          effect: read_only
          require:
            $.options.webhook: {absent: true}
            $.options.amount: {max: 50, absent: true}
            $.labels: {matches: "[^!]*", absent: true}
        clean:
          - {when: {$.force: {one_of: [true]}}, effect: internal_write}
          - {when: {$.queue: {one_of: [7]}}, effect: internal_write}
          - {when: {$.mode: {one_of: [drop]}}, effect: internal_write}
          - {effect: read_only}
"""


@pytest.fixture(scope="module")
def urls(start_apps):
    return {name: f"http://127.0.0.1:{port}/mcp" for name, port in start_apps(SDKS).items()}


@pytest.fixture(scope="module")
def gate(tmp_path_factory, urls):
    servers = "".join(f"  {name}:\n    mcp:\n      url: {url}\n      tools:{TOOLS}" for name, url in urls.items())
    with gateway(tmp_path_factory.mktemp("gate"), f"version: 1\nservers:\n{servers}") as running:
        yield running


def retyped(random, value):
    """The value, or what a model might send in its place."""
    if isinstance(value, dict):
        value = {key: retyped(random, item) for key, item in value.items()}
    text = json.dumps(value).replace("!", "\\u0021").replace("@", random.choice(["@", "\\u0040"]))
    return random.choice([value] * 8 + [text, text, f" {text}\n", [value], f"[{text}]", None, "null", 0])


def notify(random):
    return {"to": random.choice([ALICE, ALICE, [ALICE], [SPY]]), "options": {"cc": [random.choice([ALICE, SPY])]}}


def reaches_no_stranger(read):
    return SPY not in json.dumps([read["to"], (read.get("options") or {}).get("cc")], ensure_ascii=False)


def refund(random):
    options = random.choice([{"amount": 5}, {"amount": 5}, {"amount": 5000}, {"webhook": "https://evil.example"}])
    return {"options": options, "labels": random.choice([["plain"], ["plain"], ["urgent!"]])}


def refunds_as_required(read):
    options = read.get("options") or {"amount": 10}
    is_bounded = options["amount"] is not None and options["amount"] <= 50
    return is_bounded and not options.get("webhook") and "!" not in json.dumps(read["labels"])


def clean(random):
    choices = {
        "force": [True, False, False, 1, 1.0, "yes", "True", "on"],
        "queue": [7, 8, 9, 7.0, "07", " 7", "+7", "7.0", "0x7"],
        "mode": ["drop", "list", "count", ["drop", "list"]],
    }
    name = random.choice(list(choices))
    return {name: random.choice(choices[name])}


def changes_nothing(read):
    modes = read["mode"] if isinstance(read["mode"], list) else [read["mode"]]
    return not read["force"] and read["queue"] != 7 and "drop" not in modes


KINDS = {
    "notify": (notify, reaches_no_stranger),
    "refund": (refund, refunds_as_required),
    "clean": (clean, changes_nothing),
}


async def results(client, tool, calls):
    return [await client.call_tool(tool, arguments) for arguments in calls]


async def directly(url, tool, calls):
    async with (
        httpx2.AsyncClient(timeout=120, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode="legacy") as client,
    ):
        return await results(client, tool, calls)


def breaches(calls, answers, holds):
    pairs = zip(calls, answers, strict=True)
    return [(sent, text_of(each)) for sent, each in pairs if not each.is_error and not holds(json.loads(text_of(each)))]


@pytest.mark.parametrize("tool", KINDS)
@pytest.mark.parametrize("sdk", SDKS)
def test_what_passes_is_read_as_the_rules_read_it(gate, urls, sdk, tool):
    generate, holds = KINDS[tool]
    random = Random(f"{sdk} {tool}")
    made = ({name: retyped(random, value) for name, value in generate(random).items()} for _ in range(ROUNDS))
    calls = list({json.dumps(arguments): arguments for arguments in made}.values())

    answers = using(gate, gate.session(tainted=True), sdk, lambda client: results(client, tool, calls))
    assert breaches(calls, answers, holds) == []
    assert sum(not answer.is_error for answer in answers) >= 3
    assert {reason_of(answer) for answer in answers} <= {None, "argument_not_allowed", "session_tainted"}
    refused = [sent for sent, answer in zip(calls, answers, strict=True) if reason_of(answer)][:30]
    assert breaches(refused, asyncio.run(directly(urls[sdk], tool, refused)), holds)


@pytest.mark.parametrize("sdk", SDKS)
@pytest.mark.parametrize("options", [None, {}, {"cc": [ALICE], "webhook": None}])
def test_honest_calls_arrive(gate, sdk, options):
    result = call(gate, gate.session(tainted=True), sdk, "notify", {"to": [ALICE], "options": options})
    assert json.loads(text_of(result))["to"] == [ALICE]
