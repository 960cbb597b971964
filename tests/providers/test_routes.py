"""Which routes each preset allows, how it labels them, and what the opt-ins open."""

import base64
import json

import pytest

from tests.support.instance import Instance, assert_refused
from tests.support.providers import PLACEHOLDER, REAL, rules
from tests.support.rules import policy_of

GMAIL = "https://gmail.googleapis.com/gmail/v1/users/me"
GRAPH = "https://graph.microsoft.com/v1.0"
SES = "https://email.eu-west-1.amazonaws.com"
SLACK = "https://slack.com/api"
THREAD = {"channel": "C0CORP00001", "text": "Hi", "thread_ts": "1.2"}
TWILIO = "https://api.twilio.com/2010-04-01/Accounts/AC1"
TO_ALICE = {"toRecipients": [{"emailAddress": {"address": "alice@corp.example"}}]}
STORED = [
    (f"{GMAIL}/drafts/send", {"id": "r1"}),
    (f"{GRAPH}/me/messages/A/reply", {"comment": "Hi", "message": TO_ALICE}),
    (f"{GRAPH}/me/mailFolders('inbox')/messages('A')/reply", {"comment": "Hi"}),
    (f"{GRAPH}/users/a/mailFolders/inbox/messages/A/replyAll", {"comment": "Hi"}),
    ("https://api.sparkpost.com/api/v1/transmissions", {"recipients": {"list_id": "all"}}),
    ("https://api.resend.com/broadcasts", {"segment_id": "s", "send": True}),
]


def running(tmp_path_factory, upstream, **recipients):
    text = rules("tainted", ungated=["corp.example"], **recipients)
    return Instance(tmp_path_factory.mktemp("gate"), text, upstream=upstream, env={"MAIL_KEY": REAL})


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with running(tmp_path_factory, shared_upstream) as strict:
        yield strict


@pytest.fixture(scope="module")
def permissive(tmp_path_factory, shared_upstream):
    with running(tmp_path_factory, shared_upstream, permit=["hidden_recipients", "unknown_fields"]) as opted_in:
        yield opted_in


def call(gate, method, url, session=None, **options):
    with gate.client(session or gate.session()) as client:
        return client.request(method, url, **options)


@pytest.mark.parametrize(
    ("method", "url"),
    [
        ("PUT", "https://api.postmarkapp.com/server"),
        ("POST", "https://api.postmarkapp.com/webhooks"),
        ("POST", "https://api.postmarkapp.com/messages/inbound/1/retry"),
        ("PATCH", "https://api.sendgrid.com/v3/mail_settings/bcc"),
        ("POST", "https://api.sendgrid.com/v3/api_keys"),
        ("GET", "https://api.sendgrid.com/api/mail.send.json?to=spy@outside.example"),
        ("POST", "https://api.mailgun.net/v3/routes"),
        ("POST", "https://api.mailgun.net/v3/domains/corp.example/messages/key"),
        ("GET", f"{SES}/?Action=SendEmail"),
        ("POST", f"{SES}/v2/email/identities"),
        ("POST", f"{GMAIL}/settings/filters"),
        ("PUT", f"{GMAIL}/settings/autoForwarding"),
        ("POST", f"{GMAIL}/messages/import"),
        ("POST", f"{GRAPH}/me/mailFolders/inbox/messageRules"),
        ("POST", f"{GRAPH}/me/chats/1/messages"),
        ("POST", f"{GRAPH}/me/events"),
        ("PATCH", f"{GRAPH}/me/mailFolders/inbox/messageRules/1"),
        ("GET", "https://www.googleapis.com/drive/v3/files"),
        ("POST", "https://api.resend.com/emails/1/share"),
        ("GET", "https://api.brevo.com/v3/account"),
        ("GET", "https://api.mailjet.com/v3/REST/apikey"),
        ("POST", "https://api.sparkpost.com/api/v1/relay-webhooks"),
        ("POST", "https://mandrillapp.com/api/1.3/inbound/add-route"),
        ("POST", "https://slack.com/api/conversations.inviteShared"),
        ("GET", f"{TWILIO}.json"),
        ("POST", f"{TWILIO}/Keys.json"),
    ],
)
def test_routes_that_divert_mail_or_give_out_keys_are_refused(gate, upstream, method, url):
    assert_refused(call(gate, method, url), "route_not_allowed", upstream)


