import asyncio
import os
import subprocess

import pytest

from sluicegate.enforcer import Caller, Enforcer, Refusal
from sluicegate.enforcer.live_rules import LiveRules
from sluicegate.settings import Address, Settings, StateFolder
from sluicegate.store import open_store
from tests.support.instance import Instance, assert_refused, wait_for
from tests.support.mail_rules import ENV, RULES, send
from tests.support.rules import request

WIDER = RULES.replace("allow: [corp.example", "allow: [partner.example, corp.example")
TEST = """\
tests:
  - name: no partners
    steps:
      - server: app
        request: {method: POST, url: "https://api.postmarkapp.com/email", json: {To: a@partner.example}}
        expect: deny
"""


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        (WIDER.replace("ungated", "ungted"), "did you mean ungated"),
        (WIDER + TEST, "test 'no partners', step 1"),
        (WIDER.replace("POSTMARK_TOKEN", "NOT_SET_ANYWHERE"), "NOT_SET_ANYWHERE"),
        ("", "holds no rules"),
    ],
    ids=["typo", "failing test", "missing secret", "empty"],
)
@pytest.mark.slow
def test_a_bad_edit_keeps_the_last_good_rules_and_status_says_so(gate, upstream, bad, says):
    assert says in gate.write_rules(bad)["error"]
    status = gate.cli("status")
    assert says in status.stdout + status.stderr
    client = gate.client(gate.session())
    assert_refused(send(client, "a@partner.example"), "recipient_not_allowed", upstream)
    assert send(client).ok
    assert gate.write_rules(RULES)["error"] is None


def test_an_edit_by_rename_applies_to_a_connection_that_is_open(gate, upstream):
    client = gate.client(gate.session())
    assert_refused(send(client, "a@partner.example"), "recipient_not_allowed", upstream)
    gate.rules.with_suffix(".new").write_text(WIDER)
    gate.rules.with_suffix(".new").replace(gate.rules)
    wait_for(lambda: send(client, "a@partner.example").ok)
    assert len(upstream.received) == 1


@pytest.mark.system
def test_a_git_checkout_is_seen(gate):
    def git(*words):
        who = ["-c", "user.name=test", "-c", "user.email=test@corp.example"]
        subprocess.run(["git", *who, *words], cwd=gate.rules.parent, check=True, capture_output=True)

    git("init")
    for text in (f"{RULES}# first", f"{WIDER}# second"):
        gate.write_rules(text)
        git("add", gate.rules.name)
        git("commit", "-m", "rules")
    client = gate.client(gate.session())
    assert send(client, "a@partner.example").ok
    git("checkout", "HEAD~")
    wait_for(lambda: send(client, "a@partner.example").headers.get("X-Sluicegate-Reason") == "recipient_not_allowed")


def test_a_configmap_swap_is_seen(tmp_path, upstream):
    folder = tmp_path / "mounted"
    for version, text in (("..v1", RULES), ("..v2", WIDER)):
        (folder / version).mkdir(parents=True)
        (folder / version / "rules.yaml").write_text(text)
    (folder / "..data").symlink_to("..v1")
    (folder / "rules.yaml").symlink_to("..data/rules.yaml")
    with Instance(tmp_path, "", upstream=upstream, env=ENV, flags=["--rules", folder]) as gate:
        client = gate.client(gate.session())
        assert_refused(send(client, "a@partner.example"), "recipient_not_allowed", upstream)
        (folder / "..next").symlink_to("..v2")
        os.replace(folder / "..next", folder / "..data")
        wait_for(lambda: send(client, "a@partner.example").ok)


@pytest.mark.parametrize(("stage", "expected"), [("test", "Bearer test-key"), ("live", "secret_unavailable")])
def test_promise_5_a_new_key_does_not_go_where_the_old_rules_led(tmp_path, monkeypatch, stage, expected):
    def write(stage, note=""):
        monkeypatch.setenv(f"{stage}_KEY", f"{stage}-key")
        path.write_text(f"""{note}
version: 1
sessions: {{gate: never}}
servers: {{app: {{addresses: [127.0.0.1], may_reach: [api]}}}}
destinations: {{api: {{hosts: [{stage}.example], secret: api, credential: {{header: Authorization}}, routes: [{{}}]}}}}
secrets: {{api: {{placeholder: api-placeholder, value: {{env: {stage}_KEY}}}}}}
""")

    async def passed():
        store, nowhere = await open_store(tmp_path, None), Address("127.0.0.1", 0)
        enforcer = Enforcer(Settings(path, StateFolder(tmp_path), nowhere, nowhere), LiveRules(path), store)
        await enforcer.start()

        async def slow_record(entry):
            del store.record
            await store.record(entry)
            write(stage, "# edited")
            assert await enforcer.reload(settle=0)

        store.record = slow_record
        sent = request("GET", "https://test.example/", Authorization="Bearer api-placeholder")
        try:
            outcome = await enforcer.http(Caller("127.0.0.1", 1), sent)
        finally:
            await store.close()
        return outcome.reason if isinstance(outcome, Refusal) else dict(outcome.outgoing.headers)["Authorization"]

    path = tmp_path / "rules.yaml"
    write("test")
    assert asyncio.run(passed()) == expected
