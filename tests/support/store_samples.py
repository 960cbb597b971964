"""Records for the store's tests, and a way to reach behind the store's back."""

import asyncio
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from session_tagging import Label, Session, Source
from sluicegate.reasons import Finding, Reason
from sluicegate.store import open_store
from sluicegate.store.records import Approval, Entry, Verdict
from tests.support.postgres import psql

AWKWARD = "a\x00b\ud800 '\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 é😀"
TAINT = Source(Label.TAINTED, "GET https://web.example/page", 110.5, "dec_read")
PRIVATE = Source(Label.PRIVATE, "read_file", 111.0, call="call_1")


@dataclass
class Place:
    """Where a store is kept."""

    state: Path
    url: str | None = None

    async def open(self, **options):
        return await open_store(self.state, self.url, **options)

    def sql(self, script):
        if self.url:
            psql(self.url, script)
        else:
            with closing(sqlite3.connect(self.state / "sluicegate.db")) as connection:
                connection.executescript(script)


def session(name="a", **fields):
    return Session(**{"id": f"ses_{name}", "token": f"token_{name}", "created": 100.0, "expires": 200.0} | fields)


def finding(reason=Reason.SESSION_TAINTED, **fields):
    return Finding(**{"reason": reason, "message": "It was refused.", "fix": "Do this."} | fields)


def entry(number=1, **fields):
    defaults = {"id": f"dec_{number}", "at": float(number), "kind": "http", "verdict": Verdict.ALLOW}
    return Entry(**defaults | {"action": "POST https://api.postmarkapp.com/email"} | fields)


def full_entry(number, text):
    texts = ("action", "server", "client", "destination", "rule", "effect", "gate", "call", "approval", "digest")
    return entry(
        number,
        **dict.fromkeys(texts, text),
        verdict=Verdict.DENY,
        at=1_800_000_000.123456,
        sessions=("ses_a", text),
        observed=True,
        tainted=True,
        private=True,
        policy="p",
        findings=(finding(detail=text, rule="rules.yaml:7"), finding(Reason.BCC_NOT_ALLOWED)),
        targets=(("to", "email", text),),
        removed=(text,),
    )


def approval(name="a", **fields):
    defaults = {"id": f"apr_{name}", "digest": f"digest_{name}", "sessions": ("ses_a",), "server": "mailer"}
    defaults |= {"decision": "dec_1", "action": "send", "subject": {"To": ["a@corp.example"]}}
    return Approval(**defaults | {"created": 100.0, "expires": 200.0} | fields)


async def fill(store, count):
    for number in range(1, count + 1):
        await store.record(entry(number))


def write(place, *entries, sessions=()):
    async def run():
        store = await place.open()
        for each in sessions:
            await store.add_session(each, each.id)
        for each in entries:
            await store.record(each)
        await store.close()

    asyncio.run(run())
