"""Commands on another machine, with a URL, a token and a CA."""

import json
import logging

import pytest

from sluicegate.cli import remote_log
from sluicegate.client import Client, SluicegateError
from tests.remote.site import printed, run
from tests.support.instance import Instance
from tests.support.mail_rules import ENV, RULES, read, send

pytestmark = pytest.mark.system


def test_a_held_mail_is_found_explained_and_approved_from_elsewhere(site, laptop, monkeypatch):
    monkeypatch.setattr(remote_log, "PAGE", 2)
    viewer, approver, admin = (site.tokens[role] for role in ("viewer", "approver", "admin"))
    session = printed("session", "new", "--owner", "Ann", token=admin)
    client = site.gate.client(session)
    assert read(client, "/comments").ok and read(client, "/payroll").ok
    held = send(client).headers["X-Sluicegate-Decision"]
    assert send(client, "spy@evil.example").headers["X-Sluicegate-Reason"] == "recipient_not_allowed"

    rules = ["--rules", site.gate.rules]
    for command in (
        ["log", "--json"],
        ["log", "--json", "--limit", "3"],
        ["log", "--csv", "--owner", "Ann"],
        ["log", "--jsonl", "--target", "EVIL", "--search", "postmark"],
        ["log", "--summary"],
        ["log", "head"],
        ["log", "verify"],
        ["explain", held],
        ["explain", held, "--json"],
        ["suggest", *rules],
        ["check", "--replay", *rules],
        ["status"],
        ["pins", "list"],
        ["approvals", "--json"],
        ["grants"],
        ["session", "list"],
        ["session", "show", session["id"]],
    ):
        there = run(*command, token=viewer).stdout
        assert there and there == run(*command, *site.here).stdout, command
    assert "no decision d_0" in run("explain", "d_0", token=viewer, code=1).stderr

    (waiting,) = printed("approvals", token=viewer)
    assert "needs the role approver" in run("approve", waiting["id"], token=viewer, code=1).stderr
    (laptop / "token").write_text(f"{approver}\r\n", encoding="utf-16")
    run("approve", waiting["id"], "--token-file", laptop / "token")
    assert send(client).ok
    assert run("console", token=approver).stdout.startswith(f"{site.url()}/console")
    assert run("console", *site.here).stdout.startswith(f"{site.url()}/console")
    run("session", "end", session["id"], token=admin)
    (ended,) = printed("log", "--actor", "the-admin", "--event", "session_ended", "--owner", "Ann", token=viewer)
    assert ended["actor_proof"] == "token"
    assert "the-admin (token)" in run("log", "--limit", "1", token=viewer).stdout
    assert "'puppet'" in run("logout", "puppet", token=admin, code=1).stderr
    assert list((laptop / "home").iterdir()) == []


def test_no_route_for_these_commands_gives_a_sessions_token(site, laptop):
    session = printed("session", "new", *site.here)
    with site.gate.client() as web:
        web.proxies, web.verify = {}, str(site.ca)
        headers = {"Authorization": f"Bearer {site.tokens['viewer']}"}
        answer = web.get(f"{site.url()}/v1/records/session/{session['id']}", headers=headers)
    assert session["id"] in answer.text and session["token"] not in answer.text


def test_each_mistake_is_named(site, laptop, closed):
    port, viewer = site.gate.address("admin")[1], site.tokens["viewer"]
    (laptop / "two").write_text("one\ntwo\n")
    for flags, token, said in (
        ([], None, "--url needs a token"),
        ([], "sgt_wrong", "Refused"),
        (["--token-file", laptop / "none"], None, "can't be read"),
        (["--token-file", laptop / "two"], None, "one token and nothing else"),
        (["--ca-file", site.gate.ca], viewer, "isn't trusted"),
        (["--ca-file", laptop / "two"], viewer, "no PEM certificate"),
        (["--url", f"https://127.0.0.1:{port}"], viewer, "isn't trusted"),
        (["--url", f"http://127.0.0.1:{port}"], viewer, "write https://"),
        (["--url", f"https://me:secret@localhost:{port}"], viewer, "no user name"),
        (["--url", f"https://{closed}"], viewer, "doesn't answer"),
    ):
        assert said in run("status", *flags, token=token, code=1).stderr, flags
    for command in (["ca", "rotate"], ["doctor"], ["store", "move", "--store", "x", "--url", site.url()]):
        assert "only works on the instance's own machine" in run(*command, token=viewer, code=1).stderr


def test_a_token_crosses_plain_http_only_when_asked_to(laptop, caplog):
    with Instance(laptop / "plain", RULES, env=ENV) as plain:
        # It leads to the listener on loopback, and yet isn't a loopback address.
        url = f"http://0.0.0.0:{plain.address('admin')[1]}"
        token = plain.state.admin_token.read_text()
        assert "--allow-http" in run("session", "new", "--url", url, token=token, code=1).stderr
        assert plain.admin("GET", "/v1/sessions") == []
        assert printed("status", "--url", url, "--allow-http", token=token)["ready"]
        assert printed("log", "--url", f"http://{plain.listeners['admin']}/", "verify", token=token)["ok"]
        assert "doesn't speak TLS" in run("status", "--url", url.replace("http", "https"), token=token, code=1).stderr

        with caplog.at_level(logging.WARNING):
            assert Client(url, token, allow_http=True).new_session() and not caplog.text
            assert Client(url, token).new_session() and "plain HTTP" in caplog.text


def test_the_library_speaks_tls_from_here_and_from_elsewhere(site):
    for client in (Client(site.url(), site.tokens["admin"], ca_file=site.ca), Client.from_state(site.gate.state.path)):
        made = client.new_session(owner="Bo")
        assert json.loads(site.gate.cli("session", "show", made.id, "--json").stdout)["owner"] == "Bo"
    with pytest.raises(SluicegateError, match="isn't trusted"):
        Client(site.url(), site.tokens["admin"]).new_session()
