"""Reads one field of a secret from HashiCorp Vault or OpenBao."""

from dataclasses import dataclass
from urllib.parse import quote

from secrets_broker.errors import Unavailable
from secrets_broker.outbound import Outbound
from secrets_broker.sources import Source, cleaned

_HINTS = {
    403: "the token is wrong, has expired or may not read it",
    404: "there is no such secret; a KV version 2 path has data/ after the mount",
    503: "it is sealed or down",
}


@dataclass(frozen=True, slots=True)
class VaultField:
    outbound: Outbound
    url: str
    path: str
    field: str
    token: Source
    namespace: str | None
    ttl: float

    async def fetch(self) -> tuple[str, float]:
        """The value, and how long it may be kept."""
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
        value = data.get(self.field) if isinstance(data, dict) else None
        if not isinstance(value, str):
            raise Unavailable(f"Vault's {self.path} has no text field named {self.field}")
        lease = answer.get("lease_duration")
        lifetime = min(self.ttl, lease * 0.9) if isinstance(lease, int) and lease > 0 else self.ttl
        return cleaned(value, f"the field {self.field} of Vault's {self.path}"), lifetime
