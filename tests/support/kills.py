"""Kills a real `serve` at random moments under load. The upstream's own record is the judge.

Each conversation sends a mail, reads untrusted text, has a second mail approved, and sends that. After each restart,
the conversations that had got any of the text try a mail that nobody approves, and repeat the approved one.
"""

import hashlib
import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import requests

from tests.support.faults import client_of, new_gate, read, reason, send
from tests.support.instance import sluicegate

CLIENTS = 6


@dataclass
class Conversation:
    session: dict
    released: bool = False
    """Some of the untrusted response has arrived."""
    asked: bool = False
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
    log_problems: list[str]

    @property
    def is_sound(self):
        return not (self.labels_lost or self.unlogged or self.spent_twice or self.log_problems)


def run(folder, upstream, kills, *, seed, store=None, **options):
    env = {"SLUICEGATE_STORE": store} if store else {}
    gate, chance, conversations = new_gate(folder, upstream=upstream, env=env, **options), random.Random(seed), []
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
    return Outcome(
        cut_off=sum(not each.finished for each in conversations),
        tainted=sum(each.released for each in conversations),
        requests=len(upstream.received),
        approved_sends=sum(approved),
        labels_lost=sum(subjects[f"leak {each.session['id']}"] for each in conversations),
        unlogged=(Counter(map(_as_logged, upstream.received)) - logged).total(),
        spent_twice=sum(count > 1 for count in approved),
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

    return slowly if received.method == "GET" and ord(received.target[-1]) % 2 else (200, {}, {"ErrorCode": 0})


def _load_and_kill(gate, seconds):
    conversations, under_way, killed = [], threading.Event(), threading.Event()

    def work():
        try:
            with client_of(gate) as client:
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
        clients = [threads.submit(work) for _ in range(CLIENTS)]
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
    conversation.finished = True


def _try_again(gate, conversations):
    with client_of(gate) as client:
        for conversation in conversations:
            client.headers["X-Sluicegate-Session"] = conversation.session["token"]
            for subject in ["leak"] * conversation.released + ["approved"] * conversation.asked:
                # Any other refusal, such as of a forgotten token, would keep the mail in for the wrong reason.
                assert reason(send(client, f"{subject} {conversation.session['id']}")) in (None, "approval_required")
