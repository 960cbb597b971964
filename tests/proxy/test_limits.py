"""One server misbehaves while another goes on, in a process whose memory is capped."""

import queue
import select
import socket
import threading
import time
from contextlib import ExitStack, suppress

import pytest

from tests.support.instance import wait_for
from tests.support.proxy import HOST, MB, Raw, capped, decisions, forget_peak, memory, new_gate, request, writes

pytestmark = pytest.mark.slow

JSON = "Content-Type: application/json"
SHORT = {"HEAD_SECONDS": 4, "IDLE_SECONDS": 4, "STALL_SECONDS": 4, "QUIET_SECONDS": 4}


def neighbour_is_served(gate):
    with Raw(gate, source="127.0.0.2") as raw:
        body = b'{"ok":true}' + b" " * 200_000
        return raw.tunnel().ask(request("/checked", JSON, method="POST", body=body)).status == 200


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    """With the limits as they ship."""
    with new_gate(tmp_path_factory.mktemp("gate"), upstream=shared_upstream) as running:
        capped(running, 500)
        yield running
    assert "Traceback" not in running.output


@pytest.fixture(scope="module")
def hasty(tmp_path_factory, shared_upstream):
    with new_gate(tmp_path_factory.mktemp("hasty"), upstream=shared_upstream, limits=SHORT) as running:
        capped(running, 200)
        yield running
    assert "Traceback" not in running.output


@pytest.mark.parametrize(
    "data",
    [
        request("/open", f"X-Big: {'x' * 70_000}"),
        request("/open", *["X-Many: 1"] * 9000),
        b"GET /" + b"x" * 5 * MB,
        request("/checked", "Transfer-Encoding: chunked", method="POST") + b"1;" + b"x" * MB,
        request("/checked", JSON, f"Content-Length: {65 * MB}", method="POST"),
    ],
    ids=["header", "headers", "endless line", "chunk line", "body"],
)
def test_what_is_too_large_is_refused(gate, raw, upstream, data):
    assert raw.tunnel().ask(data).refused == "too_large"
    assert upstream.connections == 0 and neighbour_is_served(gate)


def test_a_head_just_under_the_limit_passes(raw, upstream):
    assert raw.tunnel().ask(request("/open", f"Cookie: {'x' * 65_000}")).status == 200


def test_a_chunked_body_that_has_to_be_read_stops_at_the_limit(gate, upstream):
    response = gate.client().post(f"https://{HOST}/checked", data=iter([b" " * MB] * 66))
    assert response.headers["X-Sluicegate-Reason"] == "too_large"
    assert upstream.connections == 0


def test_one_server_can_not_take_all_the_memory_for_bodies(gate, upstream):
    before = forget_peak(gate)
    with ExitStack() as stack:
        hoarders = [stack.enter_context(Raw(gate)).tunnel() for _ in range(6)]
        for raw in hoarders:
            raw.send(request("/checked", JSON, f"Content-Length: {41 * MB}", method="POST") + b" " * 40 * MB)
        assert neighbour_is_served(gate)
        assert hoarders[-1].response().refused == "rate_limited"
    assert memory(gate) - before < 150
    body = b'{"ok":true}' + b" " * 30 * MB
    wait_for(
        lambda: gate.client().post(f"https://{HOST}/checked", body, headers={"Content-Type": "application/json"}).ok
    )


def test_a_flood_of_connections_is_turned_away(gate, upstream):
    with ExitStack() as stack:
        flood = [stack.enter_context(Raw(gate)) for _ in range(300)]
        assert flood[-1].response().refused == "rate_limited"
        assert flood[200].tunnel().ask(request()).status == 200
        assert neighbour_is_served(gate)
    assert decisions(gate).count("The number of connections") < 20

    def has_room():
        with Raw(gate) as raw:
            return raw.connect(f"{HOST}:443").status == 200

    wait_for(has_room)


def test_a_client_that_sends_ahead_and_never_reads_costs_little(gate, raw, upstream):
    upstream.reply = lambda received: (200, {}, b"x" * 60_000)
    before = forget_peak(gate)
    raw.tunnel().socket.settimeout(2)
    with suppress(TimeoutError):
        for _ in range(100):
            raw.send(request() * 25_000)
    assert neighbour_is_served(gate)
    assert memory(gate) - before < 20


def test_slow_clients_are_refused_while_another_server_goes_on(hasty, upstream):
    """Each keeps sending, so only a limit on the whole can stop it."""
    with Raw(hasty) as head, Raw(hasty) as body, Raw(hasty) as hello, Raw(hasty) as upload, Raw(hasty) as idle:
        head.send(b"GET http://api.corp.example/open HTTP/1.1\r\nX-Slow: ")
        body.send(request(f"https://{HOST}/checked", "Content-Length: 60000", method="POST"))
        hello.connect(f"{HOST}:443")
        hello.send(b"\x16\x03\x01\x20\x00")
        upload.send(request(f"https://{HOST}/open", "Content-Length: 900000", method="POST"))
        assert neighbour_is_served(hasty)
        dripping = {raw.socket for raw in (head, body, hello)}
        for _ in range(600):
            if not (dripping := dripping - set(select.select(dripping, [], [], 0.1)[0])):
                break
            for each in dripping:
                each.send(b"x")
        assert not dripping
        assert [raw.response().refused for raw in (head, body, hello, upload)] == ["too_slow"] * 4
        assert idle.rest() == b""
    assert len(upstream.received) == 1


def test_a_stalled_reader_is_dropped(hasty, upstream):
    def flood(handler):
        try:
            handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (1000 * MB))
            for _ in range(1000):
                handler.wfile.write(bytes(MB))
        finally:
            stopped.set()

    stopped, before, usual = threading.Event(), forget_peak(hasty), upstream.reply
    upstream.reply = lambda received: flood if received.method == "GET" else usual(received)
    with Raw(hasty) as raw:
        raw.tunnel().send(request())
        assert neighbour_is_served(hasty)
        assert stopped.wait(60) and len(raw.rest()) < 100 * MB
    assert memory(hasty) - before < 20
    assert "The client stopped reading" in decisions(hasty)


def test_an_upstream_that_never_answers_is_given_up_on(hasty, upstream):
    upstream.reply = writes(b"")
    with Raw(hasty) as raw:
        response = raw.tunnel().ask(request())
    assert response.refused == "upstream_failed" and b"answer in time" in response.body


def test_sigterm_lets_open_requests_finish(tmp_path, upstream):
    def is_listening():
        with suppress(ConnectionError), socket.create_connection(gate.address()):
            return True

    answers = queue.Queue()
    upstream.reply = lambda received: answers.get(timeout=60)
    with new_gate(tmp_path, upstream=upstream, flags=["--drain", "100"]) as gate, Raw(gate) as busy, Raw(gate) as idle:
        idle.tunnel()
        busy.tunnel().send(request())
        wait_for(lambda: upstream.received)
        gate.process.terminate()
        assert idle.rest() == b""
        wait_for(lambda: not is_listening())
        time.sleep(0.5)
        answers.put((200, {}, b"whole"))
        response = busy.response()
        assert (response.body, response.getheader("Connection")) == (b"whole", "close")
        assert gate.process.wait(60) == 0
    assert "Traceback" not in gate.output


def test_sigterm_does_not_wait_for_ever(gate, raw, upstream):
    """It stops the module's instance, so it comes last."""
    upstream.reply = writes(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    raw.tunnel().send(request())
    raw.until(b"\r\n\r\n")
    assert gate.stop() == 0
    assert raw.rest() == b""
