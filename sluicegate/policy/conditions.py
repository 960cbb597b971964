"""Whether arguments meet a rule's conditions."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from session_tagging import Candidates
from sluicegate.payloads.messages import Kind
from sluicegate.policy.arguments import Arguments
from sluicegate.policy.models.conditions import Condition, Conditions
from sluicegate.policy.patterns.targets import targets_in
from sluicegate.policy.selectors import json_selector, select
from sluicegate.reasons import Refused

_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,3})?")


def unmet(conditions: Conditions, arguments: Arguments, sessions: Candidates, now: float) -> Iterator[tuple[str, str]]:
    """Each selector that fails, with what is wrong. The words quote the rules, never the arguments."""
    for selector, condition in conditions.items():
        values = select(selector, arguments)
        if not condition.on_value:
            if values:
                yield selector, "must be left out"
        elif not condition.absent and (not values or _has_gaps(selector, arguments)):
            yield selector, "is missing"
        elif fault := next(filter(None, (_fault(condition, value, sessions, now) for value in values)), None):
            yield selector, fault


def _has_gaps(selector: str, arguments: Arguments) -> bool:
    return selector.startswith("$") and json_selector(selector).has_gaps(arguments)


def _fault(condition: Condition, value: Any, sessions: Candidates, now: float) -> str | None:
    if isinstance(value, dict):
        return "is an object, where the rules expect a value"
    text = _text(value)
    if condition.one_of is not None and not any(
        text in sessions.values(choice.session) if choice.session else text == _text(choice.value)
        for choice in condition.one_of
    ):
        return "isn't one of the values that the rules list"
    if condition.matches is not None and not condition.regex.fullmatch(text.encode(errors="replace").decode()):
        return "doesn't fit the pattern in the rules"
    if condition.max is not None and not (_NUMBER.fullmatch(text) and Decimal(text) <= Decimal(str(condition.max))):
        return f"isn't a number of at most {condition.max:.15g}"
    if condition.url_in is not None and not _is_listed_url(condition, text, sessions, now):
        return "isn't one of the URLs that the rules list"
    return None


def _is_listed_url(condition: Condition, text: str, sessions: Candidates, now: float) -> bool:
    try:
        return any(condition.urls.allows(target, sessions, now) for target in targets_in(text, Kind.URL))
    except Refused:
        return False


def _text(value: Any) -> str:
    """A form or a query has only strings, so 7 and "7" are one value."""
    return json.dumps(value) if isinstance(value, int | float) else str(value)
