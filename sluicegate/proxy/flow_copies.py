"""Shows HTTP requests to mitmweb and to other addons, through mitmproxy's usual hooks.

A flow is a copy. It holds no real secret and no session token, and no change to it reaches the wire.
"""

import asyncio
import copy
import time

from mitmproxy import connection, flow, hooks, http

from secrets_broker.http import Headers, Request, without
from sluicegate.enforcer import TOKEN_HEADERS
from sluicegate.proxy import internals
from sluicegate.proxy.flow_content import SHOWN_BYTES, Masked
from sluicegate.proxy.flow_decisions import annotate
from sluicegate.proxy.peer import Peer
from sluicegate.store.records import Entry

STILL_OPEN = b"(This response is still open, and none of its body has come yet.)"
NOT_SENT = b"(None of this body has been sent on, so none is kept.)"

_REFRESH_SECONDS = 1


def has_flow_copy(entry: Entry) -> bool:
    """Whether it is about a request whose URL could be read. logged_flows.py shows every other decision."""
    return entry.kind == "http" and "://" in entry.action


class _Streamed:
    """What has passed of a body, until that is too much to show."""

    def __init__(self) -> None:
        self._data: bytearray | None = bytearray()

    def add(self, piece: bytes) -> bool:
        """Whether that changes what is shown."""
        if self._data is None:
            return False
        if len(self._data) + len(piece) <= SHOWN_BYTES:
            self._data += piece
        else:
            self._data = None
        return True

    @property
    def data(self) -> bytes | None:
        return None if self._data is None else bytes(self._data)


class FlowCopy:
    """One request's flow."""

    def __init__(self, peer: Peer, request: Request) -> None:
        self._peer = peer
        self._masked = Masked(peer.enforcer.masked)
        self._request = request
        self._version = b"HTTP/2.0" if peer.client.alpn == internals.HTTP_2 else b"HTTP/1.1"
        self._flow: http.HTTPFlow | None = None
        self._headers: Headers = ()
        self._sent: _Streamed | None = None
        self._received: _Streamed | None = None
        self.trailers: Headers = ()
        """As they were released. They hold a gRPC call's status."""
        self._started = time.time()
        self._refresh: asyncio.TimerHandle | None = None

    async def judged(self, entry: Entry | None, request: Request | None = None) -> None:
        """The first call opens the flow, with `request` if it was edited. A later one replaces its decision."""
        if entry and not has_flow_copy(entry):
            return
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
            self._headers = headers
            reason, fields = self._masked.data(phrase.encode("latin-1")), self._masked.headers(headers)
            shown.response = http.Response(self._version, status, reason, fields, STILL_OPEN, None, time.time(), None)
            await self._tell(internals.ResponseHeadersHook(shown))

    def add(self, piece: bytes) -> None:
        self._received = self._received or _Streamed()
        self._grow(self._received, piece)

    def add_sent(self, piece: bytes) -> None:
        """A piece of a request that was judged without its body, once it is cleared to leave."""
        self._sent = self._sent or _Streamed()
        self._grow(self._sent, piece)

    async def ended(self, error: str | None) -> None:
        if (shown := self._flow) is None:
            return
        if self._refresh:
            self._refresh.cancel()
        shown.live = False
        self._received = self._received or _Streamed()
        self._show_bodies(shown)
        if shown.response:
            if self.trailers:
                shown.response.trailers = trailers = self._masked.headers(self.trailers)
                # mitmweb's page shows trailers only where a header announces them.
                shown.response.headers.setdefault("Trailer", ", ".join(trailers))
            shown.response.timestamp_end = time.time()
        if error:
            shown.error = flow.Error(error)
        await self._tell(internals.ErrorHook(shown) if error else internals.ResponseHook(shown))

    def _grow(self, body: _Streamed, piece: bytes) -> None:
        if self._flow and self._flow.live and body.add(piece):
            self._refresh = self._refresh or asyncio.get_running_loop().call_later(_REFRESH_SECONDS, self._show_so_far)

    def _show_so_far(self) -> None:
        self._refresh = None
        if self._flow:
            self._show_bodies(self._flow)
            self._peer.master.addons.trigger(hooks.UpdateHook([self._flow]))

    def _show_bodies(self, shown: http.HTTPFlow) -> None:
        if self._sent:
            shown.request.raw_content = self._masked.body(self._sent.data, self._request.headers)
        if self._received and shown.response:
            shown.response.raw_content = self._masked.body(self._received.data, self._headers)

    def _new_flow(self, request: Request) -> http.HTTPFlow:
        masked, client = self._masked, self._peer.client
        host = masked.text(request.host)
        if client.sni and (name := masked.text(client.sni)) != client.sni:
            client = copy.copy(client)
            client.sni = name
        shown = http.HTTPFlow(client, connection.Server(address=(host, request.port)), live=True)
        shown.request = http.Request(
            host,
            request.port,
            masked.data(request.method.encode()),
            request.scheme.encode(),
            b"",
            masked.data(request.target.encode("latin-1")),
            self._version,
            masked.headers(without(request.headers, TOKEN_HEADERS)),
            NOT_SENT if request.body is None else masked.body(request.body, request.headers),
            None,
            self._started,
            time.time(),
        )
        return shown

    async def _tell(self, hook: object) -> None:
        await self._peer.master.addons.handle_lifecycle(hook)  # type: ignore[arg-type]
