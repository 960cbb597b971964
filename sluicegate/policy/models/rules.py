"""A whole rule file."""

from typing import Annotated, Literal

from pydantic import Field

from sluicegate.policy.models.approvals import ApprovalRules
from sluicegate.policy.models.base import Duration, Model, Name
from sluicegate.policy.models.destinations import Destination
from sluicegate.policy.models.handoffs import Handoff
from sluicegate.policy.models.hooks import HookRules
from sluicegate.policy.models.labels import Mode
from sluicegate.policy.models.network import UpstreamProxy
from sluicegate.policy.models.scanner import ScannerRules
from sluicegate.policy.models.secrets import Secret
from sluicegate.policy.models.servers import Server
from sluicegate.policy.models.sessions import Profile, SessionRules
from sluicegate.policy.models.tests import RuleTest
from sluicegate.policy.models.tools import Cases


class LogRules(Model):
    retention: Annotated[Duration, Field(ge=3600)] | None = None
    """How long decisions are kept. Left out, for ever."""


class Rules(Model):
    version: Literal[1]
    """The format of this file."""
    mode: Mode = "enforce"
    """With observe, what would be refused or edited is recorded, and passes."""
    sessions: SessionRules = Field(default_factory=SessionRules)
    """The gate."""
    servers: dict[Name, Server] = Field(default_factory=dict)
    """The workloads behind the proxy."""
    destinations: dict[Name, Destination] = Field(default_factory=dict)
    """The outside services."""
    secrets: dict[Name, Secret] = Field(default_factory=dict)
    """Placeholders, and where their real values come from."""
    host_tools: dict[str, Cases] = Field(default_factory=dict)
    """The agent host's built-in tools. "*" stands for every other one."""
    hooks: HookRules = Field(default_factory=HookRules)
    """How `sluicegate hook` behaves."""
    handoffs: dict[Name, Handoff] = Field(default_factory=dict)
    """Typed handoffs from a session that reads untrusted text to a clean one."""
    profiles: dict[Name, Profile] = Field(default_factory=dict)
    """Limits that a session can be given when it is made."""
    approvals: ApprovalRules = Field(default_factory=ApprovalRules)
    """How a person is asked."""
    scanner: ScannerRules | None = None
    """Turns on the scan of trusted input; {} takes the defaults."""
    upstream_proxy: UpstreamProxy | None = None
    """A company proxy to go out through."""
    log: LogRules = Field(default_factory=LogRules)
    """The decision log."""
    tests: tuple[RuleTest, ...] = ()
    """Run by check, at the start and before every reload."""
