"""Ways round the rules that a stock mitmproxy leaves open on the way out."""

import base64
import gzip
import json
import os
import socket
import ssl
from unittest import mock

import pytest
import requests

from tests.support.http2 import version  # noqa: F401
from tests.support.instance import wait_for
from tests.support.proxy import HOST, MAIL, PLACEHOLDER, SECRET, Raw, decisions, request

CHUNKED = "Transfer-Encoding: chunked"


def refused(response, reason, *upstreams):
    assert response.refused == reason, response.body
    assert [(upstream.connections, upstream.received) for upstream in upstreams] == [(0, [])] * len(upstreams)


@pytest.mark.parametrize("to", ["evil.example:443", f"{HOST}:22", f"{HOST}:53", f"{HOST}:5353", "mitm.it:80"])
def test_promise_1_no_tunnel_to_what_no_rule_names(raw, upstream, to):
    refused(raw.connect(to), "destination_not_allowed", upstream)


def test_promise_1_an_unknown_address_gets_nowhere(gate, upstream):
    with Raw(gate, source="127.0.0.9") as raw:
        refused(raw.connect(f"{HOST}:443"), "unknown_server", upstream)


def test_promise_1_nothing_is_dialled_before_a_request_is_allowed(raw, upstream):
    raw.tunnel()
    for _ in range(2):
        refused(raw.ask(request("/unlisted")), "route_not_allowed", upstream)
    assert raw.ask(request()).status == 200
    assert raw.ask(request("/unlisted")).refused == "route_not_allowed"
    assert [received.target for received in upstream.received] == ["/open"]


