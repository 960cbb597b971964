"""Reads a secret from HashiCorp Vault or OpenBao."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from secrets_broker.errors import Unavailable
from secrets_broker.outbound import Outbound
from secrets_broker.sources import Cached, Source, cleaned

type Fields = dict[str, Any]

_HINTS = {
    403: "the token is wrong, has expired or may not read it",
    404: "there is no such secret; a KV version 2 path has data/ after the mount",
    503: "it is sealed or down",
}


@dataclass(frozen=True, slots=True)
class VaultPath:
    outbound: Outbound
    url: str
    path: str
    token: Source
    namespace: str | None
    ttl: float

    async def fetch(self) -> tuple[Fields, float]:
        """The fields, and how long they may be kept."""
        headers = {"X-Vault-Token": await self.token.get(), "X-Vault-Request": "true"}
        if self.namespace:
            headers["X-Vault-Namespace"] = self.namespace
        url = f"{self.url.rstrip('/')}/v1/{quote(self.path.strip('/'))}"
        status, answer = await self.outbound.call("GET", url, headers)
        if status != 200:
            hint = f": {_HINTS[status]}" if status in _HINTS else ""
            raise Unavailable(f"Vault answered {status} for {self.path}{hint}")
        data = answer.get("data")
        if isinstance(data, dict) and isinstance(data.get("metadata"), dict):
            data = data.get("data")  # KV version 2 wraps the fields once more.
        lease = answer.get("lease_duration")
        lifetime = min(self.ttl, lease * 0.9) if isinstance(lease, int) and lease > 0 else self.ttl
        return data if isinstance(data, dict) else {}, lifetime


@dataclass(frozen=True, slots=True)
class VaultField:
    """The fields of one path share `answer`, since a dynamic engine makes a new credential at every read."""

    answer: Cached[Fields]
    path: str
    name: str

    async def get(self) -> str:
        return self.among(await self.answer.get())

    def among(self, fields: Fields) -> str:
        if not isinstance(value := fields.get(self.name), str):
            raise Unavailable(f"Vault's {self.path} has no text field named {self.name}")
        return cleaned(value, f"the field {self.name} of Vault's {self.path}")
