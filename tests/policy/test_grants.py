"""What a grant covers, as `decide` sees it."""

from dataclasses import replace

import pytest

from sluicegate.errors import OperatorError
from sluicegate.explain.trifecta import Guard, trifecta
from sluicegate.policy.actions import Call
from sluicegate.policy.decide import decide
from sluicegate.policy.grants.coverage import offer_for
from sluicegate.policy.grants.records import Grant
from sluicegate.policy.load.rule_tests import failures
from sluicegate.policy.load.warnings import cautions
from tests.support.rules import context, policy_of, session

RULES = """
version: 1
sessions: {when_gated: ask}
host_tools:
  Edit: &edit
    effect: internal_write
    targets: [{path: $.path, kind: text}]
    require: {$.mode: {absent: true}}
    grant: &edits {name: edits, covers: folder, folders: /work/app/, except: [Makefile, "*.sh"], uses: 3}
  Write: *edit
  Move: {effect: internal_write, targets: [{path: $.path, kind: text}, {path: $.to, kind: text}], grant: *edits}
  Mail: {targets: [$.to, $.cc], ungated_arguments: [$.text, {path: $.reply, kind: mail}], grant: {covers: targets}}
  Fetch: {targets: [{path: $.url, kind: url}], grant: {covers: targets}}
  Bash:
    - {when: {$.command: {one_of: [pytest, mypy]}}, grant: {covers: tool}}
    - {when: {$.command: {one_of: [git commit]}}, grant: {covers: tool}}
    - {}
  "note_*": {grant: {covers: tool}}
"""
POLICY = policy_of(RULES)
TAINTED = context(None, session(tainted=True))


def given(tool, **arguments):
    call = Call(tool, arguments, "host_tool")
    offer = offer_for(POLICY, None, call, decide(POLICY, TAINTED, call).plan)
    return Grant("g", "s", None, offer, "Ann", TAINTED.now)


def verdict(grant, tool, policy=POLICY, **arguments):
    decision = decide(policy, replace(TAINTED, grants=(grant,)), Call(tool, arguments, "host_tool"))
    return decision.gate or decision.verdict


EDITS = given("Edit", path="/work/app/a.py")


@pytest.mark.parametrize(
    "path", ["b.py", "src/[...slug]/(shop)/+page.ts", "Ünï/a b.txt", "@types/a..b", "x/Makefile.md"]
)
def test_a_folders_files_are_covered_for_each_tool_of_that_name(path):
    assert (
        verdict(EDITS, "Edit", path=f"/work/app/{path}")
        == verdict(EDITS, "Write", path=f"/work/app/{path}")
        == "granted"
    )


@pytest.mark.parametrize(
    "path",
    [
        *("/work/app-copy/a", "/work/app", "/work/app/", "/work/App/a", "a.py", "./a.py", "~/a", " /work/app/a"),
        *(
            f"/work/app/{rest}"
            for rest in ("../a", "b/../../a", "b/..", "/a", "./a", "b\\..\\..\\a", "%2e%2e/a", "a\0")
        ),
        *(f"/work/app/{rest}" for rest in (".git/hooks/pre-push", "b/.claude/settings.json", " .git/config", ".envrc")),
        *(f"/work/app/{rest}" for rest in ("GIT~1/config", "${X}.git/config", "\u200c.git/a", "\uff0egit/a", "a\n")),
        *(f"/work/app/{rest}" for rest in ("HEAD", "b/claude.MD", "CLAUDE.local.md", "AGENTS.md", "b/RUN.SH")),
        *(f"/work/app/{rest}" for rest in ("makefile", "Makefile.", "Makefile ", "Ma\u212aefile", "Makefile::$DATA")),
        *("", None, 7, {"a": "/work/app/a"}, ["/work/app/a", "/etc/a"]),
    ],
)
def test_any_other_path_is_left_to_a_person(path):
    assert verdict(EDITS, "Edit", path=path) in ("ask", "deny")


def test_every_path_of_a_call_has_to_be_there():
    assert verdict(EDITS, "Move", path="/work/app/a", to="/work/app/b") == "granted"
    assert verdict(EDITS, "Move", path="/work/app/a", to="/tmp/b") == "ask"
    assert verdict(EDITS, "Move", path="/work/app/a") == "ask"
    narrow = replace(EDITS, scope=replace(EDITS.scope, folder="/work/app/src"))
    assert [verdict(narrow, "Edit", path=f"/work/app/{each}") for each in ("src/a", "src2/a")] == ["granted", "ask"]


