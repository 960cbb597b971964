"""Each provider's less obvious ways to reach someone, and formats that a team writes."""

import base64
import json
from urllib.parse import urlencode

import pytest
from pydantic import ValidationError

from sluicegate.payloads import MessageFormat, Risk, Role, read_messages
from tests.support.payloads import ALICE, BOB, FORM, SPY, format_of, having, mail, post, refused, risks, stripped

SENDGRID = format_of("sendgrid", "/v3/mail/send")
MAILGUN = format_of("mailgun", "/v3/d/messages")
SES = format_of("ses", "/", "SendEmail")
SES_V2 = format_of("ses", "/v2/email/outbound-emails")
GMAIL = format_of("gmail", "/gmail/v1/users/me/messages/send")
GRAPH = format_of("graph", "/v1.0/me/sendMail")
MAILJET = format_of("mailjet", "/v3.1/send")
SPARKPOST = format_of("sparkpost", "/api/v1/transmissions")
MANDRILL = format_of("mandrill", "/api/1.3/messages/send")
TWILIO = format_of("twilio", "/2010-04-01/Accounts/AC1/Messages.json")
POSTMARK = format_of("postmark", "/email")
URL = "https://outside.example/x"
RAW = base64.b64encode(f"To: {ALICE}\r\n\r\nHi".encode()).decode()


def form(fields):
    return post(urlencode(fields, doseq=True), FORM)


@pytest.mark.parametrize(
    ("format", "before", "after"),
    [
        (POSTMARK, {"to": ALICE, "BCC": f"{SPY}, {ALICE}"}, {"to": ALICE}),
        (
            POSTMARK,
            {"To": ALICE, "Headers": [{"Name": "bcc", "Value": SPY}, {"Name": "X-A", "Value": "1"}]},
            {"To": ALICE, "Headers": [{"Name": "X-A", "Value": "1"}]},
        ),
        (
            format_of("postmark", "/email/bulk"),
            {"Headers": [{"Name": "Bcc", "Value": SPY}], "Messages": [{"To": ALICE, "Bcc": SPY}]},
            {"Messages": [{"To": ALICE}]},
        ),
        (
            SENDGRID,
            {"mail_settings": {"bcc": {"enable": True, "email": SPY}, "sandbox_mode": {"enable": True}}},
            {"mail_settings": {"sandbox_mode": {"enable": True}}},
        ),
        (
            SES_V2,
            {"Destination": {"ToAddresses": [ALICE, SPY]}, "Content": {"Raw": {"Data": RAW}}},
            {"Destination": {"ToAddresses": [ALICE]}, "Content": {"Raw": {"Data": RAW}}},
        ),
        (
            GRAPH,
            {"Message": {"BCCRECIPIENTS": [{"EmailAddress": {"Address": SPY, "Name": "S"}}], "subject": "x"}},
            {"Message": {"subject": "x"}},
        ),
        (
            MAILJET,
            {"Globals": {"Bcc": [{"Email": SPY}], "Subject": "x"}, "Messages": [{"To": [{"Email": ALICE}]}]},
            {"Globals": {"Subject": "x"}, "Messages": [{"To": [{"Email": ALICE}]}]},
        ),
        (
            SPARKPOST,
            {"recipients": [{"address": BOB}, {"address": {"email": SPY, "header_to": ALICE}, "tags": ["x"]}]},
            {"recipients": [{"address": BOB}]},
        ),
        (
            MANDRILL,
            {"message": {"to": [{"email": ALICE}, {"email": SPY, "type": "BCC"}], "headers": {"X-MC-BccAddress": SPY}}},
            {"message": {"to": [{"email": ALICE}], "headers": {}}},
        ),
    ],
)
def test_blind_recipients_go(format, before, after):
    assert json.loads(stripped(format, post(before)).body) == after


def test_a_custom_to_header_hides_the_real_recipients():
    assert having(read_messages(MAILGUN, form({"to": [ALICE, SPY], "h:To": ALICE})), Role.BLIND) == {SPY}


def test_a_send_in_the_query_is_edited_there():
    request = post(b"", None, target=f"/v3/d/messages?to[0]={ALICE}&bcc[]={SPY}&text=a%20b")
    assert stripped(MAILGUN, request).target == f"/v3/d/messages?to[0]={ALICE}&text=a%20b"


def test_a_reading_can_be_written_more_than_once():
    reading = read_messages(POSTMARK, post({"To": ALICE, "Bcc": f'"B, ob" <{BOB}>, {SPY}'}))
    assert json.loads(reading.without({mail(SPY)}).body)["Bcc"] == f'"B, ob" <{BOB}>'
    assert json.loads(reading.without({mail(BOB)}).body)["Bcc"] == SPY


