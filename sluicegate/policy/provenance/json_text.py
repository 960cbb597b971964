"""Reads text that may be JSON."""

import json
from typing import Any

from sluicegate.payloads import MAX_DEPTH


def parsed(text: str) -> Any:
    """The object or list that the text is, or else the text itself. JSON that reads two ways isn't parsed."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        value = json.loads(text, object_pairs_hook=_each_key_once)
    except (ValueError, RecursionError):
        return text
    level = [value]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [item for items in inner for item in items if isinstance(item, dict | list)]):
            return value
    return text


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) != len(pairs):
        raise ValueError("a key is repeated")
    return value
