"""Conditions on arguments, as `when` and `require` write them."""

from functools import cached_property
from typing import Annotated, Any, Self

import re2
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sluicegate.policy.models.base import Model, Name
from sluicegate.policy.models.lists import FixedEntries
from sluicegate.policy.patterns.allowlist import Allowlist
from sluicegate.policy.patterns.shapes import Shape, compile_shape
from sluicegate.policy.selectors import check_selector


def compile_regex(pattern: str) -> Any:
    """RE2 runs in linear time, whatever the input."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        raise ValueError(f"{pattern!r} isn't an RE2 pattern; check its brackets, and use no look-around") from None


def _checked(pattern: str) -> str:
    compile_regex(pattern)
    return pattern


Regex = Annotated[str, AfterValidator(_checked)]


class Choice(Model):
    value: Any = None
    """A string, a number or a boolean."""
    session: Name | None = None
    """Stands for the session's values under this key."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if isinstance(self.value, str | int | float) == (self.session is not None):
            raise ValueError("a choice is a string, a number, a boolean or {session: KEY}")
        return self


def _choice(value: Any) -> Any:
    return value if isinstance(value, dict) else {"value": value}


Choices = tuple[Annotated[Choice, BeforeValidator(_choice, json_schema_input_type=str | float | bool | Choice)], ...]


class Condition(Model):
    one_of: Choices | None = None
    """The values that it may have."""
    matches: Regex | None = None
    """An RE2 pattern that the whole value has to fit."""
    max: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """The largest number that it may be."""
    url_in: FixedEntries | None = None
    """The URLs, URL patterns or hosts that it may name."""
    fits: Any = None
    """A shape that the whole value has to fit. A field that the shape doesn't name doesn't fit. It stands alone."""
    absent: bool = False
    """It must not be there. Beside another condition: it may be left out."""
    text: bool = False
    """The server takes it as one piece of text. It may then look like JSON, and may not be a list."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.fits is not None:
            if len(self.model_fields_set) > 1:
                raise ValueError("fits stands alone; remove the other keys of this condition")
            _ = self.shape
        elif not (self.absent or self.on_value):
            raise ValueError("this condition is empty; give one_of, matches, max, url_in, fits or absent: true")
        return self

    @property
    def on_value(self) -> bool:
        return any(test is not None for test in (self.one_of, self.matches, self.max, self.url_in))

    @cached_property
    def regex(self) -> Any:
        return compile_regex(self.matches or "")

    @cached_property
    def shape(self) -> Shape:
        return compile_shape(self.fits, compile_regex)

    @cached_property
    def urls(self) -> Allowlist:
        return Allowlist(self.url_in or ())


Selector = Annotated[str, AfterValidator(check_selector)]
Conditions = dict[Selector, Condition]
