"""Signing in with Chromium, by token and at the real oidc-provider."""

import pytest
from playwright.sync_api import expect

from tests.access.office import CLIENT_SECRET, events, grantable, holder, mark, waiting
from tests.support.browser import chromium, watched_page
from tests.support.oidc_provider import ISSUER, as_reply, ask, running_provider

pytestmark = [pytest.mark.browser, pytest.mark.node]

GROUPS = {"ada": ["staff", "On Call"], "sam": ["sales"]}


@pytest.fixture(scope="module")
def browser(gate, shared_upstream):
    callback = f"http://{gate.listeners['admin']}/console/login/oidc/callback"
    clients = [{"client_id": "console", "client_secret": CLIENT_SECRET, "redirect_uris": [callback]}]
    accounts = {
        name: {"email": f"{name}@corp.example", "email_verified": True, "groups": groups}
        for name, groups in GROUPS.items()
    }
    rules = f"MAP auth.test 127.0.0.1:{shared_upstream.port}, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with (
        running_provider(clients=clients, accounts=accounts) as provider,
        chromium(f"--host-resolver-rules={rules}") as running,
    ):
        shared_upstream.reply = lambda received: as_reply(ask(provider, received))
        yield running


@pytest.fixture
def page(gate, browser):
    with watched_page(browser, base_url=f"http://{gate.listeners['admin']}", ignore_https_errors=True) as page:
        yield page
        # The provider's own pages ask for a font, whose name doesn't resolve here.
        assert [each for each in page.trouble if not str(each).startswith((ISSUER, "https://fonts."))] == []


def at_the_provider(page, name):
    page.get_by_role("link", name="Sign in with your company account").click()
    page.fill("[name=login]", name)
    page.fill("[name=password]", "any")
    page.click("[type=submit]")
    page.click("text=Continue")


def with_token(page, token, path="/console/login"):
    page.goto(path)
    page.locator("[name=token]").fill(token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#who")).to_be_visible()


def test_a_person_signs_in_at_the_provider_and_approves_in_their_own_name(gate, page):
    approval, start = waiting(gate), mark(gate)
    page.goto(f"/console/approvals/{approval}")
    at_the_provider(page, "ada")
    page.get_by_role("button", name="Approve once").click()
    expect(page.locator("main")).to_contain_text("ada@corp.example (oidc)")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading")).to_have_text("Sign in")
    acts = ("console_signed_in", "approval_approved", "console_signed_out")
    assert events(gate, start) == [(act, "ada@corp.example", "oidc") for act in acts]


def test_a_person_with_no_role_is_told_so(gate, page):
    start = mark(gate)
    page.goto("/console")
    at_the_provider(page, "sam")
    expect(page.get_by_role("alert")).to_contain_text("sam@corp.example (oidc) can't be signed in: no group")
    assert events(gate, start) == [("sign_in_failed", "sam@corp.example", "oidc")]
    assert page.request.get("/console", max_redirects=0).status == 303


def test_a_viewer_is_shown_no_controls_and_an_open_page_stops_with_its_token(gate, page):
    grant = gate.admin("POST", f"/v1/approvals/{grantable(gate, 'one')}/grant", json={"by": "Ann"})
    approval = grantable(gate, "two")
    with_token(page, holder(gate, "vic", "viewer").token)
    for path, text in (
        (f"/sessions/{grant['session']}", "Ann (typed)"),
        (f"/approvals/{approval}", "Post"),
        ("", "Post"),
    ):
        page.goto(f"/console{path}")
        expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main :is(form[method=post] button, [formaction], [type=checkbox])")).to_have_count(0)
    gate.admin("POST", "/v1/tokens/vic/revoke")
    later = waiting(gate)
    expect(page.locator("body")).to_contain_text("You are signed out")
    assert later not in page.content()


@pytest.mark.parametrize("second", ["dana", "bob"])
def test_a_second_sign_in_leaves_the_first_tabs_buttons_working(gate, page, second):
    approval = waiting(gate)
    with_token(page, holder(gate, "dana", "approver").token, f"/console/approvals/{approval}")
    with_token(page.context.new_page(), holder(gate, second, "approver").token)
    expect(page.locator("#who")).to_contain_text(second)
    page.get_by_role("button", name="Approve once").click()
    expect(page.locator("main")).to_contain_text(f"{second} (token)")
    assert gate.admin("GET", f"/v1/approvals/{approval}")["actor"] == f"{second} (token)"
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_a_long_typed_name_cannot_push_its_mark_out_of_sight(gate, page):
    approval = waiting(gate)
    gate.admin("POST", f"/v1/approvals/{approval}/reject", json={"by": "dana (token)" + "_" * 80})
    with_token(page, holder(gate, "val", "viewer").token, "/console/approvals")
    byline = page.locator(".byline", has_text="dana (token)_")
    expect(byline).to_contain_text("(typed)")
    assert byline.evaluate("line => line.scrollWidth <= line.clientWidth")
