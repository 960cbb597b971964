"""Which credentials a destination accepts, and where the real one goes."""

import asyncio
import json
from dataclasses import replace
from urllib.parse import parse_qs, quote

import pytest
from pydantic import ValidationError

from sluicegate.policy.credential_check import check_credential
from sluicegate.policy.models.secrets import Credential
from sluicegate.reasons import Reason, Refused
from tests.secrets.broker import PLACEHOLDER, REAL, basic, broker, request, secret

STRANGER = "strangers-key-0123456789abcdef"
BEARER = {"header": "Authorization"}
POSTMARK = {"header": "X-Postmark-Server-Token", "refuse": {"header": "X-Postmark-Account-Token"}}
SLACK = {"header": "Authorization", "query": "token", "body": "token"}
TWILIO = {"header": "Authorization", "key_id_after": "/2010-04-01/Accounts/"}
SES = {"sigv4": "ses"}
JSON = ("Content-Type", "application/json")
FORM = ("Content-Type", "application/x-www-form-urlencoded")
OURS = ("Authorization", f"Bearer {PLACEHOLDER}")


@pytest.fixture(autouse=True)
def real_key(monkeypatch):
    monkeypatch.setenv("MAIL_KEY", REAL)


def auth(value):
    return ("Authorization", value)


def sigv4(key, service="ses"):
    scope = f"{key}/20260101/us-east-1/{service}/aws4_request"
    return auth(f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature={'0' * 64}")


def presented(credential, sent, **rule):
    return check_credential(Credential(**credential), secret(value={"env": "MAIL_KEY"}, **rule), sent)


def swapped(credential, sent, batch=None, **rule):
    async def swap():
        async with broker(value={"env": "MAIL_KEY"}, **rule) as credentials:
            return await credentials.swap("mail", Credential(**credential), sent, batch)

    assert presented(credential, sent, **rule)
    return asyncio.run(swap())


@pytest.mark.parametrize(
    ("credential", "sent", "arrives"),
    [
        (BEARER, PLACEHOLDER, REAL),
        (BEARER, f"Bearer {PLACEHOLDER}", f"Bearer {REAL}"),
        (BEARER, f"bearer  {PLACEHOLDER} ", f"bearer  {REAL}"),
        (BEARER, f"token {PLACEHOLDER}", f"token {REAL}"),
        (BEARER, basic("api", PLACEHOLDER), basic("api", REAL)),
        (BEARER, basic("a.long.name@corp.example", PLACEHOLDER), basic("a.long.name@corp.example", REAL)),
        (BEARER, basic(PLACEHOLDER, ""), basic(REAL, "")),
        (BEARER, basic(PLACEHOLDER, "X"), basic(REAL, "X")),
        ({**BEARER, "basic_user": STRANGER}, basic(STRANGER, PLACEHOLDER), basic(STRANGER, REAL)),
        ({**BEARER, "prefix": "Token token="}, f"Token token={PLACEHOLDER}", f"Token token={REAL}"),
    ],
)
def test_the_placeholder_is_swapped_in_every_form_of_the_header(credential, sent, arrives):
    assert swapped(credential, request(("authorization", sent))).headers == (("authorization", arrives),)


def test_the_placeholder_is_plain_text_anywhere_else():
    others = (("X-Note", PLACEHOLDER), OURS, ("X_Postmark_Account_Token", PLACEHOLDER))
    sent = request(*others, target=f"/{PLACEHOLDER}?access_token={PLACEHOLDER}", body=PLACEHOLDER.encode())
    assert not presented(POSTMARK, sent)
    result = swapped(POSTMARK, replace(sent, headers=(*others, ("X-Postmark-Server-Token", PLACEHOLDER))))
    assert result == replace(sent, headers=(*others, ("X-Postmark-Server-Token", REAL)))


@pytest.mark.parametrize("query", ["text=hi;token={}", "Token={}", "token[]={}", "to.ken={}"])
def test_a_parameter_that_only_some_servers_read_as_the_key_never_gets_the_secret(query):
    target = "/send?" + query.format(PLACEHOLDER)
    assert not presented(SLACK, request(target=target))
    assert swapped(SLACK, request(OURS, target=target)).target == target


def test_a_query_key_is_escaped_and_the_rest_is_kept_as_sent():
    result = swapped(SLACK, request(target=f"/send?a=%7e+b&token={PLACEHOLDER}&text={PLACEHOLDER}&&x"))
    assert result.target == f"/send?a=%7e+b&token={quote(REAL, safe='')}&text={PLACEHOLDER}&&x"


def test_a_key_in_a_json_body_is_swapped_at_the_top_level_only():
    body = {"key": PLACEHOLDER, "message": {"key": PLACEHOLDER, "text": PLACEHOLDER}}
    result = swapped({"body": "key"}, request(JSON, body=json.dumps(body).encode()))
    assert json.loads(result.body) == {**body, "key": REAL}
    assert dict(result.headers)["Content-Length"] == str(len(result.body))


def test_a_key_that_is_sent_in_a_header_and_a_form_is_swapped_in_both():
    result = swapped(SLACK, request(OURS, FORM, body=f"token={PLACEHOLDER}&text={PLACEHOLDER}".encode()))
    assert parse_qs(result.body.decode()) == {"token": [REAL], "text": [PLACEHOLDER]}
    assert auth(f"Bearer {REAL}") in result.headers


@pytest.mark.parametrize("pair", [("anything", PLACEHOLDER), (PLACEHOLDER, PLACEHOLDER), (PLACEHOLDER, STRANGER)])
def test_both_halves_of_a_two_part_credential_are_replaced(pair):
    assert swapped(BEARER, request(auth(basic(*pair))), key_id="public").headers == (auth(basic("public", REAL)),)


@pytest.mark.parametrize(
    ("sent", "arrives"),
    [("ACfake/Messages.json", "ACreal/Messages.json"), ("ACfake.json", "ACreal.json"), ("ACfake2/x", "ACfake2/x")],
)
def test_an_account_id_in_the_path_follows_the_user_name(sent, arrives):
    prefix = TWILIO["key_id_after"]
    result = swapped(TWILIO, request(auth(basic("ACfake", PLACEHOLDER)), target=prefix + sent), key_id="ACreal")
    assert result.target == prefix + arrives


def test_promise_4_a_user_name_cannot_cut_segments_out_of_the_path():
    target = TWILIO["key_id_after"] + "AC1/Messages/Keys.json"
    sent = request(auth(basic("AC1/Messages", PLACEHOLDER)), target=target)
    assert swapped(TWILIO, sent, key_id="ACreal").target == target


def test_an_office_file_is_not_taken_for_a_form():
    word = ("Content-Type", "application/vnd.openxmlformats-officedocument.wordprocessingml.document")
    assert presented({"sigv4": "s3"}, request(sigv4(PLACEHOLDER, "s3"), word, body=b"PK"), key_id="AKIAREAL")


def google_batch(token):
    part = f"GET /gmail/v1/users/me/labels HTTP/1.1\r\nAuthorization: Bearer {token}\r\n\r\n"
    body = f"--b\r\nContent-Type: application/http\r\n\r\n{part}\r\n--b--\r\n"
    return request(OURS, ("Content-Type", "multipart/mixed; boundary=b"), target="/batch", body=body.encode())


def test_the_placeholder_inside_a_batch_part_is_swapped():
    result = swapped(BEARER, google_batch(PLACEHOLDER), batch="google")
    assert f"Authorization: Bearer {REAL}\r\n".encode() in result.body
    assert PLACEHOLDER.encode() not in result.body


FOREIGN = {
    "another key": (BEARER, request(auth(f"Bearer {STRANGER}"))),
    "a longer key": (BEARER, request(auth(f"Bearer x{PLACEHOLDER}"))),
    "a list of keys": (BEARER, request(auth(f"Bearer {STRANGER}, Bearer {PLACEHOLDER}"))),
    "a key as the scheme": (BEARER, request(auth(f"{STRANGER} {PLACEHOLDER}"))),
    "two headers": (BEARER, request(OURS, auth(f"Bearer {STRANGER}"))),
    "the placeholder twice": (BEARER, request(OURS, OURS)),
    "a key as the user": (BEARER, request(auth(basic(STRANGER, PLACEHOLDER)))),
    "a user where none is taken": ({**BEARER, "basic_user": []}, request(auth(basic("short", PLACEHOLDER)))),
    "a key as the password": (BEARER, request(auth(basic(PLACEHOLDER, STRANGER)))),
    "broken base64": (BEARER, request(auth("Basic é!"))),
    "a cookie": (BEARER, request(OURS, ("Cookie", "sid=1"))),
    "a common key header": (BEARER, request(OURS, ("x-api-key", STRANGER))),
    "access_token": (BEARER, request(OURS, target=f"/?access_token={STRANGER}")),
    "access_token, escaped": (BEARER, request(OURS, target=f"/?a=1;%61ccessToken[0]={STRANGER}")),
    "access_token in a form": (BEARER, request(FORM, body=f"a=1&%41ccess%5Ftoken[]={STRANGER}".encode())),
    "a presigned URL": (BEARER, request(target=f"/?X-Amz-Credential={STRANGER}")),
    "Authorization beside a custom header": (POSTMARK, request(auth(f"Bearer {STRANGER}"))),
    "the account token": (POSTMARK, request(("X-Postmark-Account-Token", STRANGER))),
    "underscores": (POSTMARK, request(("X_Postmark_Server_Token", STRANGER))),
    "two parameters": (SLACK, request(target=f"/?token={PLACEHOLDER}&token={PLACEHOLDER}")),
    "a form field": (SLACK, request(OURS, FORM, body=f"token={STRANGER}".encode())),
    "two form fields": (SLACK, request(FORM, body=f"token={PLACEHOLDER}&token={STRANGER}".encode())),
    "a JSON field in capitals": (SLACK, request(OURS, JSON, body=json.dumps({"TOKEN": STRANGER}).encode())),
    "a JSON list": (SLACK, request(OURS, JSON, body=json.dumps({"token": [STRANGER]}).encode())),
    "a refused body field": (
        {**BEARER, "refuse": {"body": "api_user"}},
        request(OURS, FORM, body=f"api_user={STRANGER}".encode()),
    ),
    "an unread body": (SLACK, request(OURS, body=None)),
    "another AWS key": (SES, request(sigv4("AKIASTRANGER"))),
    "another AWS service": (SES, request(sigv4(PLACEHOLDER, "iam"))),
    "an AWS session token": (SES, request(sigv4(PLACEHOLDER), ("X-Amz-Security-Token", STRANGER))),
    "AWS version 3": (SES, request(("X-Amzn-Authorization", f"AWS3-HTTPS AWSAccessKeyId={STRANGER}"))),
    "AWS version 2": (SES, request(FORM, body=f"Action=SendEmail&AWSAccessKeyId={STRANGER}".encode())),
}


@pytest.mark.parametrize(("credential", "sent"), FOREIGN.values(), ids=FOREIGN)
def test_any_other_credential_is_refused_and_not_quoted(credential, sent):
    with pytest.raises(Refused) as refused:
        presented(credential, sent)
    assert refused.value.finding.reason == Reason.FOREIGN_CREDENTIAL
    assert STRANGER not in repr(refused.value.finding)


@pytest.mark.parametrize("credential", [BEARER, POSTMARK, SLACK, SES])
def test_a_request_with_no_credential_passes_without_one(credential):
    assert not presented(credential, request(auth(""), target="/?page_token=abc&access_token="))


def test_a_body_that_only_claims_to_be_a_form_passes():
    assert presented(BEARER, request(OURS, FORM, body=b'{"text": "100% \xff my_access_token=1"}'))


def test_the_rules_can_let_a_field_through():
    credential = {**BEARER, "ignore": {"header": "cookie", "query": "api_key", "body": "access_token"}}
    sent = request(OURS, FORM, ("Cookie", "a=1"), target="/?api_key=public", body=b"access_token=revoke-me")
    assert presented(credential, sent)
    assert Credential(**credential).takes_cookies
    assert not Credential(**BEARER).takes_cookies


def test_a_secret_is_never_swapped_into_plain_http():
    with pytest.raises(Refused) as refused:
        swapped(BEARER, replace(request(OURS), scheme="http"))
    assert refused.value.finding.reason == Reason.TLS_REQUIRED


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"value": "pasted-in"}, "isn't written in the rules"),
        ({}, "either value"),
        ({"value": {"env": "A", "file": "b"}}, "exactly one"),
        ({"value": {"env": "A", "ttl": 5}}, "command and vault only"),
        ({"value": {"env": "A"}, "placeholder": "two words"}, "no space"),
        ({"value": {"env": "A"}, "session_token": {"env": "B"}}, "add key_id"),
        ({"oauth": {"token_url": "https://auth.example/t", "client_id": "a"}}, "client_secret, refresh_token"),
        ({"oauth": {"token_url": "http://auth.example/t", "client_id": "a", "client_secret": {"env": "A"}}}, "https"),
    ],
)
def test_a_bad_secret_rule_names_its_cause(rule, cause):
    with pytest.raises(ValidationError, match=cause):
        secret(**rule)
