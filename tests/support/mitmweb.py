"""Reads a mitmweb, through its API and in a browser."""

from playwright.sync_api import expect

from tests.support.instance import wait_for
from tests.support.mitmproxy_tools import visitor


def get(gate, path):
    response = visitor(gate.password).get(gate.web + path)
    assert response.ok, response.text
    return response


def has_ended(flow):
    return "error" in flow or flow.get("response", {}).get("timestamp_end")


def last_flow(gate):
    """Once it has ended, which is a moment after its client has the answer."""
    return wait_for(lambda: has_ended(flow := get(gate, "/flows").json()[-1]) and flow)


def flows_with(gate, word, count):
    """Those whose comment holds the word, once that many have ended."""

    def found():
        flows = [flow for flow in get(gate, "/flows").json() if word in flow["comment"]]
        return sum(bool(has_ended(flow)) for flow in flows) >= count and flows

    return wait_for(found, what=f"{count} flows with {word}")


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
