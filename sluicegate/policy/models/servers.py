"""The workloads behind the proxy."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from sluicegate.policy.models.base import Duration, Model, Name
from sluicegate.policy.models.containers import Container
from sluicegate.policy.models.destinations import Network
from sluicegate.policy.models.images import ImageText
from sluicegate.policy.models.labels import Mode
from sluicegate.policy.models.mcp import Mcp


class RateLimit(Model):
    requests: Annotated[int, Field(ge=1)]
    """How many requests, mails and calls, which may come in one burst."""
    per: Annotated[Duration, Field(gt=0)] = 1
    """In how long."""


class Server(Model):
    image: ImageText | None = None
    """The container image that it runs, as NAME:TAG@sha256:DIGEST. It needs no address."""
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
    container: Container | None = None
    """How an image with no mcp is run, such as an agent's."""
    agent: bool = False
    """Its image is an agent's own loop. Under compose it may then reach the gateway, beside its destinations."""

    @model_validator(mode="after")
    def _one_way_to_run(self) -> Self:
        if self.mcp and self.mcp.runs_image != bool(self.image):
            raise ValueError("mcp needs exactly one of url, command and unsafe_command, or else an image beside it")
        if self.container and self.mcp:
            raise ValueError("container is only for a server with no mcp; move its keys under mcp")
        if self.container and not self.image:
            raise ValueError("container needs an image beside it; add image: NAME:TAG")
        if self.agent and (self.mcp or not self.image):
            raise ValueError("agent is for an image that has no mcp; add image: NAME:TAG, or remove mcp")
        return self

    @property
    def runs(self) -> Container:
        """How its image is run, wherever the rules say so."""
        return self.mcp or self.container or Container.model_validate({})
