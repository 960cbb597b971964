"""The configs of Codex, Gemini CLI and opencode, each host's ways to disable a server, and adding to rules."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from sluicegate.errors import OperatorError
from sluicegate.onboarding import LeftOut
from sluicegate.onboarding.existing_rules import ExistingRules
from sluicegate.onboarding.host_config import read_config, usual_config
from sluicegate.policy.load.loading import load_policy
from tests.support.instance import sluicegate

SERVER = Path(__file__).with_name("small_server.py")
URL = "https://mcp.test/mcp"
CODEX = f"""model = "o"
[mcp_servers.crm]
command = "crm"
args = ["--fast"]
env = {{REGION = "Zoë"}}
env_vars = ["CRM_TOKEN", "NEVER_SET"]
tool_timeout_sec = 300
disabled_tools = ["drop"]
[mcp_servers."my docs"]
url = "{URL}"
bearer_token_env_var = "DOCS_TOKEN"
"""
GEMINI = {
    "mcpServers": {
        "crm": {"command": "crm", "args": ["--fast"], "env": {"REGION": "Zoë", "CRM_TOKEN": "$CRM_TOKEN"}}
        | {"timeout": 300_000, "excludeTools": ["drop"]},
        "my docs": {"httpUrl": URL, "headers": {"Authorization": "Bearer ${DOCS_TOKEN}"}},
    }
}
OPENCODE = {
    "mcp": {
        "crm": {"type": "local", "command": ["crm", "--fast"], "timeout": "300000"}
        | {"environment": {"REGION": "Zoë", "CRM_TOKEN": "{env:CRM_TOKEN}"}},
        "my docs": {"type": "remote", "url": URL, "headers": {"Authorization": "Bearer {env:DOCS_TOKEN}"}},
    }
}
HOSTS = {".codex/config.toml": CODEX, ".gemini/settings.json": GEMINI, "opencode.json": OPENCODE}


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)

    def save(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        path.write_bytes(text.replace("HERE", str(tmp_path)).encode())
        return path

    return save


@pytest.mark.parametrize("name", HOSTS)
def test_each_host_reads_alike_and_gets_its_own_form_back(save, tmp_path, name):
    save("home/.codex/config.toml", 'model = "o"')
    path = save(name, HOSTS[name])
    assert usual_config().resolve() == path
    config = read_config(path)
    crm, docs = config.entry("crm"), config.entry("my docs")
    assert (crm.command, crm.args, crm.deadline, config.workspace) == ("crm", ["--fast"], 300, tmp_path)
    assert crm.env == {"REGION": "Zoë", "CRM_TOKEN": "${CRM_TOKEN}"}
    assert (docs.url, docs.headers) == (URL, {"Authorization": "Bearer ${DOCS_TOKEN}"})

    text = config.through_gateway({"crm": "crm", "my docs": "my-docs"}, tmp_path)
    written = (tomllib.loads if name.endswith("toml") else json.loads)(text)[config.section[0]]
    words = written["my docs"]["command"] if name == "opencode.json" else written["my docs"]["args"]
    assert words[-4:] == ["stdio", "my-docs", "--state", str(tmp_path)]
    assert ("drop" in text) == (name != "opencode.json") and "TOKEN" not in text
    with pytest.raises(LeftOut, match="already points at the gateway"):
        read_config(save(name, text)).entry("crm")


def test_toml_as_windows_saves_it_and_with_a_mistake(save):
    assert (
        read_config(save("a.toml", "\ufeff" + CODEX.replace("\n", "\r\n"))).servers
        == tomllib.loads(CODEX)["mcp_servers"]
    )
    with pytest.raises(OperatorError, match="no-break space"):
        read_config(save("a.toml", CODEX.replace("command ", "command\xa0")))
    with pytest.raises(OperatorError, match=r"isn't TOML: .*line 3"):
        read_config(save("a.toml", CODEX.replace('"crm"', "crm")))


TWO = {"on": {"command": "x"}, "Off": {"command": "x"}}


@pytest.mark.parametrize(
    "files",
    [
        {"mcp.json": {"mcpServers": TWO | {"Off": {"command": "x", "disabled": True}}}},
        {"config.toml": "[mcp_servers.on]\ncommand='x'\n[mcp_servers.Off]\ncommand='x'\nenabled=false"},
        {"opencode.json": {"mcp": {"on": {"type": "local", "command": ["x"]}, "Off": {"enabled": False}}}},
        {"settings.json": {"mcpServers": TWO, "mcp": {"excluded": ["Off"]}}},
        {"settings.json": {"mcpServers": TWO, "mcp": {"allowed": ["on"]}}},
        {"settings.json": {"mcpServers": TWO, "excludeMCPServers": ["Off"]}},
        {"settings.json": {"mcpServers": TWO}, "home/.gemini/mcp-server-enablement.json": {"off": {"enabled": False}}},
        {"home/.claude.json": {"mcpServers": TWO, "projects": {"HERE": {"disabledMcpServers": ["Off"]}}}},
        {".mcp.json": {"mcpServers": TWO}, ".claude/settings.local.json": {"disabledMcpjsonServers": ["Off"]}},
        {
            ".mcp.json": {"mcpServers": TWO},
            "home/.claude.json": {"projects": {"HERE": {"disabledMcpServers": ["Off"]}}},
        },
    ],
)
def test_a_disabled_server_is_left_out(save, files):
    first, *_ = [save(*each) for each in files.items()]
    config = read_config(first)
    assert config.entry("on").command == "x"
    with pytest.raises(LeftOut, match="it is disabled"):
        config.entry("Off")


OLD = """\
# Ours.
version: 1
servers:
    old:   {addresses: [10.0.0.1], may_reach: [resend]}   # keep this

