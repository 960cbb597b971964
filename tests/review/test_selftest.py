import json
from pathlib import Path

import pytest

from tests.support.instance import Instance, sluicegate
from tests.support.mail_rules import ENV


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
def test_the_shipped_rules_hold_on_real_traffic(path, tmp_path):
    result = sluicegate("selftest", "--rules", path, "--state", tmp_path)
    assert result.returncode == 0 and "checks held" in result.stdout, result.stdout + result.stderr
