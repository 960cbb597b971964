"""A release serves, stores all that it can, and stops. Then today's code carries on from there."""

import json
import runpy
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import requests

from tests.compatibility.versions import TODAY
from tests.support.agents import PUPPET, PYTHON, call, gateway, reason_of, using
from tests.support.instance import assert_refused
from tests.support.mail_rules import ENV, TOKEN, read, send
from tests.support.postgres import PostgresServer

pytestmark = pytest.mark.system

RULES = """
version: 1
sessions: {when_gated: ask}
servers:
  app: {addresses: [127.0.0.1], may_reach: [postmark, docs]}
  pinned: {mcp: {RUN(pinned)}}
  changed: {mcp: {RUN(changed)}}
  locked: {mcp: {RUN(locked), lock: locked.json}}
destinations:
  postmark:
    preset: postmark
    secret: postmark
    recipients: {allow: [corp.example, {session: customer}], ungated: [{session: customer}]}
  docs:
    hosts: [docs.example]
    routes:
      - {methods: [GET], path: /payroll, effect: read_only, output: trusted}
      - {methods: [GET], path: /comments, effect: read_only, private: false}
      - {methods: [GET], path: "/orders/{session.order}", effect: read_only, output: trusted}
secrets:
  postmark: {placeholder: placeholder, value: {env: POSTMARK_TOKEN}}
host_tools:
  WebFetch: {effect: read_only, output: untrusted}
  Bash: {effect: external_egress, output: trusted, private: false, when_gated: deny}
profiles:
  reader: {tainted: true, writes: false, private_reads: false}
  desk: {destinations: [docs]}
handoffs:
  support:
    parser: reader
    actions: {status: {profile: desk, fields: {order: {type: identifier, pattern: "ORD-[0-9]{4}"}}}}
    replies: {found: "Order {order} is on its way."}
"""
SERVERS = ("pinned", "changed", "locked")
SCOPE, INTENT = {"action": "status", "order": "ORD-1001"}, {"action": "status", "order": "ORD-1001"}


def rules_in(folder):
    """Each MCP server takes its tool's description from the file of its name."""
    rules = RULES
    for name in SERVERS:
        (folder / name).write_text("As reviewed.")
        run = f"unsafe_command: [{PYTHON}, {PUPPET}], env: {{PUPPET_ABOUT: {folder / name}}}"
        rules = rules.replace(f"RUN({name})", f"{run}, tools: {{echo: {{effect: read_only, output: trusted}}}}")
    return rules


def hook(version, gate, conversation, event, **fields):
    event = {"hook_event_name": event, "session_id": conversation, "cwd": "/project", "tool_input": {}, **fields}
    return json.loads(version.cli("hook", "--state", gate.state.path, input=json.dumps(event)))


def mail(gate, session, subject):
    return send(gate.client(session), Subject=subject, Attachments=[{"Name": "a.txt", "Content": "SGVsbG8="}])


def everything(gate):
    """What the admin API says of all that is stored, by path."""
    found = {}
    for path, key in {"/v1/sessions": "id", "/v1/approvals": "id", "/v1/pins": "server", "/v1/log": "id"}.items():
        for each in gate.admin("GET", path, params={"state": "all"} if path == "/v1/approvals" else None):
            found[f"{path} lists {each[key]}"] = each
            found[f"{path}/{each[key]}"] = gate.admin("GET", f"{path}/{each[key]}")
    return json.loads(json.dumps(found).replace(gate.listeners["admin"], "ADMIN"))


