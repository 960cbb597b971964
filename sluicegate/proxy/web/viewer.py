"""Turns a mitmweb into a viewer. As it comes, its login can run code in the proxy, and it keeps every flow."""

import re
from typing import Any

from mitmproxy import flow, http
from mitmproxy.tools.web.master import WebMaster
from tornado.httputil import HTTPServerRequest
from tornado.routing import Matcher, PathMatches, Rule
from tornado.web import RequestHandler

from sluicegate.proxy.flow_copies import METADATA
from sluicegate.proxy.web import internals
from sluicegate.proxy.web.views import add_views

KEPT_FLOWS = 1000
KEPT_BYTES = 32 * 1024 * 1024

_BACKLOG = 5000
_COLUMNS = ["tls", "icon", "path", "method", "status", "comment", "time"]
_ABOUT_THE_MACHINE = ("/processes", "/executable-icon")
_STYLE = '.flow-table .col-comment{width:400px} [title="HTTP Proxy Server Address"]{display:none}'
"""Room for a verdict, a reason and a session. The address comes from options that `serve` doesn't use."""


def make_viewer(master: WebMaster) -> None:
    address, css = internals.stylesheet(master)
    rules = [Rule(_NotViewing(), _Refusal), Rule(PathMatches(re.escape(address)), _Stylesheet, {"css": css + _STYLE})]
    master.app.add_handlers(".*", rules)
    master.addons.add(_Cap(master))  # type: ignore[no-untyped-call]
    add_views()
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


class _Stylesheet(RequestHandler):
    def initialize(self, css: str) -> None:
        self._css = css

    def get(self) -> None:
        self.set_header("Content-Type", "text/css")
        self.finish(self._css)


class _Cap:
    """Forgets the oldest flows."""

    name = "sluicegate-cap"

    def __init__(self, master: WebMaster) -> None:
        self._view = master.view
        self._sizes: dict[str, int] = {}
        self._total = 0

    def requestheaders(self, shown: http.HTTPFlow) -> None:
        self._sizes[shown.id] = 0
        self.response(shown)
        internals.drop_stalled_browsers(_BACKLOG)

    def response(self, shown: http.HTTPFlow) -> None:
        if shown.id in self._sizes:
            size = _size(shown)
            self._total += size - self._sizes[shown.id]
            self._sizes[shown.id] = size
        while len(self._sizes) > KEPT_FLOWS or self._total > KEPT_BYTES:
            oldest = next(iter(self._sizes))
            self._total -= self._sizes.pop(oldest)
            self._forget(self._view.get_by_id(oldest))

    responseheaders = error = response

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
