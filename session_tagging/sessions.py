"""A session is one agent conversation. Its labels only rise: they are derived from sources, and none is removed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

MAX_SOURCES = 20
"""Sources kept for each label. The decision log has the rest."""


class Label(StrEnum):
    TAINTED = "tainted"
    PRIVATE = "private"


@dataclass(frozen=True, slots=True)
class Source:
    """Why a session has a label."""

    label: Label
    what: str
    at: float
    decision: str | None = None
    call: str | None = None
    """The tool call that caused it, when only that call's server saw the content and the model didn't yet."""


@dataclass(frozen=True, slots=True)
class Session:
    id: str
    token: str = field(repr=False)
    created: float
    expires: float
    ended: float | None = None
    values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    binds: tuple[str, ...] = ()
    profile: str | None = None
    sources: tuple[Source, ...] = ()
    owner: str | None = None
    """Whose agent it is. No rule reads it."""
    made_by: str | None = None
    """The actor who made it. Unlike the owner, nobody can choose it."""

    @property
    def tainted(self) -> bool:
        return self.has(Label.TAINTED)

    @property
    def private(self) -> bool:
        return self.has(Label.PRIVATE)

    def has(self, label: Label, *, apart_from_call: str | None = None) -> bool:
        for source in self.sources:
            if source.label is label and (apart_from_call is None or source.call != apart_from_call):
                return True
        return False

    def live(self, now: float) -> bool:
        return self.ended is None and now < self.expires

    def state(self, now: float) -> Literal["live", "expired", "ended"]:
        return "live" if self.live(now) else "expired" if self.ended is None else "ended"

    def lacks(self, source: Source) -> bool:
        """Whether `source` needs storing: it changes what the gate sees, or is news while there is room."""
        known = [old for old in self.sources if old.label is source.label]
        causes = {old.call for old in known}
        if not known or (len(causes) == 1 and None not in causes and source.call not in causes):
            return True
        return len(known) < MAX_SOURCES and all(old.what != source.what for old in known)
