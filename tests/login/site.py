"""Hosted MCP servers, and oidc-provider as their authorization server, behind one TLS stand-in."""

import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import replace

from tests.support import scripted_server
from tests.support.instance import SLUICEGATE
from tests.support.oidc_provider import ISSUER, as_reply, ask, running_provider

CLIENT_SECRET = "the-given-clients-secret-0123456789"
METADATA_URL = "https://corp.test/sluicegate.json"
LIFETIMES = {"wiki": 3600, "brief": 2, "given": 3600, "published": 3600}
_NATIVE = {"application_type": "native", "grant_types": ["authorization_code", "refresh_token"]}


class Site:
    def __init__(self, upstream, provider):
        self.upstream = upstream
        self.provider = provider
        self.tokens = []
        """Each answer of the token endpoint, with the grant type that was asked for."""
        self.rejected = set()
        upstream.reply = self._reply

    def introspected(self, token):
        return self.provider.post("/token/introspection", data={"token": token}, auth=("given", CLIENT_SECRET)).json()

    def bearers(self):
        calls = [each for each in self.upstream.received if b'"tools/call"' in each.body]
        return [each.headers.get("Authorization", "").removeprefix("Bearer ") for each in calls]

    def _reply(self, received):
        return self._forwarded(received) if received.host == "auth.test" else self._hosted(received)

    def _forwarded(self, received):
        answer = ask(self.provider, received)
        if received.target == "/token":
            self.tokens.append({"grant": re.search(rb"grant_type=(\w+)", received.body)[1].decode(), **answer.json()})
        return as_reply(answer)

    def _hosted(self, received):
        resource = f"https://{received.host}/mcp"
        if received.target == "/about":
            return 200, {}, {"resource": resource, "authorization_servers": [ISSUER], "scopes_supported": ["read"]}
        token = received.headers.get("Authorization", "").removeprefix("Bearer ")
        if token and token not in self.rejected and self.introspected(token).get("aud") == resource:
            latest = next((each for each in reversed(self.tokens) if "refresh_token" in each), {})
            body = re.sub(rb"YOUR_(\w+)", lambda match: latest[match[1].decode()].encode(), received.body)
            return scripted_server.over_http(replace(received, body=body))
        return 401, {"WWW-Authenticate": f'Bearer resource_metadata="https://{received.host}/about"'}, b""


def oidc_provider():
    callback = {"redirect_uris": ["http://127.0.0.1/callback"], **_NATIVE}
    published = {"client_id": METADATA_URL, "client_name": "Corp", "token_endpoint_auth_method": "none"}
    return running_provider(
        resources={f"https://{name}.test/mcp": seconds for name, seconds in LIFETIMES.items()},
        clients=[{"client_id": "given", "client_secret": CLIENT_SECRET, **callback}],
        documents={METADATA_URL: published | callback},
    )


@contextmanager
def login_command(server, *flags, env=None):
    """`sluicegate login`, waiting for the browser, and the page that it wants opened."""
    command = [*SLUICEGATE, "login", server, "--no-browser", *map(str, flags)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, env=os.environ | (env or {}), **pipes) as process:
        try:
            first = process.stdout.readline()
            assert first.startswith("Open this page"), first + process.stdout.read()
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def consent(browser, url):
    """Signs in as a person would, and returns the address at which the browser ended."""
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.goto(url)
        page.fill("[name=login]", "ada")
        page.fill("[name=password]", "any")
        page.click("[type=submit]")
        with page.expect_request(re.compile(r"^http://(127\.0\.0\.1|localhost)")) as back:
            page.click("text=Continue", no_wait_after=True)
        back.value.response()
        return back.value.url


def sign_in(browser, server, *flags, env=None):
    """What the command printed once the browser had come back."""
    with login_command(server, *flags, env=env) as (process, url):
        consent(browser, url)
        output = process.stdout.read()
        assert process.wait() == 0, output
    return output
