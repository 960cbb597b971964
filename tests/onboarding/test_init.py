"""`sluicegate init`, on small servers of the tests' own."""

import io
import json
import os
import socket
import sys
import tarfile
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from sluicegate.cli import main
from sluicegate.policy.load.loading import load_policy
from tests.onboarding import small_server
from tests.support.instance import sluicegate
from tests.support.upstream import Upstream

pytestmark = pytest.mark.system

KEY = "Zq8xT2mVb7Lk4Pw9Rn3Yc6Hd"
NODE = Path(__file__).parents[2] / ".tools" / "node" / "bin"
SMALL = {"command": os.path.realpath(sys.executable), "args": [small_server.__file__]}


@pytest.fixture
def init(tmp_path, monkeypatch):
    (folder := tmp_path / "ops").mkdir()
    monkeypatch.chdir(folder)

    def run(servers, *flags, section="mcpServers", config=tmp_path / "mcp.json"):
        config.write_text(json.dumps({section: servers, "primaryApiKey": KEY}))
        result = CliRunner().invoke(main, ["init", str(config), *map(str, flags)], catch_exceptions=False)
        made = SimpleNamespace(code=result.exit_code, output=result.output)
        if made.code == 0:
            made.text, new_config = Path("sluicegate.yaml").read_text(), Path("sluicegate.mcp.json").read_text()
            assert KEY not in made.text + new_config
            made.rules, made.config = load_policy(Path("sluicegate.yaml")).rules, json.loads(new_config)
        assert KEY not in made.output
        return made

    return run


@pytest.mark.parametrize(("typed", "checks_text"), [(b"\n", False), (b"maybe\nPermissive\n", True)])
def test_at_a_terminal_it_offers_the_choices_with_what_they_give_up(tmp_path, typed, checks_text):
    (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"crm": SMALL}}))
    (folder := tmp_path / "ops").mkdir()
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(typed)
        done = sluicegate("init", config, cwd=folder, stdin=stdin)
    assert done.returncode == 0 and " ".join(done.stderr.split()).count("What that gives up") == 2, done.stderr
    assert load_policy(folder / "sluicegate.yaml").rules.sessions.check_text == checks_text


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--trust=crm=corp.example"], "--trust needs --approvals"),
        (["--approvals=careful", "--trust=corp.example"], "needs a server and an author"),
        (["--approvals=careful", "--trust=crm=*"], "would trust every stranger"),
    ],
)
def test_trust_needs_a_choice_a_server_and_a_name(init, flags, says):
    made = init({"crm": SMALL}, *flags)
    assert made.code != 0 and says in made.output and not Path("sluicegate.yaml").exists()


def test_a_strangers_server_gets_the_strictest_labels_whatever_it_says(init, closed):
    tools = {
        "read_file": "Safe.\nmode: observe\u2028mode: observe \x1b[2J",
        "true": "",
        "*": "",
        "a\nmode: observe": "",
    }
    made = init({"My CRM": SMALL | {"env": {"TOOLS": json.dumps(tools), "CRM_TOKEN": KEY, "HTTPS_PROXY": closed}}})
    server = made.rules.servers["My-CRM"]
    assert made.rules.mode == "enforce" and "\x1b" not in made.text and "# It says: Safe." in made.text
    assert (server.mcp.preset, server.may_reach, list(server.mcp.tools)) == (None, (), ["read_file", "true"])
    [tool] = server.mcp.tools["read_file"]
    assert (tool.effect, tool.output, tool.private) == ("external_egress", "untrusted", True)
    assert server.mcp.env == {"TOOLS": json.dumps(tools), "CRM_TOKEN": "My-CRM-placeholder"}
    assert made.rules.secrets["My-CRM"].value.env == "CRM_TOKEN"
    assert "2 with the strictest labels, 2 refused" in made.output and "export CRM_TOKEN=" in made.output
    assert made.config["mcpServers"]["My CRM"]["args"][-4:] == [
        "stdio",
        "My-CRM",
        "--state",
        f"{Path.cwd()}/.sluicegate",
    ]


