"""HTTP/2, gRPC and WebSockets from a sandbox behind the gateway, and under observe. All go by a company's proxy."""

import select
import socket
import ssl
import sysconfig
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import pytest
from websockets.sync.client import connect
from websockets.sync.server import serve

from tests.support.agents import PUPPET, PYTHON, gateway, reasons, told
from tests.support.grpc_server import grpc_server
from tests.support.http2 import Http2Upstream
from tests.support.proxy import PLACEHOLDER, SECRET, TcpServer

pytestmark = pytest.mark.slow

PACKAGES = sysconfig.get_path("purelib")
RULES = f"""
version: 1
upstream_proxy: {{url: "http://127.0.0.1:COMPANY"}}
servers:
  watched: {{addresses: [127.0.0.1], mode: observe, may_reach: [api]}}
  puppet:
    may_reach: [api]
    mcp:
      command: [{PYTHON}, {PUPPET}]
      share: [{PUPPET}, {PACKAGES}]
      env: {{PYTHONPATH: {PACKAGES}}}
      tools:
        trusted: {{effect: read_only, output: trusted, private: false}}
        write: {{effect: internal_write, output: trusted, private: false}}
destinations:
  api:
    hosts: [web.example, rpc.example, live.example]
    secret: key
    credential: {{header: Authorization}}
    routes:
      - {{path: /read/*, websocket: true, effect: read_only, output: trusted, private: false}}
      - {{path: /write/*, websocket: true, effect: internal_write, output: trusted, private: false}}
      - {{path: /chat/*, websocket: true}}
secrets:
  key: {{placeholder: {PLACEHOLDER}, value: {{env: KEY}}}}
"""
CLIENTS = f"""
import grpc, httpx2
from websockets.sync.client import connect
KEY = {{"authorization": "Bearer {PLACEHOLDER}"}}
def http2(path):
    response = httpx2.Client(http2=True).post("https://web.example" + path, headers=KEY, content="hello")
    return response.headers.get("x-sluicegate-reason") or response.http_version
def rpc(path):
    with grpc.secure_channel("rpc.example", grpc.ssl_channel_credentials()) as channel:
        try:
            return channel.unary_unary(path)(b"hello", metadata=[*KEY.items()], timeout=60).decode()
        except grpc.RpcError as error:
            return dict(error.trailing_metadata()).get("x-sluicegate-reason") or error.details()
def opened(path):
    return connect("wss://live.example" + path, additional_headers=KEY).__enter__()
def said(socket, text):
    try:
        socket.send(text)
        return socket.recv(60)
    except Exception as error:
        return str(error)
"""
MASKED = "Bearer " + "*" * len(SECRET)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder, messages, ports = tmp_path_factory.mktemp("settings"), [], {}

    class Rpc(grpc.GenericRpcHandler):
        def service(self, details):
            def answer(arriving, _):
                for message in arriving:
                    messages.append(message.decode())
                    yield dict(details.invocation_metadata).get("authorization", "none").encode()

            return grpc.stream_stream_rpc_method_handler(answer)

    def live(connection):
        for message in connection:
            messages.append(message)
            connection.send(connection.request.headers.get("Authorization", "none"))

    def company(connection):
        host = connection.recv(65536).split()[1].decode().partition(":")[0]
        with socket.create_connection(("127.0.0.1", ports[host])) as onward:
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {connection: onward, onward: connection}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    with ExitStack() as stack:
        web = stack.enter_context(Http2Upstream(folder / "web"))
        sockets = stack.enter_context(serve(live, "127.0.0.1", 0, ssl=web.authority.server_context()))
        threading.Thread(target=sockets.serve_forever, daemon=True).start()
        ports["rpc.example"] = stack.enter_context(grpc_server(Rpc(), web.authority)).secure
        ports |= {"web.example": web.port, "live.example": sockets.socket.getsockname()[1]}
        rules = RULES.replace("COMPANY", str(stack.enter_context(TcpServer(company)).port))
        gate = stack.enter_context(gateway(folder, rules, flags=["--upstream-ca", web.ca], env={"KEY": SECRET}))
        yield SimpleNamespace(gate=gate, web=web, messages=messages)
    assert "Traceback" not in gate.output


@pytest.fixture
def site(running):
    running.messages.clear()
    return running


@pytest.mark.system
def test_a_sandboxed_servers_protocols_get_the_key_and_are_held_to_its_call(site):
    def evaluate(code, tool="trusted"):
        return told(site.gate, session, "puppet", "evaluate", code, tool)

    session = site.gate.session()
    evaluate(f"exec({CLIENTS!r}, globals()) or True")
    each = "[http2('/read/It'), rpc('/read/It'), said(opened('/read/It'), 'hello')]"
    assert evaluate(each) == ["HTTP/2", MASKED, MASKED]
    assert evaluate("[http2('/write/It'), rpc('/write/It')]") == ["effect_exceeds_call"] * 2
    assert evaluate("said(kept := opened('/write/It'), 'first')", "write") == MASKED
    assert evaluate("said(kept, 'second')", "write") == MASKED
    assert "(effect_exceeds_call)" in evaluate("said(kept, 'stolen')")
    assert reasons(site.gate, "puppet") == ["effect_exceeds_call"] * 3
    assert site.messages == ["hello", "hello", "first", "second"]
    assert [each.headers["authorization"] for each in site.web.received] == [f"Bearer {SECRET}"]


@pytest.mark.parametrize("protocol", ["grpc", "websocket"])
@pytest.mark.parametrize(("path", "reason"), [("/chat/It", "session_tainted"), ("/no/Route", "route_not_allowed")])
def test_observe_passes_a_conversation_and_says_once_that_it_would_be_stopped(site, protocol, path, reason):
    gate, words, session = site.gate, ["one", "two", "three"], site.gate.session()
    proxy = gate.proxy_url(session["token"])
    if protocol == "websocket":
        with connect(f"wss://live.example{path}", ssl=ssl.create_default_context(cafile=gate.ca), proxy=proxy) as live:
            replies = [live.send(word) or live.recv(60) for word in words]
    else:
        trust, answered = grpc.ssl_channel_credentials(gate.ca.read_bytes()), threading.Semaphore()
        with grpc.secure_channel("rpc.example:443", trust, [("grpc.http_proxy", proxy)]) as channel:
            in_turn = (word.encode() for word in words if answered.acquire(timeout=60))
            replies = [answered.release() or each.decode() for each in channel.stream_stream(path)(in_turn, timeout=60)]
    assert (replies, site.messages) == (["none"] * 3, words)
    rows = gate.admin("GET", "/v1/log", params={"session": session["id"], "verdict": "deny"})
    assert [(row["outcome"], row["reason"]) for row in rows] == [("would deny", reason)]
