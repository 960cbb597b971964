"""Upstreams that close early, close when idle, page with Content-Range, or have a name in punycode."""

import gzip
import socket
import struct
import subprocess
import threading

import pytest

from tests.support.proxy import HOST, MB, RULES, SECRET, Raw, new_gate, request

PUNYCODE = "xn--strae-oqa.example"


@pytest.mark.parametrize("size", [300_000, 500_000, MB, 5 * MB])
def test_a_connection_that_was_closed_after_a_download_isnt_used_again(gate, upstream, size):
    downloaded, closed = threading.Semaphore(0), threading.Semaphore(0)

    def download(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + bytes(size))
        handler.close_connection = downloaded.acquire(timeout=60)
        handler.connection.shutdown(socket.SHUT_RDWR)
        closed.release()

    upstream.reply = lambda received: download if received.method == "GET" else (201, {}, b"")
    with gate.client() as client:
        for _ in range(8):
            assert len(client.get(f"https://{HOST}/open").content) == size
            downloaded.release()
            assert closed.acquire(timeout=60)
            assert client.post(f"https://{HOST}/open", b"hi").status_code == 201
    assert [received.method for received in upstream.received] == ["GET", "POST"] * 8


@pytest.mark.system
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_an_answer_that_comes_before_the_upload_ends_reaches_the_client(
    gate, upstream, plain, scheme, tmp_path, monkeypatch
):
    def too_large(handler):
        handler.rfile.read(MB)
        handler.wfile.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 4\r\n\r\nfull")
        handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        handler.rfile.close()
        handler.connection.close()
        handler.close_connection = True

    monkeypatch.setattr(upstream.RequestHandlerClass, "do_PUT", too_large)
    (tmp_path / "upload").write_bytes(bytes(20 * MB))
    curl = ["curl", "-s", "--noproxy", "", "-x", gate.proxy_url(), "--cacert", gate.ca, "-w", " %{http_code}"]
    curl += ["-T", tmp_path / "upload", f"{scheme}://{HOST}/open"]
    assert [subprocess.run(curl, capture_output=True, timeout=60).stdout for _ in range(15)] == [b"full 413"] * 15


@pytest.mark.parametrize(
    ("status", "paging"), [(200, "0-14/*"), (206, "0-9/100"), (206, "items 0-9/100"), (200, "*/0")]
)
@pytest.mark.parametrize("padding", [0, MB])
def test_a_page_of_rows_is_decoded_and_masked(gate, upstream, status, paging, padding):
    body = gzip.compress(f"rows {SECRET}".encode() + bytes(padding), compresslevel=int(not padding))
    upstream.reply = lambda received: (status, {"Content-Encoding": "gzip", "Content-Range": paging}, body)
    page = gate.client().get("https://vault.corp.example/rows", headers={"Authorization": "postmark-placeholder"})
    assert (page.status_code, page.headers["Content-Range"]) == (status, paging)
    assert page.text.startswith("rows *") and SECRET not in page.text


@pytest.mark.parametrize("part", ["bytes 10-40/100", "Bytes=10-40/100", "10-40/100"])
def test_promise_5_a_part_of_a_compressed_body_is_refused_however_it_is_named(gate, upstream, part):
    body = gzip.compress(SECRET.encode() * 2)[10:]
    upstream.reply = lambda received: (206, {"Content-Encoding": "gzip", "Content-Range": part}, body)
    page = gate.client().get("https://vault.corp.example/rows", headers={"Authorization": "postmark-placeholder"})
    assert page.headers["X-Sluicegate-Reason"] == "unknown_encoding"


def test_a_name_that_only_idna_2008_allows_can_be_reached(tmp_path, upstream, plain):
    rules = RULES.replace("hosts: [api.corp.example,", f'hosts: [straße.example, "{PUNYCODE}:80", api.corp.example,')
    with new_gate(tmp_path, rules, upstream=upstream, flags=["--connect-to", f":80:127.0.0.1:{plain.port}"]) as gate:
        assert gate.client().get("http://straße.example/open").ok
        with Raw(gate) as raw:
            assert raw.tunnel(PUNYCODE).ask(request(host=PUNYCODE)).status == 200
        with Raw(gate) as raw:
            assert raw.tunnel(sni=PUNYCODE).ask(request()).refused == "host_mismatch"
    assert [received.host for received in plain.received + upstream.received] == [PUNYCODE] * 2


def asked_and_left(gate, *arguments, source="127.0.0.1", host=HOST, **options):
    """The proxy has let go of the host's connection by the time that it closes the client's."""
    with Raw(gate, source) as raw:
        raw.tunnel(host).send(request(*arguments, "Connection: close", host=host, **options))
        assert raw.rest().startswith(b"HTTP/1.1 200")


def test_a_later_client_gets_the_connection_only_with_the_same_server_and_credential(gate, upstream):
    clients = [{}, {}, {"source": "127.0.0.2"}, {"source": "127.0.0.2"}, {}]
    for options in clients:
        asked_and_left(gate, "/open", **options)
    assert upstream.connections == 2
    for login in ("Bearer ann", "Bearer bob", "Bearer ann"):
        asked_and_left(gate, "/open", f"Authorization: {login}")
    assert upstream.connections == 4
    for headers in ([], ["Authorization: postmark-placeholder"]) * 2:
        asked_and_left(gate, "/", *headers, host="vault.corp.example")
    assert upstream.connections == 6


@pytest.mark.parametrize(("headers", "body"), [(["Authorization: NTLM TlRMTVNTUAAB"], b""), ([], b"GET /x HTTP/1.1")])
def test_a_connection_that_may_carry_state_goes_to_no_other_client(gate, upstream, headers, body):
    for _ in range(2):
        asked_and_left(gate, "/open", *headers, body=body)
    assert upstream.connections == 2


def test_a_tls_session_is_resumed_only_for_the_same_server(gate, upstream):
    resumed = []

    def reply(handler):
        resumed.append(handler.connection.session_reused)
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        handler.close_connection = True

    upstream.reply = lambda _: reply
    for source in ("127.0.0.1", "127.0.0.1", "127.0.0.1", "127.0.0.2"):
        asked_and_left(gate, "/open", "Authorization: Bearer resuming", source=source)
    assert resumed == [False, True, True, False]