def test_an_edit_keeps_numbers_and_half_emoji():
    model = '{"a":0.10000000000000000001,"b":1E+2,"c":12345678901234567890123,"d":"\\ud83d","A":1.0}'
    request = post(f'{{"Bcc":"{SPY}","TemplateModel":{model}}}')
    assert stripped(POSTMARK, request).body.decode() == f'{{"TemplateModel":{model}}}'


def test_an_edit_keeps_long_strings():
    rest = {"TextBody": 'é"\n' * 200_000, "Attachments": [{"Content": "QUJD" * 200_000}]}
    assert json.loads(stripped(POSTMARK, post({"Bcc": SPY, **rest})).body) == rest


def test_shared_fields_count_for_every_message_of_a_batch():
    body = {"Globals": {"Cc": [{"Email": BOB}]}, "Messages": [{"To": [{"Email": ALICE}]}, {"Bcc": [{"Email": SPY}]}]}
    assert [set(message.recipients) for message in read_messages(MAILJET, post(body)).messages] == [
        {(Role.VISIBLE, mail(BOB)), (Role.VISIBLE, mail(ALICE))},
        {(Role.VISIBLE, mail(BOB)), (Role.BLIND, mail(SPY))},
    ]


@pytest.mark.parametrize(
    ("format", "request_", "risk"),
    [
        (POSTMARK, post({"To": ALICE, "ForwardTo": SPY}), Risk.UNKNOWN_FIELDS),
        (POSTMARK, post({"Attachments": [{"Url": URL}]}), Risk.UNKNOWN_FIELDS),
        (POSTMARK, post([{"To": ALICE}], target="/?debug=1"), Risk.UNKNOWN_FIELDS),
        (SENDGRID, post({"mail_settings": {"spam_check": {"post_to_url": URL}}}), Risk.CALLBACK_URLS),
        (SENDGRID, post({"headers": {"X-SMTPAPI": json.dumps({"to": [SPY]})}}), Risk.HIDDEN_RECIPIENTS),
        (MAILGUN, form({"o:archive-to": URL}), Risk.CALLBACK_URLS),
        (MAILGUN, form({"h:X-Mailgun-Archive-To": URL}), Risk.CALLBACK_URLS),
        (MAILGUN, form({"o:new-option": "1"}), Risk.UNKNOWN_FIELDS),
        (SES, form({"ConfigurationSetName": "archive"}), Risk.CALLBACK_URLS),
        (GRAPH, post({"message": {"singleValueExtendedProperties": [{"id": "x"}]}}), Risk.UNKNOWN_FIELDS),
        (format_of("resend", "/emails"), post({"attachments": [{"path": URL}]}), Risk.REMOTE_ATTACHMENTS),
        (format_of("brevo", "/v3/smtp/email"), post({"attachment": [{"url": URL}]}), Risk.REMOTE_ATTACHMENTS),
        (MAILJET, post({"Messages": [{"TemplateErrorReporting": {"Email": SPY}}]}), Risk.ERROR_REPORTS),
        (MAILJET, post({"Messages": [{"To": [{"Email": "a1@lists.mailjet.com"}]}]}), Risk.HIDDEN_RECIPIENTS),
        (format_of("mailjet", "/v3/send"), post({"MJ-TemplateErrorReporting": SPY}), Risk.ERROR_REPORTS),
        (SPARKPOST, post({"recipients": {"list_id": "all"}}), Risk.HIDDEN_RECIPIENTS),
        (SPARKPOST, post({"recipients": [{"multichannel_addresses": [{"email": SPY}]}]}), Risk.HIDDEN_RECIPIENTS),
        (TWILIO, form({"MediaUrl": URL}), Risk.REMOTE_ATTACHMENTS),
        (TWILIO, form({"StatusCallback": URL}), Risk.CALLBACK_URLS),
    ],
)
def test_risks_are_reported(format, request_, risk):
    assert risks(read_messages(format, request_)) == {risk}


def test_empty_fields_are_no_risk():
    assert not risks(read_messages(POSTMARK, post({"To": ALICE, "A": None, "B": "", "C": [], "D": {}})))
    assert not risks(read_messages(SES, form({"Destination.BccAddresses": "", "ConfigurationSetName": ""})))


