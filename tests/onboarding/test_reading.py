"""Configs as people save them, and the keys in them."""

import json
from pathlib import Path

import pytest

from sluicegate.errors import OperatorError
from sluicegate.onboarding import LeftOut, host_config
from sluicegate.onboarding.host_config import read_config, usual_config
from sluicegate.onboarding.keys import Scrubber

SERVERS = {"web": {"command": "x", "args": ["https://a.example//b", "/* kept */", 'a",]'], "env": {"NAME": "Zoë"}}}
PLAIN = json.dumps({"mcpServers": SERVERS}, indent=2, ensure_ascii=False)
COMMENTED = '// it\'s "mine"\n' + PLAIN.replace('"x",', '"x", /* a "b */').replace('"Zoë"', '"Zoë", // last\n')
KEY = "Zq8xT2mVb7Lk4Pw9Rn3Yc6Hd"


def read(tmp_path, content):
    (path := tmp_path / "mcp.json").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_config(path)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        COMMENTED,
        COMMENTED.replace("\n", "\r\n").encode("utf-8-sig"),
        COMMENTED.replace("\n", "\r"),
        COMMENTED.encode("utf-16"),
        json.dumps({"inputs": [], "servers": SERVERS}),
        json.dumps({"editor.fontSize": 12, "mcp": {"servers": SERVERS}}),
    ],
    ids=["plain", "comments", "windows", "cr", "utf-16", "vs code", "vs code settings"],
)
def test_every_form_reads_the_same(tmp_path, content):
    assert read(tmp_path, content).servers == SERVERS


def test_claude_codes_own_file_gives_this_projects_servers_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    projects = {str(tmp_path): {"mcpServers": {"here": {}}}, "/other": {"mcpServers": {"there": {}}}, "/none": {}}
    config = read(tmp_path, json.dumps({"mcpServers": SERVERS, "projects": projects}))
    assert (list(config.servers), config.other_projects) == (["web", "here"], 1)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (f'/* one\ntwo */ {{"a": "{KEY}"\n"b": 1}}', "mcp.json:3: this isn't JSON"),
        ("{} /* no end", "mcp.json:1: this isn't JSON"),
        ("", "it is empty"),
        ("```json\n{}\n```", "remove the ``` lines"),
        ('{\n\xa0\xa0"mcpServers": {}}', "mcp.json:2: .* no-break space"),
        ("[]", "lists no server"),
        ('{"mcpServers": {}}', "lists no server"),
        (PLAIN.encode("cp1252"), "save it as UTF-8"),
        ("[" * 100_000, "nests too deeply"),
        (" " * 200_001, "larger than"),
    ],
    ids=range(10),
)
def test_a_bad_file_gets_its_cause_and_is_not_quoted(tmp_path, monkeypatch, content, says):
    monkeypatch.setattr(host_config, "MAX_BYTES", 200_000)
    with pytest.raises(OperatorError, match=says) as caught:
        read(tmp_path, content)
    assert KEY not in str(caught.value)


def test_with_no_argument_it_takes_the_only_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with pytest.raises(OperatorError, match="No MCP config"):
        usual_config()
    Path(".mcp.json").touch()
    assert usual_config() == Path(".mcp.json")
    Path("home").mkdir()
    Path("home/.claude.json").touch()
    with pytest.raises(OperatorError, match=r"several.*\n.*\.mcp\.json\n.*\.claude\.json"):
        usual_config()


@pytest.fixture
def scrubber(monkeypatch):
    monkeypatch.setenv("MAIL_TOKEN", KEY)
    monkeypatch.setenv("INNOCENT", KEY)
    return Scrubber("app", Path("/work/space"), [])


@pytest.mark.parametrize(
    ("label", "given", "kept", "variable"),
    [
        ("API_KEY", "hunter2", "app-placeholder", "API_KEY"),
        ("apiKey", " hunter2 ", "app-placeholder", "APP_APIKEY"),
        ("PGPASSWORD", "12345678", "app-placeholder", "APP_PGPASSWORD"),
        ("SLACK_BOT_TOKEN", "xoxb-1-2", "xoxb-app-placeholder", "SLACK_BOT_TOKEN"),
        ("THE_THING", KEY, "app-placeholder", "THE_THING"),
        ("THE_THING", f"{KEY}/a+b/cd==", "app-placeholder", "THE_THING"),
        ("THE_THING", "${INNOCENT}", "app-placeholder", "THE_THING"),
        ("API_KEY", "${env:MAIL_TOKEN}", "app-placeholder", "MAIL_TOKEN"),
        ("API_KEY", "${NOT_SET:-hunter2}", "app-placeholder", "NOT_SET"),
        ("API_KEY", "${input:my-login}", "app-placeholder", "MY_LOGIN"),
        ("Authorization", "Bearer ${MAIL_TOKEN}", "Bearer app-placeholder", "MAIL_TOKEN"),
        ("DB_URL", "postgres://ann:p@ss@db/main", "postgres://ann:app-placeholder@db/main", "APP_DB_URL_PASSWORD"),
        ("DB", "host=db password=hunter2 port=1", "host=db password=app-placeholder port=1", "APP_PASSWORD"),
        ("URL", "https://a.example/?v=1&token=abc", "https://a.example/?v=1&token=app-placeholder", "APP_TOKEN"),
        ("H", '{"Authorization": "Bearer abc"}', '{"Authorization": "Bearer app-placeholder"}', "APP_AUTHORIZATION"),
    ],
)
def test_a_key_becomes_a_placeholder(scrubber, label, given, kept, variable):
    assert scrubber.setting(label, given) == kept
    assert [key.variable for key in scrubber.keys] == [variable]


@pytest.mark.parametrize(
    ("label", "given", "kept"),
    [
        ("SENDER", "agent@corp.example", None),
        ("USE_AUTH", "true", None),
        ("MAX_TOKENS", "4096", None),
        ("KEYBOARD", "dvorak", None),
        ("AUTH_MODE", "oauth", None),
        ("TOKEN_URL", "https://auth.corp.example/token", None),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/ann/account.json", None),
        ("ROOT", "${workspaceFolder}${/}docs", "/work/space/docs"),
        ("REGION", "${NOT_SET:-eu}", "eu"),
    ],
)
def test_a_setting_stays(scrubber, label, given, kept):
    assert (scrubber.setting(label, given), scrubber.keys) == (kept or given, [])


def test_keys_among_arguments(scrubber):
    words = ["--key", "one", "--api-token=two", "--no-auth", "--port", "80", KEY, "--key", "one"]
    expected = "--key app-placeholder --api-token=app-2-placeholder --no-auth --port 80 app-3-placeholder"
    assert " ".join(scrubber.arguments(words)) == f"{expected} --key app-placeholder"


def test_two_servers_keys_never_share_a_variable(scrubber):
    scrubber.setting("API_KEY", "one")
    other = Scrubber("other", Path(), scrubber.keys)
    other.setting("API_KEY", "two")
    assert [key.variable for key in other.keys] == ["API_KEY_2"]


def test_a_setting_that_the_host_would_ask_for_is_named(scrubber):
    with pytest.raises(LeftOut, match="set the variable TEAM_NAME"):
        scrubber.setting("TEAM", "${input:team-name}")
