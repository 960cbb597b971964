"""Sluicegate's own calls, as to a token endpoint or Vault: verified TLS, no redirects, no ambient proxy settings."""

import json
import re
import ssl
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from secrets_broker.errors import Unavailable

type Dial = Callable[[str, int], Awaitable[tuple[str, int] | str]]
"""Gives the address at which to reach a host and port, or the URL of a proxy to go through."""

_MAX_ANSWER = 1024 * 1024


@dataclass(frozen=True, slots=True, repr=False)
class Answer:
    status: int
    headers: Mapping[str, str]
    fields: dict[str, Any]
    """The JSON object in its body. Empty if there is none."""


class Outbound:
    def __init__(self, tls: Callable[[], ssl.SSLContext], dial: Dial) -> None:
        self._tls = tls
        self._dial = dial

    async def call(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        form: Mapping[str, str] | None = None,
        *,
        content: bytes | None = None,
    ) -> tuple[int, dict[str, Any]]:
        """The status, and the JSON object in the answer, which is empty if there is none."""
        answer = await self.send(method, url, headers, form, content=content)
        return answer.status, answer.fields

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        form: Mapping[str, str] | None = None,
        *,
        content: bytes | None = None,
        head_only: bool = False,
    ) -> Answer:
        import httpx2  # Slow to import, and most rule files never need it.

        target = httpx2.URL(url)
        host = target.raw_host.decode()
        headers = {
            "Host": target.netloc.decode(),
            "Accept": "application/json",
            "Accept-Encoding": "identity",
            **headers,
        }
        try:
            # Plain HTTP is for a loopback address only, and mustn't be sent anywhere else.
            route = await self._dial(host, target.port or 443) if target.scheme == "https" else None
            if isinstance(route, tuple):
                target = target.copy_with(host=route[0], port=route[1])
            proxy = route if isinstance(route, str) else None
            extensions = {} if proxy else {"sni_hostname": host}
            async with (
                httpx2.AsyncClient(verify=self._tls(), trust_env=False, proxy=proxy, timeout=None) as client,
                client.stream(
                    method, target, headers=headers, data=form, content=content, extensions=extensions
                ) as response,
            ):
                body = b""
                chunks = response.aiter_raw()
                while not head_only and (chunk := await anext(chunks, None)) is not None:
                    if len(body := body + chunk) > _MAX_ANSWER:
                        raise Unavailable(f"{host} answered with more than 1 MB")
        except (httpx2.HTTPError, OSError, UnicodeError) as error:
            raise Unavailable(f"{host} {_cause(error)}") from None
        return Answer(response.status_code, response.headers, _json_object(body))


def challenge_field(challenge: str, name: str) -> str | None:
    """A parameter of a WWW-Authenticate header."""
    for match in re.finditer(r'(?<![\w-])([\w-]++) *= *(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*))', challenge):
        if match[1].lower() == name:
            return match[2] or match[3]
    return None


def _cause(error: BaseException | None) -> str:
    """An error's own text can quote the request or the answer, so it is never shown."""
    while error is not None:
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"has a certificate that isn't trusted ({error.verify_message})"
        error = error.__cause__ or error.__context__
    return "can't be reached"


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