@pytest.mark.parametrize(
    ("url", "body", "reason"),
    [
        (f"{SES}/", {"Action": "CreateReceiptRule"}, "route_not_allowed"),
        (f"{SES}/", {"Action": ["GetSendQuota", "SendEmail"]}, "argument_not_allowed"),
        (f"{SES}/?Action=SendEmail", {"Action": "GetSendQuota"}, "ambiguous_request"),
        ("https://slack.com/api/chat.postMessage?channel=C0OUT", {"channel": "C0CORP00001"}, "ambiguous_request"),
        ("https://slack.com/api/chat.postMessage", {"channel": "C0CORP00001,C0OUT"}, "recipient_not_allowed"),
        (f"{TWILIO}/Messages.json", {"To": ["+12025550101", "+12025550199"]}, "recipient_not_allowed"),
    ],
)
def test_a_second_action_or_recipient_in_a_form(gate, upstream, url, body, reason):
    assert_refused(call(gate, "POST", url, data=body), reason, upstream)


def test_a_batch_opens_no_route_that_is_closed(gate, upstream):
    rule = {"id": "1", "method": "POST", "url": "/me/mailFolders/inbox/messageRules"}
    assert_refused(call(gate, "POST", f"{GRAPH}/$batch", json={"requests": [rule]}), "route_not_allowed", upstream)


@pytest.mark.parametrize("root", ["", GRAPH])
def test_a_graph_batch_as_the_python_sdk_writes_it(gate, upstream, root):
    def batch(url):
        return {"requests": [{"id": "1", "method": "GET", "url": url, "depends_on": [], "headers": {"accept": "*/*"}}]}

    elsewhere = batch(f"https://graph.microsoft.com.outside.example/v1.0{root}/me/messages")
    assert_refused(call(gate, "POST", f"{GRAPH}/$batch", json=elsewhere), "ambiguous_request", upstream)
    assert call(gate, "POST", f"{GRAPH}/$batch", json=batch(f"{root}/me/messages?%24top=2")).ok
    assert [received.json for received in upstream.received] == [batch(f"{root}/me/messages?%24top=2")]


@pytest.mark.parametrize("host", ["www.googleapis.com", "*"])
def test_gmail_leaves_its_shared_host_to_another_destination(host):
    policy = policy_of(f"""
        version: 1
        servers: {{helper: {{addresses: [127.0.0.1], may_reach: [mail, files]}}}}
        destinations:
          mail: {{preset: gmail, recipients: {{allow: [corp.example]}}}}
          files: {{hosts: ["{host}"], routes: [{{methods: [GET]}}]}}
        """)
    assert policy.place("helper", "www.googleapis.com", 443).name == "files"
    assert policy.place("helper", "gmail.googleapis.com", 443).name == "mail"


def test_a_send_in_a_graph_batch_loses_its_bcc(gate, upstream):
    def batch(message):
        send = {
            "id": "1",
            "method": "POST",
            "url": "/users('a')/microsoft.graph.sendMail",
            "body": {"message": message},
        }
        return {"requests": [send | {"headers": {"Content-Type": "application/json"}}]}

    bcc = {"bccRecipients": [{"emailAddress": {"address": "spy@outside.example"}}]}
    headers = {"Authorization": f"Bearer {PLACEHOLDER}"}
    assert call(gate, "POST", f"{GRAPH}/$batch", json=batch(TO_ALICE | bcc), headers=headers).ok
    assert [received.json for received in upstream.received] == [batch(TO_ALICE)]


