"""GitHub's two presets agree: each tool's call covers the requests that the server makes for it."""

from pathlib import Path

import pytest

from session_tagging import Label
from sluicegate.policy.actions import Call
from sluicegate.policy.decide import decide
from sluicegate.policy.load.yaml_source import read_yaml
from sluicegate.policy.open_call import OpenCall
from tests.support.rules import context, outcome, policy_of, request, session

WORK = read_yaml("work", Path(__file__).with_name("github_server.yaml").read_bytes()).data
SERVICES = {
    "cloud": ("https://api.github.com", "https://api.github.com/graphql"),
    "own": ("https://git.corp.example/api/v3", "https://git.corp.example/api/graphql"),
}
POLICY = policy_of("""
    version: 1
    sessions: {gate: tainted_and_private, when_gated: ask}
    servers:
      coder:
        may_reach: [cloud, own]
        mcp: {command: [x], preset: github, public_repos: [corp/website], trusted_repos: [corp/payroll]}
    destinations:
      cloud: {preset: github, public_repos: [corp/website], trusted_repos: [corp/payroll]}
      own: {preset: github, hosts: [git.corp.example], public_repos: [corp/website], trusted_repos: [corp/payroll]}
    """)
FIELD_VALUES = (
    "issueFieldValues(first:25){nodes{__typename,"
    "... on IssueFieldTextValue{field{... on IssueFieldText{name,fullDatabaseId}},value}}}"
)


def sent(text, service, repo):
    rest, graphql = SERVICES[service]
    if "{" in text:
        query = text.replace("REPO", "repository(owner:$owner,name:$repo)").replace("FIELD_VALUES", FIELD_VALUES)
        return request("POST", graphql, {"query": query, "variables": {"owner": "corp", "repo": repo}})
    method, path = text.split()
    body = {"head": "fix", "base": "main"} if path == "~/pulls" and method == "POST" else None
    return request(method, rest + path.replace("~", f"/repos/corp/{repo}"), body)


def judged(tool, way, service, repo, closed=False):
    """The decision on the call, and those on its requests. With the gate closed, a person has approved the call."""
    who = session(tainted=closed, private=closed)
    before = context("coder", who, approved=closed)
    call = decide(POLICY, before, Call(tool, {"owner": "corp", "repo": repo} | way.get("with", {})))
    during = context("coder", who, calls=(OpenCall("c", who.id, before, call).bounds,))
    return call, {text: decide(POLICY, during, sent(text, service, repo)) for text in way["sends"]}


def test_every_tool_has_its_requests():
    assert WORK.keys() == POLICY.rules.servers["coder"].mcp.tools.keys()


@pytest.mark.parametrize("tool", WORK)
def test_a_call_covers_its_requests(tool):
    for way in WORK[tool]:
        for service in SERVICES:
            for repo in ("website", "payroll", "other"):
                for closed in (False, True):
                    call, requests = judged(tool, way, service, repo, closed)
                    outcomes = {text: outcome(decision) for text, decision in ({tool: call} | requests).items()}
                    assert set(outcomes.values()) == {"allow"}, (service, repo, closed, outcomes)


@pytest.mark.parametrize("tool", WORK)
def test_its_requests_label_no_more_than_the_call(tool):
    for way in WORK[tool]:
        for service in SERVICES:
            for repo in ("website", "payroll", "other"):
                call, requests = judged(tool, way, service, repo)
                more = {label for each in requests.values() for label in each.labels} - set(call.labels)
                if repo == "other":
                    assert Label.PRIVATE not in more
                else:
                    assert more == ({Label.TAINTED} if repo in way.get("drops", ()) else set()), (service, repo, way)
