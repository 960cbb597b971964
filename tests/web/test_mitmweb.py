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

from sluicegate.proxy.flow_copies import SHOWN_BYTES
from sluicegate.proxy.web.display import NOT_KEPT
from sluicegate.proxy.web.viewer import KEPT_BYTES, KEPT_FLOWS
from tests.support.browser import chromium, watched_page
from tests.support.instance import wait_for
from tests.support.mitmproxy_tools import MAIL, PLACEHOLDER, SECRET, SEND, Embedded, Stock, visitor

PAGE = "https://news.example/today"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module", params=["serve --web", "mitmweb -s"])
def gate(request, tmp_path_factory, shared_upstream):
    folder = tmp_path_factory.mktemp("web")
    stock = request.param == "mitmweb -s"
    with Stock(folder, shared_upstream, "mitmweb") if stock else Embedded(folder, shared_upstream) as running:
        yield running


def get(gate, path):
    response = visitor(gate.password).get(gate.web + path)
    assert response.ok, response.text
    return response


def last_flow(gate):
    """Once it has ended, which is a moment after its client has the answer."""

    def ended():
        flow = get(gate, "/flows").json()[-1]
        return ("error" in flow or flow.get("response", {}).get("timestamp_end")) and flow

    return wait_for(ended)


def body(gate, flow, message):
    return get(gate, f"/flows/{flow['id']}/{message}/content.data").content


def view(gate, flow, message, name="auto"):
    return get(gate, f"/flows/{flow['id']}/{message}/content/{name}.json").json()["text"]


def everything_on_offer(gate):
    pages = [get(gate, path).content for path in ("/flows", "/flows/dump", "/events", "/options", "/state")]
    for flow in get(gate, "/flows").json()[-6:]:
        for message in ("request", "response"):
            if flow.get(message, {}).get("contentLength"):
                pages += [body(gate, flow, message), view(gate, flow, message).encode()]
    return b"".join(pages).decode("latin-1")


def log_in(page, gate):
    page.goto(gate.web)
    page.locator("input[name=token]").fill(gate.password)
    page.keyboard.press("Enter")
    expect(page.locator(".connection-indicator")).to_have_text("connected")


@pytest.mark.browser
def test_a_person_sees_each_verdict_and_what_was_removed(gate, upstream, browser, tmp_path):
    session = gate.session()
    client = gate.client(session)
    with watched_page(browser, viewport={"width": 1880, "height": 760}) as page:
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
        assert comments.evaluate_all("cells => cells.every(cell => cell.scrollWidth <= cell.clientWidth)")
        shown = page.locator(".flow-detail .contentview")
        expect(shown).to_contain_text("recipient    ann@corp.example (visible)")
        expect(shown).to_contain_text("removed      thief@evil.example")
        expect(shown).to_contain_text('"Subject": "Q3 figures"')
        page.screenshot(path=tmp_path / "mitmweb.png")  # docs/images/mitmweb.png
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


def test_a_long_mail_still_shows_its_recipients(gate, upstream):
    gate.client(gate.session()).post(SEND, headers=PLACEHOLDER, json=MAIL | {"TextBody": "a" * SHOWN_BYTES})
    assert view(gate, last_flow(gate), "request").endswith(f"ann@corp.example (visible)\n\n{NOT_KEPT.decode()}")


@pytest.mark.slow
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
