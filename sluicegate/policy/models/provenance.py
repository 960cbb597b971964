"""Rules on where a result's text came from, and on what a session remembers."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sluicegate.policy.json_paths import json_path
from sluicegate.policy.load.identifiers import MAX_LENGTH, MAX_LETTERS, check_identifier_pattern
from sluicegate.policy.models.base import Keyword, Model, Name
from sluicegate.policy.models.conditions import Regex, Selector, compile_regex
from sluicegate.policy.models.lists import FixedEntries, ListEntry
from sluicegate.policy.patterns.allowlist import ANYONE, Allowlist
from sluicegate.policy.patterns.result_paths import steps_of
from sluicegate.policy.patterns.shapes import Shape, compile_shape

_IDENTIFIER = re.compile(rf"[A-Za-z0-9_.:#=-]{{1,{MAX_LENGTH}}}")
_WORDY = re.compile("[g-zG-Z]")
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)? ?(?:Z|UTC|[+-]\d\d:?\d\d)?)?|\d{9,13}(?:\.\d{1,6})?"
    r"|(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun), )?\d\d? (?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) \d{4} "
    r"\d\d:\d\d(?::\d\d)? (?:GMT|UTC?|[+-]\d{4})",
    re.ASCII,
)
_CURSOR = re.compile(r"[A-Za-z0-9_+/=-]{1,2000}")
_LARGEST = 1e18


def _is_identifier(value: Any) -> bool:
    text = str(value) if type(value) is int and abs(value) < _LARGEST else value
    return isinstance(text, str) and bool(_IDENTIFIER.fullmatch(text)) and len(_WORDY.findall(text)) <= MAX_LETTERS


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST


_TYPES: dict[str, Callable[[Any], bool]] = {
    "identifier": _is_identifier,
    "time": lambda value: (isinstance(value, str) or is_number(value)) and bool(_TIME.fullmatch(str(value))),
    "integer": lambda value: type(value) is int and is_number(value),
    "number": is_number,
    "boolean": lambda value: isinstance(value, bool),
    "cursor": lambda value: isinstance(value, str) and bool(_CURSOR.fullmatch(value)),
}


def _result_path(path: str) -> str:
    steps_of(path)
    return path


def _json_path(path: str) -> str:
    json_path(path)
    return path


ResultPath = Annotated[str, AfterValidator(_result_path)]


class ShownField(Model):
    type: Annotated[Literal["identifier", "time", "integer", "number", "boolean", "cursor"], Keyword] | None = None
    """There is no type for text. An identifier has up to 64 characters, no space, and at most 16 letters past f.

    A cursor is any base64, so it is only for `around`, and for a field that the service alone writes.
    """
    one_of: tuple[str, ...] | None = None
    """In place of type: the texts that it may be."""
    pattern: Annotated[str, AfterValidator(check_identifier_pattern)] | None = None
    """In place of type: an identifier's form, as in a handoff."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(each is not None for each in (self.type, self.one_of, self.pattern)) != 1:
            raise ValueError("a shown field needs exactly one of type, one_of and pattern")
        return self

    @cached_property
    def fits(self) -> Callable[[Any], bool]:
        if self.type:
            return _TYPES[self.type]
        regex = compile_regex(self.pattern or "")
        return lambda value: (
            isinstance(value, str)
            and (value in self.one_of if self.one_of is not None else value.isascii() and bool(regex.fullmatch(value)))
        )


