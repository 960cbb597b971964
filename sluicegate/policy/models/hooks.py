"""How `sluicegate hook` behaves in an agent host."""

from typing import Annotated, Literal

from sluicegate.policy.models.base import Keyword, Model


class HookRules(Model):
    on_error: Annotated[Literal["deny", "allow"], Keyword] = "deny"
    """When the instance can't answer: refuse every tool, or let a conversation work on until it is tainted."""
