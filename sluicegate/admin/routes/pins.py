"""Schema pins, and the changes that wait for an operator."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException

from sluicegate.admin.deps import TheEnforcer
from sluicegate.enforcer import Enforcer
from sluicegate.enforcer.pins import Pins, Standing, diff, mcp_of
from sluicegate.errors import OperatorError

router = APIRouter(prefix="/v1/pins", tags=["Schema pins"])


def _pins(enforcer: Enforcer, server: str) -> Pins:
    if mcp_of(enforcer.policy, server) is None:
        raise HTTPException(404, f"The gateway fronts no server {server!r}; `sluicegate pins list` shows them")
    return Pins(enforcer.store, enforcer.journal)


def _summary(enforcer: Enforcer, server: str, standing: Standing, state: str | None = None) -> dict[str, Any]:
    mcp, pinned, changed = mcp_of(enforcer.policy, server), standing.pinned, standing.changed
    return {
        "server": server,
        "state": state or ("changed" if changed else "pinned" if pinned else "unseen"),
        "lock": str(mcp.lock) if mcp and mcp.lock else None,
        "pinned": pinned and pinned.digest,
        "changed": changed and changed.digest,
    }


@router.get("")
async def list_pins(enforcer: TheEnforcer) -> list[dict[str, Any]]:
    """Each server at the gateway. Its `state` is unseen, pinned, changed, or damaged for a bad lock file."""
    rows = []
    for server in [name for name, rules in enforcer.policy.rules.servers.items() if rules.mcp]:
        try:
            rows.append(_summary(enforcer, server, await _pins(enforcer, server).standing(enforcer.policy, server)))
        except OperatorError:
            rows.append(_summary(enforcer, server, Standing(None), "damaged"))
    return rows


@router.get("/{server}")
async def show_pin(enforcer: TheEnforcer, server: str) -> dict[str, Any]:
    """With `diff`, the lines of a change that waits, and `schemas`, what the server last showed."""
    standing = await _pins(enforcer, server).standing(enforcer.policy, server)
    latest = standing.changed or standing.pinned
    lines = diff(standing.pinned, standing.changed) if standing.changed else []
    return _summary(enforcer, server, standing) | {"diff": lines, "schemas": latest and latest.content}


@router.post("/{server}/accept")
async def accept_change(
    enforcer: TheEnforcer, server: str, digest: Annotated[str, Body(embed=True, max_length=100)]
) -> dict[str, Any]:
    """Pins the change with that digest. Sessions that already have the server's list keep the old one."""
    await _pins(enforcer, server).accept(enforcer.policy, server, digest.strip().lower())
    return await show_pin(enforcer, server)


@router.post("/{server}/reject")
async def reject_change(enforcer: TheEnforcer, server: str) -> dict[str, Any]:
    """Keeps the pin. The server is looked at afresh, and halted again unless it has been put back."""
    await _pins(enforcer, server).reject(enforcer.policy, server)
    return await show_pin(enforcer, server)
