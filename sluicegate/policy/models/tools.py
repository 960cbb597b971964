"""MCP tools, prompts and resources, and an agent host's built-in tools."""

import re
from functools import cached_property
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sluicegate.policy.models.base import Duration, Model
from sluicegate.policy.models.destinations import Methods, Paths, listed
from sluicegate.policy.models.grants import GrantRule
from sluicegate.policy.models.labels import Rule, TargetPaths
from sluicegate.policy.patterns.hosts import host_pattern
from sluicegate.policy.patterns.paths import PathPattern


class Supporting(Model):
    methods: Methods | None = None
    """Left out, any method."""
    path: Paths = ("/**",)
    """One pattern or several. Left out, any path."""
    hosts: tuple[Annotated[str, AfterValidator(host_pattern)], ...] = ()
    """Names, *.domain, or * for every host that a destination names. Left out, the sites of the call's URLs, or with
    no URL, *."""
    tcp: bool = False
    """In place of the other keys: the connections to the server's tcp destinations."""

    @model_validator(mode="after")
    def _says_what(self) -> Self:
        if self.tcp == bool(self.model_fields_set - {"tcp"}):
            raise ValueError("a supporting request needs either tcp: true, or any of methods, path and hosts")
        return self

    @cached_property
    def patterns(self) -> tuple[PathPattern, ...]:
        return tuple(map(PathPattern, self.path))


class Tool(Rule):
    ungated_arguments: TargetPaths | None = None
    """The arguments that an ungated call may have beside its targets. One with a kind has to be ungated too. Left out,
    any."""
    supporting: tuple[Supporting, ...] = ()
    """Requests that a call needs, and whose routes don't name its targets. Its pass through the gate covers them."""
    grant: GrantRule | None = None
    """Lets a person who is asked about a call approve more like it, for its session."""
    scopes: tuple[str, ...] = ()
    """The OAuth scopes of the token that a call gets."""
    deadline: Duration | None = None
    """Overrides the server's."""

    @model_validator(mode="after")
    def _names_arguments(self) -> Self:
        if self.ungated_arguments is None:
            return self
        if not self.targets:
            raise ValueError("ungated_arguments is for a tool with targets; add targets: [$.ARGUMENT]")
        if not all(each.path.startswith("$") for each in (*self.targets, *self.ungated_arguments)):
            raise ValueError("with ungated_arguments, name each argument as in $.subject")
        return self

    @model_validator(mode="after")
    def _can_be_granted(self) -> Self:
        if self.grant and self.grant.covers != "tool" and not self.targets:
            raise ValueError(f"covers: {self.grant.covers} needs targets; add targets: [$.ARGUMENT]")
        if self.grant and self.grant.covers == "folder" and any(each.kind != "text" for each in self.targets):
            raise ValueError("covers: folder needs targets that are paths; write each as {path: $.NAME, kind: text}")
        if self.grant and self.when_gated == "deny":
            raise ValueError("a grant is given when a person is asked; set when_gated: ask, or remove grant")
        return self

    @cached_property
    def blind_paths(self) -> TargetPaths:
        """Those of its targets that may hold blind copies, as far as their names show."""
        return tuple(each for each in self.targets if re.search(r"bcc|blind", each.path, re.I))


Cases = Annotated[
    tuple[Tool, ...], Field(min_length=1), BeforeValidator(listed, json_schema_input_type=Tool | list[Tool])
]
"""One rule, or a list of cases of which the first whose `when` fits wins."""
