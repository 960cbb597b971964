"""What `init` makes of hosted servers: their logins, and what looks like a key in their URLs."""

import json
import re

import pytest

from sluicegate.policy.load.loading import load_policy
from tests.support.instance import sluicegate
from tests.support.upstream import Upstream

KEY = "Zq8xT2mVb7Lk4Pw9Rn3Yc6Hd"
TENANT = "0b1e7c52-1111-4222-8333-444455556666"
LOGINS = {
    "claude": {"oauth": {"clientId": TENANT, "callbackPort": 3118, "scopes": "read search"}},
    "cursor": {"auth": {"CLIENT_ID": TENANT, "CLIENT_SECRET": KEY, "scopes": ["read", "search"]}},
    "gemini": {
        "oauth": {"clientId": TENANT, "scopes": ["read", "search"], "redirectUri": "http://localhost:7777/back"}
    },
    "opencode": {"oauth": {"clientId": f" {TENANT}", "scope": "read search"}},
    "codex": {"oauth": {"client_id": TENANT}, "scopes": ["read", "search"]},
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Each server answers 401."""
    folder = tmp_path_factory.mktemp("init")
    with Upstream(folder / "up") as hosted:
        hosted.reply = lambda _: (401, {}, b"")
        url = f"https://127.0.0.1:{hosted.port}"
        servers = {name: {"url": f"{url}/mcp", **login} for name, login in LOGINS.items()} | {
            "none": {"url": f"{url}/mcp", "oauth": False},
            "variable": {"url": f"{url}/mcp", "oauth": {"clientId": "${SOME_NAME}"}},
            "keyed": {"url": f"{url}/mcp?apiKey={KEY}%2B", "oauth": {"scope": "read"}},
            "tenant": {"url": f"{url}/tenants/{TENANT}/mcp"},
            "bridged": {"url": "", "command": "npx", "args": ["mcp-remote", f"{url}/mcp", "--ignore-tool", "delete*"]},
        }
        (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        flags = ["--unconfined", "--upstream-ca", hosted.ca]
        done = sluicegate("init", "mcp.json", *flags, cwd=folder, env={"SOME_NAME": KEY})
    assert done.returncode == 0, done.stderr
    assert KEY not in done.stdout + done.stderr + (folder / "sluicegate.yaml").read_text()
    return load_policy(folder / "sluicegate.yaml").rules.servers, done.stdout


def notes(said, name):
    return "\n".join(re.findall(rf"^  - {name}: (.*)", said, re.M))


@pytest.mark.parametrize("host", LOGINS)
def test_a_hosts_client_and_scopes_are_kept(made, host):
    login = made[0][host].mcp.login
    assert (login.client_id, login.scopes) == (TENANT, ("read", "search"))


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("claude", "`sluicegate login claude --callback http://localhost:3118/callback --add-tools`"),
        ("gemini", "--callback http://localhost:7777/back "),
        ("none", "`sluicegate login none --add-tools`"),
        ("cursor", "its client secret isn't copied"),
        ("variable", "write the value under mcp.login.client_id"),
        ("keyed", "its login settings aren't copied"),
        ("bridged", "--ignore-tool isn't carried over"),
        ("tenant", "if it is only an id, write it back"),
    ],
)
def test_it_says_what_is_left_to_do(made, name, note):
    assert note in notes(made[1], name)


def test_a_variable_is_named_for_the_key_and_not_for_the_url(made):
    assert "export TENANT_KEY=...    # tenant's key, that part of its url alone\n" in made[1]
    assert "# keyed's apiKey, that part of its url alone, with its %-escapes undone\n" in made[1]
    assert "looks like a key" not in notes(made[1], "keyed")
