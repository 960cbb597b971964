"""SIGTERM with a tool call open. The proxy's and the relay's own draining is tested with their limits."""

import socket

from tests.support.agents import message_in, post
from tests.support.faults import new_gate, readiness
from tests.support.instance import wait_for


def test_a_call_that_is_open_at_sigterm_finishes_and_still_has_the_proxy(tmp_path, upstream):
    def takes_calls():
        with socket.socket() as probe:
            return probe.connect_ex(gate.address("mcp")) == 0

    def stop_and_redirect(received):
        if received.target == "/second":
            return 200, {}, b"the whole ticket"
        gate.process.terminate()
        wait_for(lambda: not takes_calls())
        seen.append(readiness(gate))
        return 302, {"Location": "/second"}, b""

    seen, upstream.reply = [], stop_and_redirect
    params = {"name": "write", "arguments": {"do": "get", "value": "https://tracker.corp.example/first"}}
    with new_gate(tmp_path, upstream=upstream, flags=["--mcp=127.0.0.1:0", "--drain=100"]) as gate:
        answer = message_in(post(gate, gate.session(), "puppet", "tools/call", params))
        assert gate.process.wait(60) == 0
    assert answer["result"]["content"][0]["text"] == '"the whole ticket"'
    assert seen == [503] and "Traceback" not in gate.output
