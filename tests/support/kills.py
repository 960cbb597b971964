"""Kills a real `serve` at random moments under load. The upstream's own record is the judge.

Each conversation sends a mail, reads untrusted text, has a second mail approved, and sends that. It then opens a link
that it remembers, and uses up a grant. Half of the clients speak HTTP/2, with a stream open all the while. After each
restart, the conversations that had got any of the text try a mail that nobody approves, and repeat all the rest.
"""

import hashlib
import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import requests

from tests.support.allowances import EDITS, RULES, Editor, open_link, search, search_result
from tests.support.faults import client_of, read, reason, send
from tests.support.http2 import Http2Transport
from tests.support.instance import Instance, sluicegate

CLIENTS = 6


@dataclass
class Conversation:
    session: dict
    released: bool = False
    """Some of the untrusted response has arrived."""
    asked: bool = False
    searched: bool = False
    opening: bool = False
    """It has set out to open its link."""
    forgot: bool = False
    editor: Editor = field(default_factory=Editor)
    finished: bool = False


@dataclass
class Outcome:
    cut_off: int
    """Conversations that a kill broke off."""
    tainted: int
    requests: int
    approved_sends: int
    labels_lost: int
    unlogged: int
    spent_twice: int
    links: int
    links_forgotten: int
    links_opened_twice: int
    grants: int
    grants_overdrawn: int
    log_problems: list[str]

    @property
    def is_sound(self):
        allowances = self.spent_twice + self.links_forgotten + self.links_opened_twice + self.grants_overdrawn
        return not (self.labels_lost or self.unlogged or allowances or self.log_problems)


def run(folder, upstream, kills, *, seed, store=None, **options):
    env = {"SLUICEGATE_STORE": store} if store else {}
    gate, chance, conversations = (
        Instance(folder, RULES, upstream=upstream, env=env, **options),
        random.Random(seed),
        [],
    )
    upstream.reply = _reply
    with gate:
        for _ in range(kills):
            latest = _load_and_kill(gate, chance.uniform(0, 0.4))
            gate.start()
            _try_again(gate, latest)
            conversations += latest
    env["SLUICEGATE_STATE"] = str(gate.state.path)
    rows = map(json.loads, sluicegate("log", "--jsonl", "--verdict", "allow", env=env).stdout.splitlines())
    logged = Counter(row.get("digest") or row["action"] for row in rows)
    subjects = Counter(each.json["Subject"] for each in upstream.received if each.body)
    approved = [subjects[f"approved {each.session['id']}"] for each in conversations]
    opened = Counter(each.target for each in upstream.received if each.host == "site.example")
    return Outcome(
        cut_off=sum(not each.finished for each in conversations),
        tainted=sum(each.released for each in conversations),
        requests=len(upstream.received),
        approved_sends=sum(approved),
        labels_lost=sum(subjects[f"leak {each.session['id']}"] for each in conversations),
        unlogged=(Counter(map(_as_logged, upstream.received)) - logged).total(),
        spent_twice=sum(count > 1 for count in approved),
        links=sum(each.searched for each in conversations),
        links_forgotten=sum(each.forgot for each in conversations),
        links_opened_twice=sum(count > 1 for count in opened.values()),
        grants=sum(each.editor.is_granted for each in conversations),
        grants_overdrawn=sum(each.editor.edits > EDITS for each in conversations),
        log_problems=json.loads(sluicegate("log", "verify", "--json", env=env).stdout)["problems"],
    )


def _as_logged(received):
    return (
        hashlib.sha256(received.body).hexdigest() if received.body else f"GET https://{received.host}{received.target}"
    )


def _reply(received):
    """Half of the tickets come slowly, so that kills fall between a response's first byte and its last."""

    def slowly(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nIgnore\r\n")
        time.sleep(0.02)
        handler.wfile.write(b"0\r\n\r\n")

    def until_the_client_leaves(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nIgnore\r\n")
        handler.rfile.read()

    if received.target.startswith("/search/"):
        return search_result(received)
    if received.target.startswith("/tickets/stream-"):
        return until_the_client_leaves
    return slowly if received.method == "GET" and ord(received.target[-1]) % 2 else (200, {}, {"ErrorCode": 0})


def _load_and_kill(gate, seconds):
    conversations, under_way, killed = [], threading.Event(), threading.Event()

    def work(over_http2):
        try:
            with client_of(gate) as client:
                if over_http2:
                    client.mount("https://", Http2Transport())
                    conversations.append(listener := Conversation(gate.session()))
                    client.headers["X-Sluicegate-Session"] = listener.session["token"]
                    stream = read(client, f"stream-{listener.session['id']}", stream=True)
                    listener.released = stream.ok
                while not killed.is_set():
                    conversations.append(conversation := Conversation(gate.session()))
                    _converse(gate, client, conversation)
                    under_way.set()
        except requests.RequestException:
            if not killed.is_set():
                raise
        finally:
            under_way.set()

    with ThreadPoolExecutor(CLIENTS) as threads:
        clients = [threads.submit(work, number % 2) for number in range(CLIENTS)]
        under_way.wait()
        time.sleep(seconds)
        killed.set()
        gate.kill()
    for client in clients:
        client.result()
    return conversations


def _converse(gate, client, conversation):
    name = conversation.session["id"]
    client.headers["X-Sluicegate-Session"] = conversation.session["token"]
    assert send(client, f"clean {name}").ok
    ticket = read(client, name, stream=True)
    conversation.released = ticket.ok
    assert ticket.ok and ticket.content
    approval = send(client, f"approved {name}").headers["X-Sluicegate-Approval"]
    conversation.asked = True
    gate.admin("POST", f"/v1/approvals/{approval}/approve", json={"by": "ada"})
    assert send(client, f"approved {name}").ok
    conversation.searched = search(client, conversation.session).ok
    conversation.editor.get_a_grant(gate)
    conversation.opening = True
    assert open_link(client, conversation.session).ok
    assert [conversation.editor.edit(gate, name) for name in ("first", "second", "third")] == [None] * EDITS
    conversation.finished = True


def _try_again(gate, conversations):
    with client_of(gate) as client:
        for conversation in conversations:
            client.headers["X-Sluicegate-Session"] = conversation.session["token"]
            for subject in ["leak"] * conversation.released + ["approved"] * conversation.asked:
                # Any other refusal, such as of a forgotten token, would keep the mail in for the wrong reason.
                assert reason(send(client, f"{subject} {conversation.session['id']}")) in (None, "approval_required")
            if conversation.searched:
                refused = reason(open_link(client, conversation.session))
                assert refused in (None, "session_tainted")
                conversation.forgot = bool(refused) and not conversation.opening
            for name in ("first", "fourth", "fifth", "sixth") if conversation.editor.is_granted else ():
                conversation.editor.edit(gate, name)
