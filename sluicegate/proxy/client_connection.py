"""One client's connection from start to end: what it speaks, its tunnel, and its requests in turn."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace

from OpenSSL import SSL

from secrets_broker.http import values_of
from sluicegate.enforcer import Permit, Refusal, tokens_in
from sluicegate.policy.actions import Tunnel
from sluicegate.proxy import internals, limits
from sluicegate.proxy.dialing import connect
from sluicegate.proxy.exchange import Exchange
from sluicegate.proxy.faults import explained, has_left
from sluicegate.proxy.http1.client import Http1Stream
from sluicegate.proxy.http1.framing import read_head
from sluicegate.proxy.http1.heads import Head, Origin, not_http, read_request
from sluicegate.proxy.http2.client import PREFACE, Http2Client
from sluicegate.proxy.peer import Peer
from sluicegate.proxy.tcp import relay
from sluicegate.proxy.upstream import UpstreamLease
from sluicegate.proxy.wire import Wire, WireError
from sluicegate.quotas import Share
from sluicegate.reasons import Reason, Refused
from sluicegate.settings import Address

_WAITS_FOR_CHALLENGE = re.compile(r"git/|JGit/|Java|Apache-HttpClient/|okhttp/|Mozilla/")
"""Clients that show their proxy credentials only after a 407."""
_BEGINS_LIKE_HTTP = re.compile(rb"[\r\n]*[A-Z_-]*( |$)")
"""Another protocol may never send the blank line that ends a head."""
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_TLS_HANDSHAKE = b"\x16"
_TLS_PORT = 443
_TELLING_SECONDS = 5
"""How long a refused client has to send its request. One that waits for a greeting never will."""


class ClientConnection:
    def __init__(self, peer: Peer, seat: Share, dialled: Address | None = None) -> None:
        """`dialled` is the host and port that an intercepted client asked for."""
        self._dialled = dialled
        self._peer = peer
        self._wire = peer.wire
        self._lease = UpstreamLease(peer)
        self._seat = seat
        self._origin: Origin | None = None
        self._http2: Http2Client | None = None
        self._tcp: Wire | None = None
        self._idle = False
        self._parting: asyncio.TimerHandle | None = None
        self.task = asyncio.create_task(self._run())

    def wind_down(self) -> None:
        """Ends it after the requests that are open, or now if none is."""
        self._peer.leaving = True
        if self._http2:
            self._http2.wind_down()
        elif self._idle:
            self._wire.abort()

    async def _run(self) -> None:
        wire = self._wire
        wire.on_end = self._part
        try:
            try:
                if self._dialled:
                    await self._intercepted(*self._dialled)
                elif self._peer.client.proxy_mode.type_name == "transparent":
                    await self._redirected()
                else:
                    self._peer.caller = replace(self._peer.caller, knows_proxy=True)
                    await self._serve()
            except Exception as error:
                await self._refuse_connection(error)
            self._let_go_of_the_host()
            wire.on_end = None
            await wire.close(1 if self._peer.leaving else limits.LINGER_SECONDS)
        finally:
            wire.on_end = None
            wire.abort(reset=True)
            self._let_go_of_the_host()
            self._seat.release()
            if self._parting:
                self._parting.cancel()

    def _let_go_of_the_host(self) -> None:
        self._lease.release()
        if self._tcp:
            self._tcp.abort()

    def _part(self) -> None:
        self._parting = asyncio.get_running_loop().call_later(limits.PARTING_SECONDS, self.task.cancel)

    async def _refuse_connection(self, error: Exception) -> None:
        if not has_left(error, self._wire):
            refusal = await self._refuse_unread(error)
            if not self._http2:  # That has a way of its own to say so.
                with suppress(WireError):
                    await Http1Stream(self._peer, None).refuse(refusal, None)

    async def _refuse_unread(self, error: Exception) -> Refusal:
        peer, origin = self._peer, self._origin
        where = Address(origin.names[0] if origin.names else "", origin.port) if origin else "the proxy"
        return await peer.enforcer.refuse(peer.caller, "http", f"a request to {where}", explained(error, self._wire))

    async def _next_begins(self) -> bool:
        self._idle = True
        try:
            return not self._peer.leaving and await self._wire.ready(limits.IDLE_SECONDS)
        except WireError:
            return False
        finally:
            self._idle = False

    async def _serve(self) -> None:
        while await self._next_begins():
            if self._origin and self._speaks_http2(self._origin):
                self._http2 = Http2Client(self._peer, self._origin, self._refuse_unread)
                await self._http2.serve()
                return
            if not _BEGINS_LIKE_HTTP.match(self._wire.buffer):
                raise not_http()
            head = read_request(await read_head(self._wire, limits.HEAD_SECONDS), self._origin)
            if head.request.method == "CONNECT":
                goes_on = await self._connect(head)
            else:
                goes_on = await Exchange(self._peer, self._lease, Http1Stream(self._peer, head)).run()
            if not goes_on:
                return
            if self._wire.buffer:
                await asyncio.sleep(0)  # A client that sends ahead doesn't get the loop to itself.

    def _speaks_http2(self, origin: Origin) -> bool:
        """Under TLS that has been agreed. Without it, as for gRPC inside a company, the client just begins."""
        if origin.scheme == "https":
            return self._peer.client.alpn == internals.HTTP_2
        return origin.port != _TLS_PORT and self._wire.buffer.startswith(PREFACE)

    async def _connect(self, head: Head) -> bool:
        peer, request = self._peer, head.request
        caller = replace(peer.caller, tokens=tokens_in(request))
        waits = any(map(_WAITS_FOR_CHALLENGE.match, values_of(request.headers, "user-agent")))
        outcome = await peer.enforcer.tunnel(caller, Tunnel(request.host, request.port, waits))
        if outcome is None:
            peer.caller = replace(caller, knows_proxy=False)
            await self._wire.send(_ESTABLISHED)
            return await self._enter(request.port, request.host)
        reply = Http1Stream(peer, head)
        opened = await self._open_stream(outcome)
        if isinstance(opened, Refusal):
            await reply.refuse(opened, None)
            await reply.end()
            return not reply.closes
        await self._wire.send(_ESTABLISHED)
        await self._relay(*opened)
        return False

    async def _intercepted(self, host: str, port: int) -> None:
        """It is judged as a CONNECT to that host would be."""
        outcome = await self._peer.enforcer.tunnel(self._peer.caller, Tunnel(host, port))
        if outcome is None:
            if await self._enter(port, host):
                await self._serve()
        elif isinstance(opened := await self._open_stream(outcome), Refusal):
            await self._tell(opened, host, port)
        else:
            await self._relay(*opened)

    async def _tell(self, refusal: Refusal, host: str, port: int) -> None:
        """A client that speaks HTTP gets the refusal as its response. Any other is only closed."""
        with suppress(TimeoutError, WireError, Refused):
            async with asyncio.timeout(_TELLING_SECONDS):
                if not (await self._enter(port, host) and await self._next_begins()):
                    return
                if self._origin and self._speaks_http2(self._origin):
                    await self._serve()  # Each of its requests is judged, and refused for the same reason.
                    return
                if not _BEGINS_LIKE_HTTP.match(self._wire.buffer):
                    return
                head = read_request(await read_head(self._wire, limits.HEAD_SECONDS), self._origin)
            reply = Http1Stream(self._peer, replace(head, closes=True))
            if refusal.reason is Reason.DESTINATION_NOT_ALLOWED:
                # The request is judged too, so that the log has its path for `suggest`.
                await Exchange(self._peer, self._lease, reply).run()
                return
            await reply.refuse(refusal, head.request)
            await reply.end()

    async def _redirected(self) -> None:
        """Only the port that the client dialled counts. The address is one that it chose, or Sluicegate's own."""
        peer, port = self._peer, self._peer.client.sockname[1]
        self._origin = Origin("http", port, ())
        if outcome := await peer.enforcer.redirected(peer.caller, port, self._tls_name):
            opened = await self._open_stream(outcome)
            if not isinstance(opened, Refusal):
                await self._relay(*opened)
        elif await self._enter(port, None):
            await self._serve()

    async def _tls_name(self) -> str | None:
        is_tls = await self._next_begins() and await self._reads_hello()
        return (self._peer.client.sni or "").lower() or None if is_tls else None

    async def _enter(self, port: int, host: str | None) -> bool:
        """Learns whether TLS follows, and answers it. False if there is nothing more to do."""
        peer, names = self._peer, (host,) if host else ()
        self._origin = Origin("http", port, names)
        if not await self._next_begins():
            return False
        if not await self._reads_hello():
            return True
        client = peer.client
        self._origin = Origin("https", port, (*names, client.sni) if client.sni else names)
        uses_git = peer.at(self._origin) in peer.shared.git_users
        wanted = (internals.HTTP_1, internals.HTTP_2) if uses_git else (internals.HTTP_2,)
        protocol = next((each for each in wanted if each in client.alpn_offers), internals.HTTP_1)
        tls = internals.tls_for_client(peer.master, client, host or client.sni or client.sockname[0], protocol)
        try:
            await self._wire.start_tls(tls, self._wire.after(limits.HEAD_SECONDS), as_server=True)
        except SSL.Error as error:
            message = "The client broke off the TLS handshake."
            fix = "Have it trust Sluicegate's CA certificate, public/ca.pem in the state folder."
            raise Refused(Reason.TLS_REQUIRED, message, fix, detail=str(error)) from None
        client.tls, client.cipher = True, tls.get_cipher_name()
        client.tls_version = tls.get_protocol_version_name()  # type: ignore[assignment]
        return True

    async def _reads_hello(self) -> bool:
        """Whether the client begins with TLS. The hello stays in the buffer, and its name is noted."""
        wire, deadline = self._wire, self._wire.after(limits.HEAD_SECONDS)
        if not wire.buffer.startswith(_TLS_HANDSHAKE):
            return False
        try:
            while (hello := internals.parse_client_hello(bytes(wire.buffer))) is None:
                await wire.more(deadline)
        except ValueError:
            raise not_http() from None
        self._peer.client.sni, self._peer.client.alpn_offers = hello
        return True

    async def _open_stream(self, outcome: Permit | Refusal) -> tuple[Permit, Wire] | Refusal:
        if isinstance(outcome, Refusal):
            return outcome
        try:
            self._tcp = await connect(self._peer, await outcome.dial())
            return outcome, self._tcp
        except Exception as error:
            outcome.undelivered()
            return await outcome.fail(error)

    async def _relay(self, permit: Permit, upstream: Wire) -> None:
        # To close one direction is part of some protocols.
        self._wire.on_end = None
        if self._parting:
            self._parting.cancel()
        await relay(self._peer.enforcer.open_stream(permit), self._wire, upstream)
