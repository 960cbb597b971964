"""The credential that `suggest` drafts has to fit the request, and a key mustn't be offered to a stranger's host."""

import json

import pytest

from sluicegate.policy.decide import decide
from sluicegate.review.rewriting import with_additions
from sluicegate.review.suggestions import Suggestions
from sluicegate.store.records import Entry, Verdict
from tests.support.rules import context, policy_of, request, session

RULES = """\
version: 1
servers:
  crm:
    mcp: {command: [crm], env: {KEY: crm-key}}
  other:
    may_reach: [mail]
    mcp: {command: [other], env: {KEY: mail-key, MORE: spare-key}}
destinations:
  mail: {preset: resend, secret: mail, recipients: {allow: []}}
secrets:
  crm: {placeholder: crm-key, value: {env: CRM}}
  mail: {placeholder: mail-key, value: {env: MAIL}}
  spare: {placeholder: spare-key, value: {env: SPARE}}
"""
URL, CRM = "https://api.crm.test/v1/people", context("crm", session())


def suggested(*requests):
    found = Suggestions(policy := policy_of(RULES))
    for each in requests:
        findings, line = tuple(decide(policy, CRM, each).findings), f"{each.method} {each.origin}{each.path}"
        assert "private" not in json.dumps([finding.detail for finding in findings])
        found.learn(Entry("d", 0, "http", Verdict.DENY, line, "crm", findings=findings))
    found.finish()
    return policy_of(with_additions([RULES.encode()], found.additions)), found.remarks


@pytest.mark.parametrize(
    "sent",
    [
        request("GET", URL, Authorization="Bearer crm-key"),
        request("GET", URL, Authorization="Bot crm-key"),
        request("GET", URL, Authorization="Token token=crm-key"),
        request("GET", URL, Authorization="Basic Y3JtLWtleTo="),
        request("GET", f"{URL}/cus_8f3K29d7", X_Crm_Key="crm-key", X_Note="private"),
        request("GET", f"{URL}?q=private&apiKey=crm-key"),
        request("POST", URL, {"token": "crm-key", "text": "private"}),
        request("GET", "https://api.crm.test/botcrm-key/getMe"),
        request("POST", "https://slack.com/api/auth.test", Authorization="Bearer crm-key"),
    ],
)
def test_the_same_request_then_passes_with_its_key(sent):
    decision = decide(suggested(sent)[0], CRM, sent)
    assert (decision.findings, decision.plan.secret) == ([], "crm")


@pytest.mark.parametrize(
    "sent",
    [
        [request("GET", URL, Authorization="Bearer mail-key")],
        [request("GET", URL, Authorization="Bearer spare-key")],
        [request("GET", "http://api.crm.test/", Authorization="Bearer crm-key")],
        [request("GET", url, Authorization="Bearer crm-key") for url in (URL, "https://evil.test/")],
    ],
    ids=["in use", "another server's", "no TLS", "two hosts"],
)
def test_no_secret_is_suggested_in_doubt(sent):
    policy, remarks = suggested(*sent)
    assert [name for name, each in policy.rules.destinations.items() if each.secret] == ["mail"]
    assert ("evil.test" in "".join(remarks)) == (len(sent) == 2)
