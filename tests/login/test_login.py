"""`sluicegate login` at oidc-provider, through Chromium. It revokes a grant whose refresh token is used twice."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.login.site import CLIENT_SECRET, ISSUER, METADATA_URL, consent, login_command, sign_in
from tests.support.agents import PUPPET_TOOLS, gateway, message_in, post
from tests.support.instance import wait_for
from tests.support.postgres import PostgresServer, psql

pytestmark = [pytest.mark.node, pytest.mark.browser, pytest.mark.system]
ENV = {"CLIENT_SECRET": CLIENT_SECRET}
RULES = f"""
version: 1
servers:
  wiki: {{mcp: {{url: "https://wiki.test/mcp", tools: {PUPPET_TOOLS}}}}}
  brief: {{mcp: {{url: "https://brief.test/mcp", tools: {PUPPET_TOOLS}}}}}
  given:
    mcp:
      url: https://given.test/mcp
      login: {{issuer: "{ISSUER}", client_id: given, client_secret: client, scopes: [read, write]}}
      tools: {PUPPET_TOOLS}
  published:
    mcp:
      url: https://published.test/mcp # A comment stays.
      login: {{client_metadata_url: "{METADATA_URL}"}}
secrets:
  client: {{placeholder: client-placeholder, value: {{env: CLIENT_SECRET}}}}
"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with gateway(tmp_path_factory.mktemp("gate"), RULES, upstream=shared_upstream, env=ENV) as running:
        yield running


def call(gate, session, server, value=None, tool="trusted"):
    """The official client can't run in a thread that has Playwright."""
    params = {"name": tool, "arguments": {"do": "echo", "value": value}}
    return message_in(post(gate, session, server, "tools/call", params))["result"]


def echoed(gate, session, server, value):
    result = call(gate, session, server, value)
    assert not result.get("isError"), result
    return json.loads(result["content"][0]["text"])


def needs_login(gate, server, session=None):
    result = call(gate, session or gate.session(), server)
    assert result["_meta"]["sluicegate/refusal"]["reason"] == "secret_unavailable"
    assert f"`sluicegate login {server}`" in result["content"][0]["text"]
    return result["content"][0]["text"]


def grants(site):
    return [each["grant"] for each in site.tokens]


def test_a_login_from_its_start_to_its_end(gate, site, browser):
    session = gate.session()
    assert "needs a login" in needs_login(gate, "wiki", session)
    assert site.bearers() == []

    printed = sign_in(browser, "wiki", "--state", gate.state.path)
    [first] = site.tokens
    assert echoed(gate, session, "wiki", "YOUR_access_token") == "*" * len(first["access_token"])
    assert site.bearers() == [first["access_token"]]

    gate.stop()
    gate.start()
    assert echoed(gate, session, "wiki", "YOUR_refresh_token") == "*" * len(first["refresh_token"])
    assert grants(site) == ["authorization_code"]

    site.rejected.add(first["access_token"])
    assert echoed(gate, session, "wiki", "again") == "again"
    assert grants(site) == ["authorization_code", "refresh_token"]
    assert site.bearers()[-2:] == [each["access_token"] for each in site.tokens]

    kept = b"".join(path.read_bytes() for path in gate.state.path.rglob("*") if path.is_file())
    kept += (printed + gate.output).encode()
    assert not any(each[kind].encode() in kept for each in site.tokens for kind in ("access_token", "refresh_token"))

    assert gate.cli("logout", "wiki").stdout == "Signed out of wiki.\n"
    assert not site.introspected(site.tokens[-1]["refresh_token"])["active"]
    calls = site.bearers()
    needs_login(gate, "wiki", session)
    assert site.bearers() == calls


