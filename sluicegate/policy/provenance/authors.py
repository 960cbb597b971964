"""Tells a stranger's text in a JSON value from the rest.

Every part of the value is accounted for. It is trusted only if it is in a trusted author's item, in a field that fits
its closed type, or a word that the rules or the tool's pinned schema have. A single number, true, false and null aren't
text. Everything else is a stranger's: other strings, other keys, and a list of numbers, which could spell anything.
"""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from sluicegate.payloads.messages import Kind
from sluicegate.policy.actions import Context
from sluicegate.policy.json_paths import json_path
from sluicegate.policy.models.provenance import Authors, AuthorTest, is_number
from sluicegate.policy.patterns.allowlist import Allowlist
from sluicegate.policy.patterns.result_paths import EACH, Steps, found_at, is_plain, steps_of
from sluicegate.policy.patterns.targets import targets_in
from sluicegate.policy.provenance.mail_senders import authenticated_sender
from sluicegate.reasons import Refused

HIDDEN_KEY = "hidden"
"""It stands for the keys of an object that a stranger may have chosen."""

_USUAL_KEYS = frozenset(
    (
        *("count", "total", "total_count", "totalCount", "has_more", "hasMore", "is_last", "isLast", "next", "page"),
        *("pages", "per_page", "limit", "offset", "max_results", "maxResults", "start_at", "startAt"),
        *("ok", "success", "result"),
    )
)

type Hide = Callable[[Any], str]
"""Is given what holds a stranger's text, and returns what is to stand for that text."""


@dataclass(slots=True)
class _Place:
    """What the rules say of one place in a value, and of the places beneath it."""

    beneath: dict[str | None, "_Place"] = field(default_factory=dict)
    fits: Callable[[Any], bool] | None = None
    is_item: bool = False

    def at(self, steps: Steps) -> "_Place":
        return self.beneath.setdefault(steps[0], _Place()).at(steps[1:]) if steps else self


_UNNAMED = _Place()
_MISFIT = object()
"""It is there, and so isn't absent, but it passes no test of an author."""


class _Marker:
    """One handle stands for all the hidden text of one item, and is made only if there is any."""

    def __init__(self, hide: Hide, value: Any) -> None:
        self._hide = hide
        self._value = value
        self._text: str | None = None

    def __call__(self) -> str:
        if self._text is None:
            self._text = self._hide(self._value)
        return self._text


