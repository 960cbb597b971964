"""Where the gateway is, for a host on another machine."""

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from sluicegate.admin.deps import TheInstance
from sluicegate.admin.roles import ViewerOrHost
from sluicegate.instance import Instance

router = APIRouter(tags=["Status"])


class GatewayPort(BaseModel):
    port: int
    tls: bool


def gateway_of(instance: Instance) -> GatewayPort | None:
    address = instance.enforcer.listeners.get("mcp")
    return GatewayPort(port=address.port, tls=instance.tls is not None) if address else None


@router.get("/v1/gateway")
async def find_gateway(instance: TheInstance, actor: ViewerOrHost) -> GatewayPort:
    """The port on which this instance serves /mcp/SERVER."""
    if (found := gateway_of(instance)) is None:
        raise HTTPException(404, "This instance has no gateway; start it with --mcp, or name one with --gateway")
    return found
