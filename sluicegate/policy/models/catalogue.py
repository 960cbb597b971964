"""What a server's preset tells `init`, beside its tools' labels. docs/how-to/add-a-preset.md has an example.

A setting is a variable such as SLACK_BOT_TOKEN, a flag such as --api-key, or `argument` for the first bare URL on the
command line. Where several are listed, the first that the host's config gives counts.
"""

from typing import Any, Self

from pydantic import Field, model_validator

from sluicegate.policy.models.base import Model, Name
from sluicegate.policy.models.destinations import Destination
from sluicegate.policy.models.packages import PackageText
from sluicegate.policy.models.secrets import Texts


class Bridge(Model):
    """A package that only carries stdio to a hosted server. The gateway does that itself, so it isn't installed."""

    url: str
    key: Texts
    """Settings that hold the bearer token."""
    headers: dict[str, str] = Field(default_factory=dict)
    """For each further header, the setting that holds it."""


class KnownServer(Model):
    package: PackageText | None = None
    """The version that CI checks the preset against, which `init` installs unless the config names another."""
    sources: Texts = ()
    """Its other names: packages, programs, Python modules or hosts. Never what it calls its tools."""
    env: dict[str, str] = Field(default_factory=dict)
    """Variables that it needs in a sandbox, whatever the config says."""
    usual_env: dict[str, str] = Field(default_factory=dict)
    """Variables that it needs, unless the config gives them."""
    args: Texts = ()
    """Flags that it needs in a sandbox, each as one word."""
    share: Texts = ()
    """Programs that it may start, which are shared if this machine has them."""
    files: dict[str, str] = Field(default_factory=dict)
    """Files for its home folder. $NAME is a variable, and $placeholder is that of its first destination's key."""
    bridge: Bridge | None = None
    writes_folders: bool = False
    """It may change the folders among its arguments."""
    writes_file: dict[str, str] = Field(default_factory=dict)
    """For each setting that names a file which it writes, where the file goes if the config doesn't say."""
    notes: Texts = ()
    """What the operator has to know."""
    ask_authors: str | None = None
    """The question whose answer is trusted_authors, if some tool's output says where the author is."""
    gated_call: dict[str, Any] | None = None
    """A call that the rules' own test expects the gate to stop."""


class Login(Model):
    """The destination's key is an OAuth client's secret."""

    token_url: str
    client_id: Texts
    """Settings that hold the client's ID."""
    refresh_token: str
    """The variable in which `serve` is given the refresh token."""


class Needed(Model):
    """A destination that the server needs."""

    preset: str | None = None
    """A destination preset that has a file of its own, or that another entry here defines."""
    api: Destination | None = None
    """In place of preset: hosts, routes and credential. Rules name it by the file's name, or as FILE.ENTRY."""
    tcp: dict[str, Any] | None = None
    """In place of preset: the labels, and the usual port, of a protocol that isn't read."""
    smtp: dict[str, Any] | None = None
    """In place of preset: the usual port of the mail service."""
    routes: tuple[dict[str, Any], ...] = ()
    """Those that this server needs beside a shared preset's."""
    host: Texts = ()
    """Settings that hold its host or URL. If none is given and the preset has no hosts, it isn't needed."""
    port: Texts = ()
    """Settings that hold its port."""
    key: Texts = ()
    """Settings that hold its key. If none is given, the first variable among them gets the placeholder."""
    key_optional: bool = False
    """It works with no key, so none is added."""
    key_id: Texts = ()
    """Settings that hold the user name that goes with the key."""
    oauth: Login | None = None
    real_key: str | None = None
    """The variable in which the server gets the real key, as `tcp` can't swap a placeholder."""
    ask: str | None = None
    """The question whose answer is recipients.allow, if the usual one doesn't fit."""
    ask_hosts: str | None = None
    """The question whose answer is added to its hosts."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.preset, self.api, self.tcp, self.smtp)) != 1:
            raise ValueError("give exactly one of preset, api, tcp and smtp")
        return self


class CatalogueEntry(Model):
    server: KnownServer
    destinations: dict[Name, Needed] = Field(default_factory=dict)
    """By the name that each gets in the rules."""
