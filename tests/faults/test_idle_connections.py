import resource
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from sluicegate.asgi import CONNECTIONS
from tests.support.agents import gateway, post, reasons
from tests.support.instance import wait_for

RULES = """
version: 1
sessions: {gate: never}
servers:
  worker: {addresses: [127.0.0.1], may_reach: [api]}
  tools: {mcp: {unsafe_command: ['false']}}
  stuck: {mcp: {unsafe_command: [sleep, '600'], legacy: true}}
destinations: {api: {hosts: [api.test], routes: [{methods: [GET]}]}}
"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4 * CONNECTIONS), hard))
    with gateway(tmp_path_factory.mktemp("gate"), RULES, upstream=shared_upstream) as running:
        yield running


def is_answered(connection):
    connection.request("GET", "/nothing")
    return connection.getresponse().read()


@pytest.mark.parametrize("port", ["admin", "mcp"])
def test_silent_connections_make_room_for_new_ones_and_one_in_use_stays(gate, port):
    with ExitStack() as stack:
        in_use, idle = stack.enter_context(closing(HTTPConnection(*gate.address(port), timeout=30))), []
        for _ in range(CONNECTIONS // 100 + 2):
            assert is_answered(in_use)
            idle += [stack.enter_context(socket.create_connection(gate.address(port), 30)) for _ in range(100)]
        assert idle[0].recv(1) == b""
        assert is_answered(in_use)
        idle[-1].sendall(b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        assert idle[-1].recv(9) == b"HTTP/1.1 "
        assert gate.client(gate.session()).get("https://api.test/").ok
    assert "Traceback" not in gate.output


@pytest.mark.parametrize(("port", "path"), [("admin", "/v1/sessions"), ("mcp", "/mcp/tools")])
@pytest.mark.slow
def test_requests_whose_body_never_comes_do_not_lock_others_out(gate, port, path):
    token = gate.session()["agent_token"] if port == "mcp" else gate.state.admin_token.read_text().strip()
    head = (
        f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
        "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{"
    )
    with ExitStack() as stack:
        for _ in range(CONNECTIONS + 10):
            stack.enter_context(socket.create_connection(gate.address(port), 30)).sendall(head.encode())
        assert is_answered(stack.enter_context(closing(HTTPConnection(*gate.address(port), timeout=30))))
    assert "Traceback" not in gate.output


@pytest.mark.slow
def test_one_sessions_open_calls_do_not_lock_others_out(gate):
    session, body = gate.session(), '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "a"}}'
    request = (
        f"POST /mcp/stuck HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {session['agent_token']}\r\n"
        "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n"
        f"MCP-Protocol-Version: 2025-11-25\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    )
    with ExitStack() as stack:
        for _ in range(CONNECTIONS):
            stack.enter_context(socket.create_connection(gate.address("mcp"), 30)).sendall(request.encode())
        wait_for(lambda: reasons(gate, "stuck"))
        assert post(gate, gate.session(), "stuck", "ping").status_code == 200
        assert set(reasons(gate, "stuck")) == {"rate_limited"}
    wait_for(lambda: post(gate, session, "stuck", "ping").status_code == 200)
