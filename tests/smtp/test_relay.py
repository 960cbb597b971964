"""Real clients, through a real `sluicegate serve`, to a real SMTP service."""

import asyncio
import base64
import contextlib
import email
import email.policy
import json
import random
import re
import smtplib
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage
from pathlib import Path

import pytest
from aiosmtpd.smtp import AuthResult

from sluicegate.certificates import Authority
from sluicegate.settings import StateFolder
from tests.support.company_proxy import CompanyProxy
from tests.support.instance import Instance, wait_for
from tests.support.oauth import CLIENT_ID, CLIENT_SECRET, ISSUER, AuthorizationServer
from tests.support.smtp_service import MailService

TOOLS = Path(__file__).parents[2] / ".tools"
PASSWORD = "real-smtp-password-7Yt20Qa"
BOT, ANN, BOB, EVE = "bot@corp.example", "ann@corp.example", "bob@partner.example", "eve@evil.example"
KINDS = ["starttls", "implicit", "cleartext", "untrusted", "misnamed", "down", "private", "broken", "oauth"]


def rules_for(token_url):
    """A destination for each kind of service. The placeholder, which is the kind's name, chooses among them."""
    recipients = {
        "allow": ["corp.example", "partner.example"],
        "ungated": ["corp.example"],
        "keep_bcc": ["archive@corp.example"],
    }
    destinations = {
        kind: {"smtp": {"host": f"{kind}.mail.example"}, "secret": kind, "recipients": recipients} for kind in KINDS
    }
    destinations["implicit"]["smtp"] |= {"port": 465, "when_gated": "ask"}
    secrets = {kind: {"placeholder": kind, "key_id": "real-user", "value": {"env": "SMTP_PASSWORD"}} for kind in KINDS}
    secrets["broken"]["value"] = {"command": ["false"]}
    oauth = {"token_url": token_url, "client_id": CLIENT_ID, "client_secret": {"env": "CLIENT_SECRET"}}
    secrets["oauth"] = {"placeholder": "oauth", "key_id": BOT, "oauth": oauth}
    servers = {
        "mailer": {"addresses": ["127.0.0.1"], "may_reach": KINDS},
        "bound": {"addresses": ["127.0.0.2"], "may_reach": ["starttls"]},
    }
    return {"version": 1, "servers": servers, "destinations": destinations, "secrets": secrets}


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory):
    trusted, stranger = (StateFolder(tmp_path_factory.mktemp("authority")) for _ in range(2))
    with MailService(Authority(trusted), Authority(stranger)) as service:
        service.ca = trusted.public_ca
        yield service


@pytest.fixture(scope="module")
def authorization():
    with AuthorizationServer() as server:
        yield server


def gate_for(folder, rules, service, *flags):
    flags = ["--smtp", "127.0.0.1:0", "--smtps", "127.0.0.1:0", "--upstream-ca", service.ca, *flags]
    return Instance(
        folder, json.dumps(rules), flags=flags, env={"SMTP_PASSWORD": PASSWORD, "CLIENT_SECRET": CLIENT_SECRET}
    )


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_service, authorization, closed):
    working = shared_service.ports["starttls"]
    ports = {**shared_service.ports, "broken": working, "oauth": working}
    flags = [f"--connect-to={kind}.mail.example::127.0.0.1:{port}" for kind, port in ports.items()]
    flags.append(f"--connect-to=down.mail.example::{closed}")
    rules = rules_for(authorization.token_url)
    rules["destinations"]["private"]["smtp"] = {"host": "127.0.0.1", "port": working}
    with gate_for(tmp_path_factory.mktemp("gate"), rules, shared_service, *flags) as gate:
        yield gate


@pytest.fixture
def session(gate):
    return gate.session()


def connect(gate, password="starttls", *, listener="smtp", source="127.0.0.1"):
    tls = ssl.create_default_context(cafile=gate.ca)
    options = {"timeout": 120, "local_hostname": "client", "source_address": (source, 0)}
    if listener == "smtps":
        client = smtplib.SMTP_SSL(*gate.address(listener), context=tls, **options)
    else:
        client = smtplib.SMTP(*gate.address(listener), **options)
        client.starttls(context=tls)
    if password:
        client.login("anyone", password)
    return client


