"""Finding a refusal among 300 sessions, and understanding it, in Chromium."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.approvals.desk import RULES, asked, decide, request, send
from tests.support.browser import chromium, update, watched_page

pytestmark = pytest.mark.browser

ZONE = "Asia/Kolkata"
HOSTILE = '"><img src=/none onerror=alert(1)>{{ 7*7 }}'
CHECK = f"rules.yaml:{RULES.splitlines().index('    recipients: {allow: [corp.example, partner.example]}') + 1}"
FITS = "document.documentElement.scrollWidth <= innerWidth"


@pytest.fixture(scope="module")
def day(gate):
    """A mail was blocked, one had no session, and then 300 sessions began."""
    session = gate.session(owner="dana", values={"ticket": "T-4711"})
    request(gate, session, "GET", "https://tracker.corp.example/api/tickets/7")
    blocked = send(gate, session, To="ann@corp.example, eve@evil.example").headers["X-Sluicegate-Decision"]
    stray = send(gate, None).headers["X-Sluicegate-Decision"]
    others = [gate.session(owner=f"user{number % 2}")["id"] for number in range(300)]
    return {"session": session, "blocked": blocked, "stray": stray, "others": others}


@pytest.fixture(scope="module")
def signed_in(gate):
    with (
        chromium() as browser,
        watched_page(browser, base_url=f"http://{gate.listeners['admin']}", timezone_id=ZONE) as page,
    ):
        page.goto(gate.admin("POST", "/v1/console/links", json={"by": "Ann"})["path"])
        yield page


@pytest.fixture
def page(signed_in, day):
    signed_in.set_viewport_size({"width": 1280, "height": 900})
    signed_in.mouse.move(0, 0)
    yield signed_in
    assert signed_in.trouble == []


def listed(page):
    return page.locator("a.row").evaluate_all("rows => rows.map(row => row.href.split('/').pop())")


def follow(page, role, name):
    with page.expect_navigation():
        page.get_by_role(role, name=name).click()


def search(page, path, **fields):
    page.goto(f"{path}?before=0")  # A page with no rows loads sooner.
    for label, value in fields.items():
        field = page.get_by_role("search").get_by_label(label, exact=True)
        field.select_option(value) if label in ("Verdict", "Reason", "Label", "State") else field.fill(value)
    follow(page, "button", "Search")
    return listed(page)


def test_a_blocked_mail_is_found_and_told_as_explain_tells_it(gate, day, page):
    page.goto("/console")
    follow(page, "link", "Decisions")
    follow(page, "link", "what was stopped in the last hour")
    assert listed(page) == [day["stray"], day["blocked"]]
    expect(page.locator(f"#{day['stray']}")).to_contain_text("no session")
    row = page.locator(f"#{day['blocked']}")
    expect(row.locator(".fault")).to_have_text("eve@evil.example at fault")
    expect(row).to_contain_text("dana")
    follow(page, "link", re.compile("eve@evil.example"))

    expect(page.locator("dd.fault")).to_have_text("eve@evil.example at fault")
    words = set(re.findall(r"\w+", page.inner_text("main").lower()))
    printed = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ", "", gate.cli("explain", day["blocked"]).stdout)
    assert CHECK in printed and set(re.findall(r"\w+", printed.lower())) <= words
    page.get_by_role("link", name=day["session"]["id"]).first.click()
    event = page.locator(f"li#{day['blocked']}")
    expect(event.locator(".finding .id").first).to_have_text(CHECK)
    expect(event.locator(".about")).not_to_contain_text("rules.yaml")
    expect(event.locator(".chip")).to_have_text(["ann@corp.example", "eve@evil.example at fault"])
    expect(event.locator(".next").first).to_contain_text('recipients.allow, add [{value: "eve@evil.example"')


def test_each_filter_narrows_the_decisions(day, page):
    blocked, stray = day["blocked"], day["stray"]
    assert search(page, "/console/decisions", Search=" EVE@evil.example  postmark") == [blocked]
    assert page.url.endswith("?text=+EVE%40evil.example++postmark")
    assert search(page, "/console/decisions", Reason="no_session", Server="helpdesk") == [stray]
    assert search(page, "/console/decisions", Verdict="deny", Owner="dana") == [blocked]
    for query, found in (
        ("target=evil", [blocked]),
        (f"verdict=deny&session={day['session']['id'].upper()}", [blocked]),
        ("verdict=deny&server=other", []),
        ("verdict=deny&until=1h", []),
    ):
        page.goto(f"/console/decisions?{query}")
        assert listed(page) == found, query
    expect(page.get_by_text("No decision fits")).to_be_visible()


def test_a_typed_time_is_in_the_readers_zone(day, page):
    now = datetime.now(ZoneInfo(ZONE))
    since, until = (f"{now + timedelta(minutes=step):%Y-%m-%d %H:%M}" for step in (-20, 20))
    assert search(page, "/console/decisions", Target="evil", Since=since, Until=until) == [day["blocked"]]
    expect(page.get_by_label("Since")).to_have_value(f"{since.replace(' ', 'T')}+05:30")


def test_a_bad_search_keeps_its_text_and_says_what_to_write(page):
    assert search(page, "/console/decisions", Search=HOSTILE, Since=HOSTILE) == []
    expect(page.get_by_role("alert")).to_contain_text(f"{HOSTILE}' isn't a time; write 15m")
    expect(page.get_by_role("searchbox")).to_have_value(HOSTILE)
    assert page.locator("main img").count() == 0


@pytest.mark.parametrize("path", ["/console/decisions", "/console/sessions"])
def test_pages_keep_the_search_and_miss_no_row(day, page, path):
    first = search(page, path, Owner="user1")
    follow(page, "link", "Older")
    assert (len(first), len(set(first + listed(page)))) == (100, 150)
    expect(page.get_by_role("link", name="Older")).to_have_count(0)
    follow(page, "link", "Newest")
    assert listed(page) == first


def test_sessions_are_searched(day, page):
    own = [day["session"]["id"]]
    assert search(page, "/console/sessions", Search="t-4711") == own
    assert (
        search(page, "/console/sessions", Search="tickets/7", Label="tainted", State="live", Server="helpdesk") == own
    )
    assert search(page, "/console/sessions", Search="eve@evil.example") == []
    follow(page, "link", "search the decisions")
    assert listed(page) == [day["blocked"]]


def test_rows_past_the_newest_100_stay_live(gate, day, page):
    page.goto("/console/sessions")
    follow(page, "link", "Older")
    page.mouse.move(0, 0)
    rows = listed(page)
    gate.session()
    gate.admin("POST", f"/v1/sessions/{rows[-1]}/end")
    update(page)
    expect(page.locator("a.row").last).to_contain_text("ended")
    assert listed(page) == rows


@pytest.mark.parametrize("path", ["/console/decisions", "/console/sessions"])
def test_the_first_page_stays_the_newest_100_and_leads_on_to_the_rest(gate, page, path):
    page.goto(path)
    rows = listed(page)
    page.locator("a.row").first.hover()
    new = gate.session()["id"]
    update(page)
    expect(page.locator("#link")).to_have_text("Paused")
    assert listed(page) == rows
    page.mouse.move(0, 0)
    update(page)
    expect(page.locator("a.row").first).to_contain_text(new)
    assert listed(page)[1:] == rows[:-1]
    follow(page, "link", "Older")
    assert listed(page)[0] == rows[-1]


def test_an_event_shows_its_actor_and_a_decision_follows_its_approval(gate, session, page):
    answer = send(gate, session)
    page.goto(f"/console/decisions/{answer.headers['X-Sluicegate-Decision']}")
    expect(page.locator(".ways")).to_contain_text(f"sluicegate approve {asked(answer)}")
    decide(gate, asked(answer), "reject", by="Our CISO")
    update(page)
    expect(page.locator(".ways")).to_contain_text("It was rejected")
    for path in ("/console/decisions?actor=Our+CISO", f"/console/sessions/{session['id']}"):
        page.goto(path)
        expect(page.get_by_text("by Our CISO (typed)", exact=True)).to_be_visible()


def test_every_page_fits_a_phone(day, page):
    page.set_viewport_size({"width": 375, "height": 800})
    own = (f"decisions/{day['blocked']}", f"sessions/{day['session']['id']}")
    for path in ("decisions?owner=dana", "sessions?owner=dana", "trifecta", *own, "../docs"):
        page.goto(f"/console/{path}")
        assert page.evaluate(FITS), path
        assert page.locator(".table, nav").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)"), path


def test_the_api_reference_is_linked_and_has_an_index(page):
    page.goto("/console")
    follow(page, "link", "API")
    page.get_by_role("navigation", name="Index").get_by_role("link", name="POST /v1/sessions/{id}/end").click()
    expect(page.locator(":target pre")).to_contain_text('curl -X POST "$URL/v1/sessions/ID/end"')
    expect(page.locator(":target pre")).to_be_in_viewport()


def test_the_trifecta_cuts_no_name_and_puts_unguarded_ways_first(page, rules):
    stem = "W" * 12 + "-customer-support-helpdesk-production-europe-west-"
    more = "".join(f"  {stem}{end}: {{addresses: [127.0.9.{end}], may_reach: [web]}}\n" for end in (1, 2, 3))
    rules(RULES.replace("destinations:", f"{more}destinations:").replace("external_egress", "read_only"))
    page.goto("/console/trifecta")
    names = [name.replace(" ", "") for name in page.locator(".diagram g.nothing .name").all_text_contents()]
    assert names == ["Nothing", "helpdesk→web", *(f"{stem}{end}→web" for end in (1, 2, 3))]
    spills = """boxes => boxes.filter(box => {
      const [all, frame] = [box.getBBox(), box.querySelector("rect").getBBox()];
      return all.width > frame.width + 0.5 || all.height > frame.height + 0.5;
    }).length"""
    assert page.locator(".diagram g").evaluate_all(spills) == 0
    assert page.locator(".diagram g.nothing:not(.guard) rect").first.evaluate("box => box.getBBox().y") < 50
    guards = page.locator("td .pill").all_text_contents()
    assert guards[:4] == ["nothing"] * 4 and guards[-1] == "gate"
