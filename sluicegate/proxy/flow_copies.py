"""Shows traffic to mitmweb and to other addons, through mitmproxy's usual hooks.

A flow is a copy. It holds no real secret and no session token, and no change to it reaches the wire.
"""

import time
from collections.abc import Callable

from mitmproxy import connection, flow, http

from secrets_broker.http import Headers, Request, without
from sluicegate.enforcer import TOKEN_HEADERS
from sluicegate.proxy import internals
from sluicegate.proxy.peer import Peer
from sluicegate.settings import Address
from sluicegate.store.records import Entry, Verdict

METADATA = "sluicegate"
SHOWN_BYTES = 256 * 1024
"""A longer body is left off the flow."""

_MARKS = {
    Verdict.ALLOW: ":white_check_mark:",
    Verdict.STRIP: ":scissors:",
    Verdict.ASK: ":raised_hand:",
    Verdict.DENY: ":no_entry:",
}


def annotate(shown: flow.Flow, entry: Entry, clean: Callable[[str], str]) -> None:
    """Puts a decision on a flow. `clean` masks secrets."""
    verdict = f"would {entry.verdict}" if entry.observed else entry.verdict.value
    shown.marked = ":eyes:" if entry.observed else _MARKS[entry.verdict]
    shown.comment = " ".join(filter(None, (verdict, entry.reason, *entry.sessions)))
    shown.metadata[METADATA] = {
        "decision": entry.id,
        "verdict": entry.verdict.value,
        "observed": entry.observed,
        "reason": entry.reason,
        "message": entry.findings[0].message if entry.findings else None,
        "rule": entry.findings[0].rule if entry.findings else entry.rule,
        "server": entry.server,
        "destination": entry.destination,
        "sessions": list(entry.sessions),
        "targets": [[role, kind, clean(value)] for role, kind, value in entry.targets],
        "removed": list(map(clean, entry.removed)),
    }


class FlowCopy:
    """One request's flow."""

    def __init__(self, peer: Peer, request: Request) -> None:
        self._peer = peer
        self._masked = peer.enforcer.masked
        self._request = request
        self._flow: http.HTTPFlow | None = None
        self._body: bytearray | None = bytearray()
        self._started = time.time()

    async def judged(self, entry: Entry | None, request: Request | None = None) -> None:
        """The first call opens the flow, with `request` if it was edited. A later one replaces its decision."""
        shown = self._flow or self._new_flow(request or self._request)
        if entry:
            annotate(shown, entry, self._masked)
        if self._flow is None:
            self._flow = shown
            await self._tell(internals.RequestHeadersHook(shown))
            await self._tell(internals.RequestHook(shown))

    async def answered(self, status: int, phrase: str, headers: Headers) -> None:
        """It takes only what has been released to the client."""
        if shown := self._flow:
            fields = self._fields(headers)
            shown.response = http.Response(
                b"HTTP/1.1", status, phrase.encode("latin-1"), fields, None, None, time.time(), None
            )
            await self._tell(internals.ResponseHeadersHook(shown))

    def add(self, piece: bytes) -> None:
        if self._body is not None and len(self._body) + len(piece) <= SHOWN_BYTES:
            self._body += piece
        else:
            self._body = None

    async def ended(self, error: str | None) -> None:
        if (shown := self._flow) is None:
            return
        shown.live = False
        if shown.response:
            shown.response.raw_content = None if self._body is None else bytes(self._body)
            shown.response.timestamp_end = time.time()
        if error:
            shown.error = flow.Error(error)
        await self._tell(internals.ErrorHook(shown) if error else internals.ResponseHook(shown))

    def _new_flow(self, request: Request) -> http.HTTPFlow:
        host, body, scrub = self._masked(request.host), request.body, self._masked
        shown = http.HTTPFlow(self._peer.client, connection.Server(address=(host, request.port)), live=True)
        shown.request = http.Request(
            host,
            request.port,
            request.method.encode(),
            request.scheme.encode(),
            str(Address(host, request.port)).encode() if request.method == "CONNECT" else b"",
            scrub(request.target.encode("latin-1")),
            b"HTTP/1.1",
            self._fields(without(request.headers, TOKEN_HEADERS)),
            None if body is None or len(body) > SHOWN_BYTES else scrub(body),
            None,
            self._started,
            time.time(),
        )
        return shown

    def _fields(self, headers: Headers) -> http.Headers:
        scrub = self._masked
        return http.Headers([(scrub(name.encode("latin-1")), scrub(text.encode("latin-1"))) for name, text in headers])

    async def _tell(self, hook: object) -> None:
        await self._peer.master.addons.handle_lifecycle(hook)  # type: ignore[arg-type]
