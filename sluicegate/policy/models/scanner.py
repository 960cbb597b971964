"""The optional scan of what comes in from trusted routes and tools."""

from typing import Annotated

from pydantic import AfterValidator, Field

from sluicegate.policy.models.base import Model, Name
from sluicegate.policy.models.conditions import Regex, compile_regex


def _finds_something(pattern: str) -> str:
    if compile_regex(pattern).search(""):
        raise ValueError(f"{pattern!r} fits empty text, so it would be found everywhere; make it require a character")
    return pattern


class ScannerRules(Model):
    taint_after: Annotated[int, Field(ge=1, le=1000)] = 2
    """How many injection-shaped strings it takes to taint a session. Until then they are only logged."""
    patterns: dict[Name, Annotated[Regex, AfterValidator(_finds_something)]] = Field(default_factory=dict)
    """RE2 patterns of your own, by name. They see lower-case text with no accents, and one space between words."""
