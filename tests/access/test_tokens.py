"""Named tokens, the logins that rest on them, and the record of both."""

import asyncio
import json
import time
from unittest.mock import AsyncMock

import pytest

from sluicegate.access import failures
from sluicegate.access.failures import MAX_ROWS, Failures
from sluicegate.actors import Actor, Proof
from tests.access.office import RULES, Caller, events, holder, mark, operator, rows, waiting
from tests.support.instance import Instance, sluicegate, wait_for


def test_making_using_and_revoking_a_token_on_the_command_line(gate, tmp_path):
    start = mark(gate)
    made = gate.cli("token", "new", "Dana@corp.example", "--role", "Approver", "--expires", "8h")
    (tmp_path / "token").write_text(made.stdout)
    remote = {"SLUICEGATE_URL": f"http://{gate.listeners['admin']}", "SLUICEGATE_TOKEN_FILE": str(tmp_path / "token")}

    def as_dana(*words):
        return sluicegate(*words, env=remote, cwd=tmp_path)

    approved = as_dana("approve", waiting(gate), "--by", "Our CISO")
    assert "Dana@corp.example (token)" in approved.stdout, approved.stderr
    assert "needs the role admin" in as_dana("token", "new", "dana", "--role", "admin").stderr
    (listed,) = json.loads(gate.cli("token", "list", "--json").stdout)
    assert (listed["role"], listed["expires"] - listed["created"]) == ("approver", 8 * 3600)
    assert listed["id"] in gate.cli("token", "revoke", "dana@corp.example").stdout
    assert f"{listed['id']} is revoked" in as_dana("approvals").stderr
    assert "revoked" in gate.cli("token", "list", "--all").stdout
    assert events(gate, start, "token_") == [
        ("token_made", "admin.token", None),
        ("token_revoked", "admin.token", None),
    ]
    assert events(gate, start, "sign_in") == [("sign_in_failed", "Dana@corp.example", "token")]


def test_no_token_link_or_cookie_is_stored(gate):
    dana = holder(gate, "dana", "viewer")
    link = dana.post("/v1/console/links").json()["path"]
    dana.sign_in()
    stored = b"".join(path.read_bytes() for path in gate.state.path.glob("sluicegate.db*"))
    assert b"console login" in stored
    for secret in (dana.token, link, *dana.cookies.values(), operator(gate).token):
        assert secret[-64:].encode() not in stored + gate.output.encode()
        assert secret[-64:] not in operator(gate).get("/v1/tokens").text


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "ann (oidc)"}, "name: write a name"),
        ({"name": "d\u0430na"}, "name: write a name"),
        ({"name": "t_0123456789abcdef"}, "name: write a name"),
        ({"name": "Admin.Token"}, "for another actor"),
        ({"role": "root"}, "role: "),
        ({"expires": 0}, "at most 366d"),
        ({"expires": "400d"}, "at most 366d"),
        ({"expires": "never"}, "isn't a duration"),
    ],
)
def test_a_bad_token_is_not_made(gate, fields, cause):
    answer = operator(gate).post("/v1/tokens", json={"name": "ann", "role": "viewer"} | fields)
    assert (answer.status_code, cause in answer.json()["detail"]) == (422, True), answer.text


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_logins_and_links_end_with_their_token(gate, ending):
    eve = holder(gate, ending, "approver", expires=2 if ending == "expired" else 600)
    twin = holder(gate, ending, "approver")
    eve.sign_in(), twin.sign_in()
    link, csrf = eve.post("/v1/console/links").json()["path"], eve.csrf()
    if ending == "revoked":
        gate.admin("POST", f"/v1/tokens/{gate.admin('GET', '/v1/tokens')[-2]['id']}/revoke")
    wait_for(lambda: not eve.is_signed_in())
    approval = waiting(gate)
    assert (
        eve.post(f"/console/approvals/{approval}/approve", data={"csrf": csrf}).headers["Location"] == "/console/login"
    )
    assert (eve.get(link).status_code, eve.sign_in().status_code) == (401, 401)
    assert f"is {ending}" in eve.get("/v1/status").json()["detail"]
    assert twin.get(f"/v1/approvals/{approval}").json()["state"] == "pending" and twin.is_signed_in()


