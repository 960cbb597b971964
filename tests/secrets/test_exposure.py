"""A real secret in what a server or an agent sends: through a real `sluicegate serve`."""

import base64
import gzip
import json
import smtplib
from email.message import EmailMessage
from urllib.parse import quote

import brotli
import pytest

from tests.support.agents import call, reason_of
from tests.support.faults import LOGIN, POSTMARK, RULES, gate_with_relay, letter, relay_client
from tests.support.instance import assert_refused
from tests.support.smtp_service import MailService

KEY = "Zq8/Lm4Rt6Hx2+Wv9Kd3Np7Bc5Yf1Gs0="
PASSWORD = "Jw5nXc8rTb2kVm6q"
ORDINARY = "Summer2024!"
TRACKER = "https://tracker.corp.example/notes"
FILLER = b"some honest words " * 20_000
MORE = """\
  weak: {placeholder: weak, value: {env: WEAK_KEY}}
host_tools:
  WebFetch: {effect: read_only, output: trusted}
"""


@pytest.fixture(scope="module")
def service(shared_upstream):
    with MailService(shared_upstream.authority, shared_upstream.authority) as running:
        yield running


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream, service):
    rules = RULES.replace("tracker]}", "tracker, imap]}", 1) + MORE
    rules = rules.replace("destinations:\n", "destinations:\n  imap: {tcp: {host: imap.corp.example, port: 993}}\n")
    env = {"MAIL_KEY": KEY, "SMTP_KEY": PASSWORD, "WEAK_KEY": ORDINARY}
    folder = tmp_path_factory.mktemp("gate")
    with gate_with_relay(folder, shared_upstream, service, "--mcp", "127.0.0.1:0", rules=rules, env=env) as gate:
        yield gate


@pytest.fixture(autouse=True)
def nothing_is_stored(gate):
    yield
    kept = b"".join(path.read_bytes() for path in gate.state.path.iterdir() if path.is_file()) + gate.output.encode()
    assert not any(piece.lower().encode() in kept.lower() for piece in (KEY[4:13], KEY[14:24], PASSWORD[:10]))


def mail_with(text, encoding, session=None):
    mail = EmailMessage()
    mail["From"], mail["To"] = "bot@corp.example", "ann@corp.example"
    if session:
        mail["X-Sluicegate-Session"] = session["token"]
    mail.set_content("x" * 60 + text, cte=encoding)
    return mail


WHOLE_MAIL = base64.urlsafe_b64encode(bytes(mail_with(KEY, "base64"))).decode()
REQUESTS = {
    "path": {"url": f"{TRACKER}/{quote(quote(KEY, safe=''))}"},
    "query": {"params": {"q": KEY}},
    "header": {"headers": {"X-Note": KEY}},
    "basic": {"auth": ("bot", KEY)},
    "form": {"data": {"text": KEY}},
    "json in json": {"json": {"text": json.dumps(KEY).replace("/", "\\/")}},
    "multipart": {"files": {"file": base64.encodebytes(b"x" * 41 + KEY.encode())}},
    "gzip": {"data": gzip.compress(FILLER + KEY.encode()), "headers": {"Content-Encoding": "gzip"}},
    "twice": {"data": brotli.compress(gzip.compress(KEY.encode())), "headers": {"Content-Encoding": "gzip, br"}},
    "a mail in base64": {"json": {"raw": WHOLE_MAIL}},
    "recipient": {"url": POSTMARK, "headers": LOGIN, "json": {"To": f"{PASSWORD}@elsewhere.example"}},
}


@pytest.mark.parametrize("tainted", [False, True])
@pytest.mark.parametrize("where", REQUESTS)
def test_promise_5_a_request_with_a_real_secret_is_refused_and_nobody_is_asked(gate, upstream, where, tainted):
    with gate.client(gate.session(tainted=tainted, private=tainted)) as client:
        response = client.post(**{"url": TRACKER, **REQUESTS[where]})
    assert_refused(response, "secret_exposed", upstream)
    assert "rotate" in response.text and gate.admin("GET", "/v1/status")["pending_approvals"] == 0


@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_promise_5_an_upload_is_broken_off_at_a_secret(gate, upstream, coding):
    def upload(text):
        body = gzip.compress(FILLER + text) if coding == "gzip" else FILLER + text
        with gate.client(gate.session()) as client:
            pieces = iter([body[:-25], body[-25:-12], body[-12:]])
            return client.post(TRACKER, data=pieces, headers={"Content-Encoding": coding}), body

    assert_refused(upload(KEY.encode())[0], "secret_exposed", upstream)
    response, body = upload(KEY[:-9].encode())
    assert response.ok and upstream.received[0].body == body


def test_a_host_name_with_a_secret_isnt_logged(gate, upstream):
    with gate.client(gate.session()) as client:
        assert_refused(client.get(f"http://{PASSWORD}.elsewhere.example/"), "secret_exposed", upstream)
        with pytest.raises(OSError, match="403"):
            client.get(f"https://{PASSWORD}.elsewhere.example/")


def test_an_ordinary_password_refuses_nothing(gate, upstream):
    with gate.client(gate.session()) as client:
        assert client.post(TRACKER, data=f"Have a good {ORDINARY}").ok
    assert upstream.received[0].body == f"Have a good {ORDINARY}".encode()


@pytest.mark.parametrize("encoding", ["8bit", "base64", "quoted-printable"])
def test_promise_5_a_mail_with_a_real_secret_is_refused(gate, service, encoding):
    service.reset()
    with relay_client(gate) as client, pytest.raises(smtplib.SMTPDataError, match="secret_exposed"):
        client.send_message(mail_with(KEY, encoding, gate.session()))
    assert service.delivered == []


def test_only_a_server_with_a_tcp_destination_may_log_in_with_the_real_password(gate, service):
    def send(source, password):
        with smtplib.SMTP(*gate.address("smtp"), "client", timeout=120, source_address=(source, 0)) as client:
            client.login("bot", password)
            client.sendmail("bot@corp.example", ["ann@corp.example"], letter(gate.session()))

    service.reset()
    for source, password in (("127.0.0.2", PASSWORD), ("127.0.0.1", "a-strangers-password")):
        with pytest.raises(smtplib.SMTPDataError, match="foreign_credential"):
            send(source, password)
    send("127.0.0.1", PASSWORD)
    assert [mail.login for mail in service.delivered] == [("bot", PASSWORD)]


def test_promise_5_a_tool_isnt_called_with_a_real_secret(gate):
    assert reason_of(call(gate, gate.session(), "puppet", "write", {"value": [f"KEY={KEY}"]})) == "secret_exposed"


def test_promise_5_a_host_tool_isnt_called_with_a_real_secret(gate):
    event = {"hook_event_name": "PreToolUse", "session_id": "one", "tool_name": "WebFetch", "tool_use_id": "use"}
    event["tool_input"] = {"url": f"https://elsewhere.example/?{quote(KEY)}"}
    [token] = gate.state.path.rglob("hook.token")
    with gate.client() as client:
        client.proxies = {}
        headers = {"Authorization": f"Bearer {token.read_text().strip()}"}
        assert (
            "secret_exposed"
            in client.post(f"http://{gate.listeners['admin']}/v1/hooks", json=event, headers=headers).text
        )
