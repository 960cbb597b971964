"""OpenID Connect, with a provider that the test scripts, so that it can answer wrongly."""

import base64
import hashlib
import html
import time
from contextlib import ExitStack
from urllib.parse import parse_qsl, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey, RSAKey

from sluicegate.access.oidc_settings import read_settings
from sluicegate.errors import OperatorError
from tests.access.office import CLIENT_SECRET, RULES, Caller, events, holder, mark, oidc_flags
from tests.support.instance import Instance
from tests.support.oidc_provider import ISSUER
from tests.support.postgres import PostgresServer

KEY, STRANGE_KEY = (ECKey.generate_key("P-256", {"kid": "one"}) for _ in range(2))
RSA_KEY = RSAKey.generate_key(2048, {"kid": "two"})
ENDPOINTS = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")


def unpadded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def begin(upstream, browser, claims=(), header=(), key=KEY, info=()):
    """Gives the query with which the provider sends the browser back."""

    def reply(received):
        if received.target == "/token_endpoint":
            verifier = dict(parse_qsl(received.body.decode()))["code_verifier"]
            assert unpadded(hashlib.sha256(verifier.encode()).digest()) == asked["code_challenge"]
            return 200, {}, {"access_token": "access", "id_token": id_token}
        answers = {
            "/jwks_uri": {"keys": [each.as_dict(private=False) for each in (KEY, RSA_KEY)]},
            "/userinfo_endpoint": {"sub": "u1", **dict(info)},
        }
        return (
            200,
            {},
            answers.get(received.target, {"issuer": ISSUER} | {each: f"{ISSUER}/{each}" for each in ENDPOINTS}),
        )

    upstream.reply = reply
    asked = dict(parse_qsl(urlsplit(browser.get("/console/login/oidc").headers["Location"]).query))
    now = int(time.time())
    good = {"iss": ISSUER, "aud": "console", "sub": "u1", "iat": now, "exp": now + 600, "nonce": asked["nonce"]}
    good |= {"email": "ada@corp.example", "groups": ["staff", "On Call"]}
    claims = {name: value for name, value in (good | dict(claims)).items() if value is not None}
    header = {"alg": "ES256", "kid": "one"} | dict(header)
    id_token = jwt.encode(header, claims, key, algorithms=[header["alg"]])
    return {"code": "code", "state": asked["state"]}


def finish(browser, answer):
    return browser.get("/console/login/oidc/callback", params=answer)


@pytest.mark.parametrize(
    ("given", "role"),
    [
        ({}, "approver"),
        ({"header": {"alg": "RS256", "kid": "two"}, "key": RSA_KEY, "claims": {"groups": "staff"}}, "viewer"),
        ({"claims": {"groups": None}, "info": {"groups": ["staff"], "email": "other@corp.example"}}, "viewer"),
        ({"claims": {"aud": ["console", "api"], "azp": "console"}}, "approver"),
    ],
)
def test_a_group_gives_its_role(gate, upstream, given, role):
    browser, start = Caller(gate), mark(gate)
    assert finish(browser, begin(upstream, browser, **given)).status_code == 303
    assert f'<span class="pill">{role}</span>' in browser.get("/console").text
    assert events(gate, start, "console_") == [("console_signed_in", "ada@corp.example", "oidc")]


