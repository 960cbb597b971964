"""Follows a JSONPath into arguments. A step that meets a value of the wrong type refuses: it never finds nothing."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathQuery

from sluicegate.payloads.body_tree import Form
from sluicegate.payloads.field_names import PROTOTYPE, are_other_items, loose, overlap, paths
from sluicegate.payloads.limits import MAX_DEPTH, PIECE, READ_BY_ALL
from sluicegate.reasons import Reason, Refused

_PATHS = JSONPathEnvironment(max_recursion_depth=MAX_DEPTH + 8)
# These two run on a backtracking engine, which a crafted argument could keep busy.
del _PATHS.functions["match"], _PATHS.functions["search"]

# These read a path in its canonical form, in which every name stands in brackets and single quotes.
_QUOTED = r"'(?:[^'\\]|\\.)*'"
_PATH_IN_FILTER = re.compile(rf"{_QUOTED}|([@$])((?:\[(?:{_QUOTED}|-?\d+|\*)\])+)( [=!<>])?")
_JSON_TEXT = re.compile(r"\s*+(?:[\[{]|null\s*+\Z)")
AS_TEXT = "is JSON inside a string, which some servers unpack; send the list or the object itself"


class WrongType(Refused):
    """An argument isn't of the type that a rule expects, so it can't be told what the server would make of it."""

    def __init__(self, selector: str, fault: str) -> None:
        fix = "Send it with the type that the rules expect, or ask the operator to change the rule."
        super().__init__(Reason.ARGUMENT_NOT_ALLOWED, f"The argument {selector} {fault}.", fix)
        self.fault = fault


@dataclass(frozen=True, slots=True)
class Found:
    values: list[Any]
    """As they stand, lists and nulls included."""
    gaps: bool = False
    """Whether a value is missing somewhere, as when `$.items[*].id` finds an id in some items but not in all."""


class _Step:
    def __init__(self, query: JSONPathQuery, index: int) -> None:
        self.inputs = JSONPathQuery(_PATHS, query.segments[:index])
        self.alone = JSONPathQuery(_PATHS, query.segments[index : index + 1])
        text = str(self.alone)
        signs = re.sub(_QUOTED, "", text)
        self.descends, self.filters = text.startswith("$.."), "?" in signs
        self.takes_each = self.filters or "*" in signs
        quoted = [] if self.filters else re.findall(_QUOTED, text)
        self.names = [_unquoted(each) for each in quoted]
        self.takes_items = self.takes_each or any(sign.isdigit() or sign == ":" for sign in signs)
        inner = _PATH_IN_FILTER.findall(text[1:]) if self.filters else ()
        self.tests = [(root == "$", json_path(f"${path}"), bool(compared)) for root, path, compared in inner if root]


class JsonPath:
    def __init__(self, text: str) -> None:
        try:
            self._query = _PATHS.compile(text)
        except JSONPathError:
            raise ValueError(
                f"{text!r} isn't a JSONPath that is allowed here; write one such as $.items[*].id or $['odd name'], "
                "and use matches in place of a regex filter"
            ) from None
        self._text = text
        self._steps = [_Step(self._query, index) for index in range(len(self._query.segments))]
        self._is_plain = not any(step.descends or step.filters for step in self._steps)

    def find(self, body: Any, query_names: Iterable[str] = ()) -> Found:
        for first in self._steps[:1]:
            # Many frameworks merge the query with the body.
            if any(self._could_set(first, key, name) for key in query_names for name in first.names):
                raise self._ambiguous()
            if isinstance(body, Form) and not body.late.isdisjoint(first.names or body):
                raise WrongType(self._text, f"comes after {READ_BY_ALL:,} other fields, where servers stop reading")
            if isinstance(body, list) and not (first.takes_items or first.descends):  # A batch.
                found = [value for item in body for value in self._follow(item).values]
                return Found([found] if found else [], gaps=True)
        return self._follow(body)

    def _follow(self, body: Any) -> Found:
        single, gaps = [], False
        for step, following in zip(self._steps, [*self._steps[1:], None], strict=False):
            for value in step.inputs.findall(body):
                if step.descends:
                    self._check_beneath(step, value, body)
                elif following is None and step.takes_each and not step.filters and _is_scalar(value):
                    single.append(value)  # A form has no lists of one, and many APIs take one value for a list.
                elif value is not None:
                    self._check_type(step, following, value)
                    self._check_contents(step, value, body)
                gaps = gaps or (self._is_plain and not step.alone.findall(value))
        values = self._query.findall(body)
        return Found(values + single, gaps or (self._is_plain and any(value in (None, []) for value in values)))

    def _check_type(self, step: _Step, following: _Step | None, value: Any) -> None:
        if isinstance(value, dict):
            is_one_item = step.takes_each and following is not None and not value.keys().isdisjoint(following.names)
            fits = bool(step.names or step.takes_each) and not is_one_item
        else:
            fits = isinstance(value, list) and (step.takes_items or not value)  # PHP writes an empty object as [].
        if not fits:
            met = "an object" if isinstance(value, dict) else "a list" if isinstance(value, list) else "a single value"
            met = "text" if isinstance(value, str) else met
            expected = "a list" if step.takes_items else "an object"
            raise WrongType(self._text, f"can't be read, since {step.inputs} is {met} and not {expected}")

    def _check_contents(self, step: _Step, value: Any, body: Any) -> None:
        for name in step.names if isinstance(value, dict) else ():
            for key in value:
                is_sibling = key in step.names or (name in value and are_other_items(key, name))
                if key == PROTOTYPE or (self._could_set(step, key, name) and not is_sibling):
                    raise self._ambiguous()
        for from_root, path, compared in step.tests:
            for item in [body] if from_root else _children(value):
                if step.descends and not isinstance(item, dict):
                    continue
                found = path.find(item).values
                if compared and any(isinstance(each, dict | list) or is_json_text(each) for each in found):
                    raise WrongType(self._text, "can't be read, since its filter compares a list or an object")

    def _check_beneath(self, step: _Step, value: Any, body: Any, *, in_text: bool = False) -> None:
        for each in _descendants(value):
            if isinstance(each, dict | list):
                self._check_contents(step, each, body)
                if in_text and (not step.names or (isinstance(each, dict) and not each.keys().isdisjoint(step.names))):
                    raise WrongType(self._text, AS_TEXT)
            elif is_json_text(each):
                try:
                    unpacked = json.loads(each[:PIECE])
                except (ValueError, RecursionError):
                    raise WrongType(self._text, AS_TEXT) from None
                self._check_beneath(step, unpacked, body, in_text=True)

    @staticmethod
    def _could_set(step: _Step, key: str, name: str) -> bool:
        return overlap(key, name) or (step.descends and any(loose(name) in path for path in paths(key)))

    def _ambiguous(self) -> Refused:
        return Refused(
            Reason.AMBIGUOUS_REQUEST,
            f"The argument {self._query} is given twice, in the query, or in another spelling than the rules use.",
            "Send it once, in the body, spelled as in the rules.",
        )


@cache
def json_path(text: str) -> JsonPath:
    return JsonPath(text)


def is_json_text(value: Any) -> bool:
    """Whether the official Python SDK would parse this string into a list, an object or null."""
    if not isinstance(value, str) or not _JSON_TEXT.match(value):
        return False
    if len(value) > PIECE:  # Too long to parse for this alone.
        return value.rstrip().endswith(("]", "}", "null"))
    try:
        json.loads(value)
    except ValueError:
        return False
    except RecursionError:
        pass
    return True


def _unquoted(quoted: str) -> str:
    name: str = json.loads('"' + quoted[1:-1].replace("\\'", "'").replace('"', '\\"') + '"')
    return name


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _children(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _descendants(value: Any) -> Iterator[Any]:
    waiting = [value]
    while waiting:
        yield (each := waiting.pop())
        waiting += _children(each)
