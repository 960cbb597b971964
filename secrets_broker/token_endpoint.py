"""A request to an OAuth token endpoint, and its answer."""

import base64
import math
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote_plus

from secrets_broker.errors import Unavailable
from secrets_broker.outbound import Outbound
from secrets_broker.sources import cleaned

_PASSING_ERRORS = ("server_error", "temporarily_unavailable")
_ERRORS = (
    *("invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type"),
    *("invalid_scope", "invalid_target", "invalid_redirect_uri", "invalid_client_metadata", "access_denied"),
    *("unsupported_response_type", *_PASSING_ERRORS),
)


class GrantRefused(Unavailable):
    """The authorization server won't take this code, refresh token or client, now or later."""


@dataclass(frozen=True, slots=True)
class Client:
    id: str
    secret: str | None = field(default=None, repr=False)
    basic_auth: bool = False

    async def post(self, outbound: Outbound, url: str, form: dict[str, str]) -> tuple[int, dict[str, Any]]:
        headers = {}
        if self.secret and self.basic_auth:
            pair = f"{quote_plus(self.id)}:{quote_plus(self.secret)}"
            headers["Authorization"] = "Basic " + base64.b64encode(pair.encode()).decode()
        else:
            form = {**form, "client_id": self.id, **({"client_secret": self.secret} if self.secret else {})}
        return await outbound.call("POST", url, headers, form)


@dataclass(frozen=True, slots=True, repr=False)
class Tokens:
    access: str
    refresh: str | None
    lifetime: float | None
    """The stated lifetime, less a margin for the request that is about to use the token."""


async def request_tokens(outbound: Outbound, url: str, client: Client, form: dict[str, str]) -> Tokens:
    status, answer = await client.post(outbound, url, form)
    access, refresh = answer.get("access_token"), answer.get("refresh_token")
    if status != 200 or not isinstance(access, str):
        # GitHub and Slack refuse with status 200.
        final = status in (200, 400, 401, 403) and "error" in answer and answer["error"] not in _PASSING_ERRORS
        cause = f"answered {status}{error_code(answer)}" if status != 200 else "gave no access_token"
        raise (GrantRefused if final else Unavailable)(f"the token endpoint {cause}")
    return Tokens(
        cleaned(access, "the access token"),
        cleaned(refresh, "the new refresh token") if isinstance(refresh, str) and refresh.strip() else None,
        _usable_lifetime(answer.get("expires_in")),
    )


def error_code(answer: dict[str, Any]) -> str:
    """Only the standard codes are repeated: anything else in the answer might quote the request."""
    return f" ({answer['error']})" if answer.get("error") in _ERRORS else ""


def _usable_lifetime(expires_in: Any) -> float | None:
    try:
        seconds = float(expires_in)
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds - min(60, seconds / 4) if math.isfinite(seconds) else None