def test_a_login_that_was_revoked_elsewhere_is_tried_once_and_can_be_made_again(gate, site, browser):
    session = gate.session()
    sign_in(browser, "given", "--state", gate.state.path)
    assert site.introspected(site.tokens[0]["access_token"])["scope"] == "read write"
    assert echoed(gate, session, "given", "fine") == "fine"
    revoking = {"token": site.tokens[0]["refresh_token"]}
    site.provider.post("/token/revocation", data=revoking, auth=("given", CLIENT_SECRET)).raise_for_status()
    for _ in range(2):
        assert "has ended" in needs_login(gate, "given", session)
    assert [each.get("error") for each in site.tokens] == [None, "invalid_grant"]
    sign_in(browser, "given", "--state", gate.state.path)
    assert echoed(gate, session, "given", "fine") == "fine"
    assert not any(each.target == "/reg" for each in site.upstream.received)


def test_a_metadata_document_names_the_client_and_the_tools_are_added(gate, site, browser):
    before = gate.admin("GET", "/v1/status")["rules"]
    assert "Added" in sign_in(browser, "published", "--state", gate.state.path, "--add-tools")
    assert site.introspected(site.tokens[0]["access_token"])["client_id"] == METADATA_URL
    assert "# A comment stays." in gate.rules.read_text()
    assert "  echo: {effect: external_egress, output: untrusted, private: true}" in gate.rules.read_text()
    wait_for(lambda: gate.admin("GET", "/v1/status")["rules"] != before, what="the new rules")
    result = call(gate, gate.session(), "published", "fine", tool="echo")
    assert result["content"][0]["text"] == '"fine"', result


def test_with_no_instance_and_a_browser_on_another_machine(tmp_path, site, browser):
    gate, upstream = gateway(tmp_path, RULES, upstream=site.upstream, env=ENV), site.upstream
    flags = ["--rules", gate.rules, "--state", gate.state.path, "--callback", "http://localhost:0/back"]
    flags += ["--upstream-ca", upstream.ca, "--connect-to", f":443:127.0.0.1:{upstream.port}"]
    with login_command("wiki", *flags) as (process, url):
        asked = dict(parse_qsl(urlsplit(url).query))
        assert (asked["resource"], asked["code_challenge_method"]) == ("https://wiki.test/mcp", "S256")
        address = consent(browser, url)
        assert site.tokens == []
        output = process.communicate(f"{address.replace('state=', 'state=x')}\n {address}\r\n", 120)[0]
        assert "isn't this login's answer" in output and "Signed in to wiki." in output and process.returncode == 0
    with gate:
        assert echoed(gate, gate.session(), "wiki", "fine") == "fine"
        gate.write_rules(RULES.replace("wiki.test", "brief.test"))
        upstream.received.clear()
        needs_login(gate, "wiki")
        assert {each.headers["Authorization"] for each in upstream.received} == {None}


@pytest.mark.postgres
def test_two_replicas_share_one_rotating_refresh_token(tmp_path, site, browser):
    with PostgresServer() as postgres:
        url = postgres.new_database()
        options = {"upstream": site.upstream, "env": ENV | {"SLUICEGATE_STORE": url}}
        with gateway(tmp_path / "a", RULES, **options) as one, gateway(tmp_path / "b", RULES, **options) as two:
            sign_in(browser, "brief", "--state", one.state.path)
            assert "copy logins.key" in needs_login(two, "brief")
            shutil.copy(one.state.logins_key, two.state.logins_key)
            callers = [(replica, replica.session()) for replica in (one, two, one, two)]

            with ThreadPoolExecutor(len(callers)) as threads:
                for _ in range(3):
                    time.sleep(1.6)  # Until the token is due.
                    assert list(threads.map(lambda each: echoed(*each, "brief", 1), callers)) == [1] * len(callers)
            assert grants(site).count("refresh_token") >= 3 and not any("error" in each for each in site.tokens)
            assert site.tokens[-1]["refresh_token"] not in psql(url, "SELECT body FROM documents")
            assert two.cli("logout", "brief").returncode == 0
            needs_login(one, "brief", callers[0][1])
