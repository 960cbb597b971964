"""WebSockets, with the `websockets` package at both ends, and from Chromium."""

import ssl
import threading

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect
from websockets.sync.server import serve

from sluicegate.certificates import Authority
from sluicegate.settings import StateFolder
from tests.support.browser import chromium
from tests.support.instance import sluicegate, wait_for
from tests.support.proxy import MB, PLACEHOLDER, SECRET, new_gate

RULES = """
version: 1
servers:
  worker: {addresses: [127.0.0.1], may_reach: [live, mail]}
destinations:
  live:
    hosts: [live.example]
    secret: key
    credential: {header: Authorization}
    routes:
      - {path: /echo, websocket: true, effect: read_only, output: trusted, private: false}
      - {path: /chat, websocket: true, when_gated: ask}
      - {path: /team, websocket: true, ungated: ["https://live.example/team"]}
      - {path: /checked, websocket: true, effect: read_only, require: {$.ok: {one_of: [true]}}}
      - {path: /plain, effect: read_only, output: trusted, private: false}
      - {path: /*, websocket: true, effect: read_only, output: trusted, private: false}
  mail:
    preset: postmark
    recipients: {allow: [corp.example]}
    routes: [{path: /live, websocket: true}]
secrets:
  key: {placeholder: postmark-placeholder, value: {env: POSTMARK_TOKEN}}
"""
MASK = "*" * len(SECRET)


class Service:
    def __init__(self):
        self.handshakes, self.messages, self.closes = [], [], []

    def greet(self, connection, request):
        self.handshakes.append(request)
        return connection.respond(401, f"not {SECRET}") if request.path == "/private" else None

    def serve(self, connection):
        try:
            while True:
                self.messages.append(message := connection.recv())
                if message == "key":
                    connection.send(["a ", SECRET[:9], SECRET[9:]])
                    connection.send(SECRET.encode())
                    connection.close(4000, SECRET)
                else:
                    for _ in range(2 if message == "twice" else 1):
                        connection.send(message)
        except ConnectionClosed:
            self.closes.append((connection.close_code, connection.close_reason))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder, service = tmp_path_factory.mktemp("websocket"), Service()
    state = StateFolder(folder / "upstream")
    options = {
        "ssl": Authority(state).server_context(),
        "process_request": service.greet,
        "process_response": lambda _, __, response: response.headers.update({"X-Words": "a stranger's"}),
        "select_subprotocol": lambda _, offered: offered[-1] if offered else None,
        "max_size": None,
    }
    with serve(service.serve, "127.0.0.1", 0, **options) as server:
        flags = ["--connect-to", f"::127.0.0.1:{server.socket.getsockname()[1]}", "--upstream-ca", state.public_ca]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with new_gate(folder, RULES, flags=flags) as gate:
            yield gate, service
    assert "Traceback" not in gate.output


@pytest.fixture
def gate(running):
    return running[0]


@pytest.fixture
def service(running):
    running[1].__init__()
    return running[1]


def opened(gate, path, session=None, host="live.example", **options):
    headers = {"Authorization": f"Bearer {PLACEHOLDER}"} if host == "live.example" else {}
    proxy, context = gate.proxy_url(session and session["token"]), ssl.create_default_context(cafile=gate.ca)
    options |= {"additional_headers": headers, "max_size": None, "open_timeout": 60}
    return connect(f"wss://{host}{path}", ssl=context, proxy=proxy, **options)


def closing(socket):
    with pytest.raises(ConnectionClosed) as raised:
        socket.recv(60)
    return raised.value.rcvd.code, raised.value.rcvd.reason


def test_messages_go_both_ways_after_a_handshake_with_the_key(gate, service):
    with opened(gate, "/echo", subprotocols=["v1", "v2"]) as socket:
        assert (socket.subprotocol, socket.response.headers.get("X-Words")) == ("v2", None)
        for message in ("", "hello", SECRET[:8], "é" * 200_000, b"\0\xff" * MB):
            socket.send(message)
            assert socket.recv(60) == message
        socket.send(["in ", "parts"])
        assert socket.recv(60) == "in parts"
        assert socket.ping(b"data").wait(60)
        socket.close(4001, "done")
    assert wait_for(lambda: service.closes) == [(4001, "done")]
    assert service.handshakes[0].headers["Authorization"] == f"Bearer {SECRET}"


def test_promise_5_each_message_and_the_reason_for_closing_are_masked(gate, service):
    with opened(gate, "/echo") as socket:
        socket.send("key")
        assert (socket.recv(60), socket.recv(60), closing(socket)) == (f"a {MASK}", MASK.encode(), (4000, MASK))
    with pytest.raises(InvalidStatus) as raised:
        opened(gate, "/private").__enter__()
    assert (raised.value.response.status_code, raised.value.response.body) == (401, f"not {MASK}".encode())


