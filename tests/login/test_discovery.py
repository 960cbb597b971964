"""What a hosted server and its authorization server may say during a login, and what they may not."""

from urllib.parse import parse_qsl, urlsplit

import pytest
import requests

from tests.support import scripted_server
from tests.support.agents import PUPPET_TOOLS, call, gateway, reason_of, story_of, text_of
from tests.support.upstream import Upstream

RESOURCE_PATH, SERVER_PATH = "/.well-known/oauth-protected-resource/mcp", "/.well-known/oauth-authorization-server"
RESOURCE = {"resource": "https://wiki.test/mcp", "authorization_servers": ["https://auth.test"]}


def metadata(issuer="https://auth.test", **changes):
    endpoints = {f"{name}_endpoint": f"{issuer}/{name}" for name in ("authorization", "token", "registration")}
    return {"issuer": issuer, "code_challenge_methods_supported": ["S256"], **endpoints, **changes}


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """A server at a private address, whose certificate Sluicegate trusts."""
    with Upstream(tmp_path_factory.mktemp("private")) as server:
        server.url = f"https://localhost:{server.port}"
        yield server


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream, private):
    folder = tmp_path_factory.mktemp("gate")
    (folder / "cas.pem").write_bytes(shared_upstream.ca.read_bytes() + private.ca.read_bytes())
    rules = f"""
    version: 1
    servers:
      wiki: {{mcp: {{url: "https://wiki.test/mcp", tools: {PUPPET_TOOLS}}}}}
      inside: {{mcp: {{url: "https://wiki.test/mcp", login: {{issuer: "{private.url}"}}}}}}
      plain: {{mcp: {{url: "http://wiki.test/mcp"}}}}
    """
    flags = ["--upstream-ca", folder / "cas.pem", "--connect-to", f":443:127.0.0.1:{shared_upstream.port}"]
    with gateway(folder, rules, flags=flags) as running:
        yield running


@pytest.fixture
def pages(upstream, private):
    """What each URL answers: an object, or a whole reply."""
    pages = {
        "wiki.test/mcp": (401, {}, b""),
        f"wiki.test{RESOURCE_PATH}": RESOURCE,
        f"auth.test{SERVER_PATH}": metadata(),
        "auth.test/registration": {"client_id": "registered"},
        "auth.test/token": {"access_token": "an-access-token-0123456789"},
    }

    def reply(received):
        page = pages.get(received.host + received.target, (404, {}, b""))
        return (200, {}, page) if isinstance(page, dict) else page(received) if callable(page) else page

    private.reset()
    upstream.reply = private.reply = reply
    return pages


def ask(gate, method, body, server="wiki"):
    with requests.Session() as client:
        client.trust_env = False
        headers = {"Authorization": f"Bearer {gate.state.admin_token.read_text().strip()}"}
        url = f"http://{gate.listeners['admin']}/v1/logins/{server}"
        return client.request(method, url, json=body, headers=headers).json()


def begin(gate, server="wiki"):
    return ask(gate, "POST", {"redirect_uri": "http://127.0.0.1:1/callback"}, server)


def finish(gate, begun, **answer):
    return ask(gate, "PUT", {"answer": {"state": begun["state"], "code": "the-code", **answer}})


@pytest.mark.parametrize("host", ["https://localhost", "https://127.0.0.1", "http://127.0.0.1"])
@pytest.mark.parametrize("way", ["challenge", "redirect", "issuer", "authorization", "token", "registration"])
def test_a_server_cannot_steer_a_request_to_a_private_address(gate, pages, private, way, host):
    url = f"{host}:{private.port}/x"
    if way == "challenge":
        pages["wiki.test/mcp"] = 401, {"WWW-Authenticate": f'Bearer resource_metadata="{url}"'}, b""
    elif way == "redirect":
        pages[f"wiki.test{RESOURCE_PATH}"] = 302, {"Location": url}, b""
    elif way == "issuer":
        pages[f"wiki.test{RESOURCE_PATH}"] = RESOURCE | {"authorization_servers": [url]}
    else:
        pages[f"auth.test{SERVER_PATH}"][f"{way}_endpoint"] = url
    assert ("private address" if host.startswith("https") else "isn't https") in begin(gate)["detail"]
    assert private.connections == 0


