"""Rule files, and the small languages that rules and requests hold."""

import json
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from fuzz.target import ROOT, seeded, text
from sluicegate.policy.github.graphql import read_operation
from sluicegate.policy.load.loading import build_policy
from sluicegate.policy.patterns.hosts import normal_host
from sluicegate.policy.patterns.paths import PathPattern, readings
from sluicegate.policy.patterns.targets import targets_in
from sluicegate.policy.patterns.urls import UrlPattern, parse_url

_TERSE = """version: 1
sessions: {gate: tainted, when_gated: ask, expires: 2h, max_sends: 5}
servers:
  s: &s {addresses: [10.0.0.0/24], may_reach: [d], rate_limit: {requests: 5, per: 1m}}
  t: {<<: *s, addresses: ["::1"]}
destinations:
  d:
    hosts: ["*.corp.example:8443"]
    networks: [10.1.0.0/16]
    secret: k
    credential: {header: Authorization}
    routes:
    - {methods: [POST], path: "/a/{id}/**", require: {"$.a[*].b": {matches: "x+"}, path.id: {one_of: [1]}}}
    - {methods: [GET], when: {query.u: {url_in: ["https://a.example/*"]}, query.n: {max: 1.5}}}
secrets: {k: {placeholder: k-placeholder, value: {env: K}}}
tests:
- name: n
  steps: [{server: s, request: {method: GET, url: "https://b.example/"}, expect: {deny: destination_not_allowed}}]
"""


@seeded([_TERSE, (ROOT / "rules/starter.yaml").read_bytes(), (ROOT / "rules/support-bot.yaml").read_bytes()])
def rules(data):
    build_policy({"rules.yaml": data}, Path())


@seeded(
    [
        "https://docs.corp.example/a/**\nhttps://Docs.corp.example:443/a/b%2F..;x/c?q=1#f",
        "http://*.bücher.example:81/{id}/x*y?z\nhttp://[::1]:81/1/xay?z",
    ]
)
def urls(data):
    """Rules and traffic get ValueError for a bad URL. One that is read has the host that urllib finds."""
    pattern, _, url = text(data).partition("\n")
    try:
        request = parse_url(url)
    except ValueError:
        targets_in(url)
        return
    assert normal_host(urlsplit(f"//{url.split('/')[2]}").hostname) == request.host == normal_host(request.host)
    assert all(PathPattern("/**").match(path) is not None for path in readings(request.path))
    targets_in(url)
    with suppress(ValueError):
        parsed = UrlPattern.parse(pattern)
        assert parsed.path.covers(parsed.path)
        parsed.fits(request)


@seeded(
    [
        '{"o": "corp"}\nquery Q($o: String! = "x") { repository(owner: $o, name: "app") { issue(number: 1) { ...F } } }'
        " fragment F on Issue { title author { login } ... on Issue { comments(first: 1.5, a: [{b: null}]) { id } } }",
        '{}\nmutation { a: addComment(input: {body: """x"""}) @skip(if: false) { clientMutationId } }',
    ]
)
def graphql(data):
    variables, _, document = text(data).partition("\n")
    try:
        variables = json.loads(variables)
    except (ValueError, RecursionError):
        variables = None
    operation = read_operation(document, variables)
    assert not (operation.mutations and operation.repositories)


TARGETS = (rules, urls, graphql)
