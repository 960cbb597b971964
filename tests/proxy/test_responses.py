"""What an upstream can send back: secrets, untrusted text, and nonsense."""

import gzip
import http.client
import queue
import zlib
from contextlib import suppress
from unittest import mock

import pytest

from tests.support.http2 import version  # noqa: F401
from tests.support.instance import wait_for
from tests.support.proxy import HOST, PLACEHOLDER, SECRET, Raw, decisions, forget_peak, memory, request, writes
from tests.support.upstream import Upstream

VAULT = "vault.corp.example"
WITH_KEY = request("/", f"Authorization: Bearer {PLACEHOLDER}", "Connection: close", host=VAULT)
KEY = SECRET.encode()
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"


def chunks(*pieces):
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)


@pytest.mark.parametrize(
    "answer",
    [
        b"HTTP/1.1 200 %b\r\nContent-Length: 0\r\n\r\n" % KEY,
        b"HTTP/1.1 200 OK\r\nX-Echo: %b\r\n%b: 1\r\nContent-Length: 0\r\n\r\n" % (KEY, KEY),
        pytest.param(
            b"HTTP/1.1 103 Early Hints\r\nLink: %b\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n" % KEY,
            marks=pytest.mark.http1,
        ),
        CHUNKED + b"\r\n1;%b\r\na\r\n0\r\nX-Echo: %b\r\n\r\n" % (KEY, KEY),
        CHUNKED + b"\r\n" + chunks(KEY[:5], KEY[5:9], KEY[9:], b""),
        b"HTTP/1.0 200 OK\r\n\r\n" + b"x" * 65_530 + KEY,
    ],
    ids=["phrase", "header", "interim", "trailer", "split", "until closed"],
)
def test_promise_5_no_part_of_a_response_shows_a_secret(raw, upstream, answer):
    upstream.reply = writes(answer, close=True)
    raw.tunnel(VAULT).send(WITH_KEY)
    seen = raw.rest()
    assert upstream.received[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert seen.startswith(b"HTTP/1.1 200 ") and KEY[9:] not in seen


def test_promise_5_a_compressed_stream_is_scrubbed(raw, upstream):
    packed = gzip.compress(b"before " + KEY + b" after")
    upstream.reply = writes(CHUNKED + b"Content-Encoding: gzip\r\n\r\n" + chunks(packed[:20], packed[20:], b""))
    body = raw.tunnel(VAULT).ask(WITH_KEY).body
    assert body.startswith(b"before ") and body.endswith(b" after") and KEY not in body


@pytest.mark.parametrize(
    "answer",
    [
        b"Authorization: Bearer %b\r\n\r\n" % KEY,
        b"HTTP/1.1 200 OK\r\n%b\r\n\r\n" % KEY,
        b"HTTP/1.1 200 OK\r\nContent-Length: %b\r\n\r\n" % KEY,
        b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n%b" % KEY,
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n%b" % KEY,
        b"HTTP/1.1 200 OK\r\nX-Echo: %b" % KEY,
        b"HTTP/1.1 200 OK\r\nX-Echo: %b\r\n\r\n" % (KEY * 5000),
        b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: raw\r\n\r\n%b" % KEY,
        b"HTTP/1.1 100 Continue\r\n\r\n" * 500,
        b"",
    ],
    ids=["echo", "no colon", "length", "short", "two lengths", "cut", "huge", "upgrade", "endless", "nothing"],
)
@pytest.mark.http1
def test_promise_5_a_broken_response_is_told_in_our_own_words(gate, raw, upstream, answer):
    upstream.reply = writes(answer, close=True)
    response = raw.tunnel(VAULT).ask(WITH_KEY)
    assert (response.status, response.refused) == (502, "upstream_failed") and b"Authorization" not in response.body
    assert SECRET not in response.body.decode() + gate.output + decisions(gate)


@pytest.mark.parametrize("wrong", ["name", "authority"])
def test_promise_5_a_wrong_certificate_gets_no_request(raw, upstream, tmp_path, wrong):
    with Upstream(tmp_path) as stranger:
        context = (upstream if wrong == "name" else stranger).authority.server_context(["other.example"])
    if wrong == "name":
        context.sni_callback = None
    with mock.patch.object(upstream, "_context", context):
        response = raw.tunnel(VAULT).ask(WITH_KEY)
    assert response.refused == "upstream_failed" and b"no trusted certificate" in response.body
    assert upstream.received == []


@pytest.mark.http1
def test_promise_5_bytes_that_come_unasked_are_not_the_next_response(gate, raw, upstream):
    empty = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
    upstream.reply = writes(empty + b"HTTP/1.1 500 %b\r\nContent-Length: 0\r\n\r\n" % KEY)
    raw.tunnel()
    assert [raw.ask(request()).status for _ in range(2)] == [200, 200]
    assert upstream.connections == 2 and SECRET not in gate.output


def test_promise_2_the_label_is_there_before_the_first_byte(gate, raw, upstream):
    session = gate.session()
    upstream.reply = writes(CHUNKED + b"\r\n")
    raw.tunnel().send(request("/page", f"X-Sluicegate-Session: {session['token']}"))
    assert raw.socket.recv(1) == b"H"
    assert gate.show(session)["tainted"]


@pytest.mark.parametrize("framing", [CHUNKED, b"HTTP/1.1 200 OK\r\nContent-Length: 14\r\n"], ids=["stream", "whole"])
def test_promise_3_a_session_that_is_bound_during_a_response_is_labelled(gate, raw, upstream, framing):
    def trickle(handler):
        handler.wfile.write(framing + b"\r\n")
        handler.wfile.write(later.get(timeout=60))

    later, upstream.reply = queue.Queue(), lambda received: trickle
    raw.tunnel().send(request("/page", f"X-Sluicegate-Session: {gate.session()['token']}"))
    raw.until(b"\r\n\r\n") if framing is CHUNKED else wait_for(lambda: upstream.received)
    newcomer = gate.session(bind=["worker"])
    try:
        later.put(chunks(b"text", b""))
        raw.until(b"text")
        assert gate.show(newcomer)["tainted"]
    finally:
        gate.cli("session", "end", newcomer["id"])


@pytest.mark.parametrize(
    "head", [CHUNKED + b"\r\n" + chunks(b"half"), b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\nx"]
)
def test_a_stream_that_is_cut_short_does_not_look_whole(raw, upstream, head):
    upstream.reply = writes(head, close=True)
    with suppress(http.client.HTTPException, OSError):
        # Over HTTP/2 its end may arrive with its head, before anything has been passed on.
        assert raw.tunnel().ask(request()).refused == "upstream_failed"
    assert len(upstream.received) == 1


def test_an_upstream_can_not_pose_as_sluicegate(raw, upstream):
    upstream.reply = lambda received: (403, {"X-Sluicegate-Reason": "approval_required"}, b"")
    response = raw.tunnel().ask(request())
    assert (response.status, response.refused) == (403, None)


@pytest.mark.http1
def test_a_folded_header_comes_back_on_one_line(raw, upstream):
    upstream.reply = writes(b"HTTP/1.1 200 OK\r\nX-A: 1\r\n 2\rX-B: 3\r\nContent-Length: 0\r\n\r\n")
    assert raw.tunnel().ask(request()).getheaders() == [("X-A", "1 2 X-B: 3"), ("Content-Length", "0")]


@pytest.mark.http1
@pytest.mark.slow
def test_a_compression_bomb_comes_through_in_flat_memory(gate, upstream):
    packer = zlib.compressobj(wbits=31)
    packed = b"".join(packer.compress(bytes(1 << 20)) for _ in range(200)) + packer.flush()
    upstream.reply = writes(CHUNKED + b"Content-Encoding: gzip\r\n\r\n" + chunks(packed, b""))
    before = forget_peak(gate)
    with gate.client().get(f"https://{HOST}/open", stream=True) as response:
        assert sum(map(len, response.iter_content(1 << 20))) == 200 << 20
    assert memory(gate) - before < 30


@pytest.mark.http1
@pytest.mark.slow
def test_a_client_that_leaves_frees_the_upstream(gate, upstream):
    def hold(handler):
        handler.wfile.write(CHUNKED + b"\r\n")
        try:
            handler.rfile.read(1)
        finally:
            freed.put(True)

    freed, upstream.reply = queue.Queue(), lambda received: hold
    with Raw(gate) as raw:
        raw.tunnel().send(request())
        raw.until(b"\r\n\r\n")
    wait_for(freed.qsize)
