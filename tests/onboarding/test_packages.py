"""One rule file on a second machine: `sluicegate install`, and what a server's process is then given."""

import json
import os
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.agents import call, gateway, text_of, using
from tests.support.instance import sluicegate

pytestmark = pytest.mark.system

PASSWORD = "p@ss/word-Zq8xT2mVb7Lk4Pw9"
SERVER = """
import json, os, pathlib, sys

def main():
    seen = [os.environ["PASSWORD"][::-1], os.environ["URL"][::-1], os.environ["NOTES"]]
    seen += [pathlib.Path.home().joinpath(".config/login").read_text(), os.environ["PASSWORD"]]
    results = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "crm", "version": "1"}},
        "tools/list": {"tools": [{"name": "show", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": json.dumps(seen)}]},
    }
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": results[request["method"]]}), flush=True)
"""
RULES = """
version: 1
servers:
  crm:
    mcp:
      package: pypi:crm-mcp@1.0
      command: [crm-mcp]
      legacy: true
      env: {PASSWORD: "${secret:db}", URL: "mysql://ann:${secret:db}@db/app", NOTES: "${userHome}/notes/a"}
      files: {.config/login: signed in}
      share_writable: [~/notes]
      preset: memory
      tools: {show: {effect: read_only}}
secrets:
  db: {placeholder: db-placeholder, value: {env: DB_PASSWORD}}
"""


@pytest.fixture
def machine(tmp_path):
    """The variables of a machine with an empty home, whose only index has one package."""
    with zipfile.ZipFile(tmp_path / "crm_mcp-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("crm_mcp.py", SERVER)
        about = {"METADATA": "Metadata-Version: 2.1\nName: crm-mcp\nVersion: 1.0\n", "RECORD": ""}
        about["WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        about["entry_points.txt"] = "[console_scripts]\ncrm-mcp = crm_mcp:main\n"
        for name, text in about.items():
            wheel.writestr(f"crm_mcp-1.0.dist-info/{name}", text)
    return {
        "HOME": str(tmp_path / "home"),
        "XDG_DATA_HOME": "",
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
        "UV_PYTHON": os.path.realpath(sys.executable),
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": str(tmp_path),
        "DB_PASSWORD": PASSWORD,
    }


def test_a_package_is_installed_once_and_then_runs_with_this_machines_paths(tmp_path, machine):
    with gateway(tmp_path / "gate", RULES, env=machine) as gate:
        with pytest.raises(Exception, match="upstream_failed"):
            using(gate, gate.session(), "crm", lambda client: client.list_tools())
        assert "run sluicegate install" in json.dumps(gate.admin("GET", "/v1/log"))
        first, second = (sluicegate("install", "--rules", gate.rules, env=machine) for _ in range(2))
        assert "Installed pypi:crm-mcp@1.0" in first.stdout, first.stderr
        assert second.returncode == 0 and "Install" not in second.stdout
        password, url, notes, login, echo = json.loads(text_of(call(gate, gate.session(), "crm", "show")))
    assert (password[::-1], url[::-1]) == (PASSWORD, "mysql://ann:p%40ss%2Fword-Zq8xT2mVb7Lk4Pw9@db/app")
    assert (notes, login, set(echo)) == (f"{tmp_path}/home/notes/a", "signed in", {"*"})


def test_a_package_that_cannot_be_had_is_named(tmp_path, machine):
    (rules := tmp_path / "rules.yaml").write_text(RULES.replace("@1.0", "@2.0"))
    done = sluicegate("install", "--rules", rules, env=machine)
    assert done.returncode == 1 and "pypi:crm-mcp@2.0 wasn't installed: uv couldn't" in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("pypi:crm-mcp@1.0", "npm:../crm@1.0.0", "isn't one version of a package"),
        ("pypi:crm-mcp@1.0", "npm:crm@latest", "isn't one version of a package"),
        (".config/login", "../login", "isn't a file below"),
        (".config/login", "/etc/hosts", "isn't a file below"),
        ('"${secret:db}"', '"${secret:bd}"', "'bd' isn't among the secrets"),
    ],
)
def test_a_slip_in_the_rules_is_named(tmp_path, old, new, says):
    (rules := tmp_path / "rules.yaml").write_text(RULES.replace(old, new))
    assert says in sluicegate("install", "--rules", rules).stderr
