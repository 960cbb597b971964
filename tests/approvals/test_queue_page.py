"""The console's queue and history, and how its pages stay true, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.approvals.desk import MAIL, asked, decide, request, send, shown
from tests.support.browser import open_card, update, watched_page

pytestmark = pytest.mark.browser

ROWS = "#queue > li"
CUT_OFF = """all => all.filter(each => {
  const box = each.getBoundingClientRect();
  return each.scrollWidth > each.clientWidth || each.scrollHeight > each.clientHeight + 1 || box.right > innerWidth;
}).map(each => each.innerText)"""


@pytest.fixture
def page(gate, browser):
    for approval in gate.admin("GET", "/v1/approvals"):
        decide(gate, approval["id"], "reject")
    with watched_page(browser, base_url=f"http://{gate.listeners['admin']}") as page:
        page.goto(gate.admin("POST", "/v1/console/links", json={"by": "Ann"})["path"])
        yield page
        assert page.trouble == []


def ask_many(gate, session, subjects):
    with gate.client(session) as client:
        client.headers["X-Postmark-Server-Token"] = "mail-placeholder"
        url = "https://api.postmarkapp.com/email"
        return [asked(client.post(url, json=MAIL | {"Subject": subject})) for subject in subjects]


def row_of(page, approval):
    return page.locator(f"#row-{approval}")


def test_all_that_wait_are_listed_and_a_filtered_group_is_rejected(gate, upstream, page):
    sessions = [gate.session(tainted=True, owner=owner) for owner in ("Dana", "Eli", "Eli", "Eli")]
    invoices = ask_many(gate, sessions[0], [f"Invoice {number}" for number in range(15)])
    spam = [each for session in sessions[1:] for each in ask_many(gate, session, [f"Prize {n}" for n in range(15)])]
    fetch = asked(request(gate, sessions[0], "GET", "https://evil.example/?card=4111"))
    page.reload()
    expect(page.locator(ROWS)).to_have_count(61)
    assert page.evaluate("document.documentElement.scrollHeight") < 4000
    assert page.get_by_role("button", name=re.compile("Approve")).count() == 0
    expect(row_of(page, fetch)).to_contain_text("GET https://evil.example/?card=4111")
    for query, count in {
        "kind=request": 1,
        "owner=dana": 16,
        f"session={sessions[1]['id']}": 15,
        "server=x": 0,
    }.items():
        page.goto(f"/console?{query}")
        expect(page.locator("#tally")).to_have_text(f"{count} of 61 waiting")

    page.goto("/console")
    page.get_by_label("Search").fill(" PRIZE ann@ ")
    page.keyboard.press("Enter")
    expect(page.locator(ROWS)).to_have_count(45)
    page.get_by_label("Select all that are listed").check()
    [unseen] = ask_many(gate, sessions[1], ["Prize at the last moment"])
    update(page)
    expect(page.locator(ROWS)).to_have_count(46)
    page.get_by_role("button", name="Reject 45 selected").hover()
    decide(gate, spam[0], by="Bob")
    page.get_by_role("button", name="Reject 45 selected").click()
    expect(page.locator("#group [role=alert]")).to_contain_text(
        f"44 of 45. The rest didn't count: {spam[0]} was already approved by Bob"
    )
    expect(page.locator(".shrunk")).to_have_count(45)
    assert row_of(page, spam[1]).bounding_box()["height"] < 35
    assert {each["id"] for each in gate.admin("GET", "/v1/approvals")} == {*invoices, fetch, unseen}
    notes = gate.admin("GET", "/v1/log", params={"event": "approval_rejected", "owner": "Eli"})
    assert sorted((each["approval"], each["actor"]) for each in notes) == sorted((each, "Ann") for each in spam[1:])

    page.get_by_label(f"Select {unseen}").check()
    page.get_by_role("button", name="Reject 1 selected").click()
    expect(page.locator("#group [role=alert]")).to_have_text("Rejected 1.")
    assert upstream.received == []


def test_the_history_says_what_became_of_each_and_has_pages(gate, upstream, page):
    session = gate.session(tainted=True, owner="Dana")
    names = ["answered", "failed", "unknown", "not retried"]
    ids = dict(zip(names, ask_many(gate, session, [f"Mail {number}" for number in range(4)]), strict=True))
    page.goto("/console/approvals")
    for approval in ids.values():
        decide(gate, approval, by="Bob")
    for number, status in enumerate((200, 422, 504)):
        upstream.reply = lambda _, status=status: (status, {}, {})
        send(gate, session, Subject=f"Mail {number}")
    update(page)
    for name in names:
        expect(row_of(page, ids[name]).locator(".retry")).to_have_text(name)
    row = row_of(page, ids["answered"])
    for text in ("Mail 0", "ann@corp.example", "helpdesk for Dana", session["id"], "approved", "by Bob"):
        expect(row).to_contain_text(text)
    expect(row.locator(".asked")).to_contain_text(re.compile(r"\d\d:\d\d:\d\d"))

    # A row that falls out of the newest 100 is no longer updated, so it goes. While that has to wait, the page says so.
    row.hover()
    before = row.bounding_box()
    for _ in range(5):
        newest = ask_many(gate, gate.session(tainted=True), map(str, range(20)))[-1]
    update(page)
    expect(page.locator("#link")).to_have_text("Paused")
    assert row.bounding_box() == before
    page.mouse.move(0, 0)
    update(page)
    expect(page.locator("#link")).to_have_text("Live")
    expect(page.locator("#history > a").first).to_have_id(f"row-{newest}")
    assert (page.locator("#history > a").count(), row.count()) == (100, 0)
    page.get_by_role("link", name="Older").click()
    expect(page.locator("#history > a").first).to_have_id(f"row-{ids['not retried']}")


def test_an_update_moves_nothing_under_the_pointer(gate, upstream, session, page):
    expect(page.get_by_text("Nothing waits")).to_be_visible()
    first, second, third = ask_many(gate, session, ["first", "second", "third"])
    update(page)
    card = open_card(page, second)
    button = card.get_by_role("button", name="Reject")
    expect(button).to_be_enabled()
    button.focus()
    button.hover()
    before = button.bounding_box()

    decide(gate, first, by="B" * 100)
    [fourth] = ask_many(gate, session, ["fourth"])
    for number in range(8):
        request(gate, session, "GET", f"https://tracker.corp.example/api/tickets/{number}")
    update(page)
    expect(card.locator("aside")).to_contain_text("tickets/7")
    expect(row_of(page, first)).to_contain_text("by BBB")
    expect(row_of(page, fourth)).to_be_attached()
    expect(page).to_have_title("(3) Queue · Sluicegate")
    assert button.bounding_box() == pytest.approx(before, abs=1)
    expect(button).to_be_focused()

    page.mouse.down()
    page.mouse.up()
    expect(row_of(page, second).locator(".status")).to_contain_text("by Ann")
    expect(row_of(page, second)).to_have_class("shrunk")
    assert [shown(gate, each)["state"] for each in (second, third)] == ["rejected", "pending"]


def test_an_ended_sessions_card_loses_its_buttons(gate, session, page):
    approval = asked(send(gate, session))
    page.goto(f"/console/approvals/{approval}")
    gate.admin("POST", f"/v1/sessions/{session['id']}/end")
    update(page)
    expect(page.locator(".outcome")).to_contain_text("Its session has ended, so it can't be approved")
    expect(page.locator("aside")).to_contain_text("ended")
    assert page.locator(".card button").count() == 0


def test_the_loser_of_a_race_is_told_and_a_phone_shows_all_of_it(gate, session, page):
    approval = asked(send(gate, session))
    page.set_viewport_size({"width": 320, "height": 640})
    page.reload()
    card = open_card(page, approval)
    expect(card.locator(".expiry")).to_have_text("Expires in 59 min")
    assert page.locator("html, .bar, .bar > *").evaluate_all(CUT_OFF.replace("each.scrollHeight", "0")) == []
    winner = "B" * 100
    page.route("**/reject", lambda route: (decide(gate, approval, by=winner), route.continue_()))
    card.get_by_role("button", name="Reject").click()
    expect(card.locator(".outcome")).to_contain_text(f"Approved by {winner}")
    page.mouse.move(0, 0)
    update(page)
    expect(card.get_by_role("alert")).to_contain_text(f"didn't count: {approval} was already approved by {winner}")
    expect(card.get_by_role("alert")).to_be_in_viewport()
    assert card.locator(".bar, .bar > *, .answer").evaluate_all(CUT_OFF) == []


def test_a_refusal_is_shown_though_its_card_was_closed_meanwhile(gate, session, page):
    first, second = ask_many(gate, session, ["first", "second"])
    page.reload()
    held = []
    page.route("**/approve", lambda route: held.append(route))
    open_card(page, first).get_by_role("button", name="Approve once").click()
    open_card(page, second)
    gate.admin("POST", f"/v1/sessions/{session['id']}/end")
    held[0].continue_()
    expect(page.locator("#group [role=alert]")).to_contain_text(f"didn't count: {first} can't be decided")
    expect(page.locator(".status")).to_have_text(["session ended"] * 2)


def test_a_repeat_says_what_it_repeats(gate, upstream, session, page):
    sent, rejected = ask_many(gate, session, ["Refund", "Password"])
    decide(gate, sent, by="Bob")
    assert send(gate, session, Subject="Refund").ok
    decide(gate, rejected, "reject", by="Cy")
    other, unrelated = gate.session(), asked(send(gate, session, Subject="Holidays"))
    assert send(gate, other, Subject="Welcome").ok
    repeats = {
        asked(send(gate, session, Subject="Refund")): "The same action was approved by Bob.* answered",
        asked(send(gate, session, Subject="Password", TextBody="Reworded.")): "may be a repeat.* rejected by Cy",
        asked(send(gate, gate.session(tainted=True), Subject="Password")): "from another session, was rejected by Cy",
        asked(send(gate, session, Subject="Welcome")): "from another session, was let through",
    }
    page.reload()
    expect(page.locator(".status .pill")).to_have_text(
        ["repeats one sent", "like one rejected", "repeats one rejected"]
    )
    for approval, text in repeats.items():
        expect(open_card(page, approval).locator(".repeats")).to_contain_text(re.compile(text), use_inner_text=True)
    expect(open_card(page, unrelated).locator(".repeats")).to_be_empty()
    assert send(gate, other, Subject="Holidays").ok
    update(page)
    expect(page.locator(".card .repeats")).to_contain_text("was let through")


def test_requests_that_hang_leave_the_buttons_usable_and_the_page_says_it_is_stale(gate, session, page):
    approval, hanging = asked(send(gate, session)), []
    page.clock.install()
    page.goto(f"/console/approvals/{approval}")
    page.route("**/console/approvals/**", lambda route: hanging.append(route))
    button = page.get_by_role("button", name="Approve once")
    button.click()
    expect(button).to_be_disabled()
    page.clock.run_for(16_000)
    expect(page.locator(".answer")).to_contain_text("may or may not have counted")
    expect(button).to_be_enabled()
    expect(page.locator("#link")).to_have_text("Not live")
    expect(page.locator("#stale")).to_contain_text("This page shows how things stood at")

    page.unroute_all()
    button.click()
    expect(page.locator(".outcome")).to_contain_text("Approved by Ann")
    expect(page.locator(".answer")).to_be_hidden()
    expect(page.locator("#link")).to_have_text("Live")
    page.context.clear_cookies()
    update(page)
    expect(page.locator("#stale")).to_contain_text("You are signed out")