def message(session, to=ANN, **headers):
    mail = EmailMessage()
    for name, value in {"From": BOT, "To": to, "Subject": "Figures", **headers}.items():
        mail[name] = value
    if session:
        mail["X-Sluicegate-Session"] = session["token"]
    mail.set_content("Hello\n.\n..and a dot\n")
    return mail


def head(session):
    return f"From: {BOT}\r\nTo: {ANN}\r\nX-Sluicegate-Session: {session['token']}\r\n\r\n".encode()


def refusal(gate, mail, password="starttls", *, source="127.0.0.1", **options):
    with connect(gate, password, source=source) as client, pytest.raises(smtplib.SMTPDataError) as refused:
        client.send_message(mail, **options)
    return refused.value.smtp_code, refused.value.smtp_error.decode()


def raw_data(client, data):
    """Sends these very bytes after DATA."""
    client.mail(BOT)
    client.rcpt(ANN)
    assert client.docmd("DATA")[0] == 354
    client.send(data)
    return client.getreply()


@pytest.mark.parametrize(("listener", "kind"), [("smtp", "starttls"), ("smtps", "implicit")])
def test_a_mail_leaves_over_tls_with_the_real_login_and_without_the_token(gate, service, session, listener, kind):
    with connect(gate, kind, listener=listener) as client:
        client.send_message(message(session))
    (mail,) = service.delivered
    assert (mail.sender, mail.recipients, mail.login, mail.encrypted) == (BOT, [ANN], ("real-user", PASSWORD), True)
    assert mail.data == message(None).as_bytes(policy=email.policy.SMTP)


def test_blind_recipients_are_removed_unless_the_rules_keep_them(gate, service, session):
    mail = message(session, Bcc=f"{EVE}, archive@corp.example")
    with connect(gate) as client:
        client.sendmail(BOT, [ANN, EVE, "archive@corp.example", "quiet@corp.example"], mail.as_string())
    assert service.delivered[0].recipients == [ANN, "archive@corp.example"]
    assert EVE.encode() not in service.delivered[0].data


@pytest.mark.parametrize(
    ("to", "options", "reason"),
    [
        (EVE, {}, "recipient_not_allowed"),
        (ANN, {"to_addrs": [EVE]}, "no_visible_recipient"),
        (ANN, {"from_addr": EVE}, "recipient_not_allowed"),
        (ANN, {"to_addrs": [ANN, "eve%evil.example@corp.example"]}, "bad_address"),
        (ANN, {"password": "a-strangers-password"}, "foreign_credential"),
        (ANN, {"password": "private"}, "private_address"),
        (ANN, {"source": "127.0.0.3"}, "unknown_server"),
    ],
)
def test_a_refused_mail_opens_no_connection(gate, service, session, to, options, reason):
    code, text = refusal(gate, message(session, to), **options)
    assert (code, service.connections) == (550, 0)
    assert f"({reason})" in text
    assert "Decision: d_" in text


@pytest.mark.parametrize(("session", "reason"), [(None, "no_session"), ({"token": "made-up"}, "bad_token")])
def test_a_mail_needs_a_session(gate, service, session, reason):
    assert f"({reason})" in refusal(gate, message(session))[1]
    assert service.connections == 0


def test_a_tainted_session_reaches_ungated_recipients_only(gate, service):
    tainted = gate.session(tainted=True)
    assert "(session_tainted)" in refusal(gate, message(tainted, BOB))[1]
    assert service.connections == 0
    with connect(gate) as client:
        client.send_message(message(tainted, ANN))
    assert service.delivered[0].recipients == [ANN]


def test_a_gated_mail_waits_for_a_person_and_goes_on_a_retry(gate, service):
    tainted = gate.session(tainted=True)
    code, text = refusal(gate, message(tainted, BOB, Date="1 Jan 2026 10:00 +0000"), "implicit")
    assert (code, service.connections) == (451, 0)
    approval = re.search(r"Approval:\s(\w+)", text)[1]
    assert gate.cli("approve", approval).returncode == 0
    with connect(gate, "implicit") as client:
        client.send_message(message(tainted, BOB, Date="1 Jan 2026 10:05 +0000"))
    assert service.delivered[0].recipients == [BOB]
    assert gate.admin("GET", f"/v1/approvals/{approval}")["delivery"] == "delivered"


def test_a_binding_names_the_session_and_a_clean_token_doesnt_lift_it(gate, service, session):
    gate.session(bind=["bound"], tainted=True)
    assert "(session_tainted)" in refusal(gate, message(session, BOB), source="127.0.0.2")[1]
    with connect(gate, source="127.0.0.2") as client:
        client.send_message(message(None))
    assert len(service.delivered) == 1


