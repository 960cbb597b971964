"""For the kills and the races: a remembered link that may be opened once, and a grant for two more edits."""

import re
import uuid

import requests

RULES = """\
version: 1
sessions: {when_gated: ask}
servers:
  agent: {addresses: [127.0.0.1], may_reach: [postmark, tracker, site]}
destinations:
  postmark: {preset: postmark, recipients: {allow: [corp.example]}}
  tracker:
    hosts: [tracker.corp.example]
    routes:
      - {methods: [GET], path: /search/*, effect: read_only, remember: {links: {result: $.link}}}
      - {methods: [GET], effect: read_only}
      - {methods: [PUT], effect: internal_write, when_gated: deny}
  site:
    hosts: [site.example]
    routes: [{methods: [GET], when_gated: deny, ungated: [{remembered: links, uses: 1}]}]
host_tools:
  WebFetch: {effect: read_only}
  Edit: {effect: internal_write, output: trusted, grant: {covers: tool, uses: 2}}
"""
EDITS = 3
"""The one that was approved, and those of the grant."""


def search(client, session, **options):
    return client.get(f"https://tracker.corp.example/search/{session['id']}", timeout=120, **options)


def search_result(received):
    return 200, {}, {"link": f"https://site.example/{received.target.rpartition('/')[2]}"}


def open_link(client, session, **options):
    return client.get(f"https://site.example/{session['id']}", timeout=120, **options)


class Editor:
    """A conversation in an agent host. It counts the edits that the hook lets it make."""

    def __init__(self):
        self.id, self.edits, self.is_granted = str(uuid.uuid4()), 0, False

    def get_a_grant(self, gate):
        self._hook(gate, "SessionStart", source="startup")
        self._hook(gate, "PreToolUse", tool_name="WebFetch", tool_input={})
        approval = re.search(r"Approval: (\w+)", self.edit(gate, "first"))[1]
        gate.admin("POST", f"/v1/approvals/{approval}/grant", json={"by": "ada"})
        self.is_granted = True

    def edit(self, gate, name):
        """The refusal, or None."""
        answer = self._hook(gate, "PreToolUse", tool_name="Edit", tool_input={"file_path": name})
        if not answer:
            self.edits += 1
            return None
        refusal = answer["hookSpecificOutput"]["permissionDecisionReason"]
        assert "(approval_required)" in refusal or "(session_tainted)" in refusal, refusal
        return refusal

    def _hook(self, gate, name, **fields):
        with requests.Session() as client:
            client.trust_env = False
            headers = {"Authorization": f"Bearer {(gate.state.path / 'hook.token').read_text().strip()}"}
            event = {"hook_event_name": name, "session_id": self.id, "cwd": "/project", **fields}
            response = client.post(f"http://{gate.listeners['admin']}/v1/hooks", json=event, headers=headers)
        assert response.ok, response.text
        return response.json()
