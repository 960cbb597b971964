import resource
import socket
from contextlib import ExitStack

import pytest

from sluicegate.asgi import CONNECTIONS
from tests.support.instance import Instance

RULES = """
version: 1
sessions: {gate: never}
servers: {worker: {addresses: [127.0.0.1], may_reach: [api]}}
destinations: {api: {hosts: [api.test], routes: [{methods: [GET]}]}}
"""


@pytest.mark.parametrize("port", ["admin", "mcp"])
def test_idle_connections_make_room_for_new_ones(tmp_path, shared_upstream, port):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4 * CONNECTIONS), hard))
    flags = ["--mcp", "127.0.0.1:0"]
    with Instance(tmp_path, RULES, upstream=shared_upstream, flags=flags) as gate, ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(gate.address(port), 30)) for _ in range(CONNECTIONS + 50)]
        assert idle[0].recv(1) == b""
        idle[-1].sendall(b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        assert idle[-1].recv(9) == b"HTTP/1.1 "
        assert gate.client(gate.session()).get("https://api.test/").ok
        assert "Traceback" not in gate.output