def test_a_token_is_found_however_its_header_is_written(gate, service, session):
    token = session["token"]
    encoded = f"=?utf-8?q?{token[:30].replace('_', '=5F')}?=\r\n =?utf-8?q?{token[30:]}?="
    lines = f"x-sluicegate-session:\r\n {token}, {token}\r\nFrom: {BOT}\r\nX-SLUICEGATE-SESSION: {encoded}\r\nTo: {ANN}"
    with connect(gate) as client:
        client.sendmail(BOT, [ANN], f"{lines}\r\n\r\nHi\r\n")
    assert service.delivered[0].data == f"From: {BOT}\r\nTo: {ANN}\r\n\r\nHi\r\n".encode()


def test_a_client_that_doesnt_log_in_gets_no_login(gate, service, session):
    with smtplib.SMTP(*gate.address("smtp"), local_hostname="client") as client:
        client.send_message(message(session))
    assert (service.delivered[0].login, service.delivered[0].encrypted) == (None, True)


def test_bare_line_feeds_long_lines_and_international_addresses_get_through(gate, service, session):
    text = "é" * 40_000 + "\n.\n"
    with connect(gate) as client:
        client.sendmail(BOT, [ANN], head(session).replace(b"\r\n", b"\n") + text.encode() + b"end\r\n")
        client.send_message(message(session, "zoë@corp.example"))
    assert service.delivered[0].data.endswith(text.replace("\n", "\r\n").encode() + b"end\r\n")
    assert service.delivered[1].recipients == ["zoë@corp.example"]


def test_a_large_attachment_arrives_whole(gate, service, session):
    mail, content = message(session), random.Random(1).randbytes(2_500_000)
    mail.add_attachment(content, maintype="application", subtype="octet-stream", filename="a.bin")
    with connect(gate) as client:
        client.send_message(mail)
    assert email.message_from_bytes(service.delivered[0].data).get_payload(1).get_payload(decode=True) == content


@pytest.mark.parametrize("fake_end", [b"\n.\n", b"\n.\r\n", b"\r\n.\n", b"\r.\r", b"\r\n.\r", b"\r\n\0.\r\n"])
def test_a_second_mail_cant_be_hidden_behind_a_false_end(gate, service, session, fake_end):
    hidden = f"MAIL FROM:<{BOT}>\r\nRCPT TO:<{EVE}>\r\nDATA\r\nTo: {EVE}\r\n\r\nleak\r\n.\r\n".encode()
    with connect(gate) as client:
        code, text = raw_data(client, head(session) + b"Hi" + fake_end + hidden)
        assert client.noop()[0] == 250
    assert (code, service.connections) == (550, 0)
    assert b"(malformed_body)" in text


def test_a_mail_past_the_limit_is_refused_and_the_connection_goes_on(gate, service, session):
    with smtplib.SMTP(*gate.address("smtp"), local_hostname="client") as client:
        client.login("anyone", "starttls")
        assert client.mail(BOT, [f"SIZE={65 << 20}"])[0] == 552
        code, text = raw_data(client, head(session) + (b"a" * 1022 + b"\r\n") * (65 << 10) + b".\r\n")
        assert (code, service.connections) == (552, 0)
        assert b"(too_large)" in text
        assert raw_data(client, head(session) + b".\r\n")[0] == 250


def test_an_empty_mail_is_refused(gate, service):
    with connect(gate) as client:
        assert raw_data(client, b".\r\n")[0] == 550
    assert service.connections == 0


def test_a_mail_that_is_cut_short_isnt_sent(gate, service, session):
    client = connect(gate)
    client.mail(BOT)
    client.rcpt(ANN)
    client.docmd("DATA")
    client.send(head(session) + b"half a\r\n")
    client.close()
    with connect(gate) as client:
        client.send_message(message(session))
    assert service.connections == 1


def test_one_rejected_recipient_sends_nothing(gate, service, session):
    code, text = refusal(gate, message(session, f"{ANN}, nobody@corp.example"))
    assert (code, service.delivered) == (550, [])
    assert "recipient 2" in text
    assert "No such user" in text


