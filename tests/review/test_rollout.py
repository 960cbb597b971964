"""From observe to enforce: the log of an observed day becomes rules, which are replayed before they are used."""

import json

import pytest
import requests

from tests.support.instance import Instance, assert_refused, sluicegate
from tests.support.mail_rules import ENV, RULES, TOKEN, read, send
from tests.support.upstream import Upstream

OBSERVED = RULES.replace("may_reach: [postmark, docs, web]", "mode: observe # for now\n    may_reach: [postmark, docs]")


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    folder = tmp_path_factory.mktemp("day")
    with Upstream(folder / "up") as upstream, Instance(folder, OBSERVED, upstream=upstream, env=ENV) as gate:
        first, second, third = (gate.session() for _ in range(3))
        client = gate.client(first)
        assert send(client, Bcc="spy@evil.example").ok
        assert send(client, "cfo@partner.example").ok
        assert client.post(
            "https://api.postmarkapp.com/webhooks", headers={"X-Postmark-Server-Token": "placeholder"}
        ).ok
        client = gate.client(second)
        assert read(client, "/payroll").ok and send(client).ok
        assert gate.client(third).get("https://api.weather.example/v1/cities/4711/*?key=x").ok
        assert read(gate.client(gate.session()), "/faq").ok
        gate.labels = [gate.show(each)["tainted"] for each in (first, second, third)]
    gate.received = upstream.received
    return gate


def test_observe_lets_it_pass_unedited_but_still_labels_and_guards_the_secret(day):
    with_bcc, _, unlisted, *_ = day.received
    assert with_bcc.json["Bcc"] == "spy@evil.example" and with_bcc.headers["X-Postmark-Server-Token"] == TOKEN
    assert unlisted.headers["X-Postmark-Server-Token"] == "placeholder"
    assert day.labels == [True, False, True]


def replayed(day, rules):
    (path := day.rules.with_name("changed.yaml")).write_text(rules)
    result = day.cli("check", "--rules", path, "--replay", "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["replay"]


def flips(replay):
    return {(each["action"], each["was"], each["would_be"]) for each in replay["flips"]}


def test_the_same_rules_flip_nothing(day):
    assert replayed(day, OBSERVED) == {"same": 8, "flips": [], "unjudged": []}


def test_a_changed_label_flips_what_came_after_it(day):
    changed = OBSERVED.replace("/payroll, effect: read_only, output: trusted", "/payroll, effect: read_only")
    assert flips(replayed(day, changed)) == {
        ("POST https://api.postmarkapp.com/email", "allow", "deny (session_tainted)")
    }


def test_replay_says_what_it_cannot_judge(day):
    replay = replayed(day, OBSERVED.replace("path: /payroll,", "path: /payroll, require: {query.year: {max: 2030}},"))
    (unjudged,) = replay["unjudged"]
    assert unjudged["action"].endswith("/payroll") and "aren't logged" in unjudged["why"]
    table = day.cli("check", "--rules", day.rules.with_name("changed.yaml"), "--replay").stdout
    assert "and 1 can't be judged.\n\nThese can't be judged:\n" in table


def test_suggestions_are_marked_narrow_and_let_the_honest_traffic_pass(day):
    result = day.cli("suggest", "--rules", day.rules)
    assert "Mend these" not in result.stderr, result.stdout
    assert "# for now" in result.stdout and result.stdout.count("# suggested") == 5
    assert "/v1/cities/*/*" in result.stdout
    assert "evil.example" not in result.stdout and "webhooks" not in result.stdout
    assert {(action, would_be) for action, _, would_be in flips(replayed(day, result.stdout))} == {
        ("POST https://api.postmarkapp.com/email", "allow"),
        ("CONNECT api.weather.example:443", "allow"),
        ("GET https://api.weather.example/v1/cities/4711/*", "allow"),
        ("GET https://docs.example/faq", "allow"),
    }
    again = day.cli("suggest", "--rules", day.rules.with_name("changed.yaml"))
    assert again.stdout == result.stdout and "recipient_not_allowed" not in again.stderr


def test_selftest_fails_while_a_server_is_only_observed(day):
    result = sluicegate("selftest", "--rules", day.rules, "--state", day.state.path)
    assert result.returncode == 1 and "because the mode is observe" in result.stdout


@pytest.mark.slow
def test_from_no_rules_at_all_suggestions_lead_to_rules_that_enforce(tmp_path, upstream):
    """First an observed stranger, then a host that is refused at its tunnel, and then that host's route."""

    def take_suggestions(gate):
        result = gate.cli("suggest", "--rules", gate.rules)
        assert not gate.write_rules(result.stdout.replace("mode: observe", "mode: enforce"))["error"], result.stderr

    with Instance(tmp_path, "version: 1\nmode: observe\n", upstream=upstream) as gate:
        assert read(gate.client(gate.session()), "/faq").ok
        take_suggestions(gate)
        assert "path: /," not in gate.rules.read_text() and read(gate.client(gate.session()), "/faq").ok
        upstream.reset()
        with pytest.raises(requests.exceptions.ProxyError):
            gate.client(gate.session()).get("https://crm.example/people/7")
        take_suggestions(gate)
        assert_refused(gate.client(gate.session()).get("https://crm.example/people/7"), "route_not_allowed", upstream)
        take_suggestions(gate)
        assert gate.client(gate.session()).get("https://crm.example/people/8").ok
