"""How a person is asked."""

from typing import Annotated

from pydantic import Field

from sluicegate.policy.models.base import Duration, Model


class ApprovalRules(Model):
    expires: Annotated[Duration, Field(gt=0)] = 3600
    """How long there is to decide and to retry."""
    hold: Annotated[Duration, Field(le=50)] = 0
    """How long an action waits for a decision before it is refused."""
    max_pending: Annotated[int, Field(ge=1)] = 20
    """How many of a session's actions may wait for a person."""