@pytest.mark.parametrize("option", ["AUTH=<>", "auth=bot+2Bx@corp.example", "AUTH=<bot@corp.example>"])
def test_a_client_may_say_who_submitted_the_mail(gate, service, session, option):
    with connect(gate) as client:
        client.send_message(message(session), mail_options=[option, "BODY=8BITMIME"])
    assert [mail.sender for mail in service.delivered] == [BOT]


@pytest.mark.parametrize(
    ("said", "code"),
    [
        ("452 4.5.3 Too many recipients", 550),
        ("452 too many recipients", 550),
        ("451 4.5.3 Too many recipients specified", 550),
        ("552 5.5.3 Too many recipients", 552),
        ("452 4.2.2 Mailbox full", 451),
    ],
)
def test_more_recipients_than_the_service_takes_are_refused_for_good(gate, service, session, said, code):
    service.too_many, many = said, [f"u{number}@corp.example" for number in range(101)]
    answered, text = refusal(gate, message(session, ", ".join(many)))
    assert (answered, service.delivered) == (code, []) and "upstream_failed" in text
    assert ("only 100 recipients" in text and "several mails" in text) == (code != 451)
    with connect(gate) as client:
        client.send_message(message(session, ", ".join(many[:100])))
    assert service.delivered[0].recipients == many[:100]


@pytest.mark.parametrize(
    ("lacks", "header", "body", "way_on"),
    [(["SMTPUTF8"], "Subject: Grüße\r\n", "Hi", "RFC 2047"), (["SMTPUTF8", "8BITMIME"], "", "Grüße", "base64")],
)
def test_a_service_gets_only_the_bytes_that_it_offered_to_take(gate, service, session, lacks, header, body, way_on):
    service.lacks = lacks
    encoded = message(session, Subject="Grüße")
    encoded.set_content("Grüße", cte="base64")
    with connect(gate) as client:
        with pytest.raises(smtplib.SMTPDataError, match=f"550.*upstream_failed.*{way_on}"):
            client.sendmail(BOT, ANN, header.encode() + head(session) + body.encode(), ["SMTPUTF8", "BODY=8BITMIME"])
        assert service.delivered == []
        client.send_message(encoded)
    assert len(service.delivered) == 1


def test_250_comes_only_after_the_services_own(gate, service, session):
    arrived, release = threading.Event(), threading.Event()

    async def slowly(server):
        arrived.set()
        await asyncio.to_thread(release.wait, 60)

    service.on_data = slowly
    with connect(gate) as client, ThreadPoolExecutor() as pool:
        reply = pool.submit(raw_data, client, head(session) + b".\r\n")
        assert arrived.wait(60)
        connect(gate).quit()
        assert not reply.done()
        release.set()
        assert reply.result() == (250, b"2.0.0 Queued as 4Fx91")


@pytest.mark.parametrize(("said", "code"), [("554 5.6.0 Spam", 554), ("452 4.3.1 Full", 451), ("hello", 451)])
def test_the_services_refusal_is_the_clients(gate, service, session, said, code):
    async def refuse(server):
        return said

    service.on_data = refuse
    assert refusal(gate, message(session))[0] == code


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("cleartext", "doesn't offer STARTTLS"),
        ("untrusted", "isn't trusted"),
        ("misnamed", "Hostname mismatch"),
        ("down", "can't be reached"),
        ("broken", "The secret broken isn't available"),
    ],
)
def test_promise_5_no_smtp_login_is_sent_without_verified_tls(gate, service, session, kind, cause):
    code, text = refusal(gate, message(session), kind)
    assert (code, service.logins, service.delivered) == (451, [], [])
    assert cause in text


def test_promise_5_an_smtp_reply_that_echoes_the_login_is_masked(gate, service, session):
    plain = base64.b64encode(f"\0real-user\0{PASSWORD}".encode()).decode()

    async def echo(server):
        return f"250-{PASSWORD}\r\n250 {plain} \x1b[2J"

    service.on_data = echo
    with connect(gate) as client:
        receipt = raw_data(client, head(session) + b".\r\n")[1].decode()
    service.on_login = lambda login: AuthResult(success=False, handled=False, message=f"535 Bad {PASSWORD}")
    code, text = refusal(gate, message(session))
    assert receipt.startswith("*" * len(PASSWORD))
    assert receipt.isprintable()
    assert (code, "login with code 535" in text) == (451, True)
    for shown in (receipt, text, gate.output):
        assert PASSWORD not in shown
        assert plain[20:-4] not in shown


