import textwrap
from pathlib import Path

import pytest

from sluicegate.policy.load.loading import build_policy, load_policy
from sluicegate.policy.load.problems import BadRules
from sluicegate.policy.load.warnings import cautions
from tests.support.instance import sluicegate
from tests.support.rules import NOW, policy_of

STARTER = Path("rules/starter.yaml").read_text()
SECRET = "secrets: {k: {placeholder: p, %s}}"
WEB = "web: {hosts: [a.example], routes: [{methods: [GET]}]}"


def problems(text):
    with pytest.raises(BadRules) as caught:
        policy_of(text)
    return [str(problem) for problem in caught.value.problems]


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("    recipients:", "    recipents:", "unknown key 'recipents'; did you mean recipients?"),
        ("      bcc: strip", "      BCC: strip", "did you mean bcc?"),
        ("      bcc: strip", "      bcc: strp", "bcc can't be 'strp'; did you mean strip?"),
        ("      bcc: strip", "      allow: []", "allow is already defined at rules.yaml:"),
        ("      bcc: strip", "      permit: [callbacks]", "did you mean callback_urls?"),
        ("      allow: [corp.example]", "      allow:", "allow is empty, but has to be a list"),
        (
            "      allow: [corp.example]",
            "      allow: [*.corp.example]",
            "put quotes around a value that starts with *",
        ),
        ("      allow: [corp.example]", '      allow: ["*.co.uk"]', "anyone can register"),
        ("      allow: [corp.example]", '      allow: ["*.github.io"]', "anyone can register"),
        ("      allow: [corp.example]", "      allow: [co.uk]", "public suffix"),
        (
            "      allow: [corp.example]",
            '      allow: ["@corp.example"]',
            "for everyone at that domain write corp.example",
        ),
        ("      allow: [corp.example]", '      allow: ["*@corp.example"]', "for everyone at that domain"),
        ("      allow: [corp.example]", '      allow: ["a@x.example, b@x.example"]', "give each its own entry"),
        ("      allow: [corp.example]", "      allow: [{value: x.example, until: 31/01/2030}]", "isn't a date"),
        ("      allow: [corp.example]", "      allow: [{sesion: customer}]", "did you mean session?"),
        ("      allow: [corp.example]", "\tallow: [corp.example]", "indent with spaces"),
        ("    may_reach: [postmark, web]", "    may_reach: [postmrk]", "did you mean postmark?"),
        ("    secret: postmark", "    secret: nothing", "'nothing' isn't among the secrets; define it under secrets"),
        ("    addresses: [127.0.0.1]", "    addresses: [mailer]", "isn't an address or a network"),
        ('    hosts: ["*"]', "    hosts: [https://a.example/x]", "leave out any scheme and path"),
        ('    hosts: ["*"]', "    hosts: [api.*.example]", "has a * inside"),
        ("      - {methods: [GET, HEAD], effect", "      - {method: [GET], effect", "did you mean methods?"),
        ("      - {methods: [GET, HEAD], effect", "      - {path: api, effect", "start it with /"),
        ("      - {methods: [GET, HEAD], effect", "      - {require: {a: {max: 1}}, effect", "write $.a for the body"),
        ("      - {methods: [GET, HEAD], effect", "      - {require: {$.a: {}}, effect", "this condition is empty"),
        ("      - {methods: [GET, HEAD], effect", "      - {require: {$.a: {maxx: 1}}, effect", "did you mean max?"),
        (
            "      - {methods: [GET, HEAD], effect",
            "      - {require: {path.a: {max: 1}}, effect",
            "put {a} in the path",
        ),
        ("      - {methods: [GET, HEAD], effect", "      - {when: {$.a: {matches: '(?=x)'}}, effect", "RE2"),
        ("      - {methods: [GET, HEAD], e", "      - {when: {\"$[?match(@, 'a')]\": {max: 1}}, e", "regex filter"),
        ("version: 1", "version: 2", "version can't be 2; use one of 1"),
    ],
)
def test_an_error_gives_the_line_the_cause_and_a_fix(old, new, says):
    line = STARTER[: STARTER.index(old)].count("\n") + 1
    (problem,) = problems(STARTER.replace(old, new, 1))
    assert problem.startswith(f"rules.yaml:{line}: ") and says in problem