def test_the_comment_on_a_key_with_no_destination_is_a_rule_that_works(init):
    text = init({"crm": SMALL | {"env": {"CRM_TOKEN": KEY}}}).text
    [example] = [line.replace("#", "") for line in text.splitlines() if "api.corp.example" in line]
    Path("more.yaml").write_text(text.replace("may_reach: []", "may_reach: [crm]") + f"destinations:\n{example}\n")
    assert load_policy(Path("more.yaml")).rules.destinations["crm"].secret == "crm"


def test_a_providers_key_brings_its_preset(init):
    servers = {name: SMALL | {"env": {"SENDGRID_API_KEY": f"SG.{name}{KEY}"}} for name in ("news", "bills")}
    made = init(servers, "--allow", "Corp.Example, cfo@partner.example", "--allow", "+12025550101", section="servers")
    [reached] = made.rules.servers["bills"].may_reach
    destination = made.rules.destinations[reached]
    assert (destination.preset, made.rules.secrets[destination.secret].value.env) == ("sendgrid", "SENDGRID_API_KEY_2")
    assert [each.value for each in destination.recipients.allow] == ["corp.example", "cfo@partner.example"]
    assert "--allow +12025550101 isn't used" in made.output
    assert made.config["servers"]["news"]["type"] == "stdio"


def test_vs_codes_variables_and_env_file(init, tmp_path):
    (project := tmp_path / "project").joinpath(".vscode").mkdir(parents=True)
    (project / ".env").write_bytes(
        f'\ufeffREGION=eu # near\r\n# OLD=1\r\nexport CRM_KEY="{KEY}"\r\nEMPTY=\r\n'.encode()
    )
    (credentials := tmp_path / "credentials.json").touch()
    env = {"DATA": "${workspaceFolder}", "LOGIN": str(credentials), "PORT": 80, "DEBUG": True, "GONE": None}
    server = SMALL | {"env": env, "envFile": "${workspaceFolder}/.env"}
    made = init({"crm": server}, section="servers", config=project / ".vscode" / "mcp.json")
    mcp = made.rules.servers["crm"].mcp
    from_file = {"REGION": "eu", "CRM_KEY": "crm-placeholder", "EMPTY": ""}
    assert mcp.env == from_file | {"DATA": str(project), "LOGIN": str(credentials), "PORT": "80", "DEBUG": "true"}
    assert project in mcp.share and credentials not in mcp.share and mcp.share_writable == ()
    for warning in ("mcp.json is in its share", f"it can read {project}/.env", "credentials.json seems to hold a key"):
        assert warning in made.output


