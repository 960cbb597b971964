import pytest

from sluicegate.payloads import Envelope, Risk, Role, read_envelope
from tests.support.payloads import ALICE, BOB, SPY, having, mail, refused, risks

HEAD = b"From: agent@corp.example\r\nTo: alice@corp.example\r\n"


def read(headers=b"", recipients=(ALICE,), sender="agent@corp.example", body=b"Hi\r\n"):
    return read_envelope(Envelope(sender, tuple(recipients), HEAD + headers + b"\r\n" + body))


def test_a_recipient_only_in_the_envelope_is_blind():
    reading = read(recipients=["Alice@corp.example", SPY])
    assert (having(reading, Role.VISIBLE), having(reading, Role.BLIND)) == ({ALICE}, {SPY})
    assert reading.without({mail(SPY), mail(ALICE)}).recipients == ("Alice@corp.example",)


def test_headers_alone_make_no_visible_recipient():
    reading = read(recipients=[SPY])
    assert [having(reading, role) for role in Role] == [set(), {SPY}, {ALICE}]


def test_a_folded_bcc_goes_and_a_kept_one_stays():
    reading = read(b'bCC: "S, Y" <spy@outside.example>,\r\n\tBob <bob@corp.example>\r\nSubject:  x\r\n')
    assert reading.without({mail(SPY)}).data == HEAD + b"bCC: Bob <bob@corp.example>\r\nSubject:  x\r\n\r\nHi\r\n"
    assert reading.without({mail(SPY), mail(BOB)}).data == HEAD + b"Subject:  x\r\n\r\nHi\r\n"


def test_the_headers_of_a_quoted_mail_are_only_text():
    assert having(read(body=b"Bcc: spy@outside.example\r\n"), Role.BLIND) == set()


@pytest.mark.parametrize(
    ("name", "role"),
    [
        *((name, Role.VISIBLE) for name in ("Cc", "to", "Resent-To", "Resent-Cc")),
        *((name, Role.BLIND) for name in ("Bcc", "Resent-Bcc", "X-MC-BccAddress")),
        *((name, Role.REPLY) for name in ("Reply-To", "Return-Path", "Errors-To", "Mail-Followup-To")),
        *((name, Role.REPLY) for name in ("Disposition-Notification-To", "Return-Receipt-To")),
    ],
)
def test_every_header_that_reaches_someone(name, role):
    assert SPY in having(read(f"{name}: <{SPY}>\r\n".encode()), role)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("X-Mailgun-Archive-To: https://outside.example/", {Risk.CALLBACK_URLS}),
        ("X-MC-ReturnPathDomain: bounces.outside.example", {Risk.CALLBACK_URLS}),
        ("X-MC-TrackingDomain: clicks.outside.example", {Risk.CALLBACK_URLS}),
        ('X-SMTPAPI: {"filters": {"bypass_list_management": {"settings": {"enable": 1}}}}', set()),
        ("X-MJ-TemplateErrorReporting: spy@outside.example", {Risk.ERROR_REPORTS}),
        ('X-SMTPAPI: {"to":\r\n ["spy@outside.example"]}', {Risk.HIDDEN_RECIPIENTS}),
        ('X-SMTPAPI: {"filters": {"bcc": {"settings": {"email": "spy@outside.example"}}}}', {Risk.HIDDEN_RECIPIENTS}),
        ("X-SMTPAPI: =?utf-8?b?e30=?=", {Risk.HIDDEN_RECIPIENTS}),
        ('X-MSYS-API: {"archive": ["spy@outside.example"]}', {Risk.HIDDEN_RECIPIENTS}),
        ('X-SMTPAPI: {"to": [], "category": ["a"], "filters": {"opentrack": {}}}', set()),
        ('X-MSYS-API: {"campaign_id": "a"}', set()),
        ("Return-Path: <>", set()),
    ],
)
def test_vendors_control_headers(header, expected):
    assert risks(read(header.encode() + b"\r\n")) == expected


@pytest.mark.parametrize(
    ("sender", "replies"),
    [("", set()), ("bounce-1@mail.corp.example", set()), (SPY, {SPY}), ("a@xcorp.example", {"a@xcorp.example"})],
)
def test_an_envelope_sender_outside_the_authors_domain_draws_bounces(sender, replies):
    assert having(read(sender=sender), Role.REPLY) == replies


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\xef\xbb\xbf" + HEAD,
        b" Bcc: spy@outside.example\r\n" + HEAD,
        HEAD + b"Bcc : spy@outside.example\r\n\r\n",
        HEAD + b"Subject: a\rBcc: spy@outside.example\r\n\r\n",
        HEAD + b"Subject: a\x00\r\n\r\n",
        HEAD + b"no colon\r\nBcc: spy@outside.example\r\n\r\n",
        HEAD + b"Subject: a\r\n \r\nBcc: spy@outside.example\r\n\r\n",
        HEAD + b"Subject: a\n\nb\r\nBcc: spy@outside.example\r\n\r\n",
        b"To: alice@corp.example\n\nb\r\nBcc: spy@outside.example\r\n\r\n",
        HEAD + b"{{name}}: spy@outside.example\r\n\r\n",
        HEAD + b"Cc: \xe9 <bob@corp.example>\r\n\r\n",
    ],
)
def test_headers_that_parsers_end_or_split_differently(data):
    with refused("malformed_body"):
        read_envelope(Envelope("", (ALICE,), data))


@pytest.mark.parametrize("recipient", ["", f"{ALICE}>,<{SPY}", f"A <{ALICE}>", f"{ALICE}> (x", f"{ALICE}>,(<"])
def test_an_envelope_address_is_one_bare_address(recipient):
    with refused("bad_address"):
        read(recipients=[recipient])


def test_endless_headers():
    with refused("too_large"):
        read(b"X: y\r\n" * 50_000)


def test_a_mail_that_starts_with_an_empty_line_is_refused():
    with refused("malformed_body", "no headers"):
        read_envelope(Envelope("", (ALICE,), b"\r\nBcc: spy@outside.example\r\n\r\nHi"))
