"""Searching inside stored JSON.

SQL narrows a search to the rows whose text holds the words, and the records that come back are then checked exactly.
No pattern is used, so no character of a search has a special meaning.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from session_tagging import Session
from sluicegate.actors import Actor
from sluicegate.store.codec import dump, entry_fields, key
from sluicegate.store.records import Entry, LogFilter, SessionFilter

MAX_NEEDLES = 8


def field(name: str, value: str | None) -> str | None:
    """What a body holds if it has a field with that text. Inside a text, each quote is escaped."""
    return None if value is None else f',"{name}":{dump(value)}'


def actor_name(where: LogFilter) -> str | None:
    return where.actor and Actor.parse(where.actor).name


def words(text: str | None) -> list[str]:
    return (text or "").lower().split()


def needles(wanted: list[str]) -> list[str]:
    """Texts that a body in lower case has to hold. A letter outside ASCII is stored as an escape that has no case."""
    found = set()
    for word in wanted:
        for exact, run in groupby(word, lambda each: each.isascii() or each.upper() == each):
            found.add(key("".join(run)) if exact else "\\u")
    return sorted(found, key=len, reverse=True)[:MAX_NEEDLES]


def entry_fits(entry: Entry, where: LogFilter) -> bool:
    if where.target is not None:
        part = where.target.strip().lower()
        if not any(part in value.lower() for _, _, value in entry.targets):
            return False
    if where.actor is not None:
        wanted = Actor.parse(where.actor)
        if wanted.name != entry.actor or wanted.proof not in (None, entry.actor_proof):
            return False
    if where.event not in (None, entry.event):
        return False
    return not where.text or _holds(entry_fields(entry), where.text)


def session_fits(session: Session, where: SessionFilter) -> bool:
    if where.label is not None and not session.has(where.label):
        return False
    causes = [(source.label, source.what) for source in session.sources]
    return _holds([session.id, session.owner, session.profile, session.binds, session.values, causes], where.text)


def _holds(value: Any, text: str | None) -> bool:
    whole = "\n".join(_texts(value)).lower()
    return all(word in whole for word in words(text))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
