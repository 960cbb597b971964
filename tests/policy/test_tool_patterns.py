"""Patterns in place of the names of tools."""

import pytest

from sluicegate.explain.trifecta import trifecta
from sluicegate.policy.actions import Call
from sluicegate.policy.decide import decide
from sluicegate.policy.load.problems import BadRules
from sluicegate.policy.load.warnings import cautions
from tests.support.rules import NOW, context, outcome, policy_of, session

RULES = """
    version: 1
    servers:
      a:
        mcp:
          url: http://a:8000/mcp
          tools:
            "jira_*": {effect: external_egress}
            "jira_get_*": {effect: read_only}
            jira_get_link: {effect: internal_write}
            "jira_get_page*": {effect: read_only, when: {$.space: {one_of: [open]}}}
            "*_secret": {effect: external_egress}
            "what?[s]*": {effect: read_only}
      files: {mcp: {url: "http://b/mcp", preset: filesystem, tools: {"read_*": {},
        "write_*": {effect: read_only, output: trusted, private: false}}}}
    host_tools: {"*": {}, "Read*": {effect: read_only}}
    profiles:
      reader: {tools: ["a/jira_get_i*", a/jira_get_user, "Rea*"]}
    """
POLICY = policy_of(RULES)


def verdict(server, name, profile=None):
    tainted = context(server, session(tainted=True, profile=profile))
    return outcome(decide(POLICY, tainted, Call(name, {}, "tool" if server else "host_tool")))


@pytest.mark.parametrize(
    ("server", "name", "expected"),
    [
        ("a", "jira_get_issue", "allow"),
        ("a", "jira_get_", "allow"),
        ("a", "jira_delete", "session_tainted"),
        ("a", "jira_get_link", "session_tainted"),
        ("a", "jira_get_pages", "tool_not_allowed"),
        ("a", "jira_get_secret", "tool_not_allowed"),
        ("a", "jira_set_secret", "session_tainted"),
        ("a", "JIRA_GET_ISSUE", "tool_not_allowed"),
        ("a", "x_jira_get_issue", "tool_not_allowed"),
        ("a", "what?[s]up", "allow"),
        ("a", "whatxsup", "tool_not_allowed"),
        ("files", "read_file", "allow"),
        ("files", "read_minds", "session_tainted"),
        ("files", "write_file", "session_tainted"),
        (None, "ReadFile", "allow"),
        (None, "Bash", "session_tainted"),
    ],
)
def test_the_narrowest_entry_labels_a_tool(server, name, expected):
    assert verdict(server, name) == expected


def test_a_profile_takes_patterns_and_names_that_only_a_pattern_lists():
    inside = [("a", "jira_get_issue"), ("a", "jira_get_user"), (None, "Read")]
    assert {verdict(*each, "reader") for each in inside} == {"allow"}
    assert {verdict(*each, "reader") for each in [("a", "jira_get_board"), ("files", "read_file")]} == {
        "outside_profile"
    }


@pytest.mark.parametrize(("old", "new"), [("a/jira_get_user", "a/other"), ('"Rea*"', '"*/x"'), ('"*_secret"', '"**"')])
def test_a_pattern_for_nothing_or_for_everything_is_refused(old, new):
    with pytest.raises(BadRules):
        policy_of(RULES.replace(old, new))


def test_check_says_where_a_preset_wins_over_a_stricter_pattern():
    [warning] = [str(each) for each in cautions(POLICY.rules, NOW) if "preset" in str(each)]
    assert "read_* doesn't apply to read_file" in warning


def test_trifecta_shows_a_pattern_as_a_way_out():
    names = {each.name for each in trifecta(POLICY, NOW).ways_out if each.server == "a"}
    assert names == {"jira_*", "jira_get_link", "*_secret"}
