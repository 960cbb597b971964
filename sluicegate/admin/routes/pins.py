"""Schema pins, and the changes that wait for an operator."""

import json
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException

from sluicegate.admin.deps import TheEnforcer
from sluicegate.admin.roles import Admin, Viewer
from sluicegate.enforcer import Enforcer
from sluicegate.enforcer.pins import Pins, Standing, diff, mcp_of
from sluicegate.errors import OperatorError

router = APIRouter(prefix="/v1/pins", tags=["Schema pins"])


def _pins(enforcer: Enforcer, server: str) -> Pins:
    if mcp_of(enforcer.policy, server) is None:
        raise HTTPException(404, f"The gateway fronts no server {server!r}; `sluicegate pins list` shows them")
    return enforcer.pins


async def _look_at(enforcer: Enforcer, server: str) -> tuple[Standing, dict[str, Any]]:
    try:
        standing, problem = await _pins(enforcer, server).standing(enforcer.policy, server), None
    except OperatorError as error:
        standing, problem = Standing(None), str(error)
    mcp, pinned, changed = mcp_of(enforcer.policy, server), standing.pinned, standing.changed
    return standing, {
        "server": server,
        "state": "damaged" if problem else "changed" if changed else "pinned" if pinned else "unseen",
        "problem": problem,
        "lock": str(mcp.lock) if mcp and mcp.lock else None,
        "pinned": pinned and pinned.digest,
        "changed": changed and changed.digest,
        "also_accepted": [each.digest for each in pinned.others] if pinned else [],
    }


@router.get("")
async def list_pins(enforcer: TheEnforcer, actor: Viewer) -> list[dict[str, Any]]:
    """Each server at the gateway. Its `state` is unseen, pinned, changed, or damaged for a bad lock file."""
    servers = [name for name, rules in enforcer.policy.rules.servers.items() if rules.mcp]
    return [(await _look_at(enforcer, server))[1] for server in servers]


@router.get("/{server}")
async def show_pin(enforcer: TheEnforcer, actor: Viewer, server: str) -> dict[str, Any]:
    """With `diff`, the lines of a change that waits, and `schemas`, what the server last showed."""
    standing, summary = await _look_at(enforcer, server)
    latest = standing.changed or await _pins(enforcer, server).last_seen(server)
    lines = diff(standing.pinned, standing.changed) if standing.changed else []
    return summary | {"diff": lines, "schemas": latest and latest.content}


@router.get("/{server}/export")
async def export_pin(enforcer: TheEnforcer, actor: Viewer, server: str, only: bool = False) -> Any:
    """A lock file that accepts what the server last showed, and unless `only` is set, the states accepted so far."""
    pins = _pins(enforcer, server)
    surface = await (pins.last_seen(server) if only else pins.exported(enforcer.policy, server))
    if surface is None:
        raise OperatorError(f"{server} hasn't been seen yet; have an agent list its tools first")
    return json.loads(replace(surface, image=await pins.image_for_export(server)).text)


@router.post("/{server}/accept")
async def accept_change(
    enforcer: TheEnforcer,
    actor: Admin,
    server: str,
    digest: Annotated[str, Body(embed=True, max_length=100)],
    only: Annotated[bool, Body()] = False,
) -> dict[str, Any]:
    """Adds the change with that digest to the pin, or with `only` replaces the pin. A session keeps its old list."""
    await _pins(enforcer, server).accept(enforcer.policy, server, digest.strip().lower(), only=only, by=actor)
    return await show_pin(enforcer, actor, server)


@router.post("/{server}/reject")
async def reject_change(enforcer: TheEnforcer, actor: Admin, server: str) -> dict[str, Any]:
    """Keeps the pin. The server is looked at afresh, and halted again unless it has been put back."""
    await _pins(enforcer, server).reject(enforcer.policy, server, by=actor)
    return await show_pin(enforcer, actor, server)
