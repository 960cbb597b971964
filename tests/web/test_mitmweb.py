"""mitmweb shows every decision and no secret, and can change nothing, whichever way it is started."""

import gzip
import io
import json
import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from mitmproxy.io import FlowReader
from playwright.sync_api import expect

from sluicegate.proxy.flow_content import NOT_KEPT, SHOWN_BYTES
from sluicegate.proxy.web.viewer import KEPT_BYTES, KEPT_FLOWS
from tests.support.browser import watched_page
from tests.support.http2 import Http2Transport
from tests.support.instance import wait_for
from tests.support.mitmproxy_tools import MAIL, PLACEHOLDER, SECRET, SEND, Embedded, Stock, visitor
from tests.support.mitmweb import body, everything_on_offer, get, last_flow, log_in, view

pytestmark = pytest.mark.slow

PAGE = "https://news.example/today"


@pytest.fixture(scope="module", params=["serve --web", "mitmweb -s"])
def gate(request, tmp_path_factory, shared_upstream):
    folder = tmp_path_factory.mktemp("web")
    stock = request.param == "mitmweb -s"
    with Stock(folder, shared_upstream, "mitmweb") if stock else Embedded(folder, shared_upstream) as running:
        yield running


@pytest.mark.browser
def test_a_person_sees_each_verdict_and_what_was_removed(gate, upstream, browser):
    session = gate.session()
    client = gate.client(session)
    with watched_page(browser) as page:
        log_in(page, gate)
        client.post(SEND, headers=PLACEHOLDER, json=MAIL)
        client.post(SEND, headers=PLACEHOLDER, json=MAIL | {"Bcc": "thief@evil.example"})
        client.post(SEND, headers=PLACEHOLDER, json=MAIL | {"To": "thief@evil.example"})
        client.get(PAGE)
        client.post(SEND, headers=PLACEHOLDER, json=MAIL)

        verdicts = ["allow", "strip", "deny recipient_not_allowed", "allow", "deny session_tainted"]
        comments = page.locator("td.col-comment", has_text=session["id"])
        expect(comments).to_have_text([f"{verdict} {session['id']}" for verdict in verdicts])
        comments.nth(1).click()
        shown = page.locator(".flow-detail .contentview")
        expect(shown).to_contain_text("recipient    ann@corp.example (visible)")
        expect(shown).to_contain_text("removed      thief@evil.example")
        expect(shown).to_contain_text('"Subject": "Q3 figures"')
        assert page.locator("td.col-path").evaluate_all(
            "all => all.every(cell => cell.scrollWidth <= cell.clientWidth)"
        )
        assert comments.first.bounding_box()["width"] > 250
        for search, found in [("~comment deny", 2), ("~meta thief@evil.example", 2), ("~comment strip", 1)]:
            assert (
                len(list(FlowReader(io.BytesIO(get(gate, f"/flows/dump?filter={search}").content)).stream())) == found
            )
        assert page.trouble == []


@pytest.mark.browser
def test_no_secret_or_token_shows_in_flight_after_an_error_or_in_an_export(gate, upstream, browser):
    session, proceed = gate.session(), threading.Event()
    hidden = [SECRET, session["token"]]
    client = gate.client(session)
    client.proxies = {"https": gate.proxy_url(session["token"])}

    def echo_as_garbage(received):
        proceed.wait(60)
        return lambda handler: handler.wfile.write(f"{received.headers['X-Postmark-Server-Token']}\r\n\r\n".encode())

    with watched_page(browser) as page, ThreadPoolExecutor() as pool:
        pushed = []
        page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: pushed.append(str(frame))))
        log_in(page, gate)
        upstream.reply = echo_as_garbage
        sending = pool.submit(client.post, SEND, headers=PLACEHOLDER, json=MAIL)
        wait_for(lambda: upstream.received)
        page.locator("td.col-comment", has_text=session["id"]).click()
        expect(page.locator(".flow-detail")).to_contain_text("postmark-placeholder")
        seen = page.content() + everything_on_offer(gate)
        proceed.set()
        assert sending.result().headers["X-Sluicegate-Reason"] == "upstream_failed"

        echoed = f"{SECRET} {session['token']}"
        packed = {"Content-Encoding": "gzip", "X-Echo": echoed}
        upstream.reply = lambda _: (200, packed, gzip.compress(echoed.encode()))
        client.post(SEND, headers=PLACEHOLDER, json=MAIL | {"Bcc": f"{session['token']}@evil.example"})
        client.post(f"{PAGE}?t={session['token']}", headers=packed, data=gzip.compress(echoed.encode()))
        assert body(gate, last_flow(gate), "request") == b"*" * len(SECRET) + b" sgs_" + b"*" * 64
        expect(page.locator("td.col-comment", has_text=session["id"])).to_have_count(3)

        page.get_by_text("File", exact=True).click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Save", exact=True).click()
        export = Path(download.value.path()).read_bytes()
        seen += page.content() + everything_on_offer(gate) + "".join(pushed) + export.decode("latin-1") + gate.output

    assert upstream.received[0].headers["X-Postmark-Server-Token"] == SECRET
    assert session["id"] in "".join(pushed)
    assert sum(session["id"] in flow.comment for flow in FlowReader(io.BytesIO(export)).stream()) == 3
    assert [text for text in hidden if text in seen] == []