@pytest.mark.filterwarnings("ignore::joserfc.errors.SecurityWarning")
@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"key": STRANGE_KEY}, "InvalidSignature"),
        ({"header": {"alg": "none"}}, "isn't signed with"),
        ({"header": {"alg": "HS256"}, "key": OctKey.import_key(CLIENT_SECRET)}, "isn't signed with"),
        ({"header": {"alg": "RS256"}, "key": RSA_KEY}, "isn't valid"),
        ({"header": {"kid": "three"}}, "none of the provider's keys"),
        ({"claims": {"iss": "https://auth.test.example"}}, "InvalidIssuer"),
        ({"claims": {"aud": "wiki"}}, "InvalidAudience"),
        ({"claims": {"aud": ["console", "wiki"]}}, "another client"),
        ({"claims": {"azp": "wiki"}}, "another client"),
        ({"claims": {"exp": 1_000_000_000}}, "ExpiredSignature"),
        ({"claims": {"exp": None}}, "MissingRequiredClaim"),
        ({"claims": {"nonce": "earlier"}}, "another sign-in"),
        ({"claims": {"nonce": None}}, "another sign-in"),
        ({"claims": {"email_verified": False}}, "hasn't verified"),
        ({"claims": {"email": "ada\u202e"}}, "no usable email"),
        ({"claims": {"groups": ["on call", "staffing", ["staff"]]}}, "no group of theirs has a role"),
        ({"claims": {"groups": None}}, "sent no claim groups"),
        ({"claims": {"groups": None}, "info": {"sub": "u2", "groups": ["staff"]}}, "about someone else"),
    ],
)
def test_a_bad_id_token_signs_nobody_in(gate, upstream, given, cause):
    browser = Caller(gate)
    assert cause in html.unescape(finish(browser, begin(upstream, browser, **given)).text)
    assert not browser.is_signed_in()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"state": "é"}, "begun in this browser"),
        ({"state": None}, "begun in this browser"),
        ({"iss": "https://other.test"}, "another provider"),
        ({"error": "access_denied"}, "refused (access_denied)"),
    ],
)
def test_a_bad_answer_is_not_redeemed(gate, upstream, change, cause):
    browser = Caller(gate)
    answer = begin(upstream, browser)
    assert "begun in this browser" in finish(Caller(gate), answer).text
    assert cause in finish(browser, answer | change).text
    assert "/token_endpoint" not in [each.target for each in upstream.received] and not browser.is_signed_in()


@pytest.mark.postgres
def test_replicas_share_attempts_logins_and_tokens_but_not_a_login_under_other_roles(tmp_path, upstream):
    with PostgresServer() as postgres, ExitStack() as stack:
        store, console = ["--store", postgres.new_database()], "https://gate.corp.example"
        flags = [*store, *oidc_flags(tmp_path, console)]
        one, two = (
            stack.enter_context(Instance(tmp_path / name, RULES, upstream=upstream, flags=flags)) for name in "ab"
        )
        ada, dana = Caller(one), holder(one, "dana", "approver")
        for caller in (ada, dana):
            caller.headers["Host"] = "gate.corp.example"
        answer = begin(upstream, ada)
        dana.sign_in()
        ada.gate = dana.gate = two
        assert finish(ada, answer).status_code == 303
        assert dana.is_signed_in() and dana.get("/v1/whoami").json() == {"actor": "dana (token)", "role": "approver"}
        one.admin("POST", "/v1/tokens/dana/revoke")
        assert not dana.is_signed_in() and dana.get("/v1/whoami").status_code == 401

        two.stop()
        oidc_flags(tmp_path, console, roles="{viewer: [staff]}")
        two.start()
        assert not ada.is_signed_in()
        ada.gate = one
        assert ada.is_signed_in()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("issuer: https", "issuer: http", "oidc.yaml:2: .* https://"),
        ("client_id", "clientid", "oidc.yaml:3: unknown key 'clientid'; did you mean client_id"),
        ("{file: secret}", "hunter2", "oidc.yaml:4: a secret isn't written"),
        ("{file: secret}", "{env: UNSET_SECRET}", "UNSET_SECRET isn't set"),
        ("corp.example", "corp.example/gate", "oidc.yaml:5: .* with no path"),
        ("viewer:", "host:", "oidc.yaml:6: .*can't be 'host'"),
        ("{viewer: [staff], approver: [On Call]}", "{}", "nobody could sign in"),
    ],
)
def test_bad_settings_name_their_cause(tmp_path, old, new, cause):
    path = oidc_flags(tmp_path, "https://gate.corp.example")[1]
    path.write_text("\ufeff" + path.read_text().replace(old, new).replace("\n", "\r\n"))
    with pytest.raises(OperatorError, match=cause):
        read_settings(path)
