"""URL paths, and the patterns that rules write for them."""

import re
from collections.abc import Sequence
from functools import cached_property
from urllib.parse import unquote

import re2

from sluicegate.payloads.strict_json import fold

SESSION_PREFIX = "session."
_CAPTURE = re.compile(r"\{((?:session\.)?[A-Za-z_][\w-]*)\}")
_PLAIN = re.compile(r"(/[\w~@:+=,$-][\w~@:+=,$.-]*)+", re.ASCII)
_MAX_DECODINGS = 3
_EITHER_SLASH = "(?:/|%2[Ff])"
_FORMAT = re.compile(r"(?<=[^/])\.(?:json|xml|html?|csv|txt|ya?ml|atom|rss|php|mime)$", re.IGNORECASE)
_SCRIPT = re.compile(r"(.*?)(/[^/]*\.php)(/.*)", re.IGNORECASE | re.DOTALL)
_WORDS = re.compile(r"[a-z0-9]+")
_ESCAPED = re.compile(r"((?:%[0-9A-Fa-f]{2})+|[^!-~]|@)")
"""What clients send escaped and servers read decoded, so that a pattern has to fit both spellings."""


def readings(path: str) -> tuple[str, ...]:
    """The path as sent, then each other way in which a server may read it. A rule has to fit all of them."""
    if _PLAIN.fullmatch(path):
        return (path,)
    found = [path.removesuffix("/")]
    for _ in range(_MAX_DECODINGS):
        found.append(_resolved(path))
        path = unquote(path)
        found += [_resolved(path), _resolved(re.sub(r";[^/]*|[?#\x00].*", "", path.replace("\\", "/"), flags=re.S))]
    return tuple(dict.fromkeys(found))


def aliases(path: str) -> tuple[str, ...]:
    """The path, and others that some frameworks serve for it. Letter case is left to the pattern."""
    if "." not in path and path.isascii() and not path.endswith(" "):
        return (path,)
    # Windows drops the dots and spaces that end a name.
    trimmed = "/".join(segment.rstrip(". ") for segment in (path if path.isascii() else fold(path)).split("/"))
    folder, _, last = trimmed.rpartition("/")
    # Rails and Django REST framework take what follows a dot for a format.
    found = [path, trimmed, *(f"{folder}/{stem}" for stem in (last.partition(".")[0], last.rpartition(".")[0]) if stem)]
    if script := _SCRIPT.fullmatch(path):  # PHP runs the script, which may then route by the rest.
        found += [script[1] + script[2], script[1] + script[3]]
    return tuple(dict.fromkeys(found))


def _resolved(path: str) -> str:
    kept: list[str] = []
    for segment in path.split("/"):
        if segment == "..":
            del kept[-1:]
        elif segment not in ("", "."):
            kept.append(segment)
    return "".join(f"/{segment}" for segment in kept)


class PathPattern:
    """`*` is one segment or part of one, `**` any number of segments, and `{name}` a segment that rules can name."""

    def __init__(self, text: str) -> None:
        if not text.startswith("/") or "?" in text or "#" in text:
            raise ValueError(f"{text!r} isn't a path; start it with /, and put conditions on the query under require")
        self.text = text
        self.segments = tuple(segment for segment in text.split("/") if segment)
        self.names = tuple(_CAPTURE.findall(text))
        self._source = "".join(_segment_source(segment, text) for segment in self.segments)
        is_literal = not ("*" in text or self.names or _ESCAPED.search(text))
        self._literal = "".join(f"/{segment}" for segment in self.segments) if is_literal else None
        self._words = _WORDS.findall(_ESCAPED.sub("/", _CAPTURE.sub("/", _FORMAT.sub("", text.rstrip("/")))).lower())
        self._compiled: dict[tuple[bool, bool], re2._Regexp] = {}

    def may_fit(self, path: str) -> bool:
        """A quick test that every path passes which fits, or whose alias does."""
        return not path.isascii() or all(map(path.lower().__contains__, self._words))

    def match(self, path: str, *, ignore_case: bool = False, as_sent: bool = True) -> dict[str, str] | None:
        """The captured segments, decoded, or None if `path` doesn't fit. As sent, a slash isn't a %2F."""
        if self._literal is not None:
            fits = path.lower() == self._literal.lower() if ignore_case else path == self._literal
            return {} if fits else None
        key = (ignore_case, as_sent or _EITHER_SLASH not in self._source)
        if key not in self._compiled:
            source = self._source.replace(_EITHER_SLASH, "%2[Ff]") if as_sent else self._source
            self._compiled[key] = re2.compile(("(?is)" if ignore_case else "(?s)") + source)
        match = self._compiled[key].fullmatch(path)
        return None if match is None else dict(zip(self.names, map(unquote, match.groups()), strict=True))

    @cached_property
    def lenient(self) -> "PathPattern":
        """Without a closing format such as .json, which frameworks let a client leave out or change."""
        text, removed = _FORMAT.subn("", self.text.rstrip("/"))
        return PathPattern(text) if removed else self

    def is_alias_of(self, other: "PathPattern") -> bool:
        """Whether it would cover `other` if letter case and formats didn't count."""
        return _covers(*([segment.lower() for segment in each.lenient.segments] for each in (self, other)))

    def covers(self, other: "PathPattern") -> bool:
        """Whether every path that fits `other` is sure to fit this one."""
        return _covers(self.segments, other.segments)


def _segment_source(segment: str, pattern: str) -> str:
    if segment == "**":
        return "(?:/[^/]*)*"
    if segment == "*":
        return "/[^/]+"
    pieces = _CAPTURE.split(segment)
    if "**" in segment or any(brace in piece for piece in pieces[::2] for brace in "{}"):
        raise ValueError(f"{pattern!r} has a bad segment; use *, ** alone, {{name}} or {{session.KEY}}")
    sources = ["[^/]*".join(map(_text_source, piece.split("*"))) for piece in pieces[::2]]
    return "/" + "([^/]+)".join(sources)


def _text_source(text: str) -> str:
    runs = _ESCAPED.split(text)
    return "".join(
        "".join(map(_either_spelling, unquote(run))) if index % 2 else re2.escape(run) for index, run in enumerate(runs)
    )


def _either_spelling(char: str) -> str:
    return _EITHER_SLASH if char == "/" else f"(?:{re2.escape(char)}|(?i:%{char.encode().hex('%')}))"


def _covers(wide: Sequence[str], narrow: Sequence[str]) -> bool:
    covered = {0}  # How many of the narrow segments the wide ones so far can stand for.
    for segment in wide:
        if segment == "**":
            covered = set(range(min(covered), len(narrow) + 1))
        else:
            covered = {at + 1 for at in covered if at < len(narrow) and _covers_one(segment, narrow[at])}
        if not covered:
            return False
    return len(narrow) in covered


def _covers_one(wide: str, narrow: str) -> bool:
    any_one = wide == "*" or (_CAPTURE.fullmatch(wide) is not None and SESSION_PREFIX not in wide)
    return wide == narrow or (any_one and narrow != "**")
