"""What routes and tools have in common: their labels, and the rules on their arguments."""

from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

from sluicegate.payloads.messages import Kind
from sluicegate.policy.models.base import Keyword, Model
from sluicegate.policy.models.conditions import Conditions, Selector
from sluicegate.policy.models.lists import Entries
from sluicegate.policy.models.provenance import Authors, Remembering
from sluicegate.policy.patterns.allowlist import Allowlist


class Effect(StrEnum):
    READ_ONLY = "read_only"
    INTERNAL_WRITE = "internal_write"
    EXTERNAL_EGRESS = "external_egress"

    @property
    def strength(self) -> int:
        return _STRENGTH[self]


_STRENGTH = {effect: rank for rank, effect in enumerate(Effect)}

Output = Annotated[Literal["trusted", "untrusted"], Keyword]
WhenGated = Annotated[Literal["deny", "ask"], Keyword]
Mode = Annotated[Literal["enforce", "observe"], Keyword]


class Labelled(Model):
    effect: Annotated[Effect, Keyword] = Effect.EXTERNAL_EGRESS
    """What it can change. Fetching a URL that the model chose is external_egress, since the URL carries data."""
    output: Output = "untrusted"
    """Whether strangers could have written what comes back."""
    private: bool = True
    """Whether what comes back is private."""
    when_gated: WhenGated | None = None
    """Overrides sessions.when_gated."""

    @property
    def harmless(self) -> bool:
        return self.effect is Effect.READ_ONLY and self.output == "trusted" and not self.private


class TargetPath(Model):
    path: Selector
    """The argument that names the target."""
    kind: Annotated[Kind, Keyword] | None = None
    """How to read it. Left out, the value's form decides."""


def _target_path(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


TargetPaths = tuple[Annotated[TargetPath, BeforeValidator(_target_path, json_schema_input_type=str | TargetPath)], ...]


def _output_form(value: Any) -> str:
    return "form:authors" if isinstance(value, dict | Authors) else "form:label"


class Rule(Labelled):
    output: Annotated[
        Annotated[Output, Tag("form:label")] | Annotated[Authors, Tag("form:authors")], Discriminator(_output_form)
    ] = "untrusted"  # type: ignore[assignment]
    """Whether strangers could have written what comes back, or where it says who wrote each part."""
    remember: Remembering = Field(default_factory=dict)
    """Values that the session keeps, each under a name that an ungated list can give as {remembered: NAME}."""
    when: Conditions = Field(default_factory=dict)
    """It applies only if these hold. Otherwise the next one is tried."""
    require: Conditions = Field(default_factory=dict)
    """The action is refused unless these hold."""
    targets: TargetPaths = ()
    """The arguments that name whom or what it reaches."""
    ungated: Entries = ()
    """Targets that it may still reach once the gate has closed."""
    log_input: bool = False
    """The log keeps a request's query, or a call's arguments, masked. Whoever reads the log can read them."""

    def names(self, selector: str) -> bool:
        """Whether it has a condition on that argument."""
        return selector in self.when or selector in self.require

    @cached_property
    def ungated_list(self) -> Allowlist:
        return Allowlist(self.ungated)
