"""What a host's config says of a server's browser login. Dropping its scopes would ask for a wider token."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

_LOOPBACK_URL = re.compile(r"http://(127\.0\.0\.1|localhost):\d{1,5}(/[\w./-]*)?", re.ASCII)


class HostLogin(BaseModel):
    """Cursor has these under `auth`, and the other hosts under `oauth`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    client_id: str = Field(default="", validation_alias=AliasChoices("clientId", "client_id", "CLIENT_ID"))
    client_secret: str = Field(
        default="", validation_alias=AliasChoices("clientSecret", "client_secret", "CLIENT_SECRET"), repr=False
    )
    scopes: list[str] | str = Field(default="", validation_alias=AliasChoices("scopes", "scope"))
    port: int | None = Field(default=None, validation_alias="callbackPort")
    redirect_uri: str = Field(default="", validation_alias="redirectUri")

    @staticmethod
    def within(entry: Mapping[str, Any]) -> dict[str, Any]:
        """Codex has `scopes` in the entry itself."""
        parts = ({"scopes": entry.get("scopes")}, entry.get("auth"), entry.get("oauth"))
        return {key: value for part in parts if isinstance(part, dict) for key, value in part.items() if value}

    def rules(self) -> dict[str, Any]:
        """For `mcp.login`. A variable isn't filled in, since it could hold a key."""
        scopes = (self.scopes if isinstance(self.scopes, str) else " ".join(self.scopes)).split()
        given = {"client_id": self.client_id.strip(), "scopes": scopes}
        return {key: value for key, value in given.items() if value and "${" not in str(value)}

    def notes(self) -> Iterator[str]:
        for key, value in {"client_id": self.client_id, "scopes": self.scopes}.items():
            if "${" in str(value):
                yield f"its login names a variable for {key}; write the value under mcp.login.{key}"
        if self.client_secret:
            yield "its client secret isn't copied; give mcp.login a client_secret and an issuer"

    def flags(self) -> str:
        """For `sluicegate login`. A registered client may only come back to the address that it was registered with."""
        callback = f"http://localhost:{self.port}/callback" if self.port else self.redirect_uri.strip()
        return f" --callback {callback}" if self.client_id and _LOOPBACK_URL.fullmatch(callback) else ""
