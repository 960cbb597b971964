"""The gate, and what a session may be limited to."""

from typing import Annotated, Literal

from pydantic import Field

from sluicegate.policy.models.base import Duration, Keyword, Model
from sluicegate.policy.models.labels import WhenGated


class SessionRules(Model):
    gate: Annotated[Literal["tainted", "tainted_and_private", "never"], Keyword] = "tainted"
    """Which labels close the gate on writes and sends. With never, no session is needed."""
    when_gated: WhenGated = "deny"
    """Whether a closed gate refuses, or asks a person."""
    check_text: bool = False
    """Gates an ungated action that holds a link, a mail address or a long number from no trusted source."""
    expires: Annotated[Duration, Field(gt=0)] = 86400
    """How long a session's tokens last."""
    max_sends: Annotated[int, Field(ge=0)] | None = None
    """How many external_egress actions a session may take. Each message of a batch counts."""


class Profile(Model):
    tainted: bool = False
    """Its sessions start tainted."""
    tools: frozenset[str] = frozenset()
    """SERVER/TOOL, a host tool's name, or *. A tool's name may be a pattern, as in SERVER/*. Left out, none."""
    destinations: frozenset[str] = frozenset()
    """Names, or *. Left out, none."""
    writes: bool = True
    """If false, only what is read_only."""
    private_reads: bool = True
    """If false, nothing that is private."""

    def tools_of(self, server: str | None) -> list[str]:
        """The names and patterns that it lists for that server, or with none for the host."""
        if server is None:
            return [each for each in self.tools if "/" not in each or "*" not in each]
        return [each.removeprefix(f"{server}/") for each in self.tools if each.startswith(f"{server}/")]
