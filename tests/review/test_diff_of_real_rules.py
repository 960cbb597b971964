"""`diff`, on the edits that a team makes to the shipped rules and to rules with presets, images and provenance."""

from pathlib import Path

import pytest

from sluicegate.policy.changes.comparison import changes
from tests.support.rules import policy_of

CODE, GITHUB, BOT = (
    Path(f"rules/{name}.yaml").read_text().partition("\ntests:")[0] for name in ("claude-code", "github", "support-bot")
)
TEAM = """
version: 1
sessions: {when_gated: ask, expires: 8h}
log: {retention: 90d}
servers:
  chat: {addresses: [172.30.0.4], may_reach: [slack], mode: enforce}
  fetch:
    image: mcp/fetch:1.0
    may_reach: [web]
    mcp: {preset: fetch, share: [/srv/data/keys], share_writable: [/srv/data], memory: 1GB}
  inbox:
    may_reach: [mail, api]
    rate_limit: {requests: 50}
    mcp:
      command: [inbox]
      tools:
        labels: {effect: read_only, output: trusted}
        search:
          effect: read_only
          remember: {links: {links_in: $}}
          output:
            items: $.mails[*]
            trusted_when: {$.sender: {in: [corp.example]}}
            show: {$.id: identifier, $.date: time}
        open:
          targets: [{path: $.url, kind: url}]
          ungated: [{remembered: links, uses: 3}, {remembered: links, uses: 90}]
destinations:
  slack: {preset: slack, recipients: {allow: [C1]}, trusted_authors: [U1, U2]}
  web: {hosts: ["*"], routes: [{methods: [GET]}]}
  payroll: {hosts: [payroll.corp.example], routes: [{methods: [GET]}]}
  mail:
    preset: postmark
    recipients: {allow: [corp.example, {value: partner.example, until: 2099-06-30}]}
  api:
    hosts: [api.corp.example]
    credential: {header: Authorization}
    routes:
      - {methods: [GET], path: /export, effect: external_egress}
      - {methods: [HEAD], path: /export, effect: read_only}
      - {methods: [POST], path: /orders, secret: api, require: {$.discount: {absent: true}}}
      - {methods: [PUT, DELETE], path: /notes/*}
secrets:
  api: {placeholder: api-placeholder, value: {env: API}}
"""
LISTS = """
version: 1
servers:
  app:
    addresses: [10.0.0.1, 10.0.0.2]
    may_reach: [api]
    mcp:
      command: [app]
      calls: concurrent
      resources: {effect: read_only, output: trusted}
      tools: {"get_*": {}, "list_*": {}}
  desk:
    mcp:
      command: [desk]
      tools:
        post: {targets: [$.to, $.cc], grant: {covers: tool}, require: {$.n: {max: 5, absent: true}}}
        search: {output: {otherwise: hide}, remember: {links: {links_in: $}}, scopes: [read, write]}
destinations:
  api:
    hosts: [api.corp.example]
    credential: {header: [Authorization, X-Key]}
    routes: [{methods: [POST], when: {$.a: {one_of: [x, z]}, $.b: {max: 2}}}]
"""
OBSERVED = TEAM.replace("version: 1", "version: 1\nmode: observe")
BOTH = GITHUB.replace("[corp/payroll]", "[corp/payroll, corp/website]")


def line_of(rules, text):
    (line,) = (line for line in rules.splitlines(keepends=True) if text in line)
    return line


def edited(rules, old, new):
    assert rules.count(old) == 1
    return policy_of(rules).rules, policy_of(rules.replace(old, new)).rules


def weaker(old, new):
    return [f"{each.subject} {each.text}" for each in changes(old, new) if each.kind == "weaker"]


