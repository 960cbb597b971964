"""What the fault tests share: three servers, a mail API, an SMTP service and a tracker."""

import json
import smtplib
import socket

import requests

from tests.support.agents import PUPPET, PYTHON
from tests.support.instance import Instance

SECRET = "real-mail-key-7c41d0"
RULES = """\
version: 1
sessions: {when_gated: ask}
servers:
  worker: {addresses: [127.0.0.1], may_reach: [postmark, relay, tracker]}
  neighbour: {addresses: [127.0.0.2], may_reach: [postmark, relay, tracker]}
  puppet:
    may_reach: [tracker]
    mcp: {unsafe_command: PUPPET, tools: {write: {effect: internal_write, output: untrusted}}}
destinations:
  postmark: {preset: postmark, secret: mail, recipients: {allow: [corp.example]}}
  relay: {smtp: {host: smtp.corp.example, port: 587}, secret: smtp, recipients: {allow: [corp.example]}}
  tracker:
    hosts: [tracker.corp.example]
    routes:
      - {methods: [GET], effect: read_only, output: untrusted}
      - {methods: [POST], effect: internal_write, output: untrusted}
secrets:
  mail: {placeholder: mail-placeholder, value: {env: MAIL_KEY}}
  smtp: {placeholder: smtp-placeholder, key_id: bot, value: {env: SMTP_KEY}}
""".replace("PUPPET", json.dumps([PYTHON, str(PUPPET)]))
POSTMARK = "https://api.postmarkapp.com/email"
LOGIN = {"X-Postmark-Server-Token": "mail-placeholder"}


def new_gate(folder, rules=RULES, *, env=None, **options):
    return Instance(folder, rules, env={"MAIL_KEY": SECRET, "SMTP_KEY": SECRET, **(env or {})}, **options)


def gate_with_relay(folder, upstream, service, *flags, **options):
    relay = ["--smtp", "127.0.0.1:0", "--smtps", "127.0.0.1:0"]
    relay.append(f"--connect-to=smtp.corp.example::127.0.0.1:{service.ports['starttls']}")
    return new_gate(folder, upstream=upstream, flags=[*relay, *flags], **options)


def relay_client(gate, source="127.0.0.1"):
    client = smtplib.SMTP(*gate.address("smtp"), "client", timeout=120, source_address=(source, 0))
    client.login("anyone", "smtp-placeholder")
    return client


def letter(session, text=b"Hi\r\n", to="ann@corp.example"):
    return f"From: bot@corp.example\r\nTo: {to}\r\nX-Sluicegate-Session: {session['token']}\r\n\r\n".encode() + text


def client_of(gate, session=None):
    """Through a proxy, urllib3 leaves Nagle's algorithm on, and each body would wait 40 ms behind its head."""
    client = gate.client(session)
    at_once = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    client.get_adapter("https://").proxy_manager_for(gate.proxy_url(), socket_options=at_once)
    return client


def send(client, subject="Hello"):
    mail = {"From": "bot@corp.example", "To": "ann@corp.example", "Subject": subject, "TextBody": "Hi"}
    return client.post(POSTMARK, json=mail, headers=LOGIN, timeout=120)


def read(client, ticket="7", **options):
    return client.get(f"https://tracker.corp.example/tickets/{ticket}", timeout=120, **options)


def reason(response):
    return response.headers.get("X-Sluicegate-Reason")


def readiness(gate):
    with requests.Session() as client:
        client.trust_env = False
        return client.get(f"http://{gate.listeners['admin']}/readyz").status_code