@pytest.mark.parametrize(
    ("host", "path", "tainted", "reason"),
    [
        ("live.example", "/plain", False, "protocol_not_allowed"),
        ("live.example", "/PLAIN", False, "protocol_not_allowed"),
        ("live.example", "/checked", False, "protocol_not_allowed"),
        ("live.example", "/no/route", False, "route_not_allowed"),
        ("live.example", "/chat", True, "session_tainted"),
        ("api.postmarkapp.com", "/live", False, "protocol_not_allowed"),
    ],
)
def test_promise_1_a_handshake_is_judged(gate, service, host, path, tainted, reason):
    with pytest.raises(InvalidStatus) as raised:
        opened(gate, path, gate.session(tainted=tainted), host).__enter__()
    assert (raised.value.response.headers["X-Sluicegate-Reason"], service.handshakes) == (reason, [])


@pytest.mark.parametrize("close", [None, (1000, "stolen"), (4321, "")], ids=["message", "reason", "code"])
def test_promise_2_the_first_message_in_labels_and_the_next_one_out_is_stopped(gate, service, close):
    session = gate.session()
    with opened(gate, "/chat", session) as socket:
        assert not gate.show(session)["tainted"]
        socket.send("twice")
        assert socket.recv(60) == "twice" and gate.show(session)["tainted"]
        assert socket.recv(60) == "twice"
        socket.close(*close) if close else socket.send("stolen")
        code, reason = closing(socket)
    assert code == 1008 and "(session_tainted)" in reason
    assert (service.messages, wait_for(lambda: service.closes)) == (["twice"], [(1001, "")])


def test_an_ungated_socket_stays_open_until_its_session_ends(gate, service):
    session = gate.session(tainted=True)
    with opened(gate, "/team", session) as socket:
        socket.send("hello")
        assert socket.recv(60) == "hello"
        gate.admin("POST", f"/v1/sessions/{session['id']}/end")
        assert "(bad_token)" in closing(socket)[1]


def test_a_socket_isnt_ungated_where_text_has_to_be_checked(gate, service):
    gate.write_rules(RULES + "sessions: {check_text: true}\n")
    try:
        with pytest.raises(InvalidStatus) as raised:
            opened(gate, "/team", gate.session(tainted=True)).__enter__()
    finally:
        gate.write_rules(RULES)
    assert (raised.value.response.headers["X-Sluicegate-Reason"], service.handshakes) == ("session_tainted", [])


@pytest.mark.parametrize(
    ("message", "reason"),
    [([SECRET[:9], SECRET[9:]], "secret_exposed"), (bytes(17 * MB), "too_large")],
    ids=["key", "long"],
)
def test_a_message_with_a_real_key_or_past_the_limit_doesnt_leave(gate, service, message, reason):
    with opened(gate, "/echo") as socket:
        socket.send("hello")
        assert socket.recv(60) == "hello"
        with pytest.raises(ConnectionClosed) as raised:
            socket.send(message)
            socket.recv(60)
        assert f"({reason})" in raised.value.rcvd.reason
    assert service.messages == ["hello"]
    assert gate.admin("GET", "/v1/log", params={"reason": reason})[-1]["outcome"] == "deny"


def test_a_malformed_frame_closes_the_socket(gate, service):
    with opened(gate, "/echo") as socket:
        socket.socket.sendall(b"\xc1\x86\0\0\0\0packed")
        assert "(malformed_body)" in closing(socket)[1]
    assert service.messages == []


@pytest.mark.parametrize("extra", ["targets: [query.to]", "methods: [POST]", "opt_in: callback_urls"])
def test_check_refuses_a_route_that_couldnt_hold_a_socket_to_its_rules(tmp_path, extra):
    (tmp_path / "rules.yaml").write_text(RULES.replace("path: /chat,", f"path: /chat, {extra},"))
    result = sluicegate("check", "--rules", tmp_path / "rules.yaml")
    assert result.returncode == 1 and "WebSocket" in result.stdout + result.stderr


@pytest.mark.browser
def test_a_page_in_chromium_chats_until_the_gate_closes(gate, service):
    script = """(path) => new Promise((done) => {
        const socket = new WebSocket("wss://live.example" + path), seen = [];
        socket.onopen = () => socket.send("hello");
        socket.onmessage = ({data}) => (seen.push(data) < 2 ? socket.send("again") : socket.close(1000));
        socket.onclose = ({code}) => done([...seen, code]);
    })"""
    session = gate.session(bind=["worker"])
    with chromium() as browser:
        page = browser.new_page(ignore_https_errors=True, proxy={"server": gate.proxy_url()})
        refused = page.goto("https://live.example/no/route")
        assert refused.headers["x-sluicegate-reason"] == "route_not_allowed"
        assert page.evaluate("performance.getEntriesByType('navigation')[0].nextHopProtocol") == "h2"
        assert page.evaluate(script, "/echo") == ["hello", "again", 1000]
        assert page.evaluate(script, "/chat") == ["hello", 1008]
    gate.admin("POST", f"/v1/sessions/{session['id']}/end")
    assert service.messages == ["hello", "again", "hello"]
