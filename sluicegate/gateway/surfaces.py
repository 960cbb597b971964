"""Asks a server for its lists, and puts them in the form that is pinned."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp_types import METHOD_NOT_FOUND
from pydantic import BaseModel, ValidationError

from sluicegate.enforcer.pins import Surface
from sluicegate.gateway.large_messages.json_text import MAX_BESIDE_BULK
from sluicegate.gateway.salvage import LEFT_OUT, Faults, in_steps
from sluicegate.gateway.transports.links import Closed, Unreachable
from sluicegate.payloads.large_json import count_of
from sluicegate.policy.models.mcp import Mcp

_MAX_PAGES = 100
_MAX_ITEMS = 10_000
# Some hosts copy a tool's _meta into their calls, and fetch its icons. Only one era has `execution`.
_LEFT_OUT = {"meta", "icons", "execution"}


async def describe(client: Client, mcp: Mcp, faults: Faults, pinned: Surface | None) -> Surface:
    """Only the tools are needed. Another list that the server can't give is taken to be as it was pinned."""
    content: dict[str, Any] = {"instructions": client.instructions} if client.instructions else {}
    offers = client.server_capabilities
    content["tools"] = await _canonical(client.list_tools, "tools")
    for key, field, lister, offered, labelled in (
        ("prompts", "prompts", client.list_prompts, offers.prompts, mcp.prompts),
        ("resourceTemplates", "resource_templates", client.list_resource_templates, offers.resources, mcp.resources),
    ):
        try:
            if offered:
                async with asyncio.timeout(mcp.deadline / (3 if labelled else 6)):
                    content[key] = await _canonical(lister, field)
        except Closed:
            raise
        except (MCPError, Unreachable, TimeoutError):
            if labelled:
                faults.add(f"{LEFT_OUT} its {key}, which it failed to list")
            if pinned and key in pinned.content:
                content[key] = pinned.content[key]
    return Surface(content)


async def every_page(lister: Callable[..., Awaitable[BaseModel]], field: str) -> list[Any]:
    """An empty cursor is followed like any other. But many servers end a list with one, and then answer it with an
    error, with nothing, or with their first page again. Each of those is the end."""
    items: list[Any] = []
    cursor, values = None, MAX_BESIDE_BULK
    for _ in range(_MAX_PAGES):
        try:
            page: Any = await lister(cursor=cursor)
        except MCPError:
            if cursor != "":
                raise
            return items
        found = getattr(page, field)
        if cursor == "" and (found or not page.next_cursor) and _names(found) <= _names(items):
            return items
        items += found
        values -= sum(await in_steps(found, _sizes))
        if len(items) > _MAX_ITEMS or values < 0:
            break
        if (cursor := page.next_cursor) is None:
            return items
    limits = f"{_MAX_PAGES} pages or {_MAX_ITEMS} entries, or {MAX_BESIDE_BULK:,} JSON values"
    raise Unreachable(f"one of its lists has more than {limits}")


def _sizes(items: list[BaseModel]) -> list[int]:
    return [count_of(item.model_dump(exclude_unset=True), MAX_BESIDE_BULK) for item in items]


def _names(items: list[Any]) -> set[tuple[str, object]]:
    return {(item.name, getattr(item, "uri", None)) for item in items}


async def _canonical(lister: Callable[..., Awaitable[BaseModel]], field: str) -> list[dict[str, Any]]:
    try:
        items = await every_page(lister, field)
    except MCPError as error:
        if error.code != METHOD_NOT_FOUND:
            raise
        return []
    except ValidationError as failure:
        fault = failure.errors()[0]
        where = ".".join(map(str, fault["loc"]))[:200]
        raise Unreachable(f"one of its lists isn't valid MCP, at {where}: {fault['msg']}") from None
    items.sort(key=lambda item: item.name)
    return await in_steps(items, _as_pinned)


def _as_pinned(items: list[BaseModel]) -> list[dict[str, Any]]:
    return [item.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=_LEFT_OUT) for item in items]
