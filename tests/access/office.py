"""An instance with people of every role."""

import re
import textwrap

import requests

from tests.support.oidc_provider import ISSUER

RULES = """
version: 1
sessions: {when_gated: ask}
servers:
  reader: {addresses: [127.0.0.1], may_reach: [tracker]}
  spare: {addresses: [192.0.2.1], may_reach: [tracker]}
destinations:
  tracker:
    hosts: [tracker.corp.example]
    routes:
      - {methods: [POST], effect: internal_write}
host_tools:
  Post: {targets: [{path: $.to, kind: text}], grant: {covers: targets, uses: 7}}
profiles:
  parser: {tainted: true, writes: false, private_reads: false}
  clerk: {}
handoffs:
  support:
    parser: parser
    actions:
      greet: {profile: clerk}
    replies: {hello: Hello.}
"""
CLIENT_SECRET = "the-consoles-secret-0123456789"


def oidc_flags(folder, console, roles="{viewer: [staff], approver: [On Call]}"):
    (folder / "secret").write_text(f"\ufeff{CLIENT_SECRET}\r\n")
    settings = f"""
        issuer: {ISSUER}
        client_id: console
        client_secret: {{file: secret}}
        console: {console}
        roles: {roles}
    """
    (folder / "oidc.yaml").write_text(textwrap.dedent(settings))
    return ["--oidc", folder / "oidc.yaml"]


class Caller(requests.Session):
    """A client of the admin port that keeps cookies, and follows no redirect."""

    def __init__(self, gate, token=None):
        super().__init__()
        self.trust_env, self.gate, self.token = False, gate, token
        self.headers["Connection"] = "close"
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, url, **options):
        options |= {"allow_redirects": False}
        return super().request(method, f"http://{self.gate.listeners['admin']}{url}", **options)

    def sign_in(self, **form):
        return self.post("/console/login", data={"token": self.token} | form)

    def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', self.get("/console").text)[1]

    def is_signed_in(self):
        return {200: True, 303: False}[self.get("/console").status_code]


def holder(gate, name, role, **fields):
    return Caller(gate, gate.admin("POST", "/v1/tokens", json={"name": name, "role": role, **fields})["token"])


def operator(gate):
    return Caller(gate, gate.state.admin_token.read_text().strip())


def waiting(gate, session=None):
    """The id of a new approval."""
    with gate.client(session or gate.session(tainted=True)) as client:
        return client.post("https://tracker.corp.example/tickets", json={}).headers["X-Sluicegate-Approval"]


def grantable(gate, conversation):
    """The id of a new approval that offers a grant."""
    event = {"hook_event_name": "PreToolUse", "session_id": conversation, "tool_name": "Post"}
    hook = Caller(gate, (gate.state.path / "hook.token").read_text().strip())
    return re.search(r"Approval: (\w+)", hook.post("/v1/hooks", json=event | {"tool_input": {"to": "ann"}}).text)[1]


def mark(gate):
    return int(gate.admin("GET", "/v1/log/head")["head"].partition(":")[0])


def rows(gate, after, prefix=""):
    found = gate.admin("GET", "/v1/log", params={"after": after, "limit": 1000})
    return [row for row in found if row["event"] and row["event"].startswith(prefix)]


def events(gate, after, prefix=""):
    return [(row["event"], row["actor"], row["actor_proof"]) for row in rows(gate, after, prefix)]