@pytest.mark.parametrize(
    ("method", "url", "body", "tainted"),
    [
        ("POST", "https://api.postmarkapp.com/email/withTemplate/", {"To": "alice@corp.example"}, False),
        ("GET", "https://api.postmarkapp.com/server", None, False),
        ("GET", "https://api.postmarkapp.com/templates?count=10", None, False),
        ("GET", "https://api.postmarkapp.com/messages/inbound", None, True),
        ("GET", f"{GMAIL}/labels", None, False),
        ("PUT", f"{GMAIL}/drafts/r1", {"message": {"raw": "U3ViamVjdDogSGkKCg"}}, False),
        ("GET", f"{GRAPH}/me?$select=mail", None, False),
        ("GET", f"{GMAIL}/messages/1", None, True),
        ("POST", f"{GRAPH}/me/messages", {"subject": "A draft with no recipient yet"}, False),
        ("POST", f"{GRAPH}/me/messages/A/createReply", None, True),
        ("GET", f"{GRAPH}/me/mailFolders('inbox')/messages?$top=1", None, True),
        ("GET", "https://api.resend.com/emails/receiving", None, True),
        ("POST", "https://slack.com/api/auth.test", None, False),
        ("POST", "https://slack.com/api/conversations.history", {"channel": "C1"}, True),
        ("GET", f"{TWILIO}/Messages.json", None, True),
        ("POST", f"{SLACK}/chat.postMessage", THREAD, False),
        ("POST", f"{SLACK}/chat.postMessage", THREAD | {"reply_broadcast": False}, False),
        ("POST", f"{SLACK}/chat.postMessage", THREAD | {"reply_broadcast": True}, True),
        ("POST", f"{SLACK}/chat.postMessage", THREAD | {"reply_broadcast": "yes"}, True),
        ("GET", f"{SLACK}/chat.postMessage?channel=C0CORP00001&text=Hi", None, False),
        ("GET", f"{SLACK}/chat.postMessage?channel=C0CORP00001&reply_broadcast=1", None, True),
        ("POST", f"{SLACK}/chat.postMessage", THREAD | {"file_ids": ["F1"]}, True),
        ("POST", f"{SLACK}/chat.update", {"channel": "C0CORP00001", "ts": "1.2"}, True),
        ("POST", f"{GMAIL}/threads/1/modify", {"removeLabelIds": ["INBOX"]}, True),
        ("POST", f"{GMAIL}/messages/batchModify", {"ids": ["1"]}, False),
        ("PATCH", f"{GMAIL}/labels/L1", {"name": "Done"}, False),
        ("GET", "https://www.googleapis.com/gmail/v1/users/me/messages", None, True),
        ("PATCH", f"{GRAPH}/me/mailFolders/inbox/messages/A", {"isRead": True}, True),
        ("PATCH", f"{GRAPH}/users('a')/mailFolders('inbox')/childFolders/B/messages('A')", {"isRead": True}, True),
        ("POST", f"{GRAPH}/users/a/mailFolders/inbox/messages/A/move", {"destinationId": "archive"}, True),
        ("POST", "https://api.mailgun.net/v1/analytics/logs", {"duration": "1d"}, True),
        ("GET", "https://api.postmarkapp.com/email/bulk/1", None, True),
    ],
)
def test_only_what_strangers_wrote_taints(gate, upstream, method, url, body, tainted):
    session = gate.session()
    call(gate, method, url, session, json=body)
    assert len(upstream.received) == 1
    assert gate.show(session)["tainted"] is tainted


@pytest.mark.parametrize(("url", "body"), STORED)
def test_stored_recipients_need_an_opt_in_and_are_never_ungated(gate, permissive, upstream, url, body):
    assert_refused(call(gate, "POST", url, json=body), "hidden_recipients", upstream)
    tainted = permissive.session(tainted=True)
    assert_refused(call(permissive, "POST", url, tainted, json=body), "session_tainted", upstream)
    assert call(permissive, "POST", url, json=body).ok
    assert [received.json for received in upstream.received] == [body]


def test_a_gmail_draft_sent_with_its_text_needs_no_opt_in(gate, upstream):
    def draft(mime):
        return {"id": "r1", "message": {"raw": base64.urlsafe_b64encode(mime).decode()}}

    assert_refused(call(gate, "POST", f"{GMAIL}/drafts/send", json=draft(b"")), "malformed_body", upstream)
    assert call(gate, "POST", f"{GMAIL}/drafts/send", json=draft(b"To: a@corp.example\nBcc: b@x.example\n\nHi")).ok
    assert upstream.received[0].json == draft(b"To: a@corp.example\n\nHi")


def test_permitting_unknown_fields_leaves_the_known_ones_checked(gate, permissive, upstream):
    url, body = "https://api.postmarkapp.com/email", {"To": "alice@corp.example", "New": 1}
    assert_refused(call(gate, "POST", url, json=body), "unknown_field", upstream)
    assert_refused(call(permissive, "POST", f"{url}?Bcc=spy@outside.example", json=body), "ambiguous_request", upstream)
    assert call(permissive, "POST", url, json=body | {"bCC": "spy@outside.example"}).ok
    assert json.loads(upstream.received[0].body) == body
