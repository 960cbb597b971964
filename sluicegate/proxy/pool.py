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
_ASK_AGAIN_SECONDS = 600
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
        self._takes_http1: dict[Hashable, tuple[bool, float]] = {}
        self._needs_http1_until: dict[Hashable, float] = {}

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
            _put(self._sessions, key, (session, checked))

    def takes_http1(self, key: Hashable) -> bool | None:
        """For a host that picks HTTP/2 if it may. None if it is time to ask."""
        taken, asked = self._takes_http1.get(key, (None, 0.0))
        return taken if taken or time.monotonic() - asked < _ASK_AGAIN_SECONDS else None

    def note_http1(self, key: Hashable, *, taken: bool) -> None:
        _put(self._takes_http1, key, (taken, time.monotonic()))

    def needs_http1(self, way: Hashable) -> bool:
        return time.monotonic() < self._needs_http1_until.get(way, 0.0)

    def note_need_of_http1(self, way: Hashable) -> None:
        _put(self._needs_http1_until, way, time.monotonic() + _ASK_AGAIN_SECONDS)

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


def _put[V](recent: dict[Hashable, V], key: Hashable, value: V) -> None:
    recent.pop(key, None)
    if len(recent) >= _MOST_HOSTS:
        del recent[next(iter(recent))]
    recent[key] = value
