"""How one instance is run: its flags, and the files in its state folder."""

import re
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from sluicegate import instance_file

_HOST = r"\[[^\]]*\]|[^:]*"


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """HOST:PORT. With no host, loopback. Port 0 takes a free one."""
        match = re.fullmatch(rf"(?:({_HOST}):)?(\d{{1,5}})", text.strip())
        if not match or int(match[2]) > 65535:
            raise ValueError(f"{text!r} isn't HOST:PORT; write 127.0.0.1:8080 or [::1]:8080")
        return cls((match[1] or "127.0.0.1").strip("[]"), int(match[2]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def reachable(self) -> "Address":
        """Where a program on this machine finds a listener that is bound here."""
        return Address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host), self.port)


@dataclass(frozen=True)
class ConnectTo:
    """As curl's --connect-to: an empty field on the left matches any, and one on the right changes nothing."""

    host: str
    port: int | None
    to_host: str
    to_port: int | None

    @classmethod
    def parse(cls, text: str) -> "ConnectTo":
        match = re.fullmatch(rf"({_HOST}):(\d{{0,5}}):({_HOST}):(\d{{0,5}})", text.strip())
        if not match or max(int(match[2] or 0), int(match[4] or 0)) > 65535:
            raise ValueError(f"{text!r} isn't HOST:PORT:ADDRESS:PORT; write api.corp.example:443:127.0.0.1:8443")
        host, to_host = (match[group].strip("[]").lower().removesuffix(".") for group in (1, 3))
        host = str(ip_address(host)) if ":" in host else host
        return cls(host, int(match[2] or 0) or None, to_host, int(match[4] or 0) or None)


@dataclass(frozen=True)
class StateFolder:
    path: Path

    @property
    def public_ca(self) -> Path:
        """The certificate that clients trust. Its folder holds nothing else, so that it is safe to mount."""
        return self.path / "public" / "ca.pem"

    @property
    def private_ca(self) -> Path:
        """The CA's key and certificate, under the name by which mitmproxy finds them in this folder."""
        return self.path / "ca" / "mitmproxy-ca.pem"

    @property
    def admin_token(self) -> Path:
        return self.path / "admin.token"

    @property
    def logins_key(self) -> Path:
        """What the tokens of `sluicegate login` are encrypted with."""
        return self.path / "logins.key"

    @property
    def instance(self) -> Path:
        """There while an instance serves. Read it with `instance_file.find`, which isn't misled by a copy."""
        return self.path / instance_file.NAME


@dataclass(frozen=True)
class Settings:
    rules: Path
    state: StateFolder
    listen: Address
    admin: Address
    mcp: Address | None = None
    transparent: Address | None = None
    dns: Address | None = None
    smtp: Address | None = None
    smtps: Address | None = None
    web: Address | None = None
    connect_to: tuple[ConnectTo, ...] = ()
    upstream_ca: Path | None = None
    store: str | None = field(default=None, repr=False)
    placement: Path | None = None
    drain: float = 20
    """Seconds that open requests get to finish, once the instance is told to stop."""
    oidc: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    print_decisions: bool = False
