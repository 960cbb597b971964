"""Whether a target is on a list. The cost doesn't grow with the list."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Protocol

from session_tagging import Candidates
from sluicegate.payloads.messages import Kind, Target
from sluicegate.policy.patterns.hosts import patterns_for
from sluicegate.policy.patterns.targets import targets_in
from sluicegate.policy.patterns.urls import UrlPattern, parse_url

ANYONE = "*"
_NAME_PATTERN = re.compile(r"[\w#-]+\*[\w-]*", re.ASCII)
_ANY_NAME = r"[\w-]+"
"""What the * in a name stands for. It can't hold a second name, or a path to one."""


def is_name_pattern(text: str) -> bool:
    return _NAME_PATTERN.fullmatch(text) is not None


class Entry(Protocol):
    @property
    def value(self) -> str | None: ...

    @property
    def session(self) -> str | None: ...

    @property
    def remembered(self) -> str | None: ...

    @property
    def uses(self) -> int | None: ...

    @property
    def lapses(self) -> float: ...


class Allowlist:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        # Each maps to the time at which the entry lapses.
        self._values: dict[str, float] = {}
        self._session_keys: dict[str, float] = {}
        self._urls: dict[str, list[tuple[UrlPattern, float]]] = {}
        self._patterns: list[tuple[re.Pattern[str], float]] = []
        self.remembered = [entry for entry in entries if entry.remembered]
        """The gate reads these itself, since it counts their uses."""
        for entry in entries:
            if entry.remembered:
                continue
            if entry.value is not None and is_name_pattern(entry.value):
                self._patterns.append((re.compile(entry.value.replace("*", _ANY_NAME), re.ASCII), entry.lapses))
            elif entry.value is not None and "://" in entry.value:
                pattern = UrlPattern.parse(entry.value)
                self._urls.setdefault(pattern.host, []).append((pattern, entry.lapses))
            else:
                table, key = (self._session_keys, entry.session) if entry.session else (self._values, entry.value or "")
                table[key] = max(entry.lapses, table.get(key, -math.inf))

    def allows(self, target: Target, sessions: Candidates, now: float) -> bool:
        return bool(self.entries) and (
            self._has(ANYONE, now)
            or self._names(target, now)
            or any(now < end and _is_value(target, sessions.values(key)) for key, end in self._session_keys.items())
        )

    def _has(self, value: str, now: float) -> bool:
        return now < self._values.get(value, -math.inf)

    def _names(self, target: Target, now: float) -> bool:
        if target.kind is Kind.URL:
            url = parse_url(target.value)
            return any(
                self._has(host, now)
                or any(now < end and pattern.fits(url) for pattern, end in self._urls.get(host, ()))
                for host in patterns_for(url.host)
            )
        if self._has(target.value, now):
            return True
        if target.kind is Kind.TEXT:
            return any(now < end and pattern.fullmatch(target.value) for pattern, end in self._patterns)
        domain = target.value.rpartition("@")[2]
        return target.kind is Kind.MAIL and (
            self._has(domain, now) or any(self._has(pattern, now) for pattern in patterns_for(domain))
        )


def _is_value(target: Target, values: Iterable[str]) -> bool:
    """A session's value stands for one target. It is never read as a domain or a pattern."""
    return any(value == target.value or targets_in(value) == [target] for value in values)
