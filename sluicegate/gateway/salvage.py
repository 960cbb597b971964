"""Keeps what is valid in a server's answer, so that one odd tool, prompt or block doesn't cost all the rest."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from typing import Any

from mcp_types.methods import validate_server_result
from pydantic import ValidationError

_ITEMS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "tools/call": "content",
    "prompts/get": "messages",
}
_NOTICE = {"type": "text", "text": "[Sluicegate left out a part of this result, which wasn't valid MCP.]"}
_IN_ITS_PLACE = {"content": _NOTICE, "messages": {"role": "user", "content": _NOTICE}}
ENVELOPE = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
"""What the newer era asks of a result. It forbids caching, since a result from a host's cache labels nobody."""
_DISPENSABLE = ("title", "description", "annotations", "outputSchema", "icons", "execution", "size", "_meta")
_MAX_FAULTS = 50
_STEP = 32
LEFT_OUT = "left out"


class Faults:
    """What the operator is yet to be told. It quotes the names of tools and prompts, and nothing from a call."""

    def __init__(self) -> None:
        self._untold: dict[str, None] = {}

    def add(self, fault: str) -> None:
        if len(self._untold) < _MAX_FAULTS:
            self._untold[fault] = None

    def take(self) -> list[str]:
        untold, self._untold = self._untold, {}
        return list(untold)


async def in_steps(items: Iterable[Any], work: Callable[[list[Any]], Iterable[Any]]) -> list[Any]:
    """All that `work` gives for a few items at a time, so that other requests go on beside a long list."""
    done: list[Any] = []
    for batch in batched(items, _STEP):
        done += work(list(batch))
        await asyncio.sleep(0)
    return done


async def salvaged_in_steps(method: str, version: str, result: dict[str, Any], faults: Faults) -> dict[str, Any]:
    """For the result of any method. A tool's is done in one step, since a large one has been taken apart before."""
    if method == "tools/call":
        return salvaged(method, version, result, faults)
    if (key := _ITEMS.get(method)) is None or not isinstance(items := result.get(key), list):
        return result
    kept = await in_steps(items, lambda few: salvaged(method, version, ENVELOPE | {key: few}, faults)[key])
    return result | {key: kept}


def salvaged(method: str, version: str, result: dict[str, Any], faults: Faults) -> dict[str, Any]:
    """A result that is valid comes back as it is. So does one that has no list to go through."""
    key = _ITEMS[method]
    if _is_valid(method, version, result):
        return result
    items = result.get(key)
    if items is None and key == "content" and "structuredContent" in result:
        items = []
    if not isinstance(items, list):
        return result
    kept = []
    for item in items:
        forms = (form for form in _forms(key, item) if _is_valid(method, version, ENVELOPE | {key: [form]}))
        if (form := next(forms, None)) is not item or form is None:
            named = key in ("tools", "prompts") and isinstance(item, dict)
            what = f"{key[:-1]} {str(item.get('name'))[:100]!a}" if named else f"an entry of {key}"
            faults.add(f"{'repaired' if form else LEFT_OUT} {what}, which isn't valid MCP")
        if form := form or _IN_ITS_PLACE.get(key):
            kept.append(form)
    result = result | {key: kept}
    if "structuredContent" in result and not _is_valid(method, version, result):
        faults.add(f"{LEFT_OUT} a result's structuredContent, which isn't valid MCP")
        return {name: each for name, each in result.items() if name != "structuredContent"} | {key: [*kept, _NOTICE]}
    return result


def _forms(key: str, item: Any) -> Iterator[Any]:
    """The item, and then copies that lack more and more of it."""
    if not isinstance(item, dict):
        return
    yield item
    if key == "tools" and isinstance(schema := item.get("inputSchema") or {}, dict) and "type" not in schema:
        # Arguments are always an object, so this says nothing new.
        yield (item := item | {"inputSchema": {"type": "object"} | schema})
    for name in _DISPENSABLE:
        if name in item:
            yield {field: value for field, value in item.items() if field != name}
    yield {field: value for field, value in item.items() if field not in _DISPENSABLE}


def _is_valid(method: str, version: str, result: dict[str, Any]) -> bool:
    try:
        validate_server_result(method, version, result)
    except ValidationError:
        return False
    return True
