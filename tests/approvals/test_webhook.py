"""Announcements, to a stand-in for a chat service's incoming webhook."""

import threading

import pytest
import requests

from tests.approvals.desk import ENV, asked, request, send, with_approvals
from tests.support.instance import wait_for
from tests.support.upstream import Upstream

SECRET = "{webhook: {secret: hook, console: 'https://gate.corp.example/'}}"


def failures(gate):
    with requests.Session() as client:
        client.trust_env = False
        lines = client.get(f"http://{gate.listeners['admin']}/metrics").text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith("sluicegate_webhook_failures_total"))


def test_each_new_approval_is_announced_once_with_no_text_from_traffic(gate, upstream, session, rules):
    upstream.reply = lambda received: (200, {}, b"ok")
    rules(with_approvals(SECRET))
    mail = asked(send(gate, session, Subject="LEAK", TextBody="LEAK", To="leak@corp.example"))
    wait_for(lambda: upstream.received)
    asked(send(gate, session, Subject="LEAK", TextBody="LEAK", To="leak@corp.example"))
    fetch = asked(request(gate, session, "GET", "https://leak.example/LEAK?LEAK"))
    wait_for(lambda: fetch.encode() in upstream.received[-1].body)

    first, second = upstream.received
    assert f"https://{first.host}{first.target}" == ENV["HOOK_URL"]
    assert first.headers["Content-Type"] == "application/json"
    assert first.json["text"] == (
        "Sluicegate: a request to postmark by helpdesk waits for a person, for up to 1 h. "
        f"Review it: https://gate.corp.example/console/approvals/{mail}"
    )
    assert (first.json["approval"]["id"], first.json["approval"]["sessions"]) == (mail, [session["id"]])
    assert b"leak" not in (first.body + second.body).lower()


@pytest.mark.slow
def test_a_webhook_that_hangs_or_fails_holds_nothing_up(gate, upstream, session, rules):
    answered = threading.Event()
    upstream.reply = lambda received: (answered.wait(60), (500, {}, b"no"))[1]
    rules(with_approvals(SECRET))
    approval = asked(send(gate, session))
    answered.set()
    wait_for(lambda: f"wasn't told of the approval {approval}: it answered with status 500" in gate.output)
    assert (len(upstream.received), failures(gate)) == (3, 1)
    assert "hook-secret" not in gate.output


def test_a_plain_url_on_loopback(gate, session, rules, tmp_path):
    with Upstream(tmp_path, tls=False) as chat:
        rules(with_approvals(f"{{webhook: {{url: 'http://127.0.0.1:{chat.port}/in'}}}}"))
        approval = asked(send(gate, session))
        assert wait_for(lambda: chat.received)[0].json["text"].endswith(f"`sluicegate approvals {approval}`")


@pytest.mark.parametrize(
    ("webhook", "problem"),
    [
        ("{}", "give either url"),
        ("{secret: hok}", "did you mean hook"),
        ("{url: 'http://chat.example/in'}", "has to start with https://"),
    ],
)
@pytest.mark.slow
def test_a_bad_webhook_is_refused_with_its_cause(rules, webhook, problem):
    assert problem in rules(with_approvals(f"{{webhook: {webhook}}}"))["error"]
