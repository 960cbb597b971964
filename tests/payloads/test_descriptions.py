import base64
import hashlib
import json
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from xml.etree import ElementTree

import pytest

from sluicegate.payloads import ErrorShape, describe, describe_mail, error_response
from sluicegate.policy.load.presets import destination_preset
from sluicegate.reasons import Reason, Refused
from tests.support.payloads import ALICE, FORM, format_of, multipart, post, refused

FILE = bytes(range(256))
DIGEST = {"size": 256, "sha256": hashlib.sha256(FILE).hexdigest()}


def whole_mail(when=0, text="Grüße", **headers):
    message = EmailMessage()
    for name, value in {"To": ALICE, "Subject": "Zürich", "Date": formatdate(when), **headers}.items():
        message[name] = value
    message["Message-ID"] = make_msgid(domain="corp.example")
    message.set_content(text)
    message.add_attachment(FILE, "application", "pdf", filename="a.pdf")
    return message.as_bytes()


def test_a_mail_is_unpacked():
    described = describe_mail(whole_mail())
    assert described["headers"][:2] == [f"To: {ALICE}", "Subject: Zürich"]
    text, file = described["parts"]
    assert text["text"] == "Grüße\n"
    assert file.items() >= {"name": "a.pdf", "type": "application/pdf", **DIGEST}.items()


def test_a_retry_is_described_alike_and_a_change_is_not():
    first = describe_mail(whole_mail())
    assert describe_mail(whole_mail(when=99)) == first
    changed = [
        whole_mail(text="other"),
        whole_mail(Keywords="x"),
        whole_mail() + b"after the last part",
        whole_mail().replace(b"Date: ", b"Date: secret "),
        whole_mail().replace(b"Subject:", b"Message-ID: <a@b>\nSubject:"),
    ]
    assert all(describe_mail(data) != first for data in changed)


def test_a_mail_nested_without_end():
    with refused("too_deep"):
        describe_mail(b"Content-Type: message/rfc822\n\n" * 5000)


def test_fields_attachments_and_embedded_mail():
    body = {"To": ALICE, "New": "\ud83d", "Attachments": [{"Name": "a", "Content": base64.b64encode(FILE).decode()}]}
    assert describe(post(body), format_of("postmark", "/email"), None) == {
        "To": ALICE,
        "New": "\\ud83d",
        "Attachments": [{"Name": "a", "Content": DIGEST}],
    }
    as_integers = post({"attachments": [{"content": list(FILE)}]})
    assert describe(as_integers, format_of("resend", "/emails"), None) == {"attachments": [{"content": DIGEST}]}
    raw = post({"raw": base64.urlsafe_b64encode(whole_mail()).decode()})
    gmail = format_of("gmail", "/gmail/v1/users/me/messages/send")
    assert describe(raw, gmail, None) == {"raw": describe_mail(whole_mail())}


def test_a_form_hides_nothing_by_calling_it_a_file():
    request = multipart(("text", "leak", "t.txt"), ("attachment", FILE, "a.bin"), ("to", "a"), ("to", "b"))
    assert describe(request, format_of("mailgun", "/v3/d/messages"), None) == {
        "text": {"name": "t.txt", "type": "", "text": "leak"},
        "attachment": {"name": "a.bin", "type": "", **DIGEST},
        "to": ["a", "b"],
    }


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (post(b""), None),
        (post("a=1", FORM), {"a": "1"}),
        (post("plain", "text/plain"), "plain"),
        (post('{"a":1,"a":2}'), '{"a":1,"a":2}'),
        (post("[1.5, 0.10000000000000000001]"), [1.5, {"number": "0.10000000000000000001"}]),
        (post(FILE, None), DIGEST),
        (post(FILE, headers=[("Content-Encoding", "br")]), DIGEST),
    ],
)
def test_any_body(request_, expected):
    assert describe(request_, None, None) == expected


def test_a_batch_is_described_call_by_call():
    body = base64.b64encode(base64.b64encode(whole_mail())).decode()
    call = {"method": "POST", "url": "/me/sendMail", "headers": {"Content-Type": "text/plain"}, "body": body}
    [described] = describe(post({"requests": [call]}, target="/v1.0/$batch"), None, "graph")
    assert (described["target"], described["body"]) == ("/v1.0/me/sendMail", describe_mail(whole_mail()))


def test_error_text_stays_text_in_json_and_xml():
    text = 'a "<b>" & {reason}'
    plain = error_response(None, None, Reason.BAD_ADDRESS, text)
    assert (plain.status, json.loads(plain.body)) == (403, {"error": "bad_address", "message": text})
    ses = destination_preset("ses").errors
    v1 = error_response(ses, post(b""), Reason.BAD_ADDRESS, text)
    assert ElementTree.fromstring(v1.body).findtext(".//{*}Message") == text
    v2 = error_response(ses, post(b"", target="/v2/email/outbound-emails"), Reason.BAD_ADDRESS, text)
    assert (json.loads(v2.body), dict(v2.headers)["x-amzn-ErrorType"]) == ({"message": text}, "MessageRejected")
    own = error_response(ErrorShape(status=400, body="no: {message}"), None, Reason.BAD_ADDRESS, "x")
    assert (own.status, own.body) == (400, b"no: x")


@pytest.mark.parametrize(
    "header",
    [
        b"Content-Disposition: attachment; filename*=ut\0f-8''a.pdf",
        b"Content-Disposition: attachment; filename*=idna''a.pdf",
        b"Content-Type: multipart/mixed; boundary*=undefined''b",
    ],
)
def test_a_parameter_that_the_email_package_trips_over_is_a_refusal(header):
    with refused("malformed_body", "RFC 2231"):
        describe_mail(header + b"\r\n\r\nHi")


def test_a_file_name_that_only_some_python_releases_trip_over_is_shown_or_refused():
    try:
        assert "attachment" in str(describe_mail(b"Content-Disposition: attachment; filename*=a; filename*0=b\r\n\r\n"))
    except Refused as refusal:
        assert refusal.finding.reason == "malformed_body"
