"""The query or the arguments of an action, masked and bounded, where `log_input` asks the log to keep them."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote_plus

from secrets_broker.http import Request
from secrets_broker.scrubbing import Scrubber
from sluicegate.policy.actions import Action, Call
from sluicegate.policy.plan import Plan
from sluicegate.policy.policy import Policy

MAX_KEPT = 4000
"""Characters for one row."""
_SEARCHED = 3 * MAX_KEPT
"""More is searched than is kept, so that a secret which the limit would cut is still found."""
_MAX_PIECES = 500
_MAX_DEPTH = 20
_MASK = "****"
_CUT = "…"
_KEY_WORD = (
    r"(?:key|token|secret|passw(?:or)?d|pwd|passphrase|auth|authorization|credentials?|jwt|cookie|sig|signature)"
)
_NAMED_LIKE_A_KEY = re.compile(rf"{_KEY_WORD}\W*$", re.I)
_KEY_IN_TEXT = re.compile(
    rf"""(sg[a-z](?:_|%5f))[0-9a-f]{{8,}}
    | ({_KEY_WORD}(?:=|"\s?:\s?") | \bBearer\ ) [^\s&"']+
    | (://[^\s/:@]{{0,200}}:) [^\s/@]+ (?=@)""",
    re.I | re.X,
)


def kept_input(
    scrubber: Scrubber, policy: Policy, server: str | None, action: Action, plan: Plan
) -> dict[str, Any] | None:
    """An entry's `details`."""
    parts = [part for part in plan.parts if getattr(part.rule, "log_input", False)]
    if isinstance(action, Request) and plan.place:
        if not (parts or plan.place.destination.log_input):
            return None
        requests = [action] if plan.place.destination.log_input else []
        requests += [part.request for part in parts if part.request]
        credential = plan.place.destination.credential
        queries = dict.fromkeys(each.target.partition("?")[2] for each in requests)
        fields = _within_limit(
            _fields(scrubber, queries, (*credential.query, *credential.refuse.query) if credential else ())
        )
        return {"query": fields} if fields else None
    if isinstance(action, Call):
        fronted = policy.rules.servers.get(server or "")
        if parts or (fronted and fronted.mcp and fronted.mcp.log_input):
            return {"arguments": "".join(_within_limit(_json(scrubber, dict(action.arguments), 0)))}
    return None


def _within_limit(pieces: Iterable[str]) -> list[str]:
    kept: list[str] = []
    room = MAX_KEPT
    for piece in pieces:
        if len(piece) > room or len(kept) == _MAX_PIECES:
            return [*kept, piece[:room] + _CUT]
        kept.append(piece)
        room -= len(piece)
    return kept


def _fields(scrubber: Scrubber, queries: Iterable[str], credentials: Iterable[str]) -> Iterator[str]:
    """Decoded, so that a search finds their words."""
    masked_names = {name.lower() for name in credentials}
    for query in queries:
        for field in filter(None, scrubber.text(query).split("&")):
            name, equals, value = map(unquote_plus, field.partition("="))
            is_key = value and (name.lower() in masked_names or _is_named_like_a_key(name))
            yield _masked(scrubber, name + equals + (_MASK if is_key else value))


def _json(scrubber: Scrubber, value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, dict | list) and depth >= _MAX_DEPTH:
        yield _CUT
    elif isinstance(value, dict):
        yield "{"
        for number, (name, item) in enumerate(value.items()):
            yield ", " * (number > 0)
            yield from _json(scrubber, name, depth)
            yield ": "
            yield from _json(scrubber, _MASK if _is_named_like_a_key(name) else item, depth + 1)
        yield "}"
    elif isinstance(value, list):
        yield "["
        for number, item in enumerate(value):
            yield ", " * (number > 0)
            yield from _json(scrubber, item, depth + 1)
        yield "]"
    elif isinstance(value, str):
        yield json.dumps(_masked(scrubber, value), ensure_ascii=False)
    else:
        yield _masked(scrubber, json.dumps(value, default=str))


def _is_named_like_a_key(name: str) -> bool:
    return _NAMED_LIKE_A_KEY.search(name[-40:]) is not None


def _masked(scrubber: Scrubber, text: str) -> str:
    start = scrubber.text(text[:_SEARCHED])[:MAX_KEPT]
    return _KEY_IN_TEXT.sub(rf"\1\2\3{_MASK}", start) + _CUT * (len(text) > MAX_KEPT)