def _shown(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


Shown = dict[ResultPath, Annotated[ShownField, BeforeValidator(_shown, json_schema_input_type=str | ShownField)]]


class AuthorTest(Model):
    listed: FixedEntries | None = Field(None, alias="in")
    """The authors that you trust, as entries like those of `allow`."""
    one_of: tuple[str | int | bool, ...] | None = None
    """The values that it may have."""
    matches: Regex | None = None
    """An RE2 pattern that the whole value has to fit. `in` then reads its group named author, in any letter case."""
    without: Regex | None = None
    """An RE2 pattern that the text must not hold anywhere, such as the mark of a quotation."""
    fits: Any = None
    """A shape that the value has to fit, so that a field with another person's text makes the item a stranger's."""
    by: tuple[ResultPath, ...] = ()
    """The value is an object, and it is enough that one of these fields passes, such as an address or an ID."""
    authenticated_by: str | None = None
    """The value is a mail's headers. Its From is tested, if this service's topmost Authentication-Results has a DMARC
    pass for it."""
    absent: bool = False
    """It must not be there. Beside another test: it may be left out."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.absent or self.on_value):
            raise ValueError("this test is empty; give in, one_of, matches, without, fits or absent: true")
        if self.fits is not None:
            if self.model_fields_set - {"fits", "absent"}:
                raise ValueError("fits stands alone; remove the other keys of this test")
            _ = self.shape
        return self

    @cached_property
    def on_value(self) -> bool:
        return any(each is not None for each in (self.listed, self.one_of, self.matches, self.without, self.fits))

    @cached_property
    def authors(self) -> Allowlist:
        entries = self.listed or ()
        if self.has_author_group:
            entries = tuple(each.model_copy(update={"value": each.value and each.value.lower()}) for each in entries)
        return Allowlist(entries)

    @cached_property
    def has_author_group(self) -> bool:
        return "author" in self.regex.groupindex

    @cached_property
    def forbidden(self) -> Any:
        return compile_regex(self.without or "")

    @cached_property
    def shape(self) -> Shape:
        return compile_shape(self.fits, compile_regex)

    @cached_property
    def regex(self) -> Any:
        return compile_regex(self.matches or "")


class Authors(Model):
    """A result that taints only if a stranger wrote some of it."""

    items: ResultPath = "$"
    """Where the result has the things that have authors, such as $.mails[*]. Left out, the whole result is one."""
    trusted_when: dict[Annotated[str, AfterValidator(_json_path)], AuthorTest] = Field(default_factory=dict)
    """An item is trusted if all of these hold for it. Left out, none is."""
    show: Shown = Field(default_factory=dict)
    """The fields of a stranger's item that count as trusted while they fit their type."""
    around: Shown = Field(default_factory=dict)
    """The same for fields outside the items, such as a cursor."""
    otherwise: Annotated[Literal["taint", "hide"], Keyword] = "taint"
    """What a stranger's text does: it taints the session, or it is replaced by a handle."""

    @model_validator(mode="after")
    def _names_an_author(self) -> Self:
        if self.trusted_when and all(test.absent for test in self.trusted_when.values()):
            raise ValueError("trusted_when would trust an item with no author; add a test without absent: true")
        if any(each.type == "cursor" for each in self.show.values()):
            raise ValueError("a cursor can hold words, so it can't be shown of a stranger's item; move it to around")
        return self


def _someone(entries: tuple[ListEntry, ...]) -> tuple[ListEntry, ...]:
    if any(entry.value == ANYONE for entry in entries):
        raise ValueError("* would trust every stranger; name your own people")
    return entries


class TrustsAuthors(Model):
    trusted_authors: Annotated[FixedEntries, AfterValidator(_someone)] = ()
    """For a preset that knows where the author is: whose text doesn't taint."""


class Remember(Model):
    argument: Selector | None = None
    """An argument. It is remembered only from a call that was made while the session was clean."""
    result: ResultPath | None = None
    """In place of argument: a field of the result. A stranger may have chosen its value."""
    links_in: ResultPath | None = None
    """In place of argument: the links in the result's text at this path. $ is all of it, even if it isn't JSON."""
    trusted_only: bool = False
    """Takes from the result only what a trusted author wrote."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(each is not None for each in (self.argument, self.result, self.links_in)) != 1:
            raise ValueError("remember needs exactly one of argument, result and links_in")
        return self


Remembering = dict[Name, Remember]
