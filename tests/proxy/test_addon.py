"""mitmproxy carries on after an addon fails, and lets any addon edit traffic. Neither may matter."""

import ast
import sys
from contextlib import suppress
from unittest import mock

import pytest

from tests.proxy import meddler
from tests.support.instance import wait_for
from tests.support.proxy import HOST, MAIL, PLACEHOLDER, SECRET, new_gate, request, writes


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    program = [sys.executable, meddler.__file__]
    with new_gate(tmp_path_factory.mktemp("gate"), upstream=shared_upstream, program=program) as running:
        yield running


def flows(gate, word):
    lines = [line for line in gate.output.splitlines(keepends=True) if line.startswith("FLOW") and line.endswith("\n")]
    return [ast.literal_eval(line[5:]) for line in lines if word in line]


def test_promise_4_another_addon_changes_nothing(raw, upstream):
    assert raw.tunnel().ask(request("/unlisted", method="POST", body=b"mine")).refused == "route_not_allowed"
    assert raw.ask(request(method="POST", body=b"mine")).status == 200
    assert [(each.host, each.target, each.body) for each in upstream.received] == [(HOST, "/open", b"mine")]


@pytest.mark.parametrize("error", ["error", "halt", "options"])
def test_promise_1_an_exception_while_judging_is_a_refusal(raw, upstream, error):
    assert raw.tunnel().ask(request(f"/open?http={error}")).refused == "internal_error"
    assert upstream.connections == 0
    assert raw.ask(request()).status == 200


def test_promise_1_a_cancelled_request_is_closed(raw, upstream):
    raw.tunnel().send(request("/open?http=cancel"))
    assert raw.rest() == b"" and upstream.connections == 0


def test_promise_2_nothing_is_released_if_labelling_fails(raw, upstream):
    upstream.reply = lambda received: (200, {"X-Text": "injected"}, b"injected")
    response = raw.tunnel().ask(request("/open?release_http=error"))
    assert response.refused == "internal_error" and "injected" not in f"{response.getheaders()}{response.body}"


def test_promise_5_ssl_insecure_does_not_turn_verification_off(raw, upstream):
    context = upstream.authority.server_context(["other.example"])
    context.sni_callback = None
    with mock.patch.object(upstream, "_context", context):
        assert raw.tunnel().ask(request()).refused == "upstream_failed"
    assert upstream.received == []


@pytest.mark.parametrize("ending", [b"\r\nContent-Length: 0\r\n\r\n", b"\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"])
def test_promise_5_a_flow_has_the_verdict_and_no_secret_or_token(gate, upstream, ending):
    upstream.reply = writes(b"HTTP/1.1 200 OK\r\nX-Echo: " + SECRET.encode() + ending, close=True)
    session = gate.session()
    client, mail = gate.client(session), {**MAIL, "Bcc": "spy@evil.example"}
    client.proxies = {"https": gate.proxy_url(session["token"])}
    with suppress(OSError):
        client.post("https://api.postmarkapp.com/email", json=mail, headers={"X-Postmark-Server-Token": PLACEHOLDER})
    wait_for(lambda: len(flows(gate, session["id"])) == 2)
    first, last = flows(gate, session["id"])
    assert first["comment"] == f"strip {session['id']}"
    assert first["metadata"]["sluicegate"]["removed"] == ["spy@evil.example"]
    assert (b"X-Postmark-Server-Token", PLACEHOLDER.encode()) in first["request"]["headers"]
    assert (last["metadata"]["sluicegate"]["reason"] == "upstream_failed") == bool(last["error"]) == (b"zz" in ending)
    assert upstream.received[0].headers["X-Postmark-Server-Token"] == SECRET
    assert SECRET not in gate.output and session["token"] not in gate.output
