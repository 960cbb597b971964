"""HTTP/2 from a client and to a host. The guard tests that don't turn on the version import `version` instead."""

import gzip
import json
import subprocess
import threading

import pytest
from h2.errors import ErrorCodes
from h2.settings import SettingCodes

from tests.support.http2 import Client, Http2Upstream
from tests.support.instance import wait_for
from tests.support.proxy import (
    HOST,
    MAIL,
    MB,
    PLACEHOLDER,
    SECRET,
    Raw,
    decisions,
    forget_peak,
    memory,
    new_gate,
    request,
)

VAULT = "vault.corp.example"
POSTMARK = "api.postmarkapp.com"


@pytest.fixture(scope="module")
def shared_far(tmp_path_factory, shared_upstream):
    with Http2Upstream(shared_upstream.ca.parent.parent) as server:
        yield server


@pytest.fixture
def far(shared_far):
    """The host that speaks only HTTP/2."""
    shared_far.reset()
    return shared_far


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream, shared_far):
    flags = ["--connect-to", f"{VAULT}:443:127.0.0.1:{shared_far.port}"]
    with new_gate(tmp_path_factory.mktemp("gate"), upstream=shared_upstream, flags=flags) as running:
        yield running
    assert "Traceback" not in running.output


def over_http2(raw, host=HOST):
    assert raw.tunnel(host, alpn=["h2", "http/1.1"]).socket.selected_alpn_protocol() == "h2"
    return Client(raw, host)


@pytest.fixture
def client(raw):
    return over_http2(raw)


def answers(*fields, body=b"", trailers=None):
    def serve(frames, number):
        frames.h2.send_headers(number, [(":status", "200"), *fields], end_stream=not (body or trailers))
        if body or trailers:
            frames.send(number, body, end=not trailers)
        if trailers:
            frames.h2.send_headers(number, trailers, end_stream=True)

    return serve


def test_promise_1_each_stream_is_judged_by_itself(gate, client, upstream):
    tainted = ("x-sluicegate-session", gate.session(tainted=True)["token"])
    numbers = [client.open(*each) for each in (["/open/1"], ["/unlisted"], ["/write", tainted], ["/open/2"])]
    reasons = [client.response(number).refused for number in numbers]
    assert reasons == [None, "route_not_allowed", "session_tainted", None]
    assert sorted(received.target for received in upstream.received) == ["/open/1", "/open/2"]


@pytest.mark.parametrize(
    ("fields", "pseudo", "reason"),
    [
        ([], {"authority": "news.example"}, "host_mismatch"),
        ([], {"authority": f"{HOST}:8443"}, "host_mismatch"),
        ([("host", "news.example")], {}, "host_mismatch"),
        ([("host", HOST)], {"authority": "news.example"}, "host_mismatch"),
        ([], {"scheme": "http"}, "host_mismatch"),
        ([], {"authority": None}, "ambiguous_request"),
        ([], {"authority": f"news.example@{HOST}"}, "ambiguous_request"),
        ([], {"path": "https://news.example/open"}, "ambiguous_request"),
        ([], {"path": "/open HTTP/1.1\r\nHost: x\r\n\r\nGET /unlisted"}, "ambiguous_request"),
        ([], {"method": "GET /unlisted?"}, "ambiguous_request"),
        ([], {"protocol": "websocket"}, "ambiguous_request"),
        ([(":path", "/unlisted")], {}, "ambiguous_request"),
        ([("a", "1"), (":path", "/open")], {"path": None}, "ambiguous_request"),
        ([("host", HOST), ("host", HOST)], {}, "ambiguous_request"),
        ([("a", "1\r\nX-HTTP-Method-Override: DELETE")], {}, "ambiguous_request"),
        ([("a", "1\nb: 2")], {}, "ambiguous_request"),
        ([("a: 1\r\nb", "2")], {}, "ambiguous_request"),
        ([("Transfer-Encoding", "chunked")], {}, "ambiguous_request"),
        ([("transfer-encoding", "chunked")], {}, "ambiguous_request"),
        ([("connection", "upgrade"), ("upgrade", "websocket")], {}, "ambiguous_request"),
        ([("content-length", "5")], {}, "malformed_body"),
        ([("content-length", "five")], {}, "ambiguous_request"),
        ([("content-length", "0"), ("content-length", "5")], {}, "ambiguous_request"),
        ([], {"method": "CONNECT", "scheme": None, "path": None}, "protocol_not_allowed"),
    ],
)
def test_promise_4_a_head_with_two_readings_costs_only_its_stream(client, upstream, fields, pseudo, reason):
    pseudo = dict(pseudo)
    assert client.ask(pseudo.pop("path", "/open"), *fields, **pseudo).refused == reason
    assert (upstream.connections, upstream.received) == (0, [])
    assert client.ask().status == 200


