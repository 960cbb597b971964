"""Plays Claude Code's part: it sends hook events to a real instance, or to the real hook program."""

import json
import uuid

import requests

from tests.support.instance import sluicegate

RULES = """
version: 1
sessions: {when_gated: deny}
scanner: {}
host_tools:
  WebFetch: {effect: external_egress, output: untrusted, private: false}
  Read:
    - {when: {$.file_path: {matches: /project/.*}}, effect: read_only, output: trusted}
    - {effect: read_only, output: untrusted}
  Bash: {effect: external_egress, output: trusted, private: false}
  Write: {effect: internal_write, output: trusted, when_gated: ask}
  mcp__notes__search: {effect: read_only, output: untrusted}
"""


def denial(answer):
    """The reason's text, or None if the hook has no objection."""
    if answer == {}:
        return None
    verdict = answer["hookSpecificOutput"]
    assert (verdict["hookEventName"], verdict["permissionDecision"]) == ("PreToolUse", "deny")
    return verdict["permissionDecisionReason"]


def hook_token(gate):
    return (gate.state.path / "hook.token").read_text().strip()


def call_admin(gate, method, path, token, **options):
    with requests.Session() as client:
        client.trust_env = False
        headers = {"Authorization": f"Bearer {token}"}
        return client.request(method, f"http://{gate.listeners['admin']}{path}", headers=headers, **options)


class Conversation:
    """With `program`, each event goes through `sluicegate hook`, and otherwise straight to the route behind it."""

    def __init__(self, gate, source="startup", *, program=False):
        self.gate, self.program, self.id = gate, program, str(uuid.uuid4())
        if source:
            self.start(source)

    def send(self, name, **fields):
        event = {"hook_event_name": name, "session_id": self.id, "cwd": "/project", **fields}
        if self.program:
            done = sluicegate("hook", "--state", self.gate.state.path, input=json.dumps(event))
            assert done.returncode == 0, done.stderr
            return denial(json.loads(done.stdout))
        response = call_admin(self.gate, "POST", "/v1/hooks", hook_token(self.gate), json=event)
        assert response.status_code == 200, response.text
        return denial(response.json())

    def start(self, source):
        assert self.send("SessionStart", source=source) is None

    def before(self, tool, arguments=None, **fields):
        return self.send("PreToolUse", tool_name=tool, tool_input=arguments or {}, **fields)

    def after(self, tool, arguments=None, name="PostToolUse", **fields):
        assert self.send(name, tool_name=tool, tool_input=arguments or {}, **fields) is None

    def fetch(self):
        assert self.before("WebFetch", {"url": "https://news.example/"}) is None

    @property
    def gated(self):
        refusal = self.before("Bash", {"command": "true"})
        assert refusal is None or "(session_tainted)" in refusal, refusal
        return refusal is not None


def newest_session(gate):
    return gate.admin("GET", "/v1/sessions")[0]