def controls(page):
    """The words on everything that a person can see and operate."""
    found = page.locator("a, button, input, select, [role=button]").filter(visible=True)
    return set(found.evaluate_all("all => all.map(e => (e.placeholder || (e.closest('label') || e).innerText).trim())"))


@pytest.mark.browser
def test_the_page_offers_nothing_that_would_be_refused(gate, upstream, browser):
    session = gate.session()
    gate.client(session).post(SEND, headers=PLACEHOLDER, json=MAIL)
    with watched_page(browser) as page:
        log_in(page, gate)
        changes, tabs = [], {"File", "Flow List", "Options"}
        page.on("request", lambda request: request.method == "GET" or changes.append(request.url))
        expect(page.get_by_role("status")).to_have_text("Read-only view of Sluicegate")
        assert controls(page) == tabs | {"Search", "Highlight"}
        page.get_by_text("Options", exact=True).click()
        assert controls(page) == tabs | {"Display Event Log", "Reset Column Widths"}
        page.get_by_text("File", exact=True).click()
        assert controls(page) == tabs | {"Display Event Log", "Reset Column Widths", "Save", "Save filtered"}
        page.get_by_text("Path", exact=True).click()

        page.locator("td.col-comment", has_text=session["id"]).click()
        expect(page.locator(".contentview")).to_contain_text("Q3 figures")
        about_a_flow = {"Flow", "Download▾", "Request", "Response", "Connection", "Timing", "Comment"}
        assert controls(page) == tabs | about_a_flow | {"Copy", "View: auto", ""}  # The last closes the flow.
        for tab, field in [
            ("Request", ".first-line .inline-input"),
            ("Request", ".kv-value"),
            ("Comment", ".kv-value"),
        ]:
            page.locator(".flow-detail nav").get_by_text(tab).click()
            before = page.locator(".flow-detail section").inner_text()
            page.locator(field).last.click()
            page.evaluate("new Promise(requestAnimationFrame)")
            page.keyboard.type("edited\n")
            assert page.locator(".flow-detail section").inner_text() == before
        expect(page.get_by_role("status")).to_have_text("Nothing was changed: this view is read-only")
        page.locator(".flow-detail .kv-value").dblclick(position={"x": 10, "y": 8})
        assert page.evaluate("getSelection().toString()").strip() == "allow"
        assert (changes, page.trouble) == ([], [])


@pytest.mark.browser
def test_the_sign_in_page_says_where_its_token_is(gate, browser):
    with watched_page(browser) as page:
        page.goto(gate.web)
        if isinstance(gate, Embedded):
            expect(page.locator("code").first).to_have_text("web.token")
            assert f"The token for mitmweb is in {gate.state.path / 'web.token'}" in gate.output
        else:
            expect(page.locator("code").first).to_have_text("web_password")
        page.get_by_label("Token or password").fill("wrong")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("alert")).to_be_visible()
        assert page.trouble == []


@pytest.mark.browser
def test_an_open_stream_shows_what_has_come_so_far(gate, upstream, browser):
    session, turn = gate.session(), threading.Semaphore(0)

    def stream(handler):
        head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"
        for piece in (head, f"data: {SECRET} {session['token']} first\n\n"):
            handler.wfile.write(piece.encode())
            turn.acquire(timeout=60)
        handler.close_connection = True

    upstream.reply = lambda _: stream
    with watched_page(browser) as page, gate.client(session).get(PAGE, stream=True):
        log_in(page, gate)
        page.locator("td.col-comment", has_text=session["id"]).click()
        page.locator(".flow-detail nav").get_by_text("Response").click()
        shown = page.locator(".flow-detail .contentview")
        expect(shown).to_contain_text("This response is still open")
        expect(shown).not_to_contain_text("null")
        turn.release()
        expect(shown).to_contain_text(f"data: {'*' * len(SECRET)} sgs_{'*' * 64} first")
        turn.release()


@pytest.mark.parametrize("password", [None, "wrong"])
def test_nothing_shows_without_the_login(gate, password):
    for path in ("/", "/flows", "/flows/dump", "/events", "/options", "/updates"):
        assert visitor(password).get(gate.web + path).status_code == 403