def test_a_grant_for_targets_covers_those_alone():
    mail = given("Mail", to="ann@corp.example", cc="bob@corp.example", text="a")
    assert verdict(mail, "Mail", to="Bob <bob@corp.example>", text="b") == "granted"
    for more in ({"cc": "eve@evil.example"}, {"reply": "eve@evil.example"}, {"attach": "/etc/passwd"}, {"to": None}):
        assert verdict(mail, "Mail", **{"to": "ann@corp.example"} | more) == "ask"
    page = given("Fetch", url="https://a.example/b?c=1")
    urls = ("b?c=1", "b?c=secret", "b/secret")
    assert [verdict(page, "Fetch", url=f"https://a.example/{each}") for each in urls] == ["granted", "ask", "ask"]


def test_a_grant_for_a_tool_stays_within_its_case_and_its_name():
    tests = given("Bash", command="pytest")
    assert [verdict(tests, "Bash", command=each) for each in ("mypy", "git commit", "curl")] == [
        "granted",
        "ask",
        "ask",
    ]
    assert [verdict(given("note_add"), each) for each in ("note_add", "note_share")] == ["granted", "ask"]


@pytest.mark.parametrize(
    "change",
    [{"session": "other"}, {"server": "other"}, {"used": 3}, {"revoked_by": "Ann"}, {"created": TAINTED.now - 3600}],
)
def test_a_grant_is_bounded(change):
    assert verdict(replace(EDITS, **change), "Edit", path="/work/app/a") == "ask"


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ("uses: 3", "uses: 1", "ask"),
        ("uses: 3", "expires: 1m", "ask"),
        ("/work/app/,", "/work/app/src,", "ask"),
        ("Makefile,", "a,", "ask"),
        ("when_gated: ask", "when_gated: deny", "deny"),
        ("uses: 3", "uses: 30", "granted"),
    ],
)
def test_the_rules_in_force_bound_it_too(old, new, outcome):
    grant = replace(EDITS, used=1, created=TAINTED.now - 100)
    assert verdict(grant, "Edit", policy_of(RULES.replace(old, new)), path="/work/app/a") == outcome


def test_it_lifts_only_the_gate():
    assert verdict(EDITS, "Edit", path="/work/app/a", mode=1) == "deny"


def test_a_hosts_prompt_counts_only_where_the_rules_say_so():
    call, prompted = Call("Bash", {"command": "curl"}, "host_tool"), replace(TAINTED, prompted=True)
    assert decide(POLICY, prompted, call).verdict == "ask"
    assert decide(policy_of(RULES + "approvals: {ask_user: Hook}"), prompted, call).gate == "prompted"


def test_trifecta_shows_both_ways():
    ways = {each.name: each for each in trifecta(policy_of(RULES + "approvals: {ask_user: hook}"), 0).ways_out}
    assert (ways["Edit"].guard, ways["Bash (case 3)"].guard) == (Guard.GRANT, Guard.APPROVAL)
    assert "3 calls in 1 h, in /work/app" in ways["Edit"].note and "own user" in ways["Bash (case 3)"].note


def test_a_rule_test_counts_the_uses_and_fails_where_no_grant_is_allowed():
    edit = "{call: {tool: Edit, arguments: {path: /work/app/a}}, expect: "
    steps = [f"{edit}ask, grant: true}}", *[f"{edit}allow}}"] * 3, f"{edit}ask}}"]
    rules = f"{RULES}tests: [{{name: a, session: {{tainted: true}}, steps: [{', '.join(steps)}]}}]"
    assert failures(policy_of(rules), 0) == []
    with pytest.raises(OperatorError, match="allow no grant"):
        policy_of(rules.replace("/work/app/a", "/etc/a"))


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ("/work/app/,", "~/app,", "whole path"),
        ("/work/app/,", "/,", "whole path"),
        ("Makefile,", "a/b,", "name of a file"),
        ("{path: $.to, kind: text}", "$.to", "kind: text"),
        ('"note_*": {grant: {covers: tool}}', "Note: {grant: {covers: targets}}", "needs targets"),
    ],
)
def test_a_grant_that_could_not_work_is_refused_at_load(old, new, text):
    with pytest.raises(OperatorError, match=text):
        policy_of(RULES.replace(old, new))


def test_check_warns_of_a_grant_that_nobody_is_asked_for():
    for rules, warned in ((RULES, False), (RULES.replace("when_gated: ask", "when_gated: deny"), True)):
        assert any("can't be granted" in str(each) for each in cautions(policy_of(rules).rules, 0)) is warned
