"""URLs as targets, and the patterns that rules write for them."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from secrets_broker.http import Request
from sluicegate.policy.patterns.hosts import host_and_port, normal_host, patterns_for
from sluicegate.policy.patterns.paths import PathPattern, readings

# No user name, backslash, space or control character: URL parsers disagree about where those leave the host.
_URL = re.compile(
    r"(https?)://(\[[0-9a-f:.]+\]|[^\x00-\x20\x7f\\/?#@:%]+)(?::([0-9]{1,5}))?(/[^\x00-\x1f\x7f\\?#]*)?"
    r"(\?[^\x00-\x1f\x7f#]*)?(#[^\x00-\x1f\x7f]*)?",
    re.I,
)
_MEANINGFUL_ESCAPE = re.compile(r"(%(?:2[356BF]|3[BDF]|5C))", re.I)
_PORTS = {"http": 80, "https": 443}


def parse_url(text: str) -> Request:
    """A GET of that URL. Raises ValueError for anything but a plain http or https URL."""
    match = _URL.fullmatch(text)
    if not match:
        raise ValueError("not a plain http or https URL")
    text.encode()  # a lone surrogate is a ValueError too
    scheme = match[1].lower()
    target = (match[4] or "/") + (match[5] or "")
    return Request("GET", scheme, normal_host(match[2]), int(match[3] or _PORTS[scheme]), target)


def comparable_url(url: str) -> str:
    """The same for two spellings of a URL that differ only in needless escapes, as clients write them."""
    pieces = _MEANINGFUL_ESCAPE.split(url.removesuffix("?"))
    return "".join(
        piece.upper() if number % 2 else unquote(piece, errors="surrogateescape") for number, piece in enumerate(pieces)
    )


@dataclass(frozen=True)
class UrlPattern:
    scheme: str
    host: str
    port: int
    path: PathPattern
    query: str

    @classmethod
    def parse(cls, text: str) -> "UrlPattern":
        match = _URL.fullmatch(text)
        if not match:
            raise ValueError(f"{text!r} isn't a URL; write one such as https://docs.corp.example/**")
        scheme = match[1].lower()
        host, port = host_and_port(match[2], int(match[3] or _PORTS[scheme]))
        return cls(scheme, host, port, PathPattern(match[4] or "/"), (match[5] or "")[1:])

    def fits(self, url: Request) -> bool:
        """A query has to be the pattern's own, unless the pattern ends in `**`."""
        open_ended = self.path.segments[-1:] == ("**",) and not self.query
        return (
            (url.scheme, url.port) == (self.scheme, self.port)
            and self.host in patterns_for(url.host)
            and (open_ended or url.query == self.query)
            and all(self.path.match(path, as_sent=not n) is not None for n, path in enumerate(readings(url.path)))
        )
