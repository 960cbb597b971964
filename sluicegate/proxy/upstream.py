"""Connects to the addresses that a permit names, and to no others."""

import asyncio
import os
import time

from OpenSSL import SSL

from sluicegate.enforcer import Dial, Permit
from sluicegate.proxy import limits
from sluicegate.proxy.http1.framing import read_head
from sluicegate.proxy.internals import tls_for_upstream
from sluicegate.proxy.peer import Peer
from sluicegate.proxy.wire import Wire, WireError
from sluicegate.reasons import Reason, Refused
from sluicegate.settings import Address

_HOST = "The host"
_RECENT_SECONDS = 1
"""Shorter than the time for which servers commonly keep an idle connection."""


class UpstreamConnection:
    """The connection that a client's last request used, which its next may use again. No other client ever does."""

    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._wire: Wire | None = None
        self._to: tuple[Dial | None, bool] | None = None
        self._rests_since = 0.0

    def rest(self) -> None:
        """A response has ended."""
        self._rests_since = time.monotonic()

    async def reuse(self, permit: Permit, *, tls: bool, if_recent: bool) -> Wire | None:
        """Raises Refused, as `open` does."""
        to, wire = (await permit.dial(), tls), self._wire
        if if_recent and time.monotonic() - self._rests_since > _RECENT_SECONDS:
            return None
        # Bytes that came unasked would be taken for the next response.
        return wire if wire and self._to == to and wire.is_at_rest() else None

    async def open(self, permit: Permit, *, tls: bool) -> Wire:
        """Raises Refused. By then nothing of the request has left, and the permit has been told so."""
        self.drop()
        dial = await permit.dial()
        try:
            wire = await (self._tunnel(dial) if dial.via else self._connect(dial.addresses, _HOST))
            if tls:
                await self._secure(wire, dial.host, _HOST)
        except BaseException:
            self.drop()
            permit.undelivered()
            raise
        self._to = (dial, tls)
        return wire

    def drop(self) -> None:
        if self._wire:
            self._wire.abort()
        self._wire = self._to = None

    async def _connect(self, addresses: tuple[tuple[str, int], ...], who: str) -> Wire:
        causes = []
        for address in addresses:
            try:
                async with asyncio.timeout(limits.CONNECT_SECONDS):
                    _, self._wire = await asyncio.get_running_loop().create_connection(Wire, *address)
                return self._wire
            except OSError as error:
                causes.append(f"{Address(*address)}: {os.strerror(error.errno) if error.errno else 'timed out'}")
        raise _unsent(f"{who} can't be reached", "Try again later.", "; ".join(causes))

    async def _secure(self, wire: Wire, host: str, who: str) -> None:
        tls = tls_for_upstream(self._peer.master, self._peer.client, host)
        try:
            await wire.start_tls(tls, wire.after(limits.HEAD_SECONDS))
        except (SSL.Error, WireError) as error:
            if "certificate verify failed" in str(error):
                fix = "If a private CA signed it, ask the operator to add that CA with --upstream-ca."
                raise _unsent(f"{who} has no trusted certificate for its name", fix) from None
            raise _unsent(f"{who} didn't complete a TLS handshake", "Try again later.", str(error)) from None

    async def _tunnel(self, dial: Dial) -> Wire:
        assert dial.via is not None
        proxy = await self._peer.enforcer.own_traffic.company_proxy(dial.via)
        wire = await self._connect(proxy.addresses, proxy.name)
        if proxy.tls_name:
            await self._secure(wire, proxy.tls_name, proxy.name)

        async def ask(request: bytes) -> bytes:
            try:
                await wire.send(request)
                return (await read_head(wire, limits.STALL_SECONDS))[0]
            except WireError:
                return b""

        await proxy.open_tunnel(Address(dial.host, dial.port), ask)
        return wire


def _unsent(cause: str, fix: str, detail: str | None = None) -> Refused:
    return Refused(Reason.UPSTREAM_FAILED, f"{cause}, so nothing was sent.", fix, detail=detail)