class Sieve:
    """For one result. `words` are the names and fixed texts in the tool's output schema.

    Without `shows`, nothing is left of a stranger's item, not even its numbers.
    """

    def __init__(self, rule: Authors, context: Context, words: Set[str], hide: Hide, *, shows: bool = True) -> None:
        self._shows = shows
        self._lists = list(_lists_with_authors(rule))
        self._rule = rule
        self._context = context
        self._words = words
        self._hide = hide
        self._is_listed = cache(self._look_up)
        self._outside, self._inside = _Place(), _Place()
        self._outside.at(steps_of(rule.items)).is_item = True
        for top, shown in ((self._outside, rule.around), (self._inside, rule.show)):
            for path, kind in shown.items():
                top.at(steps_of(path)).fits = kind.fits
        for path in filter(is_plain, rule.trusted_when):
            self._inside.at(steps_of(path))

    def sifted(self, value: Any) -> Any:
        """A copy, in which whatever `hide` returns stands for each of a stranger's texts."""
        return self._sift(value, self._outside, _Marker(self._hide, value))

    def _sift(self, value: Any, place: _Place, marker: Callable[[], str]) -> Any:
        if place.is_item:
            if self._is_trusted(value):
                return value
            return self._sift(value, self._inside, _Marker(self._hide, value)) if self._shows else self._hide(value)
        if isinstance(value, dict):
            return self._sift_object(value, place, marker)
        if isinstance(value, list):
            each = place.beneath.get(EACH, _UNNAMED)
            if each is _UNNAMED and len(value) > 1 and not all(isinstance(item, str | dict) for item in value):
                return [marker()]
            return [self._sift(item, each, marker) for item in value]
        if value is None or value == "":
            return value
        if place.fits:
            return value if place.fits(value) else marker()
        return value if isinstance(value, bool) or is_number(value) or value in self._words else marker()

    def _sift_object(self, value: dict[str, Any], place: _Place, marker: Callable[[], str]) -> dict[str, Any]:
        named = place.beneath
        kept = {
            key: self._sift(item, named.get(key, _UNNAMED), marker)
            for key, item in value.items()
            if key in named or key in self._words or key in _USUAL_KEYS
        }
        if len(kept) == len(value):
            return kept
        # A schema may allow any key and only one type of value. Then the marker has to be the key.
        first = next(item for key, item in value.items() if key not in kept)
        sample = self._sift(first, _UNNAMED, marker) if self._words else marker()
        return kept | ({HIDDEN_KEY: marker()} if sample == marker() else {marker(): sample})

    def _is_trusted(self, item: Any) -> bool:
        tests = self._rule.trusted_when
        try:
            holds = all(self._holds(test, list(_found(path, item))) for path, test in tests.items())
        except Refused:
            return False
        return bool(tests) and holds and not self._has_anonymous_part(item)

    def _has_anonymous_part(self, item: Any) -> bool:
        """`absent` lets a ticket have no comments. It doesn't let a comment have no author."""
        return any(
            part is not None and None in found_at(author, part)
            for parts, author in self._lists
            for part in found_at(parts, item)
        )

    def _holds(self, test: AuthorTest, values: list[Any]) -> bool:
        if not values:
            return test.absent
        return all(test.absent if value is None else test.on_value and self._passes(test, value) for value in values)

    def _passes(self, test: AuthorTest, value: Any) -> bool:
        if test.fits is not None:
            return test.shape(value)
        if test.authenticated_by is not None:
            value = authenticated_sender(value, test.authenticated_by)
        if test.by:
            fields = (list(found_at(steps_of(path), value)) for path in test.by)
            return any(found and all(self._value_passes(test, each) for each in found) for found in fields)
        return self._value_passes(test, value)

    def _value_passes(self, test: AuthorTest, value: Any) -> bool:
        if not isinstance(value, str | int):
            return False
        if test.one_of is not None and not any(type(each) is type(value) and each == value for each in test.one_of):
            return False
        text = str(value).encode(errors="replace").decode()
        if test.without is not None and test.forbidden.search(text):
            return False
        if test.matches is not None:
            if not (match := test.regex.fullmatch(text)):
                return False
            value = (match["author"] or "").lower() if test.has_author_group else value
        return test.listed is None or self._is_listed(test.authors, str(value))

    def _look_up(self, authors: Allowlist, text: str) -> bool:
        """An author is an address or a name. A URL isn't one, though it could name a listed domain."""
        targets, context = targets_in(text), self._context
        return bool(targets) and all(
            target.kind is not Kind.URL
            and not target.doubtful
            and authors.allows(target, context.sessions, context.now)
            for target in targets
        )


def _lists_with_authors(rule: Authors) -> Iterator[tuple[Steps, Steps]]:
    """The members of a list in an item, and where each names its author."""
    for path, test in rule.trusted_when.items():
        names_author = any(each is not None for each in (test.listed, test.one_of, test.matches))
        if names_author and is_plain(path) and EACH in (steps := steps_of(path)):
            end = len(steps) - steps[::-1].index(EACH)
            yield steps[:end], steps[end:]


def _found(path: str, item: Any) -> Iterator[Any]:
    if is_plain(path):
        return found_at(steps_of(path), item, _MISFIT)
    found = json_path(path).find(item)
    return iter([*found.values, *[None] * found.gaps])


def words_in(schema: Any) -> frozenset[str]:
    """The property names and the fixed texts of a JSON Schema."""
    if isinstance(schema, list):
        return frozenset().union(*map(words_in, schema))
    if not isinstance(schema, dict):
        return frozenset()
    named = [schema.get("properties"), schema.get("enum"), [schema.get("const")]]
    own = (word for words in named if isinstance(words, dict | list) for word in words if isinstance(word, str))
    return frozenset(own).union(*map(words_in, schema.values()))
