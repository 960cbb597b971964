"""How a person is asked."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sluicegate.policy.models.base import Duration, Keyword, Model, Name
from sluicegate.policy.models.destinations import listed
from sluicegate.policy.models.secrets import SafeUrl

_Way = Annotated[Literal["elicitation", "hook"], Keyword]


class Webhook(Model):
    """Where each new approval is announced, as JSON with a `text` that Slack and its like can post."""

    url: SafeUrl | None = None
    """The URL to post to."""
    secret: Name | None = None
    """In place of url: a secret whose value is the URL."""
    console: Annotated[str, Field(pattern=r"^https?://[^\s<>|?#]+$")] | None = None
    """The URL at which people reach the admin port. With it, an announcement links to the approval."""

    @model_validator(mode="after")
    def _has_one_url(self) -> Self:
        if (self.url is None) == (self.secret is None):
            raise ValueError("give either url, or the name of a secret that holds the URL as secret")
        return self


class ApprovalRules(Model):
    expires: Annotated[Duration, Field(gt=0)] = 3600
    """How long there is to decide and to retry."""
    hold: Annotated[Duration, Field(le=50)] = 0
    """How long an action waits for a decision before it is refused."""
    max_pending: Annotated[int, Field(ge=1)] = 20
    """How many of a session's actions may wait for a person."""
    ask_user: Annotated[tuple[_Way, ...], BeforeValidator(listed, json_schema_input_type=_Way | list[_Way])] = ()
    """Lets the agent's own user decide: by MCP elicitation at the gateway, and in the host's prompt for the hook."""
    webhook: Webhook | None = None
    """Announces each new approval."""
