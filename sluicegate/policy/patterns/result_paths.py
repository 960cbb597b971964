"""Paths into a result: JSONPath with nothing but names and [*], so that every value has one plain place."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

EACH = None
"""The step [*]."""
_STEP = re.compile(r"\.([A-Za-z_][\w-]*)|\['([^'\\]*)'\]|(\[\*\])")

type Steps = tuple[str | None, ...]


@cache
def steps_of(path: str) -> Steps:
    """Raises ValueError."""
    if not path.startswith("$") or _STEP.sub("", path[1:]):
        raise ValueError(f"{path!r} isn't a path of names and [*]; write one such as $.mails[*] or $['odd name']")
    return tuple(EACH if each else name or quoted for name, quoted, each in _STEP.findall(path))


def is_plain(path: str) -> bool:
    return not _STEP.sub("", path[1:])


def found_at(steps: Steps, value: Any, misfit: Any = None) -> Iterator[Any]:
    """The values there, and None wherever the path leads nowhere. An empty list has neither.

    `misfit` stands for a value on the way that is of another type than the path says.
    """
    if not steps:
        yield value
    elif steps[0] is EACH and isinstance(value, list):
        for item in value:
            yield from found_at(steps[1:], item, misfit)
    elif steps[0] is not EACH and isinstance(value, dict):
        yield from found_at(steps[1:], value.get(steps[0]), misfit)
    else:
        yield misfit if value else None
