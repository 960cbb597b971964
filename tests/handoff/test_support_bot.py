"""The support bot's rules on a real instance, through the public client."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sluicegate.client import Client, IntentRefused, SluicegateError
from tests.support.instance import Instance, assert_refused

ROOT = Path(__file__).parents[2]
SCOPE = {"action": ["order_status", "refund"], "order": "ORD-1001"}
REFUND = {"action": "refund", "order": "ORD-1001", "amount": 20, "reason": "late"}
SHOP = "https://shop.corp.example/orders"
ANN = "ann@customer.example"


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    rules = (ROOT / "rules" / "support-bot.yaml").read_text()
    with Instance(
        tmp_path_factory.mktemp("gate"), rules, upstream=shared_upstream, env={"POSTMARK_TOKEN": "real-token"}
    ) as running:
        yield running


@pytest.fixture
def client(gate):
    return Client.from_state(gate.state.path)


def web(gate, session):
    return gate.client({"token": session.token})


def mail(gate, session, to):
    return web(gate, session).post("https://api.postmarkapp.com/email", json={"To": to})


def test_the_parser_reads_its_ticket_and_can_do_nothing_else(gate, client, upstream):
    parser = client.begin_handoff("support", scope=SCOPE, values={"ticket": "7"}, verified_sender=ANN).parser
    assert gate.show({"id": parser.id})["tainted"]
    assert parser.values == {"ticket": ["7"]}
    assert_refused(mail(gate, parser, ANN), "outside_profile", upstream)
    assert web(gate, parser).get(f"{SHOP}/ORD-1001").status_code == 403
    assert upstream.received == []
    assert web(gate, parser).get("https://helpdesk.corp.example/tickets/7").ok


def test_the_clean_session_is_held_to_the_intent(gate, client, upstream):
    handoff = client.begin_handoff("support", scope=SCOPE | {"order": ["ORD-1001", "ORD-1002"]}, verified_sender=ANN)
    session = client.submit_intent(handoff, REFUND).session
    assert not gate.show({"id": session.id})["tainted"]
    assert gate.show({"id": handoff.parser.id})["state"] == "ended"
    assert web(gate, session).get(f"{SHOP}/ORD-1002").status_code == 403
    too_much = web(gate, session).post(f"{SHOP}/ORD-1001/refunds", json={"amount": 21})
    assert_refused(too_much, "argument_not_allowed", upstream)
    assert_refused(mail(gate, session, "eve@customer.example"), "recipient_not_allowed", upstream)
    assert web(gate, session).post(f"{SHOP}/ORD-1001/refunds", json={"amount": 20}).ok
    assert mail(gate, session, ANN).ok


def test_an_unverified_sender_gets_only_templates(gate, client, upstream):
    handoff = client.begin_handoff("support", scope=SCOPE)
    with pytest.raises(SluicegateError, match="names order, which has no value"):
        client.reply(handoff, "status", {"status": "packed"})
    session = client.submit_intent(handoff, {"action": "order_status", "order": "ORD-1001"}).session
    assert_refused(mail(gate, session, ANN), "recipient_not_allowed", upstream)
    assert client.reply(handoff, "status", {"status": "packed"}).startswith("Order ORD-1001 is packed.")
    for public in ({"status": "at 12 Elm Street"}, {"status": "packed", "order": "12 Elm Street"}):
        with pytest.raises(SluicegateError):
            client.reply(handoff, "status", public)


def test_each_intent_is_logged_and_a_refused_one_may_be_corrected(gate, client):
    handoff = client.begin_handoff("support", scope=SCOPE)
    sessions = len(gate.admin("GET", "/v1/sessions"))
    with pytest.raises(
        IntentRefused, match=r"intent_not_allowed.*outside the caller's scope.*rules\.yaml:\d+"
    ) as caught:
        client.submit_intent(handoff, REFUND | {"order": "ORD-2002"})
    assert len(gate.admin("GET", "/v1/sessions")) == sessions
    accepted = client.submit_intent(handoff, REFUND)
    log = gate.cli("log", "--session", handoff.parser.id, "--json").stdout
    assert caught.value.decision in log and accepted.decision in log
    assert "ORD-1001" in gate.cli("explain", accepted.decision).stdout


def test_racing_intents_start_one_session_and_a_restart_gives_no_second(gate, client):
    handoff, later = (client.begin_handoff("support", scope=SCOPE) for _ in range(2))
    with ThreadPoolExecutor(8) as pool:
        errors = [each.exception() for each in [pool.submit(client.submit_intent, handoff, REFUND) for _ in range(8)]]
    assert sorted(type(error).__name__ for error in errors) == ["IntentRefused"] * 7 + ["NoneType"]
    gate.kill()
    gate.start()
    client = Client.from_state(gate.state.path)
    with pytest.raises(IntentRefused, match="has had its intent"):
        client.submit_intent(handoff, REFUND)
    assert client.submit_intent(later, REFUND).intent == REFUND


def test_an_ended_parser_hands_in_nothing(client):
    handoff = client.begin_handoff("support", scope=SCOPE)
    client.end_session(handoff.parser)
    with pytest.raises(IntentRefused, match="is over"):
        client.submit_intent(handoff, REFUND)


def test_a_parsers_tokens_open_no_handoff_route(gate, client):
    handoff = client.begin_handoff("support", scope=SCOPE)
    for token in (handoff.parser.token, handoff.parser.agent_token):
        with pytest.raises(SluicegateError, match="admin token"):
            Client(f"http://{gate.listeners['admin']}", token).submit_intent(handoff, REFUND)


@pytest.mark.parametrize(
    ("name", "options", "text"),
    [
        ("suport", {"scope": SCOPE}, "did you mean support"),
        ("support", {"scope": {"order": "ORD-1001"}}, "has no action"),
        ("support", {"scope": SCOPE | {"reasons": "late"}}, "did you mean reason"),
        ("support", {"scope": SCOPE | {"action": "refnd"}}, "did you mean refund"),
        ("support", {"scope": SCOPE, "values": {"sender": ANN}}, "sets the value sender itself"),
    ],
)
def test_a_hosts_mistake_is_named(client, name, options, text):
    with pytest.raises(SluicegateError, match=text):
        client.begin_handoff(name, **options)


def test_a_tainted_bot_answers_its_own_customer_with_no_approval(gate, client, upstream):
    session = client.new_session(tainted=True, values={"sender": ANN})
    assert_refused(mail(gate, session, "eve@customer.example"), "recipient_not_allowed", upstream)
    assert mail(gate, session, ANN).ok


def test_the_client_says_when_nothing_runs(tmp_path):
    with pytest.raises(SluicegateError, match="sluicegate serve"):
        Client.from_state(tmp_path)


@pytest.mark.slow
def test_the_example_runs():
    done = subprocess.run([sys.executable, ROOT / "examples" / "support_bot.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *tickets, writes = done.stdout.split("\n\n")
    assert ["intent_not_allowed" in ticket for ticket in tickets] == [False, True, True, False]
    assert "reply: Order ORD-1001 is delivered." in tickets[3] and "Elm Street" not in tickets[3]
    refund, sent = writes.splitlines()[1:]
    assert refund.endswith('/orders/ORD-1001/refunds {"amount": 20}') and ANN in sent