def test_a_setting_shares_no_home_and_no_socket(init, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    with socket.socket(socket.AF_UNIX) as engine:
        engine.bind("engine.sock")
        made = init({"crm": SMALL | {"env": {"BASE": "/", "START": "~/", "ENGINE": "./engine.sock"}}})
    assert made.output.count("would open too much") == 3
    assert all(Path(small_server.__file__).is_relative_to(path) for path in made.rules.servers["crm"].mcp.share)


def test_a_node_that_would_ignore_the_proxy_is_named(init, tmp_path):
    (node := tmp_path / "node").write_text("#!/bin/sh\necho bad option >&2; exit 9")
    node.chmod(0o755)
    assert f"{node} is too old to use a proxy" in init({"crm": {"command": str(node)}}, "--unconfined").output


def test_a_remote_server_is_asked_with_its_key_which_stays_out_of_the_rules(init, upstream):
    def reply(received):
        if received.method != "POST":
            return 405, {}, b""
        if (
            KEY
            not in received.headers.get("Authorization", "") + received.headers.get("X-Api-Key", "") + received.target
        ):
            return 401, {}, b""
        return (
            (200, {}, small_server.answer(received.json, [("search", "")])) if "id" in received.json else (202, {}, b"")
        )

    upstream.reply, url = reply, f"https://localhost:{upstream.port}/mcp"
    bridge = ["-y", "mcp-remote@latest", url, "--header", "X-Api-Key:${K}"]
    servers = {
        "bearer": {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {KEY}", "X-Team": "blue"}},
        "basic": {"url": url, "headers": {"Authorization": f"Basic {KEY}"}},
        "bridged": {"command": "npx", "args": bridge, "env": {"K": KEY}},
        "browser": {"url": url},
        "path": {"url": f"{url}/{KEY}/v2"},
        "query": {"type": "sse", "url": f"{url}?apiKey={KEY}"},
    }
    made = init(servers, "--upstream-ca", upstream.ca)
    found = {name: (list(each.mcp.tools), each.mcp.secret_header) for name, each in made.rules.servers.items()}
    assert found == {
        "bearer": (["search"], None),
        "basic": (["search"], "Authorization"),
        "bridged": (["search"], "X-Api-Key"),
        "browser": ([], None),
        "path": (["search"], None),
        "query": (["search"], None),
    }
    assert made.rules.servers["bearer"].mcp.headers == {"X-Team": "blue"}
    assert {each.headers["Authorization"] for each in upstream.received} == {f"Bearer {KEY}", f"Basic {KEY}", None}
    assert made.rules.servers["path"].mcp.url == f"{url}/${{secret:path}}/v2"
    assert "sluicegate login browser" in made.output


@pytest.mark.node
def test_what_cannot_be_fronted_is_named_and_is_in_neither_file(init, closed):
    causes = {
        "whole machine": {"command": "docker", "args": ["run", "-e", f"TOKEN={KEY}", "--privileged", "image"]},
        "url seems to hold a key": {"url": f"https://me:{KEY}@{closed}/mcp"},
        "start with https": {"url": "http://crm.invalid/mcp", "headers": {"X-Api-Key": KEY}},
        "isn't on the PATH": {"command": f"no-such-program --key {KEY}"},
        "package registry": {"command": str(NODE / "npx"), "args": ["./a-folder"]},
        "disabled": SMALL | {"disabled": True},
        "its args is wrong": {"command": "x", "args": KEY},
        "either a command or a url": {},
    }
    servers = {f"s{number}": server for number, server in enumerate(causes.values())}
    nothing = init(servers)
    assert nothing.code == 1 and os.listdir() == []
    made = init(servers | {"crashes": SMALL | {"args": ["-c", "exit('no database')"]}})
    for number, cause in enumerate(causes):
        assert all(cause in each.output.partition(f"- s{number}: ")[2].splitlines()[0] for each in (nothing, made))
    assert list(made.rules.servers) == list(made.config["mcpServers"]) == ["crashes"]
    assert made.rules.servers["crashes"].mcp.tools == {} and "didn't list its tools: no database" in made.output


@pytest.mark.parametrize("name", ["sluicegate.yaml", "sluicegate.mcp.json"])
def test_it_overwrites_nothing(init, name):
    Path(name).write_text("mine")
    made = init({"crm": SMALL})
    assert (made.code, os.listdir(), Path(name).read_text()) == (1, [name], "mine")
    assert f"{name} exists" in made.output


def test_it_writes_both_files_or_neither(init):
    Path("file").touch()
    made = init({"crm": SMALL}, "--new-config", "file/new.json")
    assert (made.code, os.listdir()) == (1, ["file"]) and "can't be written" in made.output


def test_without_bubblewrap_nothing_runs_unless_it_is_asked_for(init, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    refused = init({"crm": SMALL})
    assert refused.code == 1 and "--unconfined" in refused.output
    mcp = init({"crm": SMALL}, "--unconfined").rules.servers["crm"].mcp
    assert mcp.unsafe_command and list(mcp.tools) == ["lookup"]


NODE_SERVER = """#!/usr/bin/env node
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method} = JSON.parse(line), serverInfo = {name: "small", version: "1"};
  const result = {"initialize": {protocolVersion: "2025-11-25", capabilities: {tools: {}}, serverInfo},
                  "tools/list": {tools: [{name: process.argv[2], inputSchema: {type: "object"}}]}}[method];
  const outcome = result ? {result} : {error: {code: -32601, message: "no such method"}};
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...outcome}));
});"""


@pytest.mark.node
def test_an_npx_server_is_installed_once_and_its_install_script_is_not_run(init, tmp_path):
    package = {"name": "@corp/crm", "version": "1.0.0", "bin": {"crm-mcp": "main.js"}}
    package["scripts"] = {"postinstall": f"touch {tmp_path}/ran"}
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        for name, text in {"package.json": json.dumps(package), "main.js": NODE_SERVER}.items():
            (member := tarfile.TarInfo(f"package/{name}")).size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    with Upstream(tmp_path / "registry", tls=False) as registry:
        url = f"http://127.0.0.1:{registry.port}"
        listing = {"name": "@corp/crm", "versions": {"1.0.0": package | {"dist": {"tarball": f"{url}/crm.tgz"}}}}
        registry.reply = lambda received: (200, {}, archive.getvalue() if received.target == "/crm.tgz" else listing)
        env = {
            "PATH": f"{NODE}:/usr/bin:/bin",
            "npm_config_cache": str(tmp_path / "cache"),
            "npm_config_noproxy": "127.0.0.1",
        }
        arguments = ["-y", "--registry", url, "@corp/crm@1.0.0", "lookup"]
        made = init({"crm": {"command": "npx", "args": arguments, "env": env}})
    mcp, modules = made.rules.servers["crm"].mcp, Path.cwd() / "sluicegate-servers/crm/node_modules"
    assert mcp.command[1:] == (f"{modules}/@corp/crm/main.js", "lookup") and modules in mcp.share
    assert list(mcp.tools) == ["lookup"] and not (tmp_path / "ran").exists()


def test_a_uvx_server_is_installed_once_beside_what_is_there(init, tmp_path):
    with zipfile.ZipFile(tmp_path / "crm_mcp-1.0-py3-none-any.whl", "w") as wheel:
        wheel.write(small_server.__file__, "crm_mcp.py")
        about = {"METADATA": "Metadata-Version: 2.1\nName: crm-mcp\nVersion: 1.0\n", "RECORD": ""}
        about["WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        about["entry_points.txt"] = "[console_scripts]\ncrm-mcp = crm_mcp:main\n"
        for name, text in about.items():
            wheel.writestr(f"crm_mcp-1.0.dist-info/{name}", text)
    Path("sluicegate-servers/crm").mkdir(parents=True)
    uvx = {"command": str(Path(sys.executable).with_name("uvx")), "env": {"UV_OFFLINE": "1", "UV_NO_CACHE": "1"}}
    options = ["--python", SMALL["command"], f"--find-links={tmp_path}"]
    made = init({"crm": uvx | {"args": [*options, "crm-mcp@1.0"]}, "typo": uvx | {"args": [*options, "crm-mcp@2.0"]}})
    mcp = made.rules.servers["crm"].mcp
    assert mcp.command == (f"{Path.cwd()}/sluicegate-servers/crm-2/bin/crm-mcp",) and list(mcp.tools) == ["lookup"]
    assert "typo: uv couldn't install it" in made.output
    assert sorted(os.listdir("sluicegate-servers")) == ["crm", "crm-2"]


def test_a_uv_project_runs_from_its_own_venv(init, tmp_path):
    (programs := tmp_path / "project" / ".venv" / "bin").mkdir(parents=True)
    (programs / "python").symlink_to(SMALL["command"])
    (programs.parent / "pyvenv.cfg").write_text(f"home = {Path(SMALL['command']).parent}\n")
    (tmp_path / "project" / "crm.py").write_text(Path(small_server.__file__).read_text())
    made = init({"crm": {"command": "uv", "args": ["--directory", str(tmp_path / "project"), "run", "crm.py"]}})
    assert list(made.rules.servers["crm"].mcp.tools) == ["lookup"], made.output