def test_an_oauth_secret_logs_in_with_a_real_token(gate, service, session, authorization):
    with connect(gate, None) as client:
        client.ehlo()
        client.auth("XOAUTH2", lambda: f"user={BOT}\1auth=Bearer oauth\1\1")
        client.send_message(message(session))
    user, token = service.delivered[0].login
    assert user == BOT
    assert authorization.accepts(token.removeprefix("Bearer "), ISSUER)


def nodemailer(gate, listener, **mail):
    host, port = gate.address(listener)
    transport = {"host": host, "port": port, "auth": {"user": "anyone", "pass": "starttls"}}
    transport |= {"secure": True} if listener == "smtps" else {"requireTLS": True}
    argument = json.dumps({"transport": transport, "mail": {"from": f"Bot <{BOT}>", "subject": "Grüße", **mail}})
    env = {"NODE_PATH": str(TOOLS / "smtp/node_modules"), "NODE_EXTRA_CA_CERTS": str(gate.ca)}
    command = [TOOLS / "node/bin/node", Path(__file__).with_name("send.cjs"), argument]
    return json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True, timeout=120).stdout)


@pytest.mark.node
@pytest.mark.parametrize("listener", ["smtp", "smtps"])
def test_nodemailer_sends_without_its_bcc(gate, service, session, listener):
    headers = {"X-Sluicegate-Session": session["token"]}
    attachments = [{"filename": "a.txt", "content": "attached"}]
    result = nodemailer(
        gate, listener, to=f"Ann <{ANN}>", bcc=EVE, text=".\n", headers=headers, attachments=attachments
    )
    assert result == {"response": "250 2.0.0 Queued as 4Fx91"}
    (mail,) = service.delivered
    parsed = email.message_from_bytes(mail.data, policy=email.policy.default)
    assert (mail.recipients, parsed["Subject"], parsed["X-Sluicegate-Session"]) == ([ANN], "Grüße", None)
    assert [part.get_content().strip() for part in parsed.iter_parts()] == [".", "attached"]


@pytest.mark.node
def test_nodemailer_shows_a_refusal(gate, service, session):
    result = nodemailer(gate, "smtp", to=EVE, text="Hi", headers={"X-Sluicegate-Session": session["token"]})
    assert (result["code"], service.connections) == (550, 0)
    assert "(recipient_not_allowed)" in result["error"]


def test_bad_clients_dont_disturb_the_relay(gate, service, session):
    for listener, sent in [
        ("smtps", b"EHLO x\r\n"),
        ("smtp", b"STARTTLS\r\n"),
        ("smtp", b"EHLO x\r\nMAIL FROM:<a@\r\n"),
    ]:
        with socket.create_connection(gate.address(listener), timeout=60) as connection:
            connection.sendall(sent)
            connection.recv(1000)
            connection.sendall(b"\xff" * 100 + b"\r\n")
    with connect(gate) as client:
        client.send_message(message(session))
    assert len(service.delivered) == 1
    assert "Traceback" not in gate.output


def test_one_address_cant_take_every_connection(gate):
    with contextlib.ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(smtplib.SMTP(*gate.address("smtp"), "client", source_address=("127.0.0.4", 0)))
        with pytest.raises(smtplib.SMTPConnectError, match="Too many connections"):
            smtplib.SMTP(*gate.address("smtp"), "client", source_address=("127.0.0.4", 0))
        assert stack.enter_context(connect(gate)).noop()[0] == 250


def test_mail_goes_through_the_companys_proxy_and_is_finished_at_a_stop(tmp_path, service, authorization):
    stopping = []

    async def stop_meanwhile(server):
        gate.process.terminate()
        stopping.append(await asyncio.to_thread(wait_for, lambda: not listening(gate.address("smtp"))))

    service.on_data = stop_meanwhile
    with CompanyProxy(service.ports["starttls"]) as proxy:
        via = {"url": proxy.url, "secret": "down"}
        rules = {**rules_for(authorization.token_url), "upstream_proxy": via}
        with gate_for(tmp_path, rules, service, "--drain", "60") as gate:
            client = connect(gate)
            assert raw_data(client, head(gate.session()) + b".\r\n")[0] == 250
            assert gate.process.wait(60) == 0
            client.close()
    assert stopping == [True]
    assert proxy.heads[0].startswith("CONNECT starttls.mail.example:587 ")
    assert base64.b64encode(f"real-user:{PASSWORD}".encode()).decode() in proxy.heads[0]


def listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
