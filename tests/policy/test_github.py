from pathlib import Path

import pytest

from sluicegate.policy.actions import Call
from sluicegate.policy.decide import decide
from tests.support.rules import context, outcome, policy_of, request, session

POLICY = policy_of(Path("rules/github.yaml").read_text().replace("[corp/website]", "[corp/website, 1300192]"))
API = "https://api.github.com"
PUBLIC, ANYTHING = ("read_only", ["tainted"]), ("read_only", ["tainted", "private"])
SITE = 'repository(owner: "corp", name: "website")'


def labels(action, policy=POLICY):
    decision = decide(policy, context("coder", session()), action)
    return outcome(decision) if decision.findings else (decision.effect, decision.labels)


@pytest.mark.parametrize(
    ("method", "path", "expected"),
    [
        ("GET", "/repos/Corp/Website/issues/7", PUBLIC),
        ("GET", "/repos/corp/website/contents/a/b.md", PUBLIC),
        ("GET", "/repos/corp/website/issues/7/timeline", ANYTHING),
        ("GET", "/repos/corp/website/issues/events", ANYTHING),
        ("GET", "/repos/corp/website/secret-scanning/alerts", ANYTHING),
        ("GET", "/repos/corp/payroll/contents/a", ("read_only", ["private"])),
        ("GET", "/repos/corp/payroll/issues/1", ANYTHING),
        ("GET", "/repos/stranger/tool/contents/README.md", ANYTHING),
        ("GET", "/repos/corp/website/contents/../../payroll/contents/a", "ambiguous_request"),
        ("GET", "/repos/corp/website/branches/main", PUBLIC),
        ("GET", "/repos/corp/payroll/commits/main", ("read_only", ["private"])),
        ("GET", "/repos/corp/website/branches/feature%2Fx", ANYTHING),
        ("GET", "/repos/corp/payroll/commits/feature%2Fx", ANYTHING),
        ("GET", "/search/code", ANYTHING),
        ("GET", "/repositories/1300192/issues?page=2", PUBLIC),
        ("GET", "/repositories/1300193/issues?page=2", ANYTHING),
        ("GET", "/repositories/corp%2Fwebsite/issues", ANYTHING),
        ("GET", "/repositories/1300192/issues/7/timeline", ANYTHING),
        ("GET", "/api/v3/repos/corp/website/branches/main", PUBLIC),
        ("GET", "/api/v3/repos/corp/website/branches/main%2Fprotection", ANYTHING),
        ("POST", "/api/v3/repos/corp/payroll/keys", "route_not_allowed"),
        ("POST", "/repos/corp/website/issues/7/comments", ("external_egress", [])),
        ("PATCH", "/repos/corp/website/issues/7", ("external_egress", ["tainted"])),
        ("POST", "/repos/corp/website/issues/7/dependencies/blocked_by", ("external_egress", ["tainted", "private"])),
        ("DELETE", "/repos/corp/website/issues/7/sub_issue", ("external_egress", ["tainted", "private"])),
        ("POST", "/repos/corp/payroll/issues/7/sub_issues", ("external_egress", ["tainted", "private"])),
        ("PUT", "/repos/corp/payroll/contents/a", ("internal_write", ["private"])),
        ("POST", "/repos/stranger/tool/issues", ("external_egress", ["tainted", "private"])),
        ("POST", "/repos/corp/payroll/keys", "route_not_allowed"),
        ("POST", "/repos/corp/payroll/hooks", "route_not_allowed"),
        ("PUT", "/repos/corp/payroll/collaborators/spy", "route_not_allowed"),
        ("PATCH", "/repos/corp/payroll", "route_not_allowed"),
    ],
)
def test_rest(method, path, expected):
    assert labels(request(method, API + path)) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (f"{{ {SITE} {{ issue(number: 7) {{ body author {{ login }} }} }} rateLimit {{ cost }} }}", PUBLIC),
        ("query($o: String!, $n: String!) { repository(owner: $o, name: $n) { description } }", PUBLIC),
        (f"{{ {SITE} {{ ...F }} }} fragment F on Repository {{ issues {{ nodes {{ title }} }} ...F }}", PUBLIC),
        (f'{{ {SITE} {{ name }} b: repository(owner: "corp", name: "payroll") {{ name }} }}', ANYTHING),
        (f"{{ {SITE} {{ owner {{ repositories {{ nodes {{ name }} }} }} }} }}", ANYTHING),
        (
            f"{{ {SITE} {{ issue(number: 7) {{ author {{ ... on User {{ issues {{ nodes {{ body }} }} }} }} }} }} }}",
            ANYTHING,
        ),
        (f"{{ {SITE} {{ issues: forks {{ nodes {{ name }} }} }} }}", ANYTHING),
        ('{ repository: node(owner: "corp", name: "website") { id } }', ANYTHING),
        ("{ viewer { login } }", ("read_only", [])),
        ("{ viewer { login email } }", ANYTHING),
        ("{ viewer { login: email } }", ANYTHING),
        (f"{{ {SITE} {{ issue(number: 7) {{ id }} }} }}", ("read_only", [])),
        (f"{{ {SITE} {{ issue(number: 7) {{ ...F }} }} }} fragment F on Issue {{ id: title }}", PUBLIC),
        (f"{{ {SITE} {{ issue(number: 7) {{ repository {{ id }} }} }} }}", ANYTHING),
        ("{ nodes(ids: []) { id } }", ANYTHING),
        (
            "mutation { closeIssue(input: {}) { issue { ... on Issue { id: body } } } }",
            ("external_egress", ["tainted", "private"]),
        ),
        ("# query\nmutation { addComment(input: {}) { clientMutationId } }", ("external_egress", [])),
        ("mutation { deleteRef(input: {}) { clientMutationId } }", "argument_not_allowed"),
        ("query A { viewer { login } } mutation B { createIssue { x } }", ("external_egress", ["tainted", "private"])),
        ("mutation { addComment: transferIssue(input: {}) { x } }", "argument_not_allowed"),
        ("mutation { ...M } fragment M on Mutation { updateRepository { x } }", "argument_not_allowed"),
        ("{ unclosed", "malformed_body"),
        ("{ a " * 4000 + "}" * 4000, "malformed_body"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_graphql(query, expected):
    assert (
        labels(request("POST", f"{API}/graphql", {"query": query, "variables": {"o": "corp", "n": "website"}}))
        == expected
    )


def test_graphql_in_two_places_is_refused():
    assert (
        labels(request("POST", f"{API}/graphql?query=mutation", {"query": "{ viewer { login } }"})) == "malformed_body"
    )
    assert labels(request("POST", f"{API}/graphql", [{"query": "{ viewer { login } }"}])) == "malformed_body"


@pytest.mark.parametrize(("opening", "closing"), [(b"/*", b"*/"), (b" //", b"\n"), (b"#", b"\n")])
def test_a_form_that_is_also_json_with_a_comment_is_refused(opening, closing):
    body = opening + b"&query={__typename}&x=" + closing + b'{"query": "mutation { deleteRef }"}'
    sent = request("POST", f"{API}/graphql", body, Content_Type="application/x-www-form-urlencoded")
    assert labels(sent) == "malformed_body"


TOOLS = policy_of("""
    version: 1
    servers:
      coder: {mcp: {command: [x], preset: github, public_repos: [corp/website], trusted_repos: [corp/payroll]}}
    """)


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("get_file_contents", {}, PUBLIC),
        ("get_file_contents", {"repo": "payroll", "path": ".github/a..b"}, ("read_only", ["private"])),
        ("get_file_contents", {"repo": "other"}, ANYTHING),
        ("get_commit", {"sha": "../../payroll/commits/main"}, ANYTHING),
        ("get_tag", {"repo": "payroll", "tag": "a/%2e%2e/b"}, ANYTHING),
        ("get_discussion", {"Repo": "payroll"}, ANYTHING),
        ("issue_read", {"method": "get"}, ANYTHING),
        ("issue_read", {"method": "get_comments"}, PUBLIC),
        ("get_teams", {"user": "stranger"}, ANYTHING),
        ("create_or_update_file", {"repo": "other", "sha": "0a1b"}, ("external_egress", ["tainted", "private"])),
        ("issue_write", {"repo": "payroll", "method": "create"}, ("internal_write", ["private"])),
        ("delete_repository", {}, "tool_not_allowed"),
    ],
)
def test_the_tool_preset_labels_by_repository(tool, arguments, expected):
    assert labels(Call(tool, {"owner": "corp", "repo": "website"} | arguments), TOOLS) == expected