@pytest.mark.parametrize("stated", [0, 4, 6])
def test_promise_4_a_body_of_another_length_costs_only_its_stream(client, upstream, stated):
    number = client.open("/open", ("content-length", str(stated)), method="POST", end=False)
    client.send(number, b"hello", end=True)
    assert (client.response(number).refused, upstream.received) == ("malformed_body", [])
    assert client.ask().status == 200


def test_a_client_that_gives_up_a_refused_upload_keeps_its_connection(client, upstream):
    number = client.open("/unlisted", ("content-length", str(MB)), ("expect", "100-continue"), method="PUT", end=False)
    response = client.response(number)
    assert (response.interim, response.refused, upstream.received) == (1, "route_not_allowed", [])
    client.send(number, b"", end=True)
    assert client.ask().status == 200


@pytest.mark.parametrize("stated", ["0", "4", "6", "five"])
def test_a_response_of_another_length_is_refused(raw, far, stated):
    far.serve_stream = answers(("content-length", stated), body=b"hello")
    assert raw.tunnel(VAULT).ask(request("/", host=VAULT)).refused == "upstream_failed"


@pytest.mark.parametrize(("allowed", "used"), [([1 << 30], 4096), ([0, 0], 0)])
def test_a_client_can_shrink_the_table_of_sent_headers_but_not_grow_it(client, upstream, allowed, used):
    for size in allowed:
        client.h2.update_settings({SettingCodes.HEADER_TABLE_SIZE: size})
    assert (client.ask().status, client.h2.decoder.header_table_size) == (200, used)


def test_a_login_for_the_connection_holds_for_the_clients_later_streams_alone(gate, client, upstream):
    for fields in ([("authorization", "NTLM one")], [("authorization", "NTLM three")], []):
        assert client.ask("/open", *fields).status == 200
    assert upstream.connections == 1
    with Raw(gate) as other:
        assert (over_http2(other).ask().status, upstream.connections) == (200, 2)


@pytest.mark.parametrize("method", ["POST", "GET"])
@pytest.mark.parametrize("pauses", [False, True])
def test_promise_4_a_body_with_no_length_is_framed_anew(client, upstream, method, pauses):
    inner = request("/unlisted")
    number = client.open(method=method, end=False)
    if pauses:
        wait_for(lambda: upstream.connections)
    client.send(number, inner, end=True)
    assert client.response(number).status == 200
    assert client.ask("/open/next").status == 200
    assert [(each.target, each.body) for each in upstream.received] == [("/open", inner), ("/open/next", b"")]


@pytest.mark.parametrize("path", ["/open", "/checked"])
def test_promise_4_trailers_never_complete_a_request(client, upstream, path):
    number = client.open(path, ("content-type", "application/json"), method="POST", end=False)
    client.send(number, b'{"ok": true}')
    client.h2.send_headers(number, [("x-late", "1")], end_stream=True)
    client.flush()
    assert client.response(number).refused == "protocol_not_allowed"
    assert upstream.received == []


def test_promise_4_a_mail_loses_its_bcc_and_gets_its_key(gate, raw, upstream):
    client = over_http2(raw, POSTMARK)
    fields = ("content-type", "application/json"), ("x-postmark-server-token", PLACEHOLDER)
    fields += (("x-sluicegate-session", gate.session()["token"]),)
    for to, reason in (("spy@evil.example", "recipient_not_allowed"), ("ann@corp.example", None)):
        number = client.open("/email", *fields, method="POST", end=False)
        client.send(number, json.dumps(MAIL | {"To": to, "Bcc": "spy@evil.example"}).encode(), end=True)
        assert client.response(number).refused == reason
    [received] = upstream.received
    assert (received.json, received.headers["X-Postmark-Server-Token"]) == (MAIL, SECRET)


