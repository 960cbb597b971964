"""What a person may grant, and what they have granted."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from sluicegate.display import exact_span

GRANTS = "grants"
"""The kind of document that holds a session's grants."""


@dataclass(frozen=True, slots=True)
class Scope:
    """The calls that a grant is for."""

    key: str
    """Stands for the tool and its case, or for the name that several tools share."""
    tools: str
    """Their names, for a person."""
    covers: Literal["tool", "targets", "folder"]
    targets: tuple[str, ...]
    """For a folder, the paths that the approved call named."""
    folder: str | None
    uses: int
    seconds: float

    @classmethod
    def from_json(cls, data: Any) -> Self:
        return cls(**data | {"targets": tuple(data["targets"])})

    @property
    def text(self) -> str:
        """It may hold text from traffic."""
        if self.covers == "tool":
            return f"{self.tools} with any arguments"
        return f"{self.tools} in {self.folder}" if self.folder else f"{self.tools} to {', '.join(self.targets)}"

    @property
    def terms(self) -> str:
        return f"up to {self.uses} more call{'s' * (self.uses != 1)} in {exact_span(self.seconds)}, of {self.text}"


def offer_in(subject: dict[str, Any]) -> Scope | None:
    """What may be granted with the approval that has this subject."""
    return Scope.from_json(subject["grant"]) if "grant" in subject else None


@dataclass(frozen=True, slots=True)
class Grant:
    id: str
    session: str
    server: str | None
    scope: Scope
    by: str
    created: float
    approval: str | None = None
    """The one with which it was given."""
    used: int = 0
    revoked_by: str | None = None

    @property
    def expires(self) -> float:
        return self.created + self.scope.seconds

    def state(self, now: float) -> Literal["live", "revoked", "used_up", "expired"]:
        if self.revoked_by is not None:
            return "revoked"
        return "used_up" if self.used >= self.scope.uses else "expired" if now >= self.expires else "live"


def grants_in(document: Any) -> list[Grant]:
    return [Grant(**each | {"scope": Scope.from_json(each["scope"])}) for each in document or ()]