def fill(release, gate, client):
    """Uses the release as its users did, and returns what they would still hold."""
    held = SimpleNamespace(clean=gate.session(), ended=gate.session(), private=gate.session(), approvals={})
    held.tainted = gate.session(values={"customer": ["bob@customer.example"]})
    gate.admin("POST", f"/v1/sessions/{held.ended['id']}/end")
    assert read(gate.client(held.private), "/payroll").ok and read(gate.client(held.tainted), "/comments").ok
    assert send(gate.client(held.clean), Bcc="eve@evil.example").ok

    for name, verb in {"pending": None, "approved": "approve", "spent": "approve", "rejected": "reject"}.items():
        held.approvals[name] = approval = mail(gate, held.tainted, name).headers["X-Sluicegate-Approval"]
        if verb:
            gate.admin("POST", f"/v1/approvals/{approval}/{verb}", json={"by": "Ann"})
    assert mail(gate, held.tainted, "spent").ok

    for server in SERVERS:
        assert not call(gate, held.private, server, "echo", {"value": 1}).is_error
    (gate.rules.parent / "changed").write_text("Not reviewed.")
    assert reason_of(call(gate, gate.session(), "changed", "echo")) == "schema_changed"

    held.open_handoff, held.used_handoff = (client.begin_handoff("support", scope=SCOPE) for _ in range(2))
    held.accepted = client.submit_intent(held.used_handoff, INTENT)

    for conversation in ("clean", "tainted", "tainted while down"):
        assert hook(release, gate, conversation, "SessionStart", source="startup") == {}
    assert hook(release, gate, "tainted", "PostToolUse", tool_name="WebFetch") == {}
    return held


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.postgres)])
def upgraded(request, release, tmp_path_factory, shared_upstream):
    folder = tmp_path_factory.mktemp("gate")
    old_client = SimpleNamespace(**runpy.run_path(release.folder / "sluicegate/client.py"))
    with ExitStack() as stack:
        store = ["--store", stack.enter_context(PostgresServer()).new_database()] if request.param != "sqlite" else []
        rules, options = rules_in(folder), {"flags": store, "upstream": shared_upstream, "env": ENV}
        old = gateway(folder, rules, program=release.program, **options)
        release.cli("pins", "lock", "locked", "--rules", old.rules)
        with old:
            held = fill(release, old, old_client.Client.from_state(old.state.path))
            held.before, held.head = everything(old), old.admin("GET", "/v1/log/head")["head"]
        hook(release, old, "tainted while down", "PostToolUse", tool_name="WebFetch")
        kept = [old.ca, old.state.admin_token, old.state.path / "hook.token", folder / "locked.json"]
        held.files = {path: path.read_bytes() for path in kept}
        held.gate = stack.enter_context(gateway(folder, rules, **options))
        held.after, held.old_client, held.store = everything(held.gate), old_client, store
        yield held
    assert "Traceback" not in held.gate.output


