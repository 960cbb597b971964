"""Small requests that cost much to read, many at once and under a memory cap, while another server goes on."""

import gzip
import json
import threading
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.faults import LOGIN, new_gate
from tests.support.instance import wait_for
from tests.support.proxy import MB, Raw, capped, decisions, forget_peak, memory, request

pytestmark = pytest.mark.slow

HOST = "api.postmarkapp.com"
CAP = 700


def mail(text, **more):
    return json.dumps({"From": "bot@corp.example", "To": "ann@corp.example", "TextBody": text, **more}).encode()


def post(session, body, *headers):
    named = {**LOGIN, "X-Sluicegate-Session": session["token"], "Content-Type": "application/json"}
    lines = [f"{name}: {value}" for name, value in named.items()]
    return request("/email", *lines, *headers, method="POST", host=HOST, body=body)


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with new_gate(tmp_path_factory.mktemp("gate"), upstream=shared_upstream) as running:
        capped(running, CAP)
        yield running
    assert "Traceback" not in running.output


@contextmanager
def at_once(gate, number, content):
    """Connections that have each sent `content`, compressed."""
    data = post(gate.session(), gzip.compress(content), "Content-Encoding: gzip")
    with ExitStack() as stack:
        connections = [stack.enter_context(Raw(gate)).tunnel(HOST) for _ in range(number)]
        for raw in connections:
            raw.send(data)
        yield connections


def neighbour_is_served(gate):
    """With a mail so large that it needs a thread too."""
    with Raw(gate, source="127.0.0.2") as raw:
        return raw.tunnel(HOST).ask(post(gate.session(), mail("x" * 200_000))).status == 200


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda: bytes(65 * MB), "too_large"),
        (lambda: b"[" * 900_000, "too_deep"),
        (lambda: b'{"a":' * 65 + b"1" + b"}" * 65, "too_deep"),
        (lambda: b"[" + b"[]," * 5 * MB + b"[]]", "too_large"),
    ],
    ids=["bomb", "endless nesting", "one level too many", "values"],
)
def test_they_are_refused_while_another_server_goes_on(gate, upstream, content, reason):
    before = forget_peak(gate)
    with at_once(gate, 12, content()) as connections:
        assert neighbour_is_served(gate)
        # They take turns, so on a busy machine the last may run out of time first.
        assert {raw.response().refused for raw in connections} - {"too_slow"} == {reason}
    assert len(upstream.received) == 1
    assert memory(gate) - before < 200


def test_a_response_that_is_a_bomb_is_searched_in_little_memory(gate, upstream):
    upstream.reply = lambda received: (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(200 * MB), 1))
    before = forget_peak(gate)
    response = gate.client(gate.session()).get("https://tracker.corp.example/tickets/7", stream=True)
    assert sum(map(len, response.iter_content(MB))) == 200 * MB
    assert memory(gate) - before < 20


def test_what_an_edit_has_inflated_counts_towards_the_servers_memory(gate, upstream):
    """With its Bcc removed, a mail leaves uncompressed, and is held until the upstream answers."""
    may_answer, usual = threading.Event(), upstream.reply
    upstream.reply = lambda received: (len(received.body) < MB or may_answer.wait(120)) and usual(received)
    with at_once(gate, 5, mail("x" * 30 * MB, Bcc="spy@outside.example")) as connections:
        try:
            wait_for(lambda: len(upstream.received) + decisions(gate).count("The memory for bodies") >= 5)
            assert neighbour_is_served(gate)
        finally:
            may_answer.set()
        assert sorted(raw.response().refused or "sent" for raw in connections) == ["rate_limited"] * 2 + ["sent"] * 3
