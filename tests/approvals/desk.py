"""A support desk whose gate asks a person, and the things that its agent does."""

import re
import uuid

import requests

RULES = """
version: 1
sessions: {when_gated: ask}
approvals: {}
servers:
  helpdesk:
    addresses: [127.0.0.1]
    may_reach: [postmark, mailgun, ses, gmail, tracker, web]
destinations:
  postmark:
    preset: postmark
    secret: mail
    recipients: {allow: [corp.example, partner.example]}
  mailgun:
    preset: mailgun
    recipients: {allow: [corp.example]}
  gmail:
    preset: gmail
    recipients: {allow: [corp.example]}
  ses:
    preset: ses
    secret: aws
    recipients: {allow: [corp.example]}
  tracker:
    hosts: [tracker.corp.example]
    routes:
      - {methods: [GET], path: /api/tickets/*, effect: read_only, output: untrusted, private: false}
      - {methods: [GET], path: /api/customers/*, effect: read_only, output: trusted}
      - {methods: [POST, PUT], path: /api/tickets/*/comments, effect: internal_write, output: trusted}
      - {methods: [DELETE], path: /api/tickets/*, effect: internal_write, when_gated: deny}
  web:
    hosts: ["*"]
    routes:
      - {methods: [GET], effect: external_egress, output: untrusted, private: false}
secrets:
  mail: {placeholder: mail-placeholder, value: {env: MAIL_TOKEN}}
  aws: {placeholder: AKIAPLACEHOLDER, key_id: AKIAREAL, value: {env: AWS_SECRET}}
  hook: {placeholder: unused, value: {env: HOOK_URL}}
"""
ENV = {
    "MAIL_TOKEN": "real-mail-token-71c2",
    "AWS_SECRET": "Winter2025!",  # Too ordinary to be refused as a leak.
    "HOOK_URL": "https://hooks.chat.example/services/T0/B0/hook-secret-55e1",
}
MAIL = {"From": "bot@corp.example", "To": "ann@corp.example", "Subject": "Your ticket", "TextBody": "It is mended."}


def with_approvals(settings):
    return RULES.replace("approvals: {}", f"approvals: {settings}")


def request(gate, session, method, url, **options):
    with gate.client(session) as client:
        return client.request(method, url, **options)


def send(gate, session, headers=(), **fields):
    headers = {"X-Postmark-Server-Token": "mail-placeholder", **dict(headers)}
    return request(gate, session, "POST", "https://api.postmarkapp.com/email", json=MAIL | fields, headers=headers)


def asked(response):
    """The id of the approval that a refusal names."""
    assert response.headers.get("X-Sluicegate-Reason") == "approval_required", response.text
    return response.headers["X-Sluicegate-Approval"]


def decide(gate, approval, verb="approve", by="Ann"):
    return gate.admin("POST", f"/v1/approvals/{approval}/{verb}", json={"by": by})


def shown(gate, approval):
    return gate.admin("GET", f"/v1/approvals/{approval}")


def call_host_tool(gate, tool, **arguments):
    """In a conversation whose start wasn't seen, and so is tainted. Gives its approval, and the hook's reason."""
    event = {"hook_event_name": "PreToolUse", "session_id": str(uuid.uuid4()), "permission_mode": "default"}
    with requests.Session() as client:
        client.trust_env = False
        client.headers["Authorization"] = f"Bearer {(gate.state.path / 'hook.token').read_text().strip()}"
        event |= {"tool_name": tool, "tool_input": arguments, "tool_use_id": "1"}
        answer = client.post(f"http://{gate.listeners['admin']}/v1/hooks", json=event).json()
    reason = answer["hookSpecificOutput"]["permissionDecisionReason"]
    return re.search(r"a_[0-9a-f]{16}", reason)[0], reason
