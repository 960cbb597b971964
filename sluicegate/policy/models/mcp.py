"""How the gateway fronts a server."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sluicegate.policy.allowlist import Allowlist
from sluicegate.policy.models.base import Duration, Keyword, Model, Name
from sluicegate.policy.models.destinations import Repos
from sluicegate.policy.models.lists import Entries
from sluicegate.policy.models.tools import Cases


class Mcp(Model):
    url: str | None = None
    """Where the server speaks Streamable HTTP."""
    command: tuple[str, ...] = ()
    """Starts it over stdio, one sandboxed process for each session."""
    unsafe_command: tuple[str, ...] = ()
    """Starts it over stdio with no sandbox."""
    secret: Name | None = None
    """The secret with which the gateway logs in to a url."""
    preset: Annotated[str, Keyword] | None = None
    """Brings labels for a known server's tools. A tool named here replaces the preset's."""
    tools: dict[str, Cases] = Field(default_factory=dict)
    """A tool that isn't listed is refused."""
    prompts: dict[str, Cases] = Field(default_factory=dict)
    """Labelled like tools. "*" stands for every other prompt."""
    resources: Cases | None = None
    """Labelled like one tool, whose argument is $.uri."""
    ungated: Entries = ()
    """Targets that any of its tools may still reach once the gate has closed."""
    public_repos: Repos = frozenset()
    """For the github preset: the repositories, as OWNER/NAME, that anyone can read."""
    calls: Annotated[Literal["turns", "concurrent"], Keyword] = "turns"
    """Whether calls take turns at one process, which makes attribution exact."""
    deadline: Duration = 60
    """How long a call may take."""

    @model_validator(mode="after")
    def _one_upstream(self) -> Self:
        if sum(map(bool, (self.url, self.command, self.unsafe_command))) != 1:
            raise ValueError("mcp needs exactly one of url, command and unsafe_command")
        if "*" in self.tools:
            raise ValueError('"*" can\'t stand for tools; list each one, so that a new tool is refused')
        return self

    @cached_property
    def ungated_list(self) -> Allowlist:
        return Allowlist(self.ungated)
