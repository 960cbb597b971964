"""Idle connections to hosts, and TLS sessions with them, for a later client of the same server and credential."""

import asyncio
import time
from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

from OpenSSL import SSL

from sluicegate.proxy import limits
from sluicegate.proxy.upstream_connection import UpstreamConnection

_MOST_HOSTS = 1024
_SESSION_SECONDS = 3600
"""A session that is resumed shows no certificate, so one is checked afresh this often."""


class _Idle(NamedTuple):
    since: float
    timer: asyncio.TimerHandle


class UpstreamPool:
    def __init__(self) -> None:
        self._idle: dict[Hashable, dict[UpstreamConnection, _Idle]] = {}
        self._keys: dict[UpstreamConnection, Hashable] = {}
        """Oldest first."""
        self._sessions: dict[Hashable, tuple[SSL.Session, float]] = {}

    def take(self, key: Hashable, seconds: float) -> UpstreamConnection | None:
        """The newest one, if it has rested for at most that long. A host may be about to close an older one."""
        while idle := self._idle.get(key):
            connection = next(reversed(idle))
            since = idle[connection].since
            if not connection.announces_its_end and time.monotonic() - since > seconds:
                break
            self._remove(connection)
            if connection.is_at_rest():
                return connection
            connection.close()
        return None

    def keep(self, key: Hashable, connection: UpstreamConnection, since: float) -> None:
        if len(self._keys) >= limits.IDLE_UPSTREAMS:
            self._close(next(iter(self._keys)))
        timer = asyncio.get_running_loop().call_later(limits.IDLE_UPSTREAM_SECONDS, self._close, connection)
        self._idle.setdefault(key, {})[connection] = _Idle(since, timer)
        self._keys[connection] = key

    def resume(self, key: Hashable, tls: SSL.Connection) -> float:
        """Offers the host an earlier session. Returns the time at which its certificate was last checked."""
        session, checked = self._sessions.get(key, (None, 0.0))
        if session and time.monotonic() - checked < _SESSION_SECONDS:
            with suppress(ValueError):  # The trusted roots have changed since.
                tls.set_session(session)
                return checked
        return time.monotonic()

    def keep_session(self, key: Hashable, tls: SSL.Connection, checked: float) -> None:
        if session := tls.get_session():
            self._sessions.pop(key, None)
            if len(self._sessions) >= _MOST_HOSTS:
                del self._sessions[next(iter(self._sessions))]
            self._sessions[key] = session, checked

    def close(self) -> None:
        for connection in list(self._keys):
            self._close(connection)

    def _close(self, connection: UpstreamConnection) -> None:
        self._remove(connection)
        connection.close()

    def _remove(self, connection: UpstreamConnection) -> None:
        key = self._keys.pop(connection)
        self._idle[key].pop(connection).timer.cancel()
        if not self._idle[key]:
            del self._idle[key]
