"""MCP tools, prompts and resources, and an agent host's built-in tools."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from sluicegate.policy.models.base import Duration
from sluicegate.policy.models.destinations import listed
from sluicegate.policy.models.labels import Rule


class Tool(Rule):
    scopes: tuple[str, ...] = ()
    """The OAuth scopes of the token that a call gets."""
    deadline: Duration | None = None
    """Overrides the server's."""


Cases = Annotated[
    tuple[Tool, ...], Field(min_length=1), BeforeValidator(listed, json_schema_input_type=Tool | list[Tool])
]
"""One rule, or a list of cases of which the first whose `when` fits wins."""
