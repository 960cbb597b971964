"""Real clients that keep to the rules don't notice the proxy."""

import gzip
import hashlib
import os
import queue
import random
import select
import shutil
import socket
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from tests.support.proxy import HOST, forget_peak, memory, request, writes

NODE = shutil.which("node", path=f"{Path(__file__).parents[2] / '.tools/node/bin'}:{os.environ['PATH']}")
MEGABYTE = random.Random(1).randbytes(1 << 20)


def run(*command, env=None, **options):
    clean = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **(env or {})}
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, env=clean, timeout=120, **options)


@pytest.mark.http1
def test_session_tickets_come_with_the_first_response(raw):
    """A client that reads in one thread and writes in another can lose a request that crosses a ticket."""
    tls = raw.tunnel().socket
    assert (tls.version(), select.select([tls], [], [], 0.3)[0]) == ("TLSv1.3", [])
    assert raw.ask(request()).status == 200
    assert tls.session.has_ticket


def test_promise_4_a_request_leaves_as_it_came(raw, upstream):
    headers = [("zeta", "1"), ("ALPHA", "caf\xe9"), ("zeta", "2"), ("Empty", ""), ("Content-Type", "application/json")]
    body = b'{ "ok" :\ttrue, "n": 1.0e0, "s": "\\u00e9" }\n'
    target = "/checked?b=%2f&a=+&a"
    assert raw.tunnel().ask(request(target, *map(": ".join, headers), method="POST", body=body)).status == 200
    [received] = upstream.received
    assert (received.target, received.body) == (target, body)
    assert received.headers.items() == [("Host", HOST), *headers, ("Content-Length", str(len(body)))]


@pytest.mark.parametrize("size", [100, 300_000])
def test_a_compressed_response_comes_back_as_it_came(raw, upstream, size):
    body = gzip.compress(MEGABYTE[:size])
    head = b"HTTP/1.1 200 Fine\r\nz: 1\r\nContent-Encoding: gzip\r\nZ: 2\r\nContent-Length: %d\r\n\r\n" % len(body)
    upstream.reply = writes(head + body)
    raw.tunnel().send(request())
    with raw.socket.makefile("rb") as stream:
        assert stream.read(len(head + body)) == head + body


@pytest.mark.parametrize(
    ("answer", "framing", "body"),
    [
        (b"200 OK\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\nok", ["2"], b"ok"),
        (b"200 OK\r\nContent-Length : 2\r\nOdd Name: 1\r\n\r\nok", ["2"], b"ok"),
        (b"200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", ["chunked"], b"ok"),
        (b"200 OK\r\n" + b"Transfer-Encoding: chunked\r\n" * 2 + b"\r\n2\r\nok\r\n0\r\n\r\n", ["chunked"], b"ok"),
        (b"204 No Content\r\nTransfer-Encoding: chunked\r\n\r\n", [], b""),
        (b"200 OK\r\nContent-Encoding: none\r\nContent-Length: 2\r\n\r\nok", ["2"], b"ok"),
    ],
)
def test_a_slip_that_clients_forgive_is_mended(raw, upstream, answer, framing, body):
    upstream.reply = writes(b"HTTP/1.1 " + answer)
    response = raw.tunnel("vault.corp.example").ask(request(host="vault.corp.example"))
    stated = [value for name, value in response.getheaders() if name in ("Content-Length", "Transfer-Encoding")]
    assert (response.refused, stated, response.body) == (None, framing, body)


