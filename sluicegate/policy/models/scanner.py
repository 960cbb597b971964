"""The optional scan of what comes in from trusted routes and tools."""

from typing import Annotated

from pydantic import Field

from sluicegate.policy.models.base import Model, Name
from sluicegate.policy.models.conditions import Regex


class ScannerRules(Model):
    taint_after: Annotated[int, Field(ge=1)] = 2
    """Which injection-shaped string in a session taints it."""
    patterns: dict[Name, Regex] = Field(default_factory=dict)
    """RE2 patterns of your own, by name."""