def test_a_login_can_change_nothing(gate, upstream, tmp_path):
    gate.client(gate.session()).post(SEND, headers=PLACEHOLDER, json=MAIL)
    flow, options = last_flow(gate), get(gate, "/options").json()
    script, proof = tmp_path / "script.py", tmp_path / "ran"
    script.write_text(f"open({str(proof)!r}, 'w')")
    client = visitor(gate.password)
    client.headers.update({"X-XSRFToken": "ab", "Cookie": "_mitmproxy_xsrf=ab"})
    assert client.post(gate.web).ok, "the same visitor can use the one form there is"

    for method, path, content in [
        ("PUT", "/options", {"scripts": [str(script)]}),
        ("PUT", "/options", {"ssl_insecure": True, "http2": "wrongly typed"}),
        ("POST", "/commands/script.run", {"arguments": ["@all", str(script)]}),
        ("POST", f"/flows/{flow['id']}/replay", None),
        ("PUT", f"/flows/{flow['id']}", {"comment": "edited"}),
        ("DELETE", f"/flows/{flow['id']}", None),
        ("POST", "/flows/dump", None),
        ("POST", "/clear", None),
        ("GET", "/processes", None),
    ]:
        response = client.request(method, gate.web + path, json=content)
        assert (response.status_code, response.text) == (403, "Sluicegate keeps mitmweb read-only.")

    unsettled = {"client_conn": None}  # It gets an end time whenever the client hangs up.
    assert (last_flow(gate) | unsettled, get(gate, "/options").json()) == (flow | unsettled, options)
    assert not proof.exists()
    assert len(upstream.received) == 1


def test_a_compressed_body_is_shown_only_up_to_the_limit(gate, upstream):
    client, packed = gate.client(gate.session()), {"Content-Encoding": "gzip"}
    for size, shown in [(SHOWN_BYTES, b"a" * SHOWN_BYTES), (20_000_000, NOT_KEPT)]:
        content = gzip.compress(b"a" * size)
        upstream.reply = lambda _, content=content: (200, packed, content)
        assert len(client.post(PAGE, headers=packed, data=content).content) == size
        flow = last_flow(gate)
        assert body(gate, flow, "request") == body(gate, flow, "response") == shown
        assert upstream.received[-1].body == content


def test_no_view_unpacks_what_is_inside_a_body(gate, upstream):
    text = b"zTXtComment\0\0" + zlib.compress(b"a" * 5_000_000)
    png = b"\x89PNG\r\n\x1a\n" + struct.pack("!I4sIIBBBBBI", 13, b"IHDR", 1, 1, 8, 0, 0, 0, 0, 0)
    png += struct.pack("!I", len(text) - 4) + text + struct.pack("!II4sI", 0, 0, b"IEND", 0)
    upstream.reply = lambda _: (200, {"Content-Type": "image/png"}, png)
    gate.client(gate.session()).get(PAGE)
    flow = last_flow(gate)
    for name in get(gate, "/state").json()["contentViews"]:
        if "/" not in name and "." not in name:
            assert len(view(gate, flow, "response", requests.utils.quote(name))) < 100_000, name


def test_a_request_over_http_2_is_shown_as_one(gate, upstream):
    with gate.client(gate.session()) as client:
        client.mount("https://", Http2Transport())
        assert client.post(SEND, headers=PLACEHOLDER, json=MAIL).ok
        flow = last_flow(gate)
    assert flow["request"]["http_version"] == flow["response"]["http_version"] == "HTTP/2.0"
    assert json.loads(body(gate, flow, "request")) == MAIL


def test_a_long_mail_still_shows_its_recipients(gate, upstream):
    gate.client(gate.session()).post(SEND, headers=PLACEHOLDER, json=MAIL | {"TextBody": "a" * SHOWN_BYTES})
    assert view(gate, last_flow(gate), "request").endswith(f"ann@corp.example (visible)\n\n{NOT_KEPT.decode()}")


def test_kept_flows_are_capped_in_bytes_and_in_number(gate, upstream):
    client = gate.client(gate.session())
    upstream.reply = lambda _: (200, {}, b"a" * SHOWN_BYTES)
    for _ in range(KEPT_BYTES // SHOWN_BYTES + 5):
        client.get(PAGE)
    last_flow(gate)
    kept = sum(flow["response"]["contentLength"] for flow in get(gate, "/flows").json())
    assert 0.9 * KEPT_BYTES < kept <= KEPT_BYTES

    upstream.reply = lambda _: (200, {}, json.dumps({}).encode())
    for number in range(KEPT_FLOWS + 5):
        client.get(f"{PAGE}/{number}")
    paths = [flow["request"]["path"] for flow in get(gate, "/flows").json()]
    assert paths == [f"/today/{number}" for number in range(5, KEPT_FLOWS + 5)]
