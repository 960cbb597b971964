"""`image:` in the rules, and the digest that a lock file holds for it."""

import json

import pytest

from sluicegate.enforcer.pins import locked_image
from sluicegate.errors import OperatorError
from sluicegate.policy.load.problems import BadRules
from sluicegate.policy.load.warnings import cautions
from sluicegate.policy.models.images import Image
from tests.support.rules import policy_of

DIGEST = "sha256:" + "ab" * 32
GITHUB = """
destinations: {hub: {preset: github, secret: token}}
secrets: {token: {placeholder: stand-in, value: {env: TOKEN}}}
"""


def rules_of(server, more=""):
    return policy_of(f"version: 1\nservers:\n  s: {server}\n{more}").rules


def test_a_preset_gives_an_image_its_placeholder_unless_the_rules_do():
    def env(mcp):
        return rules_of(f"{{image: a/b, may_reach: [hub], mcp: {mcp}}}", GITHUB).servers["s"].runs.env

    assert env("{preset: github}") == {"GITHUB_PERSONAL_ACCESS_TOKEN": "stand-in"}
    assert env("{preset: github, env: {GITHUB_PERSONAL_ACCESS_TOKEN: own}}") == {"GITHUB_PERSONAL_ACCESS_TOKEN": "own"}


def test_shares_are_mounts_at_their_own_path():
    runs = rules_of("{image: a, mcp: {share_writable: [/srv/a], mounts: [{target: /cache/}]}}").servers["s"].runs
    assert [(each.target, each.writable) for each in runs.all_mounts] == [("/cache", False), ("/srv/a", True)]
    assert runs.keeps_data


def test_an_image_that_is_not_fronted_needs_no_address():
    assert rules_of("{image: a, container: {args: [go]}}").servers["s"].runs.args == ("go",)
    assert rules_of("{image: a}").servers["s"].runs.pids == 1024


@pytest.mark.parametrize(
    ("server", "said"),
    [
        ("{image: --privileged, mcp: {}}", "isn't an image"),
        ("{image: 'a@sha256:12', mcp: {}}", "isn't an image"),
        ("{image: a, mcp: {command: [x]}}", "exactly one of"),
        ("{mcp: {}}", "exactly one of"),
        ("{image: a, mcp: {cwd: .}}", "cwd is only for"),
        ("{image: a, mcp: {path: /mcp}}", "path is only for"),
        ("{mcp: {command: [x], args: [y]}}", "args is only for"),
        ("{image: a, mcp: {}, container: {}}", "under mcp"),
        ("{addresses: [10.0.0.1], container: {}}", "needs an image"),
        ("{image: a, mcp: {mounts: [{target: /proc/sys}]}}", "for itself"),
        ("{image: a, mcp: {mounts: [{target: /a/..}]}}", "for itself"),
        ("{image: a, mcp: {share: [/]}}", "for itself"),
        ("{image: a, mcp: {share: [/a], mounts: [{target: /a}]}}", "mounted twice"),
        ("{image: a, container: {args: ['${secret:gone}']}}", "isn't among the secrets"),
    ],
)
def test_what_cannot_run_is_refused(server, said):
    with pytest.raises(BadRules, match=said):
        rules_of(server)


@pytest.mark.parametrize(
    ("text", "repository"),
    [
        ("node:22", "docker.io/library/node"),
        ("index.docker.io/mcp/fetch", "docker.io/mcp/fetch"),
        (f"localhost:5000/a/b:1@{DIGEST}", "localhost:5000/a/b"),
    ],
)
def test_a_name_is_read_as_docker_reads_it(text, repository):
    assert (Image.parse(text).repository, str(Image.parse(text))) == (repository, text)


def test_a_tag_is_warned_of_until_it_has_a_digest_or_a_lock(tmp_path):
    lock = tmp_path / "s.lock.json"
    lock.write_text(json.dumps({"tools": [], "image": f"a:1@{DIGEST}"}))

    def read(image, mcp):
        rules = rules_of(f"{{image: '{image}', mcp: {mcp}}}")
        return locked_image(rules.servers["s"]), any("no digest" in str(each) for each in cautions(rules, 0))

    assert read("a:1", "{}") == ("a:1", True)
    assert read(f"a:1@{DIGEST}", "{}") == read("a:1", f"{{lock: {lock}}}") == (f"a:1@{DIGEST}", False)
    with pytest.raises(OperatorError, match="pins lock"):
        read("a:2", f"{{lock: {lock}}}")
