import logging

from session_tagging import new_token
from sluicegate.runtime.log_output import scrub_log_output
from tests.support.instance import Instance, assert_refused
from tests.support.mail_rules import ENV, send

RULES = """
version: 1
sessions: {when_gated: ask}
servers: {worker: {addresses: [127.0.0.1], may_reach: [api, postmark]}}
destinations:
  postmark: {preset: postmark, secret: postmark, recipients: {allow: [corp.example]}}
  api:
    hosts: [api.test]
    routes:
      - {methods: [GET], path: "/pages/{name}", effect: read_only, targets: [path.name]}
      - {methods: [POST], path: "/notes/**"}
secrets:
  postmark: {placeholder: placeholder, value: {env: POSTMARK_TOKEN}}
"""


def test_no_row_or_approval_holds_a_token_that_an_action_carried(tmp_path, shared_upstream, upstream):
    with Instance(tmp_path, RULES, upstream=shared_upstream, env=ENV) as gate:
        session = gate.session(tainted=True)
        client, token, agent_token = gate.client(session), session["token"], session["agent_token"]
        assert_refused(client.get(f"https://api.test/other/x{agent_token.upper()}y"), "route_not_allowed", upstream)
        assert_refused(
            client.post(f"https://api.test/notes/{token}", json=[agent_token]), "approval_required", upstream
        )
        assert_refused(send(client, Bcc=f"{token}@evil.example"), "approval_required", upstream)
        assert client.get(f"https://api.test/pages/{token}").ok
        kept = str([gate.admin("GET", "/v1/log"), gate.admin("GET", "/v1/approvals")]).lower()
    assert "get https://api.test/pages/sgs_****" in kept
    assert token[4:] not in kept and agent_token[4:] not in kept


def test_what_the_process_prints_holds_no_token(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger(), "handlers", [caplog.handler])
    monkeypatch.setattr(caplog.handler, "formatter", None)
    scrub_log_output(str)
    logging.getLogger("any.library").error("GET https://api.test/pages/%s failed", new_token("sgs"))
    assert caplog.text.endswith("GET https://api.test/pages/sgs_**** failed\n")
