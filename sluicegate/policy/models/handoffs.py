"""The closed schema of what a parser session may hand over."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, field_validator, model_validator

from sluicegate.policy.load.identifiers import check_identifier_pattern
from sluicegate.policy.models.base import Keyword, Model, Name
from sluicegate.policy.models.conditions import compile_regex

ACTION = "action"
SENDER = "sender"
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")

_KEYS = {
    "enum": ({"one_of"}, set[str]()),
    "boolean": (set[str](), set[str]()),
    "integer": ({"min", "max"}, set[str]()),
    "number": ({"min", "max"}, set[str]()),
    "identifier": ({"pattern"}, {"max_items"}),
}
"""For each type, the keys that it needs and those that it may have."""

Bound = Annotated[float, Field(ge=-1e15, le=1e15)]


class IntentField(Model):
    type: Annotated[Literal["enum", "boolean", "integer", "number", "identifier"], Keyword]
    """The kind of value that it holds. Free text is not among them, since it could carry instructions."""
    one_of: Annotated[tuple[Name, ...], Field(min_length=1)] | None = None
    """An enum's values."""
    min: Bound | None = None
    """The smallest that a number may be."""
    max: Bound | None = None
    """The largest that a number may be."""
    pattern: Annotated[str, AfterValidator(check_identifier_pattern)] | None = None
    """An identifier's form, such as ORD-[0-9]{6}: at most 64 characters, of which at most 16 are free letters."""
    max_items: Annotated[int, Field(ge=1, le=20)] | None = None
    """Makes it a list of up to this many different identifiers."""
    optional: bool = False
    """It may be null, or left out."""

    @field_validator("type", mode="before")
    @classmethod
    def _not_text(cls, value: Any) -> Any:
        if str(value).strip().lower() in ("string", "str", "text", "object", "array", "list", "any"):
            raise ValueError(f"a field of type {value} could carry free text; use one of {', '.join(_KEYS)}")
        return value

    @model_validator(mode="after")
    def _closed(self) -> Self:
        needed, allowed = _KEYS[self.type]
        given = {key for key in self.model_fields_set - {"type", "optional"} if getattr(self, key) is not None}
        if missing := sorted(needed - given):
            raise ValueError(f"this {self.type} is unbounded, so it could carry free text; add {' and '.join(missing)}")
        if "max_items" in given - allowed:
            raise ValueError(f"a list of {self.type}s could spell out free text; only identifiers take max_items")
        if extra := sorted(given - needed - allowed):
            raise ValueError(f"{extra[0]} doesn't apply to the type {self.type}; remove it")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is larger than max; swap them")
        return self

    @cached_property
    def regex(self) -> Any:
        return compile_regex(self.pattern or "")


def _unreserved(fields: dict[str, IntentField]) -> dict[str, IntentField]:
    if taken := sorted(fields.keys() & {ACTION, SENDER}):
        raise ValueError(f"the name {taken[0]} is the handoff's own; give this field another")
    return fields


IntentFields = Annotated[dict[Name, IntentField], Field(max_length=16), AfterValidator(_unreserved)]


class IntentAction(Model):
    profile: Name
    """The profile of the clean session that carries it out."""
    fields: IntentFields = Field(default_factory=dict)
    """What the intent holds beside its action. Each becomes a value of the clean session."""


class Handoff(Model):
    parser: Name
    """The profile of the session that reads the untrusted text: tainted, with no writes and no private reads."""
    actions: Annotated[dict[Name, IntentAction], Field(min_length=1)]
    """What an intent may ask for."""
    public: IntentFields = Field(default_factory=dict)
    """What the host may put in a reply, beside the intent's own fields. Everything else is private."""
    replies: dict[Name, Annotated[str, StringConstraints(min_length=1)]] = Field(default_factory=dict)
    """Texts for a sender who isn't verified. {NAME} stands for a field of the intent, or a public one."""
