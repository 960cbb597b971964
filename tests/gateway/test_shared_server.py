"""One unmodified process serves every session. The test plays it, holding calls open while it uses the proxy."""

import json
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest

from tests.support import scripted_server
from tests.support.agents import call, gateway, post, reason_of, text_of
from tests.support.instance import assert_refused, wait_for
from tests.support.upstream import Upstream

RULES = """
    version: 1
    approvals: {hold: HOLD}
    servers:
      shared:
        addresses: [127.0.0.1]
        may_reach: [postmark, docs]
        mcp:
          url: http://127.0.0.1:PORT/mcp
          calls: CALLS
          tools:
            trusted: {effect: read_only, output: trusted, private: false}
            echo: {effect: read_only, output: trusted, private: false, deadline: 3}
            send: {output: trusted, private: false, targets: [$.to]}
            write: {output: trusted, private: false, targets: [$.to], when_gated: ask}
    destinations:
      postmark: {preset: postmark, recipients: {allow: ["*"]}}
      docs: {hosts: [docs.test], routes: [{methods: [GET], effect: read_only, output: untrusted}]}
"""


class Server:
    def __init__(self, gate, listener):
        self.gate, self.listener = gate, listener
        self.arrivals, self.agents = queue.Queue(), ThreadPoolExecutor()
        listener.reply = self._reply

    def _reply(self, received):
        if b'"tools/call"' in received.body:
            self.arrivals.put(finish := threading.Event())
            finish.wait(60)
        return scripted_server.over_http(received)

    def start(self, session, tool, **arguments):
        return self.agents.submit(call, self.gate, session, "shared", tool, arguments)

    @contextmanager
    def working_on(self, pending):
        finish = self.arrivals.get(timeout=60)
        try:
            yield
        finally:
            finish.set()
        assert not pending.result().is_error, text_of(pending.result())

    def mail(self, to):
        return self.gate.client().post("https://api.postmarkapp.com/email", json={"To": to})

    def read(self):
        return self.gate.client().get("https://docs.test/page")


def rules(port, calls="turns", hold=0):
    return RULES.replace("PORT", str(port)).replace("CALLS", calls).replace("HOLD", str(hold))


@pytest.fixture(scope="module")
def server(tmp_path_factory, shared_upstream):
    with (
        Upstream(tmp_path_factory.mktemp("server"), tls=False) as listener,
        gateway(tmp_path_factory.mktemp("gate"), rules(listener.port), upstream=shared_upstream) as gate,
    ):
        yield Server(gate, listener)


@contextmanager
def reloaded(server, **changes):
    server.gate.write_rules(rules(server.listener.port, **changes))
    try:
        yield
    finally:
        server.gate.write_rules(rules(server.listener.port))


def test_promise_3_outside_a_call_it_has_no_session_even_with_a_token(server, upstream):
    session = server.gate.session()
    with server.working_on(server.start(session, "trusted")):
        assert server.listener.received[-1].headers["X-Sluicegate-Session"] == session["token"]
    assert_refused(server.read(), "no_open_call", upstream)
    assert_refused(server.gate.client(session).get("https://docs.test/page"), "no_open_call", upstream)


def test_a_reading_tool_cannot_send(server, upstream):
    with server.working_on(server.start(server.gate.session(), "trusted")):
        assert_refused(server.mail("ann@corp.example"), "effect_exceeds_call", upstream)


def test_sessions_take_turns_so_only_the_reader_is_tainted(server, upstream):
    reader, sender = server.gate.session(), server.gate.session()
    with server.working_on(server.start(reader, "trusted")):
        sending = server.start(sender, "send", to="ann@corp.example")
        wait_for(
            lambda: any(each.headers["X-Sluicegate-Session"] == sender["token"] for each in server.listener.received)
        )
        assert server.read().ok and server.arrivals.empty()
    with server.working_on(sending):
        upstream.reset()
        assert_refused(server.mail("eve@evil.example"), "target_not_in_call", upstream)
        assert server.mail("Ann <ann@CORP.example>").ok
    assert [server.gate.show(each)["tainted"] for each in (reader, sender)] == [True, False]


def test_a_call_is_not_gated_by_what_it_read_itself_but_the_next_is(server, upstream):
    session = server.gate.session()
    with server.working_on(server.start(session, "send", to="ann@corp.example")):
        assert server.read().ok and server.mail("ann@corp.example").ok
    assert reason_of(server.start(session, "send", to="ann@corp.example").result()) == "session_tainted"


def test_promise_3_concurrent_calls_are_judged_and_labelled_together(server, upstream):
    reader, sender = server.gate.session(), server.gate.session()
    with (
        reloaded(server, calls="concurrent"),
        server.working_on(server.start(reader, "trusted")),
        server.working_on(server.start(sender, "send", to="ann@corp.example")),
    ):
        assert server.read().ok
        upstream.reset()
        assert_refused(server.mail("ann@corp.example"), "session_tainted", upstream)
    assert [server.gate.show(each)["tainted"] for each in (reader, sender)] == [True, True]


@pytest.mark.slow
def test_a_hung_call_gives_up_its_turn_at_its_deadline(server):
    hung = server.start(server.gate.session(), "echo")
    finish = server.arrivals.get(timeout=60)
    with server.working_on(server.start(server.gate.session(), "trusted")):
        assert (hung.result().is_error, reason_of(hung.result())) == (True, "too_slow")
    finish.set()


def approve(gate, session):
    def pending():
        return [each for each in gate.admin("GET", "/v1/approvals") if session["id"] in each["sessions"]]

    gate.admin("POST", f"/v1/approvals/{wait_for(pending)[0]['id']}/approve", json={"by": "ann"})


def test_a_held_call_blocks_nobody_and_once_approved_is_not_stopped_on_the_wire(server, upstream):
    session = server.gate.session(tainted=True)
    with reloaded(server, hold=50):
        held = server.start(session, "write", to="cfo@partner.example")
        wait_for(lambda: server.gate.admin("GET", "/v1/approvals"))
        with server.working_on(server.start(server.gate.session(), "trusted")):
            assert not held.done()
        approve(server.gate, session)
        with server.working_on(held):
            assert_refused(server.mail("eve@evil.example"), "target_not_in_call", upstream)
            assert server.mail("cfo@partner.example").ok


@pytest.mark.slow
def test_a_held_call_is_dropped_when_an_agent_of_the_older_era_hangs_up(server):
    gate, params = server.gate, {"name": "write", "arguments": {"to": "gone@partner.example"}}
    session = gate.session(tainted=True)
    with reloaded(server, hold=50):
        with pytest.raises(httpx2.ReadTimeout):
            post(gate, session, "shared", "tools/call", params, timeout=3)
        approve(gate, session)
        with pytest.raises(queue.Empty):
            server.arrivals.get(timeout=1)
    assert not any(json.dumps(params["arguments"]["to"]).encode() in each.body for each in server.listener.received)
