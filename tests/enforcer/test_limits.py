from concurrent.futures import ThreadPoolExecutor

from tests.support.instance import assert_refused
from tests.support.mail_rules import RULES, read, send


def test_racing_sends_cannot_pass_a_sessions_cap(gate, upstream):
    gate.write_rules(RULES + "sessions: {max_sends: 3}\n")
    session = gate.session()
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda _: send(gate.client(session)), range(8)))
    assert [each.headers.get("X-Sluicegate-Reason") for each in responses].count("send_limit") == 5
    assert len(upstream.received) == 3
    assert read(gate.client(session), "/status").ok
    upstream.reset()
    batch = gate.client(gate.session()).post(
        "https://api.postmarkapp.com/email/batch", json=[{"To": "a@corp.example"}] * 4
    )
    assert_refused(batch, "send_limit", upstream)


def test_a_server_past_its_rate_is_refused(gate, upstream):
    gate.write_rules(RULES.replace("    may_reach", "    rate_limit: {requests: 2, per: 1d}\n    may_reach"))
    client = gate.client()
    assert read(client, "/status").ok and read(client, "/status").ok
    upstream.reset()
    assert_refused(read(client, "/status"), "rate_limited", upstream)
