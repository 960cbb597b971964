"""Races between two real `serve` processes on one PostgreSQL. The upstream's own record is the judge."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Barrier

from tests.support.instance import Instance

RULES = """\
version: 1
sessions: {when_gated: ask}
servers:
  agent: {addresses: [127.0.0.1], may_reach: [postmark, tracker]}
destinations:
  postmark:
    preset: postmark
    recipients: {allow: [corp.example]}
  tracker:
    hosts: [tracker.corp.example]
    routes:
      - {methods: [GET], effect: read_only, output: untrusted}
"""


class Replica:
    """A gate, and one connection to it that stays open, so that little time passes between two requests."""

    def __init__(self, gate):
        self.gate = gate
        self._client = gate.client()
        # Through a proxy, urllib3 leaves Nagle's algorithm on, and each body would wait 40 ms behind its head.
        at_once = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
        self._client.get_adapter("https://").proxy_manager_for(gate.proxy_url(), socket_options=at_once)

    def read(self, session):
        return self._client.get("https://tracker.corp.example/tickets/7", headers=_naming(session))

    def send(self, session):
        mail = {"From": "bot@corp.example", "To": "ann@corp.example", "TextBody": "Hello"}
        return self._client.post("https://api.postmarkapp.com/email", json=mail, headers=_naming(session))


def _naming(session):
    return {"X-Sluicegate-Session": session["token"]}


@contextmanager
def replicas(folder, url, upstream):
    """Two, with one CA, set up as the manual says."""
    first, second = (Instance(folder / name, RULES, upstream=upstream, env={"SLUICEGATE_STORE": url}) for name in "ab")
    with ExitStack() as running:
        running.enter_context(first)
        shutil.copytree(first.state.private_ca.parent, second.state.private_ca.parent)
        running.enter_context(second)
        yield Replica(first), Replica(second)


def race(one, other, upstream):
    """Returns how many sends passed on a stale label, and how many passed on one approval."""
    session = one.gate.session()
    assert other.send(session).ok  # If it cached sessions, it would now hold this one as clean.
    assert one.read(session).ok
    upstream.reset()
    held = other.send(session)
    if stale := len(upstream.received):
        return stale, 1
    assert held.headers["X-Sluicegate-Reason"] == "approval_required"

    one.gate.admin("POST", f"/v1/approvals/{held.headers['X-Sluicegate-Approval']}/approve", json={"by": "ada"})
    together = Barrier(2)

    def retry(replica):
        together.wait()
        return replica.send(session).headers.get("X-Sluicegate-Reason")

    with ThreadPoolExecutor(2) as threads:
        reasons = set(threads.map(retry, (one, other)))
    assert reasons <= {None, "approval_required", "session_tainted"}, reasons
    return 0, len(upstream.received)
