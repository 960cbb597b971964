"""Races between two real `serve` processes on one PostgreSQL. The upstream's own record is the judge."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Barrier

from tests.support.allowances import RULES, Editor, open_link, search, search_result
from tests.support.http2 import Http2Transport
from tests.support.instance import Instance


class Replica:
    """A gate, and one connection to it that stays open, so that little time passes between two requests."""

    def __init__(self, gate, *, http2=False):
        self.gate = gate
        self.client = gate.client()
        # Through a proxy, urllib3 leaves Nagle's algorithm on, and each body would wait 40 ms behind its head.
        at_once = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
        self.client.get_adapter("https://").proxy_manager_for(gate.proxy_url(), socket_options=at_once)
        if http2:
            self.client.mount("https://", Http2Transport())

    def read(self, session):
        return self.client.get("https://tracker.corp.example/tickets/7", headers=_naming(session))

    def send(self, session):
        mail = {"From": "bot@corp.example", "To": "ann@corp.example", "TextBody": "Hello"}
        return self.client.post("https://api.postmarkapp.com/email", json=mail, headers=_naming(session))


def _naming(session):
    return {"X-Sluicegate-Session": session["token"]}


@contextmanager
def replicas(folder, url, upstream):
    """Two, with one CA, set up as the manual says. The client of the second speaks HTTP/2."""
    first, second = (Instance(folder / name, RULES, upstream=upstream, env={"SLUICEGATE_STORE": url}) for name in "ab")
    with ExitStack() as running:
        running.enter_context(first)
        shutil.copytree(first.state.private_ca.parent, second.state.private_ca.parent)
        running.enter_context(second)
        yield Replica(first), Replica(second, http2=True)


def race(one, other, upstream):
    """Returns how many sends passed on a stale label, and how many passed on one approval."""
    session = one.gate.session()
    assert other.send(session).ok  # If it cached sessions, it would now hold this one as clean.
    assert one.read(session).ok
    upstream.received.clear()
    held = other.send(session)
    if stale := len(upstream.received):
        return stale, 1
    assert held.headers["X-Sluicegate-Reason"] == "approval_required"

    one.gate.admin("POST", f"/v1/approvals/{held.headers['X-Sluicegate-Approval']}/approve", json={"by": "ada"})
    reasons = _together(lambda replica: replica.send(session).headers.get("X-Sluicegate-Reason"), one, other)
    assert set(reasons) <= {None, "approval_required", "session_tainted"}, reasons
    return 0, len(upstream.received)


def race_for_allowances(one, other, upstream):
    """Returns how often a link with one use was opened, and how many edits passed on a grant for two."""
    session, editor = one.gate.session(), Editor()
    upstream.reply = search_result
    assert search(one.client, session, headers=_naming(session)).ok
    upstream.received.clear()
    _together(lambda replica: open_link(replica.client, session, headers=_naming(session)), one, other)
    editor.get_a_grant(one.gate)
    assert [editor.edit(other.gate, name) for name in ("first", "second")] == [None, None]
    refusals = _together(lambda replica: editor.edit(replica.gate, str(id(replica))), one, other)
    return len(upstream.received), 1 + refusals.count(None)


def race_with_an_open_stream(one, other, upstream):
    """An upload is under way over HTTP/2 when its session is tainted elsewhere. Returns how many were completed."""
    session = one.gate.session()
    uploading, reading = (
        (one, other) if isinstance(one.client.get_adapter("https://"), Http2Transport) else (other, one)
    )

    def pieces():
        yield b"clean "
        assert reading.read(session).ok
        yield b"stolen"

    upstream.received.clear()
    refused = uploading.client.put("https://tracker.corp.example/files/7", pieces(), headers=_naming(session))
    assert refused.ok or refused.headers["X-Sluicegate-Reason"] == "session_tainted", refused.text
    return sum(received.method == "PUT" for received in upstream.received)


def _together(act, *replicas):
    barrier = Barrier(len(replicas))
    with ThreadPoolExecutor(len(replicas)) as threads:
        return list(threads.map(lambda replica: (barrier.wait(), act(replica))[1], replicas))