def test_the_operator_may_name_a_private_issuer(gate, pages, private):
    host = urlsplit(private.url).netloc
    pages[f"{host}/.well-known/openid-configuration"] = metadata(private.url)
    pages[f"{host}/registration"] = {"client_id": "registered"}
    assert begin(gate, "inside")["url"].startswith(f"{private.url}/authorization?")


@pytest.mark.parametrize(
    ("page", "changes", "cause"),
    [
        (f"wiki.test{RESOURCE_PATH}", {"resource": "https://bank.test/mcp"}, "isn't its url"),
        (f"wiki.test{RESOURCE_PATH}", {"resource": "https://wiki.test/other"}, "isn't its url"),
        (f"wiki.test{RESOURCE_PATH}", {"authorization_servers": ["https://[x"]}, "isn't a URL"),
        (f"wiki.test{RESOURCE_PATH}", {"authorization_servers": ["https://none.test"]}, "no OAuth metadata"),
        (f"auth.test{SERVER_PATH}", {"issuer": "https://bank.test"}, "another issuer"),
        (f"auth.test{SERVER_PATH}", {"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        (f"auth.test{SERVER_PATH}", {"authorization_endpoint": "file:///etc/hosts"}, "isn't a plain URL"),
        (f"auth.test{SERVER_PATH}", {"registration_endpoint": None}, "login.client_id"),
    ],
)
def test_metadata_that_does_not_fit_ends_the_login_before_a_client_is_registered(
    gate, pages, upstream, page, changes, cause
):
    pages[page] = pages[page] | changes
    assert cause in begin(gate)["detail"]
    assert not any(each.target == "/registration" for each in upstream.received)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"iss": "https://auth.test", "state": "another"}, "isn't the answer"),
        ({"iss": "https://bank.test"}, "doesn't come from"),
        ({}, "doesn't come from"),
        ({"iss": "https://auth.test", "error": "access_denied"}, "refused (access_denied)"),
    ],
)
def test_a_code_is_redeemed_only_with_the_right_state_and_issuer(gate, pages, upstream, answer, cause):
    pages[f"auth.test{SERVER_PATH}"]["authorization_response_iss_parameter_supported"] = True
    assert cause in finish(gate, begin(gate), **answer)["detail"]
    assert not any(each.target == "/token" for each in upstream.received)


def test_a_server_of_the_first_revision_is_its_own_authorization_server(gate, pages):
    del pages[f"wiki.test{RESOURCE_PATH}"]
    pages["wiki.test/mcp"] = 401, {"WWW-Authenticate": 'Bearer realm="scope=no", scope="a b"'}, b""
    pages[f"wiki.test{SERVER_PATH}"] = metadata("https://wiki.test")
    pages["wiki.test/registration"] = {"client_id": "registered"}
    asked = dict(parse_qsl(urlsplit(begin(gate)["url"]).query))
    assert (asked["resource"], asked["scope"]) == ("https://wiki.test/mcp", "a b")


def test_a_server_over_plain_http_takes_no_login(gate, pages, upstream):
    assert "https url" in begin(gate, "plain")["detail"] and upstream.connections == 0


@pytest.mark.parametrize(
    ("reply", "words", "recorded"),
    [
        ((403, {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="admin"'}, b""), "login.scopes", "admin"),
        ((401, {}, b""), "no longer accepts", "401"),
    ],
)
def test_a_call_that_the_login_is_not_good_for_says_what_to_do(gate, pages, upstream, reply, words, recorded):
    assert finish(gate, begin(gate)) == {"server": "wiki"}
    pages["wiki.test/mcp"] = lambda each: reply if b"tools/call" in each.body else scripted_server.over_http(each)
    result = call(gate, gate.session(), "wiki", "trusted")
    assert reason_of(result) == "secret_unavailable" and recorded in story_of(gate, result)
    assert words in text_of(result) and "`sluicegate login wiki`" in text_of(result)
    assert sum(b"tools/call" in each.body for each in upstream.received) == 1


def test_a_login_outlasts_an_outage_of_its_token_endpoint(gate, pages):
    pages["auth.test/token"] |= {"refresh_token": "a-refresh-token-0123456789", "expires_in": 0}
    finish(gate, begin(gate))
    pages["wiki.test/mcp"], pages["auth.test/token"] = scripted_server.over_http, (503, {}, b"")
    assert "503" in ask(gate, "GET", None, "wiki/schemas")["detail"]
    pages["auth.test/token"] = {"access_token": "the-next-token-0123456789"}
    assert not call(gate, gate.session(), "wiki", "trusted").is_error