@pytest.mark.parametrize(
    ("rules", "says"),
    [
        ("destinations: {m: {preset: postmrak}}", "did you mean postmark?"),
        ("destinations: {m: {preset: postmark}}", "add recipients"),
        ("destinations: {m: {hosts: [a.example]}}", "has no routes"),
        ("destinations: {m: {hosts: [a.example], routes: [{}], recipients: {allow: []}}}", "no route says where"),
        ("destinations: {m: {hosts: [a.example], routes: [{path: /a/**}, {path: /a/*/b}]}}", "can never match"),
        ("destinations: {m: {hosts: [a.example], routes: [{}, {methods: [GET]}]}}", "can never match"),
        ("destinations: {m: {tcp: {host: a.example, port: 1}, hosts: [a.example]}}", "exactly one of"),
        ("servers: {a: {addresses: [10.0.0.0/8]}, b: {addresses: [10.1.1.1]}}", "both connect from 10.1.1.1"),
        ("destinations: {m: {hosts: [a.example], routes: [{}], credential: {prefix: Bot}}}", "credential's field"),
        ("destinations: {m: {hosts: [a.example], routes: [{path: []}]}}", "fits no path"),
        ("destinations: {m: {hosts: [a.example], routes: [{require: {body.a: {absent: true}}}]}}", "write $.a for"),
        ("destinations: {m: {preset: postmark, recipients: {allow: [null]}}}", "this entry is empty"),
        ("upstream_proxy: {url: 'http://p.example:99999'}", "isn't a proxy's address"),
        (SECRET % "key_id: 1234, value: {env: X}", "key_id has to be text; put quotes"),
        (SECRET % "key_id: {evn: I}, value: {env: X}", "did you mean env?"),
        (SECRET % "key_id: {}, value: {env: X}", "exactly one of env"),
        (SECRET % "oauth: {token_url: 'https://<host>/', client_id: a, client_secret: {env: X}}", "a whole URL"),
        ("servers: {a: {}}", "add the addresses"),
        ("host_tools: {Bash: [{}, {effect: read_only}]}", "this case of Bash can never match"),
        ("host_tools: {Bash: {ungated: [x]}}", "has ungated but no targets"),
        ("profiles: {p: {tools: [a/b]}}", "isn't among the tools"),
        (
            f"servers: {{a: {{addresses: [10.1.1.1], may_reach: [web, web2]}}}}\ndestinations:\n  {WEB}\n  "
            + WEB.replace("web", "web2"),
            "which share a.example:443",
        ),
        (
            'destinations: {m: {hosts: ["*"], secret: s, credential: {header: A}, routes: [{}]}}\n'
            "secrets: {s: {placeholder: p, value: {env: X}}}",
            "would give its secret to any host",
        ),
        ("a: &a [*a]", "expands past 64 levels"),
        ("a: " + "[" * 5000, "flatten it"),
    ],
)
def test_rules_that_cannot_be_meant_are_refused(rules, says):
    (problem,) = problems(f"version: 1\n{rules}")
    assert says in problem


def test_a_route_behind_a_narrower_or_conditional_one_is_fine():
    routes = '[{path: "/a/{session.k}"}, {path: /a/*, when: {query.x: {max: 1}}}, {path: /a/*}, {path: /a/**}]'
    policy = policy_of(f"version: 1\ndestinations: {{m: {{hosts: [a.example], routes: {routes}}}}}")
    assert len(policy.rules.destinations["m"].routes) == 4


def test_a_failing_test_names_its_step():
    (problem,) = problems(STARTER.replace("gate: tainted ", "gate: never "))
    assert "'no mail after reading the web', step 2: expected deny: session_tainted, got allow" in problem


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + STARTER.encode(),
        STARTER.replace("\n", "\r\n").encode(),
        STARTER.replace("\n", "  \r\n").encode("utf-16"),
        STARTER.replace("allow: [corp.example]", 'allow: [" Corp.Example. "]')
        .replace("preset: postmark", "preset: Postmark")
        .replace("bcc: strip", "bcc: Strip")
        .replace("[GET, HEAD]", '[get, " Head"]')
        .replace("[127.0.0.1]", '[" 127.0.0.1 "]')
        .encode(),
    ],
)
def test_a_file_as_people_save_it_means_the_same(saved):
    assert build_policy({"r": saved}, Path()).rules.model_dump() == policy_of(STARTER).rules.model_dump()


def test_another_encoding_is_named():
    with pytest.raises(BadRules, match=r"r:2: this isn't UTF-8"):
        build_policy({"r": "version: 1\n# café\n".encode("cp1252")}, Path())


def test_an_unquoted_phone_number_keeps_its_plus():
    policy = policy_of("version: 1\ndestinations: {t: {preset: twilio, recipients: {allow: [+12025550101]}}}")
    assert [entry.value for entry in policy.rules.destinations["t"].recipients.allow] == ["+12025550101"]


