"""A real Chromium, the one on PATH."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@contextmanager
def chromium(*flags):
    program = shutil.which("chromium")
    assert program, "the browser tests need chromium on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--no-proxy-server", *flags])
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def watched_page(browser, **options):
    """A page with no cookies. Its `trouble` lists script errors, dialogs, CSP violations and outside requests."""
    with browser.new_context(**{"viewport": {"width": 1280, "height": 900}} | options) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        trouble = page.trouble = []
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and trouble.append(line.text))
        page.on("request", lambda each: each.url.startswith("http://127.0.0.1:") or trouble.append(each.url))
        yield page


def update(page):
    """Has a console page fetch itself now, as it does when its tab comes to the front, and waits until it has."""
    page.evaluate("""() => new Promise(done => {
      document.addEventListener("refreshed", () => done(), {once: true});
      document.dispatchEvent(new Event("visibilitychange"));
    })""")


def open_card(page, approval):
    """Opens that row of the queue."""
    page.locator(f"#row-{approval} > details > summary").click()
    card = page.locator(f"#{approval}")
    card.wait_for()
    return card
