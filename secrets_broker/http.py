"""HTTP messages as plain values, so that they can be judged, edited and signed without a proxy."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from secrets_broker.immutable import immutable

type Headers = tuple[tuple[str, str], ...]
"""Names and values in wire order and letter case. Bytes map to text as Latin-1, which loses nothing."""

GRPC_PREFIX = 5
"""Before each message, a byte says whether it is compressed, and four give its length."""


class _Indexed(tuple[tuple[str, str], ...]):
    """Headers that are gone through once, however often they are asked for a name."""

    @cached_property
    def by_name(self) -> Mapping[str, Sequence[str]]:
        index: dict[str, list[str]] = {}
        for name, value in self:
            index.setdefault(name.lower(), []).append(value)
        return index


def indexed(fields: Iterable[tuple[str, str]]) -> Headers:
    """Equal to a plain tuple of them, and quicker to search."""
    return _Indexed(fields)


def by_name(headers: Headers) -> Mapping[str, Sequence[str]]:
    """The values of each header, by its name in lower case."""
    return (headers if type(headers) is _Indexed else _Indexed(headers)).by_name


def values_of(headers: Headers, name: str) -> list[str]:
    """Every value of the header `name`, which is given in lower case."""
    return [*by_name(headers).get(name, ())]


def has_type(headers: Headers, pattern: str) -> bool:
    """Whether `pattern` is found anywhere in a Content-Type, which is how lenient servers pick a parser."""
    for value in by_name(headers).get("content-type", ()):  # noqa: SIM110
        if _holds(value, pattern):
            return True
    return False


def is_grpc(headers: Headers) -> bool:
    return has_type(headers, r"^application/grpc($|[+;])")


def is_websocket(headers: Headers) -> bool:
    """Whether a request asks to become one."""
    return "websocket" in by_name(headers).get("upgrade", ())


@lru_cache(maxsize=256)
def _holds(value: str, pattern: str) -> bool:
    return re.search(pattern, value, re.IGNORECASE) is not None


def without(headers: Headers, names: Iterable[str]) -> Headers:
    """The headers less those in `names`, which are given in lower case."""
    headers = headers if type(headers) is _Indexed else _Indexed(headers)
    if not (dropped := headers.by_name.keys() & names):
        return headers
    return _Indexed([field for field in headers if field[0].lower() not in dropped])


def replacing(headers: Headers, name: str, value: str) -> Headers:
    """The headers with `name` set to `value`, in its old place if it had one."""
    if (lower := name.lower()) not in by_name(headers):
        return _Indexed((*headers, (name, value)))
    return _Indexed([(field[0], value) if field[0].lower() == lower else field for field in headers])


@immutable
class Request:
    method: str
    scheme: str
    host: str
    """Lower case, in its ASCII form, with no port and no brackets."""
    port: int
    target: str
    """The path and query exactly as sent."""
    headers: Headers = ()
    body: bytes | None = b""
    """The bytes as sent, still in their Content-Encoding. None when the body streams past unread."""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        default = 443 if self.scheme == "https" else 80
        return f"{self.scheme}://{host}" + ("" if self.port == default else f":{self.port}")

    def with_headers(self, headers: Headers) -> "Request":
        return Request(self.method, self.scheme, self.host, self.port, self.target, headers, self.body)

    def with_body(self, body: bytes, *, drop: Iterable[str] = ()) -> "Request":
        """A copy with another body, framed by Content-Length, less the headers in `drop`."""
        kept = without(self.headers, ("transfer-encoding", *drop))
        headers = replacing(kept, "Content-Length", str(len(body)))
        return Request(self.method, self.scheme, self.host, self.port, self.target, headers, body)

    def __repr__(self) -> str:
        # A swapped request holds a real secret in its headers, query or body.
        return f"<Request {self.method} {self.origin}>"


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Headers
    body: bytes