def test_a_folder_is_read_as_one_file(tmp_path):
    (tmp_path / "a.yaml").write_text(STARTER)
    (tmp_path / ".#a.yaml").write_text("an editor's lock")
    more = """\
        version: 1
        servers: {other: {addresses: [10.0.0.1], may_reach: [web]}}
        tests:
          - name: second
            steps: [{server: other, request: {url: "https://a.example/"}, expect: allow}]
        """
    (tmp_path / "b.YML").write_text(textwrap.dedent(more))
    rules = load_policy(tmp_path).rules
    assert list(rules.servers) == ["assistant", "other"]
    assert rules.tests[3].origin == f"{tmp_path}/b.YML:4"
    (tmp_path / "c.yaml").write_text("servers:\n  other: {}\nmode: observe")
    with pytest.raises(BadRules) as caught:
        load_policy(tmp_path)
    assert [str(each).replace(f"{tmp_path}/", "") for each in caught.value.problems] == [
        "c.yaml:2: other is already defined at b.YML:2; remove or rename one",
        "c.yaml:3: mode is already defined at a.yaml:4; remove or rename one",
    ]


def test_check_names_a_missing_extra(monkeypatch):
    monkeypatch.setattr("sluicegate.policy.load.consistency.find_spec", lambda name: None)
    (problem,) = problems("version: 1\ndestinations: {m: {preset: ses, recipients: {allow: []}}}")
    assert "needs the aws extra" in problem


def test_what_is_given_up_is_warned_of():
    rules = """
        version: 1
        servers: {a: {mode: observe, mcp: {unsafe_command: [x]}}}
        destinations: {m: {preset: postmark, recipients: {allow: [{value: a.example, until: 2020-01-01}]}}}
        """
    observed, unconfined, lapsed = (each.text for each in cautions(policy_of(rules).rules, NOW))
    assert "only observed" in observed and "unconfined" in unconfined and "lapsed on 2020-01-01" in lapsed


@pytest.mark.parametrize(
    ("destination", "says"),
    [
        ("hosts: [a.example], routes: [{methods: }]", "methods is empty"),
        ("hosts: [a.example], routes: [{path: '/tickets/:id'}]", "letter by letter"),
        ("hosts: [a.example], routes: [{path: '/tickets/.*'}]", "letter by letter"),
        ("hosts: [a.example], routes: [{require: {$.u: {url_in: [a.example/hook]}}}]", "start it with https://"),
        ("preset: postmark, recipients: {allow: [a.example], keep_bcc: ['*']}", "a copy go to anyone"),
        ("preset: postmark, recipients: {allow: [any]}", "any matches nobody"),
        ("preset: postmark, recipients: {allow: [{value: a.example, until: }]}", "until is empty"),
        ("preset: twilio, recipients: {allow: [12025550101, '+12025550101']}", "plus sign"),
        ("preset: slack, recipients: {allow: [C1]}, routes: [{methods: [GET], effect: read_only}]", "chat.postMessage"),
        ("preset: github}}\nsecrets: {k: {placeholder: p, value: {env: K}", "add secret: k"),
    ],
)
def test_what_means_something_else_than_it_seems_is_warned_of(destination, says):
    (caution,) = cautions(policy_of(f"version: 1\ndestinations: {{d: {{{destination}}}}}").rules, NOW)
    assert says in caution.text and caution.where.startswith("rules.yaml:")


def test_a_test_that_forgets_its_method_is_warned_of():
    rules = policy_of(
        STARTER + "  - {name: x, steps: [{server: assistant, request: {url: 'http://a/', json: {}}, expect: deny}]}"
    )
    (caution,) = cautions(rules.rules, NOW)
    assert "add method: POST" in caution.text


def test_check_exits_with_its_verdict(tmp_path):
    assert sluicegate("check", "--rules", "rules/starter.yaml").stdout.endswith("3 tests passed.\n")
    missing = sluicegate("check", env={"SLUICEGATE_RULES": str(tmp_path / "none.yaml")})
    assert missing.returncode == 1 and "none.yaml: can't be read" in missing.stderr


@pytest.mark.parametrize("path", [*sorted(Path("rules").glob("*.yaml")), Path("compose/rules")], ids=str)
def test_every_shipped_rule_file_has_tests_that_pass(path):
    rules = load_policy(path).rules
    # The compose example's images are built or pulled by its user, so it can't know their digests.
    assert rules.tests and not [each for each in cautions(rules, NOW) if "has no digest" not in each.text]