def test_promise_2_an_upload_stops_when_its_session_is_tainted(gate, client, upstream):
    session = ("x-sluicegate-session", gate.session()["token"])
    number = client.open("/write", session, method="POST", end=False)
    client.send(number, b"clean ")
    wait_for(lambda: upstream.connections)
    assert client.ask("/page", session).status == 200
    client.send(number, b"stolen", end=True)
    assert client.response(number).refused == "session_tainted"
    assert [received.target for received in upstream.received] == ["/page"]


def test_promise_5_trailers_are_masked_and_cant_speak_for_sluicegate(raw, far):
    trailers = [("x-echo", SECRET), ("x-sluicegate-reason", "forged")]
    far.serve_stream = answers(("x-echo", SECRET), body=SECRET.encode(), trailers=trailers)
    response = over_http2(raw, VAULT).ask("/", ("authorization", PLACEHOLDER))
    assert dict(far.streams[0].fields)["authorization"] == SECRET
    assert (response.body, response.trailers) == (b"*" * len(SECRET), {"x-echo": "*" * len(SECRET)})
    assert SECRET not in str(response.fields)


@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_promise_5_a_content_encoding_doesnt_get_a_compressed_grpc_message_past_the_masking(raw, far, coding):
    packed = gzip.compress(SECRET.encode() + bytes(100))
    body = b"\1" + len(packed).to_bytes(4) + packed
    head = ("content-type", "application/grpc"), ("grpc-encoding", "gzip"), ("content-encoding", coding)
    far.serve_stream = answers(*head, body=gzip.compress(body) if coding == "gzip" else body)
    response = over_http2(raw, VAULT).ask("/")
    if coding == "gzip":
        assert response.refused == "unknown_encoding"
    else:
        assert response.body[5:] == b"*" * len(SECRET) + bytes(100)


def test_a_hosts_head_cant_split_a_response_in_http_1(raw, far):
    far.serve_stream = answers(("x-a", "1\r\n\r\nHTTP/1.1 200 OK"), ("x-b", "2"))
    response = raw.tunnel(VAULT).ask(request("/", host=VAULT))
    assert (response.status, response.getheaders()) == (200, [("x-b", "2"), ("Content-Length", "0")])


def test_cookies_in_several_fields_are_joined(client, upstream):
    client.ask("/open", ("cookie", "a=1"), ("cookie", "b=2"))
    assert upstream.received[0].headers.get_all("Cookie") == ["a=1; b=2"]