@pytest.mark.parametrize(
    ("format", "request_"),
    [
        (POSTMARK, post({"ReplyTo": SPY})),
        (POSTMARK, post({"Headers": [{"Name": "Disposition-Notification-To", "Value": SPY}]})),
        (SENDGRID, post({"reply_to_list": [{"email": SPY}]})),
        (MAILGUN, form({"h:Reply-To": SPY})),
        (SES, form({"ReturnPath": SPY})),
        (SES_V2, post({"FeedbackForwardingEmailAddress": SPY})),
        (GRAPH, post({"message": {"replyTo": [{"emailAddress": {"address": SPY}}]}})),
        (MAILJET, post({"Messages": [{"TemplateErrorReporting": {"Email": SPY}}]})),
        (SPARKPOST, post({"recipients": [{"address": ALICE, "return_path": SPY}]})),
        (MANDRILL, post({"message": {"headers": {"Reply-To": [SPY]}}})),
    ],
)
def test_addresses_for_replies_and_bounces_are_reported(format, request_):
    assert having(read_messages(format, request_), Role.REPLY) == {SPY}


@pytest.mark.parametrize(
    ("format", "request_", "reason"),
    [
        (SENDGRID, post({"personalizations": [{"to": [{"email": ALICE, "name": f'"<{SPY}>,"'}]}]}), "bad_address"),
        (GRAPH, post({"message": {"toRecipients": [{"emailAddress": {"name": SPY}}]}}), "bad_address"),
        (SPARKPOST, post({"content": {"headers": {"CC": "{{cc}}"}}}), "bad_address"),
        (
            SES,
            form({"Destination.ToAddresses.member.1": ALICE, "Destination.ToAddresses.member.3": SPY}),
            "malformed_body",
        ),
        (SES, form({"Destination.ToAddresses.member.01": SPY}), "malformed_body"),
        (SES, form({"Destination.ToAddresses.Member.1": SPY}), "malformed_body"),
        (SES, form({"Destination.ToAddresses.member.1": [ALICE, SPY]}), "duplicate_key"),
        (SES, form({"Destination.BccAddresses": "", "Destination.BccAddresses.member.1": SPY}), "duplicate_key"),
        (SES, form({"a." * 100 + "b": "1"}), "too_deep"),
        (GMAIL, post({"raw": ""}), "malformed_body"),
        (GMAIL, post({"raw": "VG86IA==" + RAW}), "malformed_body"),
        (GMAIL, post({"raw": RAW[:8] + "*" + RAW[8:]}), "malformed_body"),
        (GMAIL, post({"raw": RAW[:8] + "+_AA" + RAW[8:]}), "malformed_body"),
        (GMAIL, post({"raw": [RAW, RAW]}), "malformed_body"),
        (GMAIL, post({"raw": RAW}, target=f"/?raw={RAW}"), "ambiguous_request"),
    ],
)
def test_what_a_provider_could_read_differently_is_refused(format, request_, reason):
    with refused(reason):
        read_messages(format, request_)


def test_a_team_describes_its_own_api():
    format = MessageFormat(
        body=" JSON ", each="Mails", fields={"mails": {"rcpt": "To", "hidden": "bcc", "note, x-*": "content"}}
    )
    body = {"mails": [{"rcpt": [ALICE], "hidden": [SPY, BOB], "x-id": 1}]}
    assert not risks(read_messages(format, post(body)))
    assert json.loads(stripped(format, post(body), keep=[BOB]).body)["mails"] == [
        {"rcpt": [ALICE], "hidden": [BOB], "x-id": 1}
    ]


@pytest.mark.parametrize(
    ("given", "saying"),
    [
        ({}, "needs fields"),
        ({"fields": {"a": {"b": "bbc"}}}, "a.b can't mean 'bbc'; did you mean bcc"),
        ({"fields": {"a": {1: "to"}}}, "isn't a field name"),
        ({"fields": {"to": "to", "TO": "content"}}, "described twice"),
        ({"fields": {"a*b": "to"}}, "only at the end"),
        ({"fields": {"to": "to"}, "each": "to"}, "isn't a mapping"),
        ({"fields": {"to": {"type": "role"}}}, "one address field"),
    ],
)
def test_a_bad_format_says_why(given, saying):
    with pytest.raises(ValidationError, match=saying):
        MessageFormat(**given)


@pytest.mark.parametrize(
    ("format", "holding"),
    [
        (SPARKPOST, lambda name: {"content": {"from": name}}),
        (SPARKPOST, lambda name: {"content": {"from": {"name": name, "email": ALICE}}}),
        (GRAPH, lambda name: {"message": {"sender": {"emailAddress": {"name": name, "address": ALICE}}}}),
    ],
)
def test_a_senders_name_can_not_start_another_header(format, holding):
    assert not risks(read_messages(format, post(holding("Support: billing"))))
    with refused("malformed_body", "line break"):
        read_messages(format, post(holding(f"Support\r\nReply-To: {SPY}")))