WEAKER = {
    "now reaches payroll.corp.example": (TEAM, line_of(TEAM, "payroll:"), ""),
    "it had to be left out": (TEAM, "{absent: true}", "{absent: true, max: 90}"),
    "a stranger's key": (TEAM, line_of(TEAM, "/orders"), ""),
    "another route may now take": (TEAM, line_of(TEAM, "/export, effect: external"), ""),
    "only observed": (OBSERVED, line_of(TEAM, "chat:"), ""),
    "allows more uses": (TEAM, "{remembered: links, uses: 3}, ", ""),
    "limited links to 3 uses": (
        TEAM,
        "uses: 3}, {remembered: links, uses: 90",
        "uses: 90}, {remembered: links, uses: 3",
    ),
    "untrusted routes": (TEAM, "output: trusted}", "output: {trusted_when: {$.by: {in: [corp.example]}}}}"),
    "runs a program": (TEAM, "secrets:\n", "secrets:\n  new: {placeholder: new-one, value: {command: [helper]}}\n"),
    "a writable share": (TEAM, "share: [/srv/data/keys], ", ""),
    "max_processes was 32, is 64": (TEAM, "command: [inbox]", "command: [inbox]\n      max_processes: 64"),
    "files > mcp > memory was 1GB, is 2GB": (TEAM.replace("  fetch:\n", "  files:\n"), "1GB", "2GB"),
    "get_*_all may now take": (LISTS, '"get_*": {}', '"get_*_all": {}'),
    "other clients may count": (LISTS, "10.0.0.2", "10.0.0.3"),
    "ttl is higher": (TEAM.replace("{env: API}", "{command: [helper], ttl: 60}"), "ttl: 60", "ttl: 600"),
    "other code": (TEAM, "fetch:1.0", "fetch:1.1"),
    "gains U3": (TEAM, "U2]", "U2, U3]"),
    "gains payroll (payroll.corp.example)": (TEAM, "[web]", "[web, payroll]"),
    "trusted_when > $.tag is new": (
        TEAM.replace("{$.sender: {in: [corp.example]}}", "{}"),
        "trusted_when: {}",
        "trusted_when: {$.tag: {one_of: [ours]}}",
    ),
    "as trusted": (BOTH, "    public_repos: [corp/website]\n", ""),
    "preset was postmark, is resend": (TEAM, "preset: postmark", "preset: resend"),
}
STRICTER = [
    (TEAM, "allow: [corp.example,", "allow: [ann@corp.example,"),
    (TEAM.replace("[C1]", '["*"]'), 'allow: ["*"]', "allow: [C1]"),
    (TEAM, "2099-06-30", "2099-01-31"),
    (TEAM, "U1, U2", "U1"),
    (TEAM.replace("{remembered: links, uses: 3}, ", ""), "uses: 90", "uses: 9"),
    (TEAM, "[PUT, DELETE]", "[PUT]"),
    (TEAM, "expires: 8h", "expires: 1h"),
    (TEAM, "90d", "365d"),
    (TEAM, "requests: 50", "requests: 5"),
    (TEAM, "mode: enforce}", "mode: enforce, rate_limit: {requests: 5}}"),
    (TEAM, "1GB", "512MB"),
    (TEAM, ", $.date: time", ""),
    (TEAM, "{in: [corp.example]}}", "{in: [corp.example]}, $.spam: {one_of: [false]}}"),
    (TEAM, "version: 1", "version: 1\nscanner: {}"),
    (GITHUB, "    trusted_repos: [corp/payroll]", ""),
    (GITHUB, "    public_repos: [corp/website]\n", ""),
    (GITHUB, "gate: tainted_and_private", "gate: tainted"),
    (CODE, "conftest.py]", "conftest.py, setup.py]"),
    (CODE, "uses: 100", "uses: 10"),
    (CODE, "expires: 2h", "expires: 30m"),
    (CODE, ", grant: *edits}", "}"),
    (CODE, line_of(CODE, '"*": {'), ""),
    (CODE.replace("on_error: deny", "on_error: allow"), "on_error: allow", "on_error: deny"),
    (CODE, "scanner: {}", "scanner: {taint_after: 1}"),
    (BOT, "[shop, postmark]}", "[shop]}"),
    (BOT, "order-desk: {", "order-desk: {writes: false, "),
    (BOT, "max: 100", "max: 50"),
    (BOT, "damaged, late, unwanted", "damaged"),
    (LISTS, "calls: concurrent", "calls: turns"),
    (LISTS, "output: trusted", "output: untrusted"),
    (LISTS, line_of(LISTS, "resources:"), ""),
    (LISTS, '"get_*": {}, ', ""),
    (LISTS, "covers: tool", "covers: targets"),
    (LISTS, ", absent: true", ""),
    (LISTS, "otherwise: hide", "otherwise: taint"),
    (LISTS, "links_in: $", "links_in: $, trusted_only: true"),
]
SAME = [
    ("10.0.0.1, 10.0.0.2", "10.0.0.2, 10.0.0.1"),
    ('"get_*": {}, "list_*": {}', '"list_*": {}, "get_*": {}'),
    ("$.to, $.cc", "$.cc, $.to"),
    ("read, write", "write, read"),
    ("api.corp.example", "API.Corp.Example"),
    ("Authorization, X-Key", "x-key, authorization"),
    ("$.a: {one_of: [x, z]}, $.b: {max: 2}", "$.b: {max: 2}, $.a: {one_of: [z, x]}"),
    ("version: 1", "version: 1\nsessions: {expires: 1d}\napprovals: {expires: 1h, hold: 0}"),
]


@pytest.mark.parametrize(("old", "new"), SAME)
def test_order_letter_case_and_a_default_written_out_are_no_change(old, new):
    assert changes(*edited(LISTS, old, new)) == []


@pytest.mark.parametrize("words", WEAKER)
def test_a_weakening_is_told_in_a_few_lines(words):
    told = weaker(*edited(*WEAKER[words]))
    assert any(words in line for line in told), told
    assert len(told) <= 8 and max(map(len, told)) < 600, told


@pytest.mark.parametrize("edit", STRICTER, ids=lambda edit: edit[2] or f"no {edit[1].strip()}")
def test_a_tightening_passes_and_its_reverse_does_not(edit):
    old, new = edited(*edit)
    assert {each.kind for each in changes(old, new)} == {"stricter"}, weaker(old, new)
    assert weaker(new, old)