# Where mail goes.
destinations:
    resend: {preset: resend, secret: crm, recipients: {allow: [corp.example]}}
secrets:
  crm: {placeholder: crm-placeholder, value: {env: RESEND_API_KEY}}
# The end"""


@pytest.mark.parametrize(
    "old", [OLD, "\ufeff" + OLD.replace("\n", "\r\n"), "version: 1\nservers: {} # none\n", "---\nversion: 1\n...\n"]
)
def test_adding_only_inserts_lines(save, old):
    sections = {"servers": ["new:", "  addresses: [10.0.0.2]"], "secrets": []}
    path, text = ExistingRules(save("rules.yaml", old)).with_sections("new", sections)
    lines = iter(text.splitlines())
    assert all(line.replace(" {}", "") in lines for line in old.splitlines())
    assert text.count("\r") in (0, text.count("\n"))
    assert "new" in load_policy(save(path.name, text)).rules.servers


def test_rules_in_brackets_get_a_message_and_a_folder_gets_a_file(save, tmp_path):
    path, sections = (
        save("rules/new.yaml", "version: 1\nservers: {old: {addresses: [10.0.0.1]}}"),
        {"servers": ["new: {addresses: [10.0.0.2]}"]},
    )
    with pytest.raises(OperatorError, match="in brackets"):
        ExistingRules(path).with_sections("new", sections)
    assert ExistingRules(path.parent).with_sections("new", sections)[0] == tmp_path / "rules/new-2.yaml"


def test_init_adds_a_server_and_leaves_the_others_as_they_were(save, tmp_path):
    rules = save("sluicegate.yaml", OLD)
    tools = dict.fromkeys(["crm_get_a", "crm_get_b", "crm_get_c", "crm_get_or_make", "crm_drop"], "")
    env = {"RESEND_API_KEY": "re_another_key_0123456789", "TOOLS": json.dumps(tools)}
    crm = {"type": "local", "command": [sys.executable, str(SERVER)], "environment": env}
    save("opencode.json", {"mcp": {"crm": crm, "old": crm}})
    made = sluicegate("init", "--add", "crm", "--unconfined")
    assert made.returncode == 0 and "export RESEND_API_KEY_2=" in made.stdout, made.stdout + made.stderr
    assert "in place of those with the same names in " in made.stdout
    lines = iter(rules.read_text().splitlines())
    assert all(line in lines for line in OLD.splitlines()) and "re_another" not in rules.read_text()
    new = load_policy(rules).rules
    assert (new.servers["crm"].may_reach, new.destinations["resend-2"].secret) == (("resend-2",), "crm-2")
    assert list(new.servers["crm"].mcp.tools) == ["crm_get_*", "crm_drop", "crm_get_or_make"]
    assert list(json.loads((tmp_path / "sluicegate.crm.mcp.json").read_text())["mcp"]) == ["crm"]
    assert "already have old" in sluicegate("init", "--add", "old", "--unconfined").stderr
