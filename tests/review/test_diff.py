import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from sluicegate.cli import main

RULES = """\
version: 1
sessions: {gate: tainted, max_sends: 20}
servers:
  billing: {addresses: [172.30.3.10], may_reach: [shop, mail]}
  notes:
    mcp:
      command: [notes-server]
      env: {KEY: first-pasted-key}
      share: [notes]
      tools:
        read_page: {effect: read_only}
        save: {effect: internal_write}
        "list_*": {effect: read_only}
        list_and_purge: {effect: internal_write}
  sender:
    may_reach: [mail]
    mcp: {command: [mail-server], tools: {peek: {effect: read_only, private: true}}}
destinations:
  shop:
    hosts: [shop.corp.example, old.corp.example]
    routes:
      - methods: [POST]
        path: /orders/{order}/refunds
        effect: external_egress
        require: {$.amount: {max: 50}}
      - {methods: [GET], path: /files/secret, effect: internal_write}
      - {methods: [GET], path: "/files/{name}", effect: read_only, output: untrusted}
      - {methods: [GET], path: /status, effect: read_only}
  mail: {preset: postmark, recipients: {allow: [corp.example, partner.example]}}
"""


@pytest.fixture
def diff(tmp_path):
    def run(old, new, *flags, rules=RULES):
        assert rules.count(old) == 1
        for name, text in ("old", rules), ("new", rules.replace(old, new)):
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / "rules.yaml").write_text(text)
        return CliRunner().invoke(main, ["diff", str(tmp_path / "old"), str(tmp_path / "new/rules.yaml"), *flags])

    return run


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("effect: external_egress", "effect: read_only", 24, "was external_egress, is read_only"),
        ("max: 50", "max: 500", 25, "was 50, is 500"),
        ("        require: {$.amount: {max: 50}}\n", "", 25, "is no longer checked"),
        ("output: untrusted", "output: trusted", 27, "may no longer taint"),
        ("gate: tainted,", "gate: never,", 2, "closes later or never"),
        (", max_sends: 20", "", 2, "is left out"),
        ("partner.example]", "partner.example, evil.example]", 29, "gains evil.example"),
        ("partner.example]", "partner.example], ungated: [corp.example]", 29, "with no approval"),
        ("may_reach: [mail]", "may_reach: [mail, shop]", 16, "gains shop"),
        ("        save:", "        wipe: {}\n        save:", 12, "wipe is new"),
        ("        list_and_purge: {effect: internal_write}\n", "", 14, "can't be shown"),
        ("      - {methods: [GET], path: /files/secret, effect: internal_write}\n", "", 26, "another route may"),
        ("peek: {effect: read_only", "peek: {effect: external_egress", 17, "its server may do more"),
        ("command: [notes-server]", "command: [other-server]", 7, "can't be shown"),
        ("172.30.3.10", "172.30.0.0/16", 4, "can't be shown"),
    ],
)
def test_a_weaker_guard_is_named_with_its_line(diff, old, new, line, words):
    result = diff(old, new, "--json")
    (change,) = json.loads(result.output)["changes"]
    assert (result.exit_code, change["kind"]) == (1, "weaker")
    assert change["where"].endswith(f"rules.yaml:{line}")
    assert words in f"{change['subject']} {change['text']}"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("max: 50", "max: 5"),
        ("{max: 50}}", "{max: 50}, $.currency: {one_of: [EUR]}}"),
        (", partner.example", ""),
        (", old.corp.example", ""),
        ("[shop, mail]", "[shop]"),
        ("        save: {effect: internal_write}\n", ""),
        ("      - {methods: [GET], path: /status, effect: read_only}\n", ""),
        ("read_page: {effect: read_only}", "read_page: {effect: external_egress}"),
        ("max_sends: 20", "max_sends: 20, check_text: true"),
    ],
)
def test_a_stricter_change_passes_and_its_reverse_does_not(diff, old, new):
    result = diff(old, new)
    assert (result.exit_code, result.output.partition(":")[0]) == (0, "Stopped being possible")
    stricter = RULES.replace(old, new)
    assert diff(stricter, RULES, rules=stricter).exit_code == 1


def test_a_wildcard_takes_a_host_only_once_no_destination_has_it(diff):
    rules = RULES.replace("[shop, mail]", "[shop, mail, web]") + '  web: {hosts: ["*"], routes: [{methods: [POST]}]}\n'
    assert diff("[shop, mail, web]", "[shop, web]", rules=rules).exit_code == 0
    result = diff(", old.corp.example", "", rules=rules)
    assert result.exit_code == 1 and "billing now reaches old.corp.example through web" in result.output


@pytest.mark.parametrize(
    ("old", "new"), [("version: 1\n", "\ufeff# note\r\n\r\nversion: 1\r\n"), ("[shop, mail]", "[mail,  shop]")]
)
def test_another_way_to_write_the_same_is_no_change(diff, old, new):
    result = diff(old, new)
    assert (result.exit_code, result.output) == (0, "Nothing changed.\n")


@pytest.mark.parametrize("path", sorted(map(str, Path("rules").glob("*.yaml"))))
def test_a_shipped_file_equals_itself(path):
    assert CliRunner().invoke(main, ["diff", path, path]).output == "Nothing changed.\n"


def test_rules_that_do_not_load_exit_with_2(diff):
    result = diff("gate: tainted", "gate: taintd")
    assert result.exit_code == 2 and "did you mean tainted" in result.output


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("first-pasted-key", "second-pasted-key"),
        ("[172.30.3.10],", "[172.30.3.10], mcp: {command: [x], env: {KEY: a-pasted-key}},"),
        ("version: 1", 'version: 1\napprovals: {webhook: {url: "https://chat.example/a-pasted-key"}}'),
    ],
)
def test_a_pasted_key_is_not_shown(diff, old, new):
    result = diff(old, new)
    assert result.exit_code == 1 and "pasted-key" not in result.output


def test_markdown_keeps_a_name_as_text(diff):
    result = diff("        save:", '        "[a](b)<img>": {}\n        save:', "--markdown")
    assert r"\[a\]\(b\)\<img\>" in result.output
