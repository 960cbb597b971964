"""The workloads behind the proxy."""

from typing import Annotated

from pydantic import Field

from sluicegate.policy.models.base import Duration, Model, Name
from sluicegate.policy.models.destinations import Network
from sluicegate.policy.models.labels import Mode
from sluicegate.policy.models.mcp import Mcp


class RateLimit(Model):
    requests: Annotated[int, Field(ge=1)]
    """How many requests, mails and calls, which may come in one burst."""
    per: Annotated[Duration, Field(gt=0)] = 1
    """In how long."""


class Server(Model):
    addresses: tuple[Network, ...] = ()
    """Where it connects from. Not needed if the gateway starts it."""
    may_reach: tuple[Name, ...] = ()
    """Its destinations."""
    mode: Mode | None = None
    """Overrides the file's mode."""
    challenge: bool | None = None
    """Whether a tunnel with no session gets a 407. Left out, only clients known to wait for one do, such as git."""
    rate_limit: RateLimit | None = None
    """Left out, there is none."""
    mcp: Mcp | None = None
    """Only when the gateway fronts it."""
