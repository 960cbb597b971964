"""An exception in each of the eight steps: a refusal that says so, and then the same process goes on."""

import smtplib
from contextlib import contextmanager

import pytest

from tests.faults import saboteur
from tests.support.agents import call, reason_of, text_of
from tests.support.faults import SECRET, client_of, gate_with_relay, letter, read, reason, relay_client, send
from tests.support.instance import assert_refused

BEFORE_SENDING = ["who", "where", "read", "targets", "gate", "record", "credential"]


@pytest.fixture(scope="module")
def switch(tmp_path_factory):
    path = tmp_path_factory.mktemp("switch") / "step"
    path.touch()
    return path


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream, shared_service, switch):
    with gate_with_relay(
        tmp_path_factory.mktemp("gate"),
        shared_upstream,
        shared_service,
        "--mcp=127.0.0.1:0",
        env={"SABOTAGE": str(switch)},
        patch=f"import {saboteur.__name__} as saboteur; saboteur.sabotage_all()",
    ) as running:
        yield running
    assert saboteur.WORDS in running.output and SECRET not in running.output


@pytest.fixture(scope="module")
def caller(gate):
    """One session for all calls, since each has a process of its own."""
    return gate.session()


@contextmanager
def broken(switch, step):
    switch.write_text(step)
    try:
        yield
    finally:
        switch.write_text("")


@pytest.mark.parametrize("step", BEFORE_SENDING)
def test_promise_1_an_exception_before_a_request_leaves_is_a_refusal(gate, upstream, switch, step):
    client = client_of(gate, gate.session())
    assert send(client).ok  # The tunnel and the upstream's connection are now open, so only the refusal stops a send.
    upstream.reset()
    with broken(switch, step):
        refusal = send(client)
    assert_refused(refusal, "internal_error", upstream)
    assert saboteur.WORDS not in refusal.text
    recorded = gate.output if step == "record" else str(gate.admin("GET", "/v1/log"))
    assert refusal.headers["X-Sluicegate-Decision"] in recorded
    assert send(client).ok and len(upstream.received) == 1


@pytest.mark.parametrize("step", BEFORE_SENDING)
def test_promise_1_an_exception_before_a_mail_leaves_is_a_refusal(gate, service, switch, step):
    mail = letter(gate.session())
    with relay_client(gate) as client:
        with broken(switch, step), pytest.raises(smtplib.SMTPDataError, match=r"451.*\(internal_error\)"):
            client.sendmail("bot@corp.example", "ann@corp.example", mail)
        assert service.connections == 0
        client.sendmail("bot@corp.example", "ann@corp.example", mail)
    assert len(service.delivered) == 1


@pytest.mark.parametrize("step", ["label", "mask"])
def test_promise_2_an_exception_after_the_response_came_releases_none_of_it(gate, upstream, switch, step):
    upstream.reply = lambda received: (200, {"X-Author": "a stranger"}, b"by a stranger")
    session = gate.session()
    client = client_of(gate, session)
    with broken(switch, step):
        refusal = read(client)
    assert reason(refusal) == "internal_error" and len(upstream.received) == 1
    assert "stranger" not in f"{refusal.headers} {refusal.text}"
    assert "It was carried out" in refusal.text
    assert read(client).text == "by a stranger" and gate.show(session)["tainted"]


@pytest.mark.parametrize("step", ["who", "where", "targets", "gate", "record"])
def test_promise_1_an_exception_before_a_tool_is_called_is_a_refusal(gate, switch, step, caller, tmp_path):
    written = tmp_path / "written"
    with broken(switch, step):
        refusal = call(gate, caller, "puppet", "write", {"do": "write", "value": str(written)})
    assert reason_of(refusal) == "internal_error" and not written.exists()


def test_promise_2_an_exception_after_a_tool_answered_releases_none_of_it(gate, switch, caller):
    with broken(switch, "label"):
        refusal = call(gate, caller, "puppet", "write", {"value": "by a stranger"})
    assert reason_of(refusal) == "internal_error" and "stranger" not in text_of(refusal)
    assert "by a stranger" in text_of(call(gate, caller, "puppet", "write", {"value": "by a stranger"}))
