"""Whether arguments meet a rule's conditions."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from session_tagging import Candidates
from sluicegate.payloads.body_tree import FileText, Form
from sluicegate.payloads.messages import Kind
from sluicegate.policy.arguments import Arguments
from sluicegate.policy.json_paths import AS_TEXT, WrongType, is_json_text
from sluicegate.policy.models.conditions import Condition, Conditions
from sluicegate.policy.patterns.targets import targets_in
from sluicegate.policy.selectors import find, flat
from sluicegate.reasons import Refused

_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,3})?")
_SHORTEST_NUMBER = re.compile(r"0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")
_LEADING_NUMBER = re.compile(r"\s*\+?0*([0-9]+)")
_IF_ITEMS = ". A rule on its items ends in [*]"
_IF_TEXT = ". If the server takes it as text, the rule needs text: true"


def unmet(conditions: Conditions, arguments: Arguments, sessions: Candidates, now: float) -> Iterator[tuple[str, str]]:
    """For `require`: each selector that fails, with what is wrong. The words quote the rules, never the arguments."""
    for selector, condition in conditions.items():
        try:
            fault = _judge(selector, condition, arguments, sessions, now, chooses=False)
        except WrongType as wrong:
            fault = wrong.fault
        if fault:
            yield selector, fault


def applies(conditions: Conditions, arguments: Arguments, sessions: Candidates, now: float) -> bool:
    """For `when`. A value of the wrong type refuses, since to pass the case over could lead to a laxer one."""
    undecided = None
    for selector, condition in conditions.items():
        try:
            if _judge(selector, condition, arguments, sessions, now, chooses=True):
                return False
        except WrongType as wrong:
            undecided = undecided or wrong
    if undecided:
        raise undecided
    return True


def _judge(
    selector: str, condition: Condition, arguments: Arguments, sessions: Candidates, now: float, *, chooses: bool
) -> str | None:
    if condition.fits is not None:
        shaped = arguments.body_as_spelled if selector == "$" else find(selector, arguments).values
        return None if condition.shape(shaped) else "doesn't have the shape that the rules give"
    found = find(selector, arguments)
    values, in_body = flat(found.values), selector.startswith("$")
    if not condition.on_value:
        if in_body and not condition.text and any(map(_spells_nothing, values)):
            raise WrongType(selector, "is text that some servers read as nothing; leave it out")
        return "must be left out" if values else None
    if None in found.values and condition.absent:
        raise WrongType(selector, "is null, which a server may not read as left out; leave it out")
    has_list = any(isinstance(value, list) for value in found.values)
    if has_list and (condition.text or condition.max is not None or _choices_are(condition, bool)):
        raise WrongType(selector, "is a list, where the rules expect one value" + _IF_ITEMS)
    if (chooses or not condition.absent) and any(isinstance(value, FileText) for value in values):
        raise WrongType(selector, "is a file, which a server may not count as that field; send it as a plain field")
    has_types = in_body and not isinstance(arguments.body, Form)
    for value in values:
        if fault := _type_fault(selector, condition, value, has_types):
            raise WrongType(selector, fault)
    if not condition.absent and (not values or found.gaps):
        if chooses and has_list and values:
            raise WrongType(selector, "is a list in some places and missing in others" + _IF_ITEMS)
        return "is missing"
    faults = [_value_fault(condition, value, sessions, now) for value in values]
    if condition.max is None and any(
        fault and _is_odd_text(value) for fault, value in zip(faults, values, strict=True)
    ):
        raise WrongType(selector, "isn't text, and servers would spell it in different ways")
    if chooses and any(faults) and not all(faults):
        if selector.startswith(("query.", "header.")):
            raise WrongType(selector, "is given several times, and servers differ in which one they take")
        if has_list:
            raise WrongType(selector, "is a list of which only some items fit, and a server may take one" + _IF_ITEMS)
    return next(filter(None, faults), None)


def _type_fault(selector: str, condition: Condition, value: Any, has_types: bool) -> str | None:
    """Servers convert what isn't of the expected type, each in its own way: "yes" to true, or "07" and 7.0 to 7."""
    if isinstance(value, dict):
        return "is an object, where the rules expect a value"
    text, listed = _text(value), [_text(choice.value) for choice in condition.one_of or () if not choice.session]
    if _choices_are(condition, bool):
        is_boolean = isinstance(value, bool) if has_types else text in ("true", "false")
        return None if is_boolean else "isn't true or false"
    if text in listed:
        return None
    if selector.startswith("$") and not condition.text and is_json_text(value):
        return AS_TEXT + _IF_TEXT
    if condition.max is not None and not _NUMBER.fullmatch(text):
        return f"isn't a number of at most {condition.max:.15g}"
    if _choices_are(condition, int, float) and not _SHORTEST_NUMBER.fullmatch(text):
        # A path has words beside its ids, so there only what a server would cut down to a listed number is refused.
        leading = _LEADING_NUMBER.match(text)
        if not selector.startswith("path") or (leading and leading[1] in listed):
            return "isn't a number in its shortest form"
    return None


def _value_fault(condition: Condition, value: Any, sessions: Candidates, now: float) -> str | None:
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


def _choices_are(condition: Condition, *types: type) -> bool:
    return bool(condition.one_of) and all(type(choice.value) in types for choice in condition.one_of or ())


def _is_odd_text(value: Any) -> bool:
    """JavaScript reads 7.0 as 7."""
    return isinstance(value, float) and not _SHORTEST_NUMBER.fullmatch(_text(value))


def _spells_nothing(value: Any) -> bool:
    return is_json_text(value) and "".join(value.split()) in ("null", "[]")


def _is_listed_url(condition: Condition, text: str, sessions: Candidates, now: float) -> bool:
    try:
        return any(condition.urls.allows(target, sessions, now) for target in targets_in(text, Kind.URL))
    except Refused:
        return False


def _text(value: Any) -> str:
    """A form or a query has only strings, so 7 and "7" are one value."""
    return json.dumps(value) if isinstance(value, int | float) else str(value)
