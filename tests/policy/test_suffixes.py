"""Wildcards and list entries, against the public suffix list."""

from pathlib import Path

import pytest
from publicsuffixlist import PSLFILE

from sluicegate.policy.decide import decide
from sluicegate.policy.load.problems import BadRules
from sluicegate.policy.patterns.hosts import host_pattern
from tests.support.rules import context, outcome, policy_of, request, session

PLACES = [
    "destinations: {d: {hosts: ['NAME'], routes: [{methods: [GET]}]}}",
    "destinations: {d: {preset: resend, recipients: {allow: ['NAME']}}}",
    "destinations: {d: {hosts: [a.example], routes: [{ungated: ['https://NAME/**']}]}}",
]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", ["*.run.app", "*.a.run.app", "*.Amazonaws.com.", "*.sch.uk", "*.ck", "*.nhs.uk"])
def test_a_wildcard_over_strangers_names_is_an_error(place, name):
    with pytest.raises(BadRules, match="anyone can register"):
        policy_of("version: 1\n" + place.replace("NAME", name))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", ["*.corp.co.uk", "*.app.a.run.app", "*.www.ck", "*.internal", "s3.amazonaws.com"])
def test_names_with_one_owner_are_accepted(place, name):
    assert policy_of("version: 1\n" + place.replace("NAME", name)).rules.destinations["d"]


def test_no_wildcard_may_cover_any_suffix_of_the_list():
    lines = Path(PSLFILE).read_text(encoding="utf-8").splitlines()
    rules = [line.removeprefix("*.").split(".") for line in lines if line and not line.startswith(("//", "!"))]
    assert len(rules) > 9000
    for name in {".".join(labels[start:]) for labels in rules for start in range(len(labels))}:
        with pytest.raises(ValueError):
            host_pattern(f"*.{name}")


def test_a_wildcard_that_grants_nothing_may_be_wide():
    policy = policy_of("version: 1\nupstream_proxy: {url: 'http://proxy.example:3128', except: ['*.amazonaws.com']}")
    assert policy.rules.upstream_proxy.exceptions == {"*.amazonaws.com"}


@pytest.mark.parametrize(("to", "expected"), [("ann@nhs.uk", "allow"), ("ann@trust.nhs.uk", "recipient_not_allowed")])
def test_a_suffix_with_mail_of_its_own_is_one_domain(to, expected):
    policy = policy_of("""
        version: 1
        servers: {a: {addresses: [10.0.0.1], may_reach: [m]}}
        destinations: {m: {preset: resend, recipients: {allow: [nhs.uk]}}}
        """)
    sent = request("POST", "https://api.resend.com/emails", {"to": to})
    assert outcome(decide(policy, context("a", session()), sent)) == expected
