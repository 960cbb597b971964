"""Turns a mitmweb into a viewer. As it comes, its login can run code in the proxy, and it keeps every flow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mitmproxy import flow, http
from mitmproxy.tools.web.master import WebMaster
from tornado.httputil import HTTPServerRequest
from tornado.routing import Matcher, PathMatches, Rule
from tornado.web import RequestHandler, StaticFileHandler

from sluicegate.proxy.flow_decisions import METADATA
from sluicegate.proxy.web import internals
from sluicegate.proxy.web.views import add_views

KEPT_FLOWS = 1000
KEPT_BYTES = 32 * 1024 * 1024

_BACKLOG = 5000
_COLUMNS = ["path", "method", "status", "comment", "time"]
_ABOUT_THE_MACHINE = ("/processes", "/executable-icon")
_HERE = Path(__file__).parent
_HEAD = '<link rel="stylesheet" href="sluicegate/viewer.css"><script defer src="sluicegate/viewer.js"></script>'


def make_viewer(master: WebMaster, where_the_token_is: str) -> None:
    """The last argument is HTML for the sign-in page."""
    ours = Rule(PathMatches("/sluicegate/(.*)"), _Static, {"path": str(_HERE / "static")})
    master.app.add_handlers(".*", [Rule(_NotViewing(), _Refusal), ours])
    login = (_HERE / "login.html").read_text(encoding="utf-8").replace("WHERE_THE_TOKEN_IS", where_the_token_is)
    internals.change_pages(master, login=login, head=_HEAD)
    master.addons.add(_Cap(master), internals.Pushes(master))  # type: ignore[no-untyped-call]
    add_views(master.view)
    if master.options.web_columns == master.options.default("web_columns"):
        master.options.update(web_columns=_COLUMNS)  # type: ignore[no-untyped-call]


class _NotViewing(Matcher):
    def match(self, request: HTTPServerRequest) -> dict[str, Any] | None:
        reads = request.method in ("GET", "HEAD") and request.path not in _ABOUT_THE_MACHINE
        return None if reads or (request.method, request.path) == ("POST", "/") else {}


class _Refusal(RequestHandler):
    def check_xsrf_cookie(self) -> None:
        """The answer is the same either way."""

    def prepare(self) -> None:
        self.set_status(403)
        self.finish("Sluicegate keeps mitmweb read-only.")


class _Static(StaticFileHandler):
    def set_extra_headers(self, path: str) -> None:
        self.set_header("Cache-Control", "no-cache")


class _Cap:
    """Forgets the oldest flows."""

    name = "sluicegate-cap"

    def __init__(self, master: WebMaster) -> None:
        self._view = master.view
        self._sizes: dict[str, int] = {}
        self._total = 0

    def requestheaders(self, shown: http.HTTPFlow) -> None:
        self._sizes[shown.id] = 0

    def update(self, flows: Sequence[flow.Flow]) -> None:
        """mitmproxy calls it after each of a flow's hooks."""
        for shown in flows:
            if shown.id in self._sizes and isinstance(shown, http.HTTPFlow):
                size = _size(shown)
                self._total += size - self._sizes[shown.id]
                self._sizes[shown.id] = size
        while len(self._sizes) > KEPT_FLOWS or self._total > KEPT_BYTES:
            oldest = next(iter(self._sizes))
            self._total -= self._sizes.pop(oldest)
            self._forget(self._view.get_by_id(oldest))
        internals.drop_stalled_browsers(_BACKLOG)

    def _forget(self, shown: flow.Flow | None) -> None:
        if shown:
            shown.live = False  # Or the view would mark it as killed, which it isn't.
            self._view.remove([shown])


def _size(shown: http.HTTPFlow) -> int:
    size = len(shown.request.data.path) + len(repr(shown.metadata.get(METADATA)))
    for message in filter(None, (shown.request, shown.response)):
        # A header costs far more as an object than on the wire.
        size += len(message.raw_content or b"") + sum(150 + len(k) + len(v) for k, v in message.headers.fields)
    return size
