"""What is said of an approved action's retry, and of an approval whose session is over."""

import pytest

from tests.approvals.desk import RULES, asked, decide, send, shown
from tests.support.instance import assert_refused, wait_for


def hang_up(handler):
    handler.close_connection = True


@pytest.mark.parametrize(
    ("reply", "delivery", "detail"),
    [
        ((200, {}, {"ok": False}), "answered", "answered 200. Its body, which may report an error"),
        ((422, {}, {}), "failed", "reached the service, which answered 422"),
        ((302, {"Location": "/"}, {}), "unknown", "answered 302"),
        ((504, {}, {}), "unknown", "answered 504, and may have acted"),
        ((200, {"Content-Type": "application/grpc"}, b""), "unknown", "gRPC"),
        (hang_up, "unknown", "may have been carried out"),
    ],
)
def test_the_answer_to_a_retry_is_on_record(gate, upstream, session, reply, delivery, detail):
    approval = asked(send(gate, session))
    assert shown(gate, approval)["delivery"] is None
    assert decide(gate, approval)["delivery"] == "not_retried"
    upstream.reply = lambda received: reply if received.target == "/email" else (200, {}, {})
    send(gate, session)
    assert (shown(gate, approval)["delivery"], upstream.received[0].target) == (delivery, "/email")
    assert detail in shown(gate, approval)["delivery_detail"]


def test_a_retry_that_never_left_has_failed_until_the_next_one_is_answered(gate, upstream, session, rules):
    approval = asked(send(gate, session))
    decide(gate, approval)
    rules(RULES.replace("value: {env: MAIL_TOKEN}", 'value: {command: ["false"]}'))
    assert_refused(send(gate, session), "secret_unavailable", upstream)
    assert (shown(gate, approval)["state"], shown(gate, approval)["delivery"]) == ("approved", "failed")
    rules(RULES + "# The secret can be read again.")
    meanwhile = []
    upstream.reply = lambda _: (meanwhile.append(shown(gate, approval)["delivery"]), (200, {}, {}))[1]
    assert send(gate, session).ok
    assert [*meanwhile, shown(gate, approval)["delivery"]] == ["unknown", "answered"]


@pytest.mark.parametrize("end", ["ended", "expired"])
@pytest.mark.slow
def test_nobody_can_approve_for_a_session_that_is_over(gate, rules, end):
    rules(RULES.replace("when_gated: ask}", f"when_gated: ask, expires: {'2s' if end == 'expired' else '1h'}}}"))
    session = gate.session(tainted=True)
    approval = asked(send(gate, session))
    if end == "ended":
        gate.admin("POST", f"/v1/sessions/{session['id']}/end")
    wait_for(lambda: gate.show(session)["state"] == end)
    assert approval not in [each["id"] for each in gate.admin("GET", "/v1/approvals")]
    for verb in ("approve", "grant"):
        with pytest.raises(AssertionError, match=f"its session has {end}"):
            decide(gate, approval, verb)
    if end == "ended":
        refused = gate.cli("approve", approval)
        assert refused.returncode == 1 and "its session has ended" in refused.stderr
    assert (shown(gate, approval)["state"], shown(gate, approval)["decided_by"]) == ("expired", None)