def test_a_response_that_is_cut_short_is_reset(client, upstream):
    def cut(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")
        handler.close_connection = True

    upstream.reply = lambda _: cut
    response = client.ask()
    assert (response.ended, response.reset) == (False, ErrorCodes.INTERNAL_ERROR)


def test_a_response_that_follows_the_hosts_goaway_arrives(raw, far):
    def last_one(frames, number):
        frames.socket.sendall(b"\0\0\x08\x07\0\0\0\0\0" + number.to_bytes(4) + bytes(4))
        answers(body=b"bye")(frames, number)

    far.serve_stream = last_one
    raw.tunnel(VAULT)
    assert [raw.ask(request("/", host=VAULT, method="POST", body=b"x")).body for _ in range(3)] == [b"bye"] * 3
    assert far.connections == 3


@pytest.mark.parametrize(
    ("code", "times", "status", "arrivals"),
    [(ErrorCodes.REFUSED_STREAM, 1, 200, 3), (ErrorCodes.REFUSED_STREAM, 9, 502, 3), (ErrorCodes.CANCEL, 1, 502, 2)],
)
def test_a_write_is_sent_again_only_if_the_host_says_that_it_didnt_take_it(raw, far, code, times, status, arrivals):
    def serve(frames, number):
        if 1 < len(far.streams) <= 1 + times:
            frames.h2.reset_stream(number, code)
        else:
            answers()(frames, number)

    far.serve_stream = serve
    raw.tunnel(VAULT)
    statuses = [raw.ask(request("/", host=VAULT, method="POST", body=b"x")).status for _ in range(2)]
    assert (statuses, len(far.streams)) == ([200, status], arrivals)


def test_a_stream_that_isnt_read_takes_no_memory_and_holds_up_no_other(gate, raw, far):
    sent, stalled = [0], threading.Event()

    def endless(frames, number):
        far.serve_stream = answers(body=b"small")
        frames.h2.send_headers(number, [(":status", "200")])
        frames.socket.settimeout(0.5)
        try:
            for _ in range(200):
                frames.send(number, bytes(MB))
                sent[0] += 1
        except TimeoutError:
            frames.socket.settimeout(60)
            stalled.set()
            frames.socket.recv(1)

    far.serve_stream = endless
    client, before = over_http2(raw, VAULT), forget_peak(gate)
    client.h2.increment_flow_control_window(MB)
    client.streams[client.open("/")].is_read = False
    assert stalled.wait(60)
    assert client.ask("/").body == b"small"
    assert sent == [0] and memory(gate) - before < 20


def test_a_large_body_goes_both_ways(raw, far):
    far.reply = lambda received: (200, {}, received.body)
    client, body = over_http2(raw, VAULT), bytes(range(256)) * 8192
    number = client.open("/", method="PUT", end=False)
    client.send(number, body, end=True)
    assert client.response(number).body == body


def test_a_reset_frees_the_host(client, upstream):
    freed = threading.Event()
    upstream.reply = lambda _: lambda handler: handler.rfile.read(1) or freed.set()
    number = client.open()
    wait_for(lambda: upstream.received)
    client.h2.reset_stream(number, ErrorCodes.CANCEL)
    client.flush()
    assert freed.wait(60)


def test_a_flood_of_resets_ends_the_connection(gate, client):
    for _ in range(1100):
        number = client.h2.get_next_available_stream_id()
        client.h2.send_headers(number, [(":method", "GET")])
        client.h2.reset_stream(number)
    client.flush()
    assert client.rest() == ErrorCodes.ENHANCE_YOUR_CALM
    wait_for(lambda: "reset more than 1000 streams" in decisions(gate))


def test_more_streams_than_were_announced_end_the_connection(client, upstream):
    for _ in range(101):
        client.h2.send_headers(client.h2.get_next_available_stream_id(), [(":method", "GET")])
    client.flush()
    assert (client.rest(), upstream.received) == (ErrorCodes.PROTOCOL_ERROR, [])


@pytest.mark.parametrize("fields", [[("a", "x" * 70_000)], [("a", "x" * 3000)] * 100], ids=["long", "repeated"])
def test_a_header_block_past_the_limit_ends_the_connection(gate, client, upstream, fields):
    before = decisions(gate).count("too_large")
    client.open("/open", *fields)
    assert (client.rest(), upstream.received) == (ErrorCodes.ENHANCE_YOUR_CALM, [])
    wait_for(lambda: decisions(gate).count("too_large") > before)


@pytest.mark.slow
def test_streams_count_as_connections_and_outlast_a_stop(tmp_path, upstream):
    go_on = threading.Event()
    upstream.reply = lambda _: go_on.wait(60) and (200, {}, b"late")
    limits = {"CONNECTIONS_PER_CLIENT": 3}
    with new_gate(tmp_path, upstream=upstream, limits=limits, flags=["--drain", "60"]) as gate, Raw(gate) as raw:
        client = over_http2(raw)
        numbers = [client.open(), client.open()]
        wait_for(lambda: len(upstream.received) == 2)
        assert client.ask().refused == "rate_limited"
        gate.process.terminate()
        goaway = raw.socket.recv(17)
        assert (goaway[3], goaway[-4:]) == (7, bytes(4))
        go_on.set()
        assert [client.response(number).body for number in numbers] == [b"late"] * 2
        raw.socket.close()
        assert gate.process.wait(30) == 0
    assert len(upstream.received) == 2


@pytest.mark.system
@pytest.mark.parametrize("host", [HOST, VAULT])
def test_curl_sends_side_by_side(gate, upstream, far, host, tmp_path):
    upstream.reply = far.reply = lambda received: (200, {}, b"%d " % len(received.body))
    (tmp_path / "upload").write_bytes(bytes(300_000))
    curl = ["curl", "-sS", "--noproxy", "", "-x", gate.proxy_url(), "--cacert", gate.ca, "--http2", "--parallel"]
    curl += ["-w", "%{http_version} ", "--data-binary", f"@{tmp_path}/upload", f"https://{host}/open/[1-8]"]
    said = subprocess.run(curl, capture_output=True, timeout=60, text=True)
    assert sorted(said.stdout.split()) == ["2"] * 8 + ["300000"] * 8, said.stderr
