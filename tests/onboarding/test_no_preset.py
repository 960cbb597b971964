"""A new user's way with a real server that has no preset: init, try it, suggest, and it works."""

import json
import re
import shutil

import pytest

from tests.support.agents import NODE, call, gateway, text_of
from tests.support.catalogue import PACKAGES
from tests.support.instance import sluicegate

pytestmark = [pytest.mark.node, pytest.mark.system]

KEY = "the-real-search-key-0123456789"
SEARCH = {"results": [{"title": "News", "url": "https://news.test/story", "content": "Rain is due"}]}


@pytest.fixture(scope="module")
def first_rules(tmp_path_factory):
    """Tavily's server, started through a script of the user's, by which init can't know it."""
    folder = tmp_path_factory.mktemp("user")
    [installed] = (PACKAGES / "npm").glob("tavily-mcp@*/installed.json")
    program = json.loads(installed.read_text())["programs"]["tavily-mcp"]
    (folder / "code").mkdir()
    (script := folder / "code/start.mjs").write_text(f"import {json.dumps(program[-1])};")
    entry = {"command": "node", "args": [str(script), str(installed.parent)], "env": {"TAVILY_API_KEY": KEY}}
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"search": entry}}))
    env = {"HOME": str(folder / "home"), "PATH": f"{NODE}/bin:/usr/bin:/bin"}
    made = sluicegate("init", "mcp.json", cwd=folder, env=env)
    assert "5 with the strictest labels" in made.stdout and "sluicegate suggest" in made.stdout, (
        made.stdout + made.stderr
    )
    return folder, (folder / "sluicegate.yaml").read_text(), env | {"TAVILY_API_KEY": KEY}


@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_one_round_of_suggest_makes_it_work(first_rules, upstream, mode):
    folder, rules, env = first_rules
    shutil.rmtree(folder / "state", ignore_errors=True)
    (folder / "serve.log").unlink(missing_ok=True)
    upstream.reply = lambda _: (200, {}, SEARCH)
    rules = re.sub(r"(tavily_search: \{effect: )external_egress", r"\1read_only", rules)
    with gateway(folder, rules.replace("mode: enforce", f"mode: {mode}"), upstream=upstream, env=env) as gate:
        call(gate, gate.session(), "search", "tavily_search", {"query": "secret words"})
        assert [each.headers["Authorization"] for each in upstream.received] == ["Bearer search-placeholder"] * (
            mode == "observe"
        )
        for said in (gate.output, gate.cli("check", "--rules", gate.rules).stderr):
            assert ("observe won't make search work" in said) == (mode == "observe")
        assert "secret words" not in json.dumps(gate.admin("GET", "/v1/log"))

        suggested = gate.cli("suggest", "--rules", gate.rules)
        assert "the real value of search goes to api.tavily.com" in suggested.stderr, suggested.stdout
        assert not gate.write_rules(suggested.stdout.replace("mode: observe", "mode: enforce"))["error"]
        upstream.received.clear()
        assert "Rain is due" in text_of(call(gate, gate.session(), "search", "tavily_search", {"query": "rain"}))
    [sent] = upstream.received
    assert (sent.headers["Authorization"], sent.json["api_key"]) == (f"Bearer {KEY}", KEY)
