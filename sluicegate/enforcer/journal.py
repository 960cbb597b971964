"""Step 6: decisions and events, on their way to the log and to whoever watches."""

import hashlib
import json
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, Protocol

from secrets_broker.http import Request
from session_tagging import new_id
from session_tagging.tokens import without_tokens
from sluicegate.actors import Actor
from sluicegate.payloads.large_json import encoded
from sluicegate.payloads.messages import Kind, Role, Target
from sluicegate.policy.actions import Action, Call, Lookup, Mail, Stream, Tunnel
from sluicegate.policy.arguments import carries_messages
from sluicegate.policy.plan import Plan
from sluicegate.store import Store, StoreError
from sluicegate.store.records import Entry, Verdict

MAX_TEXT = 2000
"""Characters of a path or a target that are kept."""
_SORTED = json.JSONEncoder(sort_keys=True, default=str)
_LONG = MAX_TEXT - len("PROPPATCH ")

logger = logging.getLogger(__name__)


class Viewer(Protocol):
    """Is shown what the log doesn't keep. It has to mask what it is given, and mustn't block or raise."""

    def judged(self, entry: Entry, action: Action | None) -> None: ...

    def ended(self, entry: Entry, answer: dict[str, Any] | str | None) -> None: ...


class Journal:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.watchers: list[Callable[[Entry], None]] = []
        """Each is told of every entry. It mustn't block."""
        self.viewer: Viewer | None = None

    async def record(self, entry: Entry, action: Action | None = None) -> None:
        """`action` is only for the viewer."""
        await self._store.record(entry)
        self._announce(entry, action)

    def ended(self, entry: Entry, answer: dict[str, Any] | str | None = None) -> None:
        """An allowed call or mail is over, with this released result or SMTP reply. The first word of it counts."""
        if self.viewer:
            self.viewer.ended(entry, answer)

    async def record_refusal(self, entry: Entry, action: Action | None = None) -> None:
        """If the store fails, the action is still refused, and the entry goes to the process's output."""
        try:
            await self._store.record(entry)
        except Exception as error:
            logger.error("Refused %s (%s), and couldn't record it: %s", entry.id, entry.reason, error)
        self._announce(entry, action)

    async def note(
        self,
        text: str,
        *,
        sessions: Sequence[str] = (),
        server: str | None = None,
        approval: str | None = None,
        actor: Actor | None = None,
        event: str | None = None,
        details: dict[str, Any] | None = None,
        client: str | None = None,
    ) -> str:
        """Records an event, and returns its id."""
        entry = Entry(
            new_id("d"),
            time.time(),
            "event",
            Verdict.NOTE,
            without_tokens(text),
            server,
            client,
            tuple(sessions),
            approval=approval,
            event=event,
            actor=without_tokens(actor.name) if actor else None,
            actor_proof=actor.proof.value if actor and actor.proof else None,
            details=json.loads(without_tokens(json.dumps(details))) if details else None,
        )
        await self.record(entry)
        return entry.id

    async def try_note(self, text: str, **fields: Any) -> None:
        """As `note`, for an event that has happened whether or not the store is up."""
        with suppress(StoreError):
            await self.note(text, **fields)

    def _announce(self, entry: Entry, action: Action | None) -> None:
        if self.viewer:
            self.viewer.judged(entry, action)
        for watcher in self.watchers:
            try:
                watcher(entry)
            except Exception:
                logger.exception("A watcher of the decision log failed")


def summary(action: Action, plan: Plan | None = None) -> tuple[str, str]:
    """An action's kind, and its line in the log."""
    kind, line = _kind_and_line(action, plan)
    return kind, without_tokens(line)[:MAX_TEXT]


def _kind_and_line(action: Action, plan: Plan | None) -> tuple[str, str]:
    match action:
        case Request():
            return "http", f"{action.method} {action.origin}{action.path}"
        case Call():
            name = action.name if action.kind in ("tool", "host_tool") else f"{action.kind} {action.name}"
            return "host_tool" if action.kind == "host_tool" else "tool", name
        case Tunnel():
            return "connect", f"CONNECT {action.host}:{action.port}"
        case Lookup():
            return "dns", action.name
    kind = "smtp" if isinstance(action, Mail) else "tcp"
    if plan and plan.place:
        return kind, "{}:{}".format(*plan.place.destination.endpoints[0])
    return kind, f"{action.host or '*'}:{action.port}" if isinstance(action, Stream) else "mail"


def payload(action: Action) -> bytes | None:
    match action:
        case Request():
            return action.body
        case Mail():
            return action.envelope.data
        case Call():
            return encoded(action.arguments, _SORTED)
    return None


def digest_of(content: bytes | None) -> str | None:
    return hashlib.sha256(content).hexdigest() if content else None


def logged_targets(named: Sequence[tuple[str, Target]]) -> tuple[tuple[str, str, str], ...]:
    return tuple({(str(role), str(target.kind), _shown(target)): None for role, target in named})


def left_out(plan: Plan, named: Sequence[tuple[str, Target]]) -> tuple[str, ...]:
    """What the gate saw, and the log doesn't show."""
    targets = [target for _, target in named] + [url for part in plan.parts if (url := part.url)]
    messages = [message for part in plan.parts for message in part.messages]
    query = doubtful = long = False
    for target in targets:
        query |= target.kind is Kind.URL and "?" in target.value
        doubtful |= target.doubtful
        long |= len(target.value) >= _LONG and len(_shown(target)) >= _LONG
    facts = {
        "query": query,
        "second_reading": doubtful,
        "grouping": len(messages) > 1 and any(Role.VISIBLE not in dict(each.recipients) for each in messages),
        "method": any(part.overrides for part in plan.parts),
        "length": long,
        "messages": any(part.request and carries_messages(part.request) for part in plan.parts),
    }
    return tuple([name for name, holds in facts.items() if holds])


def targets_of(plan: Plan) -> list[tuple[str, Target]]:
    """Each with its role."""
    found: list[tuple[str, Target]] = []
    for part in plan.parts:
        messages = (*part.messages, part.beside)
        for message in messages:
            found += message.recipients
        found += zip(repeat("argument"), part.targets)
        found += [("risk", Target(Kind.TEXT, risk.value)) for message in messages for risk, _ in message.risks]
    return [*found, *zip(repeat(Role.BLIND), plan.removed)]


def _shown(target: Target) -> str:
    """A URL is logged without its query, which may hold private data."""
    return without_tokens(target.value.partition("?")[0] if target.kind is Kind.URL else target.value)[:MAX_TEXT]