def test_a_link_gives_no_more_than_its_token(gate):
    link = holder(gate, "vic", "viewer").post("/v1/console/links", json={"by": "Our CISO"}).json()["path"]
    browser, start = Caller(gate), mark(gate)
    browser.get(link)
    csrf = {"csrf": browser.csrf()}
    assert browser.post(f"/console/approvals/{waiting(gate)}/approve", data=csrf).status_code == 403
    browser.post("/console/logout", data=csrf)
    assert not browser.is_signed_in()
    assert events(gate, start, "console_") == [
        ("console_signed_in", "vic", "token"),
        ("console_signed_out", "vic", "token"),
    ]


def test_a_second_sign_in_ends_the_first_and_keeps_its_forms_only_for_the_same_person(gate):
    browser = holder(gate, "dana", "approver")
    browser.sign_in()
    first, csrf = browser.cookies.get_dict(), browser.csrf()
    browser.sign_in(token=holder(gate, "dana", "approver").token)
    assert browser.csrf() == csrf and Caller(gate).get("/console", cookies=first).status_code == 303
    browser.sign_in(token=operator(gate).token, name="dana")
    assert browser.csrf() != csrf


def test_an_admin_signs_someone_out(gate):
    lea, bob = holder(gate, "lea", "viewer"), holder(gate, "bob", "viewer")
    lea.sign_in(), bob.sign_in()
    assert "1 login" in gate.cli("console", "--sign-out", "Lea").stdout
    assert (lea.is_signed_in(), bob.is_signed_in()) == (False, True)


def test_a_sign_in_leads_back_to_the_page_that_was_wanted(gate):
    vic, wanted = holder(gate, "vic", "viewer"), "/console/sessions?q=a%20b&state=live"
    form = vic.get(vic.get(wanted).headers["Location"]).text
    assert f'name="next" value="{wanted.replace("&", "&amp;")}"' in form
    assert vic.sign_in(next=wanted).headers["Location"] == wanted
    for other in ("/console/..//x.example", "/console?a\r\nX: y", "/console@x.example", "https://x.example/console"):
        assert vic.sign_in(next=other).headers["Location"] == "/console"


def test_a_flood_of_bad_tokens_gets_few_rows_and_a_login_ends_with_a_new_admin_token(tmp_path):
    with Instance(tmp_path, RULES) as gate:
        ann, vic, gone = operator(gate), holder(gate, "vic", "viewer"), holder(gate, "gone", "viewer")
        ann.sign_in(name="Ann"), vic.sign_in()
        gate.admin("POST", "/v1/tokens/gone/revoke")
        started = time.monotonic()
        for number in range(20):
            guesser = Caller(gate, f"sgt_guess{number}")
            guesser.get("/v1/status"), guesser.sign_in(name="guess"), guesser.post("/v1/hooks")
            guesser.get(f"/console/login?code=guess{number}")
        gone.get("/v1/status")
        assert "sluicegate_failed_sign_ins_total 81.0" in ann.get("/metrics").text
        windows = 1 + (time.monotonic() - started) // failures.WINDOW_SECONDS
        gate.stop()
        gate.state.admin_token.unlink()
        gate.start()

        failed = rows(gate, 0, "sign_in_failed")
        assert sum(row["details"]["count"] for row in failed) == 81 and len(failed) <= 5 * windows
        assert failed[0]["client"] == "127.0.0.1" and "guess" not in str(failed)
        assert "gone" in [row["actor"] for row in failed]
        for caller in (ann, vic):  # The port has changed, and with it the cookie's name.
            caller.cookies.set(f"sluicegate_{gate.address('admin')[1]}", caller.cookies.values()[0])
        assert (ann.is_signed_in(), vic.is_signed_in()) == (False, True)


def test_failures_from_many_addresses_are_bounded_in_each_window(monkeypatch):
    monkeypatch.setattr(failures, "WINDOW_SECONDS", 0)
    journal = AsyncMock()

    async def flood():
        record = Failures(journal)
        for _ in range(2):
            for number in range(100):
                await record.note("wrong", f"192.0.2.{number}")
            await record.note("revoked", "192.0.2.1", Actor("gone", proof=Proof.TOKEN))
            await asyncio.sleep(0)
            await asyncio.sleep(0)

    asyncio.run(flood())
    counts = [call.kwargs["details"]["count"] for call in journal.try_note.call_args_list]
    assert counts == ([1] * (MAX_ROWS + 1) + [100 - MAX_ROWS]) * 2
