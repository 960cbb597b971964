"""Which connection a request takes to its host: its client's last one, an idle one from the pool, or a new one."""

import time
from collections.abc import Hashable
from typing import NamedTuple

from OpenSSL import SSL

from secrets_broker.http import Request, is_grpc, is_websocket, values_of
from sluicegate.enforcer import Dial, Permit
from sluicegate.proxy import limits
from sluicegate.proxy.dialing import aborted_on_failure, connect, secure
from sluicegate.proxy.http1.upstream import Http1Connection
from sluicegate.proxy.http2.upstream import Http2Connection
from sluicegate.proxy.internals import HTTP_1, HTTP_2, tls_for_upstream
from sluicegate.proxy.peer import Peer
from sluicegate.proxy.upstream_connection import UpstreamConnection
from sluicegate.proxy.wire import Wire
from sluicegate.reasons import Refused

_RECENT_SECONDS = 1
"""Shorter than the time for which servers commonly keep an idle connection."""
_LOGS_IN_THE_CONNECTION = ("ntlm ", "negotiate ")
_TAKE_A_BODY = ("POST", "PUT", "PATCH")


class _Secured(NamedTuple):
    wire: Wire
    tls: SSL.Connection
    protocol: bytes
    checked: float
    """When the host's certificate was last checked."""


class UpstreamLease:
    """A client keeps its connection from one request to the next, as some logins need. Then the pool may have it."""

    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._pool = peer.shared.upstreams
        self._connection: UpstreamConnection | None = None
        self._way: Hashable = None
        self._last: tuple[Permit, Request] | None = None
        self._new_session: tuple[Hashable, SSL.Connection, float] | None = None
        self._rests_since: float | None = None
        self._is_private = self._has_logged_in = False

    @property
    def holds_a_login(self) -> bool:
        """Its connection is at rest, and the host takes whatever comes on it for that user's."""
        return self._has_logged_in and self._rests_since is not None

    async def reuse(self, permit: Permit, request: Request, *, can_repeat: bool) -> UpstreamConnection | None:
        """A request that can't be sent again keeps off a connection that the host is likely to close. Raises Refused.

        The exception is a client's own connection, for a request with a body: the client has taken that risk itself.
        """
        way, own = _way(permit, await permit.dial(), request), self._connection
        if is_websocket(request.headers):
            return None
        if own and self._rests_since and self._way == way and own.is_at_rest():
            is_recent = own.announces_its_end or time.monotonic() - self._rests_since <= _RECENT_SECONDS
            if is_recent or can_repeat or request.body != b"" or request.method in _TAKE_A_BODY:
                return self._use(own, way, permit, request)
        self.release()
        seconds = limits.IDLE_UPSTREAM_SECONDS if can_repeat else _RECENT_SECONDS
        kept = self._pool.take(_with_own_credential(way, permit, request), seconds)
        return kept and self._use(kept, way, permit, request)

    async def open(self, permit: Permit, request: Request) -> UpstreamConnection:
        """Raises Refused. By then nothing of the request has left, and the permit has been told so."""
        self.release()
        dial = await permit.dial()
        way = _way(permit, dial, request)
        try:
            if request.scheme == "https":
                key = _with_own_credential(way, permit, request)
                if self._pool.needs_http1(way) or is_websocket(request.headers):
                    secured = await self._secured(dial, key, HTTP_1)
                elif self._peer.client.alpn == HTTP_2 or is_grpc(request.headers):
                    secured = await self._secured(dial, key, HTTP_2, HTTP_1)
                else:
                    secured = await self._rather_http1(dial, key)
                wire, speaks_http2 = secured.wire, secured.protocol == HTTP_2
                self._new_session = key, secured.tls, secured.checked
            else:
                wire, speaks_http2 = await connect(self._peer, dial), is_grpc(request.headers)
        except BaseException:
            permit.undelivered()
            raise
        return self._use((Http2Connection if speaks_http2 else Http1Connection)(wire), way, permit, request)

    def avoid_http2(self) -> None:
        """The host has asked for HTTP/1.1. Later requests get that at once, as one that streams can't be sent again."""
        self._pool.note_need_of_http1(self._way)

    def rest(self) -> None:
        """The request has been sent in full, and its response read to the end."""
        self._rests_since = time.monotonic()
        if self._new_session:  # A host sends its tickets after the handshake.
            self._pool.keep_session(*self._new_session)
            self._new_session = None

    def release(self) -> None:
        connection, since = self._connection, self._rests_since
        if connection and since and self._last and not self._is_private and connection.is_at_rest():
            self._pool.keep(_with_own_credential(self._way, *self._last), connection, since)
            self._connection = None
        self.drop()

    def drop(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._last = self._new_session = None
        self._is_private = self._has_logged_in = False

    async def _rather_http1(self, dial: Dial, key: Hashable) -> _Secured:
        """HTTP/2 costs half as much again, and hosts pick it when they are offered both.

        A host that speaks only HTTP/2 may answer an offer of HTTP/1.1 with silence, as an old host answers any offer.
        So only one that has picked HTTP/2 is asked whether it takes HTTP/1.1 too.
        """
        if self._pool.takes_http1(key) and (secured := await self._if_http1(dial, key)):
            return secured
        first = await self._secured(dial, key, HTTP_2, HTTP_1)
        if first.protocol == HTTP_2 and self._pool.takes_http1(key) is None:
            with aborted_on_failure(first.wire):
                if secured := await self._if_http1(dial, key):
                    first.wire.abort()
                    return secured
        return first

    async def _if_http1(self, dial: Dial, key: Hashable) -> _Secured | None:
        try:
            secured = await self._secured(dial, key, HTTP_1)
        except Refused:
            secured = None
        if secured and secured.protocol != HTTP_1:
            secured.wire.abort()
            secured = None
        self._pool.note_http1(key, taken=secured is not None)
        return secured

    async def _secured(self, dial: Dial, key: Hashable, *offers: bytes) -> _Secured:
        with aborted_on_failure(wire := await connect(self._peer, dial)):
            tls = tls_for_upstream(self._peer.master, self._peer.client, dial.host, offers)
            checked = self._pool.resume(key, tls)
            await secure(wire, tls)
        return _Secured(wire, tls, tls.get_alpn_proto_negotiated(), checked)

    def _use(
        self, connection: UpstreamConnection, way: Hashable, permit: Permit, request: Request
    ) -> UpstreamConnection:
        self._connection, self._way, self._last, self._rests_since = connection, way, (permit, request), None
        # A host that doesn't expect a body may take it for the start of the next request, which would be another's.
        self._is_private |= request.body != b"" and request.method not in _TAKE_A_BODY
        for value in values_of(request.headers, "authorization"):
            if value.lower().startswith(_LOGS_IN_THE_CONNECTION):
                self._is_private = self._has_logged_in = True
        return connection


def _way(permit: Permit, dial: Dial, request: Request) -> Hashable:
    return permit.entry.server, permit.secret, dial, request.scheme, is_grpc(request.headers)


def _with_own_credential(way: Hashable, permit: Permit, request: Request) -> Hashable:
    return way if permit.secret else (way, *values_of(request.headers, "authorization"))