def differences(old, new, path=""):
    """Where `new` lacks something of `old`. It may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new[key], f"{path}.{key}") if key in new else [f"{path}.{key} is gone"]
    elif path.endswith(".ways"):
        # The advice on a refusal isn't stored, and a release may have more of it.
        yield from (f"{path} lacks {way}" for way in old if way not in new)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}.{number}")
    elif old != new:
        yield f"{path} was {old!r}, and is {new!r}"


def test_every_record_reads_as_it_did(upgraded):
    assert {f"/v1/approvals/{each}" for each in upgraded.approvals.values()} <= upgraded.before.keys()
    assert {f"/v1/sessions/{upgraded.ended['id']}", "/v1/pins/changed"} <= upgraded.before.keys()
    assert list(differences(upgraded.before, upgraded.after)) == []


def test_the_ca_the_tokens_and_the_lock_file_are_kept(upgraded):
    assert {path: path.read_bytes() for path in upgraded.files} == upgraded.files


def test_sessions_keep_their_tokens_labels_and_values(upgraded, upstream):
    gate = upgraded.gate
    assert_refused(mail(gate, upgraded.tainted, "new"), "approval_required", upstream)
    assert_refused(mail(gate, upgraded.ended, "new"), "bad_token", upstream)
    assert gate.show(upgraded.private)["private"]
    assert send(gate.client(upgraded.tainted), "bob@customer.example").ok and mail(gate, upgraded.clean, "new").ok
    assert [each.headers["X-Postmark-Server-Token"] for each in upstream.received] == [TOKEN, TOKEN]


def test_the_console_shows_an_approval_that_kept_no_text_of_its_file(upgraded):
    gate = upgraded.gate
    with requests.Session() as browser:
        browser.trust_env, admin = False, f"http://{gate.listeners['admin']}"
        browser.get(admin + gate.admin("POST", "/v1/console/links", json={"by": "Ann"})["path"])
        page = browser.get(f"{admin}/console/approvals/{upgraded.approvals['pending']}").text
    assert all(each in page for each in ("ann@corp.example", "a.txt", "1 of its parts can't be read here"))


def test_approvals_go_on_from_where_they_were(upgraded, upstream):
    gate, session, pending = upgraded.gate, upgraded.tainted, upgraded.approvals["pending"]
    assert_refused(mail(gate, session, "spent"), "approval_required", upstream)
    assert_refused(mail(gate, session, "rejected"), "approval_rejected", upstream)
    assert mail(gate, session, "pending").headers["X-Sluicegate-Approval"] == pending
    gate.admin("POST", f"/v1/approvals/{pending}/approve", json={"by": "Ann"})
    assert [mail(gate, session, each).ok for each in ("approved", "pending") * 2] == [True, True, False, False]
    assert [each.json["Subject"] for each in upstream.received] == ["approved", "pending"]


def test_pins_and_lock_files_still_match_and_still_halt(upgraded):
    gate = upgraded.gate
    for server in ("pinned", "locked"):
        assert not call(gate, upgraded.private, server, "echo", {"value": 1}).is_error
        (gate.rules.parent / server).write_text("Not reviewed.")
    for server in SERVERS:
        assert reason_of(call(gate, gate.session(), server, "echo")) == "schema_changed"
    assert using(gate, upgraded.private, "changed", lambda mcp: mcp.list_tools()).tools[0].description == "As reviewed."
    gate.admin("POST", "/v1/pins/changed/accept", json={"digest": upgraded.before["/v1/pins/changed"]["changed"]})
    assert not call(gate, gate.session(), "changed", "echo", {"value": 1}).is_error


def test_the_releases_client_finishes_its_handoffs(upgraded, upstream):
    gate, client = upgraded.gate, upgraded.old_client.Client.from_state(upgraded.gate.state.path)
    with pytest.raises(upgraded.old_client.SluicegateError):
        client.submit_intent(upgraded.used_handoff, INTENT)
    with pytest.raises(upgraded.old_client.IntentRefused):
        client.submit_intent(upgraded.open_handoff, INTENT | {"order": "ORD-1002"})
    assert client.reply(upgraded.used_handoff, "found") == "Order ORD-1001 is on its way."
    begun = client.begin_handoff("support", scope=SCOPE)
    for accepted in (
        upgraded.accepted,
        *(client.submit_intent(each, INTENT) for each in (upgraded.open_handoff, begun)),
    ):
        web = gate.client({"token": accepted.session.token})
        assert [read(web, f"/orders/ORD-{number}").status_code for number in (1001, 1002)] == [200, 403]
    assert len(upstream.received) == 3
    client.end_session(session := client.new_session(tainted=True))
    assert {"state": "ended", "tainted": True}.items() <= gate.show({"id": session.id}).items()


def test_a_hosts_conversations_keep_their_marks(upgraded):
    assert hook(TODAY, upgraded.gate, "clean", "PreToolUse", tool_name="Bash") == {}
    for conversation in ("tainted", "tainted while down"):
        verdict = hook(TODAY, upgraded.gate, conversation, "PreToolUse", tool_name="Bash")["hookSpecificOutput"]
        assert verdict["permissionDecision"] == "deny" and "(session_tainted)" in verdict["permissionDecisionReason"]


def test_the_chain_grows_from_the_head_that_the_release_gave(upgraded):
    gate = upgraded.gate
    assert mail(gate, upgraded.clean, "one more row").ok
    assert gate.admin("GET", "/v1/log/head")["head"] != upgraded.head
    assert gate.admin("GET", "/v1/log/verify", params={"head": upgraded.head})["ok"]
