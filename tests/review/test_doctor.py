"""`sluicegate doctor` on servers that each lack one thing, and the calls that nobody is asked to approve."""

import json
import shlex

import pytest

from tests.support.agents import PUPPET, PYTHON, call, gateway, reason_of, text_of
from tests.support.instance import closed_address, sluicegate
from tests.support.upstream import Upstream

pytestmark = pytest.mark.system

READ = {"effect": "read_only", "output": "trusted", "private": False}
TOOLS = {"trusted": READ, "write": {"targets": [{"path": "$.to", "kind": "mail"}]}}
MAIL = {"preset": "resend", "secret": "mail", "recipients": {"allow": ["corp.example"]}}


def puppet(*may_reach, **mcp):
    usual = {"command": [PYTHON, str(PUPPET)], "share": [str(PUPPET)], "tools": TOOLS, "legacy": True}
    return {"may_reach": may_reach, "mcp": usual | mcp}


def secret(name, **value):
    return {name: {"placeholder": f"{name}-placeholder", "value": value}}


SAYS = {
    "folder": "gone doesn't exist; make it, or correct mcp.share_writable",
    "package": "run sluicegate install",
    "program": "its program no-such-program isn't there",
    "unshared": "scripted_server.py; add it to mcp.share",
    "crash": "Give me a region",
    "key": "NEVER_EXPORTED",
    "vault": "correct secrets.failing",
    "login": "`sluicegate login login`",
    "down": "check mcp.url",
    "stale": "status 401; check the key in secrets.mail",
    "stale-sse": "status 401; check the key in secrets.mail",
    "tenant": "only an id, write that value in mcp.url and run `sluicegate login tenant`",
    "destination": "it needs a destination with preset: slack",
    "loose": "no destination in its may_reach has secret: loose",
    "ungated": "destinations.open.recipients.ungated lets no call through",
    "unlisted": "the rules allow none of its tools",
}


@pytest.fixture(scope="module")
def examined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doctor")
    (folder / "key").write_text("the-real-key-0123456789")
    with Upstream(folder / "up") as hosted, closed_address() as closed:
        hosted.reply = lambda each: (
            (405, {}, b"")
            if (each.method, each.target) == ("POST", "/events")
            else (401, {"WWW-Authenticate": "Bearer"}, {})
        )
        servers = {
            "fine": puppet("mail"),
            "folder": puppet(share_writable=["gone"]),
            "package": puppet(package="npm:not-installed@1.0.0"),
            "program": puppet(command=["no-such-program"]),
            "unshared": puppet(share=[]),
            "crash": puppet(command=[PYTHON, "-c", "raise SystemExit('Give me a region')"]),
            "key": puppet("unset"),
            "vault": puppet("failing"),
            "login": {"mcp": {"url": "https://hosted.test/mcp"}},
            "stale": {"mcp": {"url": "https://hosted.test/mcp", "secret": "mail"}},
            "stale-sse": {"mcp": {"url": "https://hosted.test/events", "secret": "mail"}},
            "tenant": {"mcp": {"url": "https://hosted.test/${secret:mail}/mcp"}},
            "down": {"mcp": {"url": f"http://{closed}/mcp"}},
            "destination": puppet(preset="slack"),
            "loose": puppet(env={"API_KEY": "loose-placeholder"}),
            "ungated": puppet("open", tools={"write": {}}),
            "unlisted": puppet(tools={"other": {}}),
        }
        destinations = {"mail": MAIL, "unset": MAIL | {"secret": "unset"}, "failing": MAIL | {"secret": "failing"}}
        destinations["open"] = MAIL | {"recipients": {"allow": ["corp.example"], "ungated": ["corp.example"]}}
        secrets = secret("mail", file="key") | secret("unset", env="NEVER_EXPORTED") | secret("loose", file="key")
        secrets |= secret("failing", command=["false"])
        rules = {"version": 1, "servers": servers, "destinations": destinations, "secrets": secrets}
        (folder / "sluicegate.yaml").write_text(json.dumps(rules))
        flags = ["--connect-to", f"hosted.test::127.0.0.1:{hosted.port}", "--upstream-ca", hosted.ca]
        done = sluicegate("doctor", "--json", *flags, cwd=folder)
    assert done.returncode == 1 and "the-real-key" not in done.stdout + done.stderr, done.stderr
    return folder, {each["server"]: each for each in json.loads(done.stdout)["servers"]}