def test_events_arrive_one_by_one(raw, upstream):
    def stream(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        while event := events.get(timeout=60):
            handler.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
        handler.wfile.write(b"0\r\n\r\n")

    events, upstream.reply = queue.Queue(), lambda received: stream
    raw.tunnel().send(request())
    response = raw.head()
    for number in range(5):
        events.put(event := b"data: %d\n\n" % number)
        assert response.read(len(event)) == event
    events.put(b"")
    assert response.read() == b""


@pytest.mark.slow
def test_a_large_download_comes_whole_in_flat_memory(gate, upstream):
    def send(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (200 << 20))
        for _ in range(200):
            handler.wfile.write(MEGABYTE)

    upstream.reply, before = lambda received: send, forget_peak(gate)
    with gate.client().get(f"https://{HOST}/open", stream=True) as response:
        assert [response.raw.read(1 << 20) == MEGABYTE for _ in range(200)] == [True] * 200
    assert memory(gate) - before < 30


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.slow
def test_a_large_upload_goes_whole_in_flat_memory(gate, upstream, chunked):
    client, before = gate.client(gate.session()), forget_peak(gate)
    assert client.put(f"https://{HOST}/write", data=iter([MEGABYTE] * 80) if chunked else MEGABYTE * 80).ok
    assert hashlib.sha256(upstream.received.pop().body).digest() == hashlib.sha256(MEGABYTE * 80).digest()
    assert memory(gate) - before < 30


def test_an_answer_that_comes_before_the_upload_ends_gets_through(raw, upstream):
    upstream.reply = lambda received: (413, {}, b"too big")
    with mock.patch.object(upstream.RequestHandlerClass, "read_body", lambda handler: b""):
        response = raw.tunnel().ask(request("/open", "Content-Length: 9000000", method="PUT"))
    assert (response.status, response.body, response.getheader("Connection")) == (413, b"too big", "close")


def test_requests_share_one_upstream_connection(raw, upstream):
    raw.tunnel()
    for method, status in [("GET", 200), ("HEAD", 200), ("DELETE", 204), ("GET", 304), ("POST", 500)] * 3:
        upstream.reply = lambda received, status=status: (status, {}, b"" if status in (204, 304) else b"body")
        assert raw.ask(request(method=method), method).status == status
    assert upstream.connections == 1


def test_an_upstream_that_hangs_up_between_requests_is_dialled_again(raw, upstream):
    upstream.reply = writes(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", close=True)
    raw.tunnel()
    assert [raw.ask(request()).body for _ in range(8)] == [b"ok"] * 8


def test_a_post_is_never_sent_twice(raw, upstream):
    assert raw.tunnel().ask(request()).status == 200
    upstream.reply = writes(b"", close=True)
    assert raw.ask(request(method="POST")).refused == "upstream_failed"
    assert [received.method for received in upstream.received] == ["GET", "POST"]


@pytest.mark.parametrize(("target", "size"), [("/open", 10), ("/open", 200_000), ("/checked", 200_000)])
def test_expect_100_continue(raw, upstream, target, size):
    body = b'{"ok":true}' + b" " * size
    headers = ["Expect: 100-continue", f"Content-Length: {len(body)}", "Content-Type: application/json"]
    raw.tunnel().send(request(target, *headers, method="POST"))
    assert raw.until(b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
    assert raw.ask(body).status == 200
    assert upstream.received[0].body == body


def test_an_https_url_sent_in_clear_goes_on_over_tls(raw, upstream, plain):
    for scheme in ("https", "http", "https"):
        assert raw.ask(request(f"{scheme}://{HOST}/open/{scheme}")).status == 200
    assert [received.target for received in upstream.received] == ["/open/https"] * 2
    assert [received.target for received in plain.received] == ["/open/http"]


def test_a_client_that_offers_h2c_does_without(raw, plain):
    offer = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA"]
    assert raw.ask(request(f"http://{HOST}/open", *offer)).status == 200
    assert plain.received[0].headers.items() == [("Host", HOST)]


def test_an_http_1_0_client_that_closes_its_side_gets_no_chunks(raw, plain):
    plain.reply = writes(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")
    raw.send(f"GET http://{HOST}/open HTTP/1.0\r\n\r\n".encode())
    raw.socket.shutdown(socket.SHUT_WR)
    assert raw.rest() == b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nok"
    assert plain.received[0].host == HOST


def test_names_in_any_case_and_raw_utf_8_in_a_query(raw, upstream):
    data = request("/open?q=caf\xc3\xa9", host="API.Corp.Example.:8443")
    assert raw.tunnel("Api.corp.example", 8443).ask(data).status == 200
    assert upstream.received[0].target == "/open?q=caf%C3%A9"


def test_an_address_is_served_a_certificate_for_that_address(raw, upstream):
    with mock.patch.object(upstream, "_context", upstream.authority.server_context(["203.0.113.7"])):
        assert raw.tunnel("203.0.113.7").ask(request(host="203.0.113.7")).status == 200


@pytest.mark.system
def test_curl_accepts_the_certificate(gate, upstream):
    done = run("curl", "-sSf", "--http2", "--cacert", gate.ca, "-x", gate.proxy_url(), f"https://{HOST}/open")
    assert done.returncode == 0, done.stderr
    assert len(upstream.received) == 1


@pytest.mark.node
def test_node_accepts_the_certificate(gate, upstream):
    script = f"fetch('https://{HOST}/open').then(response => console.log(response.status))"
    env = {"NODE_USE_ENV_PROXY": "1", "HTTPS_PROXY": gate.proxy_url(), "NODE_EXTRA_CA_CERTS": str(gate.ca)}
    done = run(NODE, "-e", script, env=env)
    assert done.stdout == "200\n", done.stderr
    assert len(upstream.received) == 1


@pytest.mark.parametrize(("agent", "status"), [("git/2.39", 407), ("Java/17", 407), ("python-requests/2", 200)])
def test_only_clients_that_wait_for_a_challenge_get_one(raw, agent, status):
    assert raw.connect(f"{HOST}:443", f"User-Agent: {agent}").status == status
