import json
from pathlib import Path

import pytest

from sluicegate.policy.load.problems import BadRules
from tests.support.instance import Instance, sluicegate
from tests.support.mail_rules import ENV
from tests.support.rules import policy_of


def test_selftest_finds_the_deployed_rules_and_leaves_no_trace(tmp_path, upstream):
    with Instance(tmp_path, Path("rules/starter.yaml").read_text(), upstream=upstream, env=ENV) as gate:
        result = gate.cli("selftest", "--json")
        assert result.returncode == 0, result.stdout + result.stderr
        claims = [each["claim"] for each in json.loads(result.stdout)]
        assert "no mail after reading the web" in claims
        assert "assistant: a stranger's key is refused at postmark" in claims
        assert json.loads(gate.cli("log", "--json").stdout) == []
        assert upstream.connections == 0
        other = gate.cli("selftest", "--rules", "rules/github.yaml")
        assert other.returncode == 1 and "it has other rules in force" in other.stdout


@pytest.mark.parametrize("path", sorted(Path("rules").glob("*.yaml")), ids=str)
@pytest.mark.slow
def test_the_shipped_rules_hold_on_real_traffic(path, tmp_path):
    result = sluicegate("selftest", "--rules", path, "--state", tmp_path)
    assert result.returncode == 0 and "checks held" in result.stdout, result.stdout + result.stderr


WITH_AN_OPEN_CALL = """
version: 1
servers:
  mailer:
    may_reach: [postmark]
    mcp: {command: [mailer], tools: {send: {targets: [$.to]}}}
destinations:
  postmark: {preset: postmark, recipients: {allow: ["*"], ungated: [corp.example]}}
tests:
  - name: a server is held to its call
    session: {tainted: true}
    steps:
      - server: mailer
        call: {tool: send, arguments: {to: ann@corp.example}}
        expect: allow
        during:
          - request: {method: POST, url: "https://api.postmarkapp.com/email", json: {To: bo@corp.example}}
            expect: {deny: target_not_in_call}
          - request: &mail {method: POST, url: "https://api.postmarkapp.com/email", json: {To: ann@corp.example}}
            expect: allow
          - {request: *mail, expect: {deny: duplicate_send}}
"""


def test_requests_during_a_call_are_held_to_it_in_check_and_on_the_wire(tmp_path):
    (path := tmp_path / "rules.yaml").write_text(WITH_AN_OPEN_CALL)
    result = sluicegate("selftest", "--rules", path, "--state", tmp_path / "state")
    assert result.returncode == 0, result.stdout + result.stderr
    with pytest.raises(BadRules, match="step 1, request 1: expected deny: target_not_in_call, got allow"):
        policy_of(WITH_AN_OPEN_CALL.replace("send: {targets: [$.to]}", "send: {}").replace("tainted: true", ""))
    with pytest.raises(BadRules, match="during is for a call to a server that is expected to be allowed"):
        policy_of(WITH_AN_OPEN_CALL.replace("expect: allow\n        during", "expect: deny\n        during"))
