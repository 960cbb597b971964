import json

import pytest

from sluicegate.explain.trifecta import Guard, trifecta
from tests.support.instance import sluicegate
from tests.support.mail_rules import RULES
from tests.support.rules import NOW, policy_of


def guards(rules):
    return {each.destination: each.guard for each in trifecta(policy_of(rules), NOW).ways_out}


@pytest.mark.parametrize(
    ("rules", "postmark", "web"),
    [
        (RULES, Guard.UNGATED, Guard.GATE),
        (RULES + "sessions: {when_gated: ask}", Guard.UNGATED, Guard.APPROVAL),
        (RULES + "sessions: {gate: never}", Guard.NOTHING, Guard.NOTHING),
        (RULES + "mode: observe", Guard.NOTHING, Guard.NOTHING),
        (RULES.replace("[GET], private", "[GET], effect: read_only, private"), Guard.UNGATED, Guard.NOTHING),
        (RULES.replace("[GET], private", "[GET], ungated: ['https://*/**'], private"), Guard.UNGATED, Guard.NOTHING),
        (RULES.replace("[GET], private", "[GET], ungated: ['https://*'], private"), Guard.UNGATED, Guard.NOTHING),
        (RULES.replace("ungated: [{session: customer}]", "ungated: ['*']"), Guard.UNGATED, Guard.GATE),
        (RULES.replace("{session: customer}", "'*'"), Guard.NOTHING, Guard.GATE),
        (RULES.replace("{session: customer}", "{value: a.example, until: 2020-01-01}"), Guard.GATE, Guard.GATE),
    ],
)
def test_what_guards_each_way_out(rules, postmark, web):
    found = guards(rules)
    assert (found["postmark"], found["web"]) == (postmark, web) and "docs" not in found


def test_two_of_the_three_expose_nothing():
    rules = "version: 1\nsessions: {gate: never}\nhost_tools: {WebFetch: {private: false}}"
    assert trifecta(policy_of(rules), NOW).exposed() == []
    (exposed,) = trifecta(policy_of(rules.replace("}}", "}, Read: {effect: read_only}}")), NOW).exposed()
    assert exposed.name == "WebFetch"


def test_the_command_has_an_exit_code_for_ci(tmp_path):
    (path := tmp_path / "rules.yaml").write_text(RULES)
    table = sluicegate("trifecta", "--rules", path)
    assert table.returncode == 0 and "ungated: {session: customer}; for others, the gate" in table.stdout
    strict = sluicegate("trifecta", "--rules", path, "--fail-on", "ungated", "--json")
    assert strict.returncode == 1
    assert {each["destination"] for each in json.loads(strict.stdout)["exposed"]} == {"postmark"}