def test_promise_1_the_onboarding_page_is_not_served(raw, plain):
    refused(raw.ask(request("http://mitm.it/cert/pem", host="mitm.it")), "destination_not_allowed", plain)


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize(
    "data", [b"SSH-2.0-OpenSSH_9.2\r\n", b"\x00\x00\x00\x08\x04\xd2\x16\x2f", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"]
)
def test_promise_1_other_protocols_are_not_relayed(raw, upstream, data, tls):
    raw.tunnel() if tls else raw.connect(f"{HOST}:443")
    refused(raw.ask(data), "protocol_not_allowed", upstream)


def test_promise_1_a_request_sent_byte_by_byte_is_still_judged(raw, plain):
    raw.connect(f"{HOST}:80")
    raw.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in request("/unlisted"):
        raw.send(bytes([byte]))
    refused(raw.response(), "route_not_allowed", plain)


@pytest.mark.parametrize("protocol", ["websocket", "h2c, websocket", "TLS/1.2"])
def test_promise_1_no_upgrade(raw, upstream, protocol):
    upgrade = request("/open", "Connection: Upgrade", f"Upgrade: {protocol}")
    refused(raw.tunnel().ask(upgrade), "protocol_not_allowed", upstream)


def test_promise_1_no_tunnel_inside_a_tunnel(raw, upstream):
    refused(raw.tunnel().connect("news.example:443"), "protocol_not_allowed", upstream)


def test_promise_1_a_large_body_does_not_leave_before_its_verdict(gate, upstream):
    for body in (b"x" * 20_000_000, iter([b"x" * 100_000] * 20)):
        response = gate.client().post(f"https://{HOST}/unlisted", data=body)
        assert response.headers["X-Sluicegate-Reason"] == "route_not_allowed"
    assert upstream.connections == 0


def test_promise_1_a_refused_upload_is_not_invited(raw, upstream):
    raw.tunnel().send(request("/unlisted", "Expect: 100-continue", "Content-Length: 9000000", method="PUT"))
    head = raw.until(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 403") and b"route_not_allowed" in head
    assert upstream.connections == 0


def test_promise_1_the_clients_hello_is_not_copied(raw, plain):
    hellos = []
    with mock.patch.object(plain, "finish_request", lambda connection, _: hellos.append(connection.recv(65536))):
        raw.tunnel(HOST, 80, alpn=["stolen-data", "http/1.1"])
        assert raw.socket.selected_alpn_protocol() == "http/1.1"
        assert raw.ask(request()).refused == "upstream_failed"
    assert HOST.encode() in hellos[0] and b"stolen-data" not in hellos[0]


def test_promise_1_a_client_that_distrusts_the_ca_is_in_the_log(gate, raw, upstream):
    raw.connect(f"{HOST}:443")
    with pytest.raises(ssl.SSLCertVerificationError):
        ssl.create_default_context().wrap_socket(raw.socket, server_hostname=HOST)
    wait_for(lambda: "broke off the TLS handshake" in decisions(gate))
    assert upstream.connections == 0


def test_promise_2_an_upload_stops_when_its_session_is_tainted(gate, raw, upstream):
    session = gate.session()
    raw.tunnel().send(request("/write", CHUNKED, f"X-Sluicegate-Session: {session['token']}", method="POST"))
    raw.send(b"5\r\nclean\r\n")
    wait_for(lambda: upstream.connections)
    assert gate.client(session).get(f"https://{HOST}/page").ok
    assert raw.ask(b"6\r\nstolen\r\n0\r\n\r\n").refused == "session_tainted"
    assert [received.target for received in upstream.received] == ["/page"]


def test_promise_3_a_tunnels_token_counts_beside_the_headers(gate, raw, upstream):
    tainted, clean = gate.session(tainted=True), gate.session()
    login = base64.b64encode(f"session:{tainted['token']}".encode()).decode()
    raw.tunnel(HOST, 443, f"Proxy-Authorization: Basic {login}")
    for headers in ([], [f"X-Sluicegate-Session: {clean['token']}"]):
        refused(raw.ask(request("/write", *headers, method="POST")), "session_tainted", upstream)


def test_promise_3_tokens_stay_behind(gate, plain):
    session = gate.session()
    client = gate.client(session)
    client.proxies = {"http": gate.proxy_url(session["token"])}
    assert client.post(f"http://{HOST}/write", headers={"Proxy-Connection": "keep-alive"}).ok
    names = {name.lower() for name in plain.received[0].headers}
    assert names.isdisjoint({"x-sluicegate-session", "proxy-authorization", "proxy-connection"})


@pytest.mark.parametrize(
    ("sni", "data"),
    [
        ("news.example", request()),
        ("news.example", request(host="news.example")),
        (HOST, request(host="news.example")),
        (None, request(host="news.example")),
        (HOST, request(host=f"{HOST}:8443")),
        (HOST, request("https://news.example/open")),
        (HOST, request(f"https://{HOST}:8443/open")),
        (HOST, request(f"http://{HOST}:443/open")),
    ],
)
def test_promise_4_tunnel_hello_url_and_host_agree(raw, upstream, sni, data):
    refused(raw.tunnel(sni=sni).ask(data), "host_mismatch", upstream)


def test_promise_4_url_and_host_agree_outside_a_tunnel(raw, plain):
    refused(raw.ask(request(f"http://{HOST}/open", host="evil.example")), "host_mismatch", plain)


@pytest.mark.parametrize(
    "data",
    [
        request("/open", "Host: evil.example"),
        request("/open", f"Host: {HOST}"),
        request(host=None),
        request(host=f"evil.example@{HOST}"),
        request(host=f"{HOST}:0443"),
        request(host=f"{HOST} evil.example"),
        request(f"https://evil.example@{HOST}/open"),
        request("/open", "Content-Length: 3", "Content-Length: 4", body=b"abcd"),
        request("/open", "Content-Length: 3, 3", body=b"abc"),
        request("/open", "Content-Length: +3", body=b"abc"),
        request("/open", "Content-Length:"),
        request("/open", "Content-Length: 5", CHUNKED, body=b"0\r\n\r\n"),
        request("/open", CHUNKED, CHUNKED, body=b"0\r\n\r\n"),
        request("/open", "Transfer-Encoding: identity"),
        request("/open", "Transfer-Encoding:"),
        request("/open", "Transfer-Encoding : chunked", body=b"0\r\n\r\n"),
        request("/open", "Transfer-Encoding:\x0bchunked", body=b"0\r\n\r\n"),
        request("/open", "X-A: 1", " Content-Length: 5"),
        request("/open", "X-A: 1\rContent-Length: 5"),
        request("/open", "X-A: 1\x00"),
        request("/open", "Connection: keep-alive, Content-Type"),
        request("/open", CHUNKED, body=b"0\r\n\r\n").replace(b"HTTP/1.1", b"HTTP/1.0"),
        request("/open#/../write"),
        request("*", method="OPTIONS"),
    ],
)
def test_promise_4_a_head_with_two_readings_is_refused(raw, upstream, data):
    refused(raw.tunnel().ask(data), "ambiguous_request", upstream)


@pytest.mark.parametrize(
    "line", ["GET  /open HTTP/1.1", "GET\t/open HTTP/1.1", "GET /open\x0b HTTP/1.1", "get /open HTTP/1.1", "GET /open"]
)
def test_promise_4_an_odd_request_line_is_refused(raw, upstream, line):
    refused(raw.tunnel().ask(f"{line}\r\nHost: {HOST}\r\n\r\n".encode()), "protocol_not_allowed", upstream)


def test_promise_4_only_chunked_is_a_transfer_encoding(raw, upstream):
    data = request("/open", "Transfer-Encoding: gzip, chunked", body=b"0\r\n\r\n")
    refused(raw.tunnel().ask(data), "unknown_encoding", upstream)


@pytest.mark.parametrize("target", ["/open", "/checked"])
@pytest.mark.parametrize(
    ("end", "reason"),
    [(b"0\r\nBcc: x@evil.example\r\n\r\n", "protocol_not_allowed"), (b"0x0\r\n\r\n", "malformed_body")],
)
def test_promise_4_trailers_and_bad_chunks_never_complete_a_request(raw, upstream, target, end, reason):
    data = request(target, CHUNKED, "Content-Type: application/json", method="POST", body=b'b\r\n{"ok":true}\r\n' + end)
    assert raw.tunnel().ask(data).refused == reason
    assert upstream.received == []


def test_promise_4_framing_is_written_afresh(raw, upstream):
    data = f"POST /open HTTP/1.1\nHost: {HOST}\n{CHUNKED}\n\n3;stolen=data\r\nabc\r\n0\r\n\r\n".encode()
    assert raw.tunnel().ask(data).status == 200
    assert upstream.received[0].body == b"abc"  # This upstream fails on a chunk extension.


def test_promise_4_a_request_behind_a_body_is_judged_on_its_own(raw, upstream):
    raw.tunnel().send(
        request(body=b"abc", method="POST") + request("/unlisted") + request("/open/2", "Connection: close")
    )
    answers = raw.rest()
    assert answers.count(b"HTTP/1.1 200") == 2 and answers.count(b"X-Sluicegate-Reason: route_not_allowed") == 1
    assert [received.target for received in upstream.received] == ["/open", "/open/2"]


def test_promise_4_a_refused_body_is_not_read_as_requests(raw, upstream):
    raw.tunnel().send(request("/unlisted", method="POST", body=request() * 5000))
    assert raw.rest().count(b"HTTP/1.1 ") == 1
    assert upstream.connections == 0


@pytest.mark.parametrize("framing", ["length", "chunked", "large"])
def test_promise_4_an_edited_mail_is_framed_anew(gate, upstream, framing):
    mail = {**MAIL, "TextBody": "x" * (300_000 if framing == "large" else 10)}
    body = json.dumps({**mail, "Bcc": "spy@evil.example"}).encode()
    client = gate.client(gate.session())
    for _ in range(2):
        response = client.post(
            "https://api.postmarkapp.com/email",
            data=iter([body[:9], body[9:]]) if framing == "chunked" else body,
            headers={"X-Postmark-Server-Token": PLACEHOLDER, "Content-Type": "application/json"},
        )
        assert response.ok, response.text
    assert [(each.json, each.headers["X-Postmark-Server-Token"]) for each in upstream.received] == [(mail, SECRET)] * 2


def test_promise_4_a_second_gzip_member_is_not_overlooked(gate, upstream):
    body = gzip.compress(b'{"ok":true}') + gzip.compress(b'{"ok":false}')
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    response = gate.client().post(f"https://{HOST}/checked", data=body, headers=headers)
    assert response.headers["X-Sluicegate-Reason"] in ("malformed_body", "unknown_encoding")
    assert upstream.connections == 0


def test_promise_5_no_secret_without_tls(raw, upstream):
    raw.connect("vault.corp.example:443")
    data = request("/", f"Authorization: Bearer {PLACEHOLDER}", host="vault.corp.example")
    refused(raw.ask(data), "tls_required", upstream)


def test_a_tunnel_refusal_reaches_a_client_as_an_error(gate, upstream):
    with pytest.raises(requests.exceptions.ProxyError, match=r"403 .*destination_not_allowed, d_\w+"):
        gate.client().get("https://evil.example/")
    assert "evil.example" in decisions(gate)


@pytest.mark.http1
def test_a_forged_tls_record_ends_its_own_connection_and_no_other(gate, raw, upstream):
    raw.tunnel()
    with Raw(gate) as forger:
        os.write(forger.tunnel().socket.fileno(), b"\x17\x03\x03\x00\x40" + request().ljust(64))
        assert (forger.rest(), upstream.received) == (b"", [])
    assert raw.ask(request()).status == 200