@pytest.mark.parametrize("name", SAYS)
def test_it_names_the_cause_and_what_to_change(examined, name):
    report = examined[1][name]
    assert not report["ok"] and SAYS[name] in report["faults"][0], report


def test_a_sound_server_gets_one_line_and_status_0(examined):
    done = sluicegate("doctor", "fine", cwd=examined[0])
    assert (done.returncode, done.stdout) == (0, "fine  ok    it starts, and 2 of its tools may be used\n"), done.stderr


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    folder = tmp_path_factory.mktemp("gate")
    (folder / "key").write_text("the-real-key-0123456789")
    rules = {
        "version": 1,
        "sessions": {"when_gated": "ask"},
        "servers": {"mailer": puppet("mail"), "offline": puppet(), "changing": puppet("mail")},
        "destinations": {"mail": MAIL},
        "secrets": secret("mail", file="key"),
    }
    with gateway(folder, json.dumps(rules), upstream=shared_upstream) as gate:
        gate.written = rules
        yield gate


def send(gate, session, server, to):
    return call(gate, session, server, "write", {"to": to})


def asked(gate, session):
    return [each for each in gate.admin("GET", "/v1/approvals") if session["id"] in each["sessions"]]


def test_nobody_is_asked_about_a_stranger_until_the_remedy_is_taken(gate, upstream):
    session = gate.session(tainted=True)
    refused = send(gate, session, "mailer", "eve@partner.example")
    assert reason_of(refused) == "recipient_not_allowed" and "recipients.allow" in text_of(refused)
    assert not asked(gate, session) and not upstream.received
    story = json.loads(gate.cli("explain", refused.meta["sluicegate/refusal"]["decision"], "--json").stdout)
    assert story["ways"][0]["key"] == ["destinations", "mail", "recipients", "allow"]
    entry = story["ways"][0]["add"].strip("[]")
    assert not gate.write_rules(gate.rules.read_text().replace('["corp.example"]', f"[corp.example, {entry}]"))["error"]
    assert reason_of(send(gate, session, "mailer", "eve@partner.example")) == "approval_required"


def test_nobody_is_asked_while_the_key_is_missing(gate, upstream):
    session, key = gate.session(tainted=True), gate.rules.with_name("key")
    kept = key.rename(key.with_name("kept"))
    refused = send(gate, session, "mailer", "ann@corp.example")
    assert reason_of(refused) == "secret_unavailable" and not asked(gate, session) and not upstream.received
    story = json.loads(gate.cli("explain", refused.meta["sluicegate/refusal"]["decision"], "--json").stdout)
    said = gate.cli(*shlex.split(story["ways"][1]["command"])[1:], "--rules", gate.rules)
    kept.rename(key)
    assert said.returncode == 1 and "the secret mail can't be read" in said.stdout
    assert reason_of(send(gate, session, "mailer", "ann@corp.example")) == "approval_required"


def test_a_missing_destination_and_a_halted_server_are_refused_unasked_and_reported(gate, upstream):
    session = gate.session(tainted=True)
    assert reason_of(send(gate, session, "offline", "ann@corp.example")) == "destination_not_allowed"
    call(gate, session, "offline", "trusted", {"do": "get", "value": "https://api.crm.test/people"})
    call(gate, session, "changing", "trusted", {"do": "add", "value": "new"})
    assert reason_of(send(gate, session, "changing", "ann@corp.example")) == "schema_changed"
    assert not asked(gate, session) and not upstream.received
    said = gate.cli("doctor", "offline", "changing", "--rules", gate.rules).stdout
    assert "FAIL  the rules have no place for GET https://api.crm.test/people" in said and "it is halted" in said
